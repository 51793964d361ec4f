/*
 * One bound on the memory of all output that is kept for later. An owner registers buffers that
 * will not change again. Past the bound, those longest in memory are written to the spill file and
 * emptied, until spill_load() fills them again. If the file has no room, the oldest are dropped.
 *
 * Any call but spill_remove() may empty or drop any other spill.
 */
#pragma once

#include <sys/queue.h>

#include "supervisor/base/spill_file.h"

#define SPILL_MEMORY_BYTES (64 * MIB)

/* Buffers that hold less than this together are not registered, so they never cost a write. */
#define SPILL_MIN_BYTES (4 * KIB)

/* Tests lower it. */
extern size_t spill_memory_bytes;

/* All zeros is a spill that is not registered, for which loading and removing do nothing. */
struct spill {
	/* Private. */
	bool (*drop)(struct spill *spill);
	struct spill_part *parts;
	size_t part_count, memory;
	TAILQ_ENTRY(spill) memory_entry, file_entry;
	bool is_in_memory, is_in_file;
};

/*
 * The buffers stay their owner's, who may read them only after spill_load(). `drop` asks the owner
 * to give them up: it calls spill_remove() and frees them, or returns false if a client is waiting
 * for them. It may be called before this function returns.
 */
void spill_add(struct spill *spill, struct buf *const *buffers, size_t count,
               bool (*drop)(struct spill *spill));

/* False, with the buffers empty and the cause logged, if the file cannot be read. */
bool spill_load(struct spill *spill);

/* Leaves the buffers as they are, full or empty, for their owner to free. */
void spill_remove(struct spill *spill);
