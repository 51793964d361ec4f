#include "supervisor/base/spill.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "common/alloc.h"
#include "common/clock.h"
#include "common/log.h"
#include "protocol/errors.h"
#include "supervisor/base/heap.h"

#define WARNING_INTERVAL_SECONDS 60

struct spill_part {
	struct buf *buffer;
	struct spill_record record;
};

size_t spill_memory_bytes = SPILL_MEMORY_BYTES;

/* Oldest first. A spill that has been loaded is in both lists. */
static TAILQ_HEAD(, spill) in_memory = TAILQ_HEAD_INITIALIZER(in_memory),
                           in_file = TAILQ_HEAD_INITIALIZER(in_file);
static size_t memory_used;

static void
enter_memory(struct spill *spill)
{
	spill->memory = 0;
	for (size_t i = 0; i < spill->part_count; i++)
		spill->memory += spill->parts[i].buffer->capacity;
	memory_used += spill->memory;
	spill->is_in_memory = true;
	TAILQ_INSERT_TAIL(&in_memory, spill, memory_entry);
}

static void
leave_memory(struct spill *spill)
{
	memory_used -= spill->memory;
	spill->is_in_memory = false;
	TAILQ_REMOVE(&in_memory, spill, memory_entry);
}

static void
free_buffers(struct spill *spill)
{
	for (size_t i = 0; i < spill->part_count; i++)
		buf_free(spill->parts[i].buffer);
}

static void
free_records(struct spill *spill)
{
	for (size_t i = 0; i < spill->part_count; i++)
		spill_file_free(&spill->parts[i].record);
}

static void
warn_of_no_room(int error)
{
	static double last = -INFINITY;

	if (clock_now() - last < WARNING_INTERVAL_SECONDS)
		return;
	last = clock_now();
	log_warning("cannot move kept output to the disk, so the oldest is being dropped: "
	            "%s" SEE_RUNBOOK("output-dropped"),
	            error == EFBIG ? "its file is at the size limit" : strerror(error));
}

static bool
write_out(struct spill *spill)
{
	for (size_t i = 0; i < spill->part_count; i++) {
		struct spill_part *part = &spill->parts[i];

		if (!spill_file_write(&part->record, part->buffer->data, part->buffer->len)) {
			warn_of_no_room(errno);
			free_records(spill);
			return false;
		}
	}
	spill->is_in_file = true;
	TAILQ_INSERT_TAIL(&in_file, spill, file_entry);
	return true;
}

/* Spills in the file go first: they are the oldest, and dropping them frees space in the file. */
static bool
drop_oldest(const struct spill *in_use)
{
	struct spill *spill;

	TAILQ_FOREACH (spill, &in_file, file_entry)
		if (spill != in_use && spill->drop(spill))
			return true;
	TAILQ_FOREACH (spill, &in_memory, memory_entry)
		if (spill != in_use && !spill->is_in_file && spill->drop(spill))
			return true;
	return false;
}

/* A spill that was loaded can leave memory even when the disk is full. */
static struct spill *
find_loaded(const struct spill *in_use)
{
	struct spill *spill;

	TAILQ_FOREACH (spill, &in_memory, memory_entry)
		if (spill != in_use && spill->is_in_file)
			break;
	return spill;
}

/* The bound is exceeded only if the file has no room and clients await all that is in memory. */
static void
enforce_bound(const struct spill *in_use)
{
	while (memory_used > spill_memory_bytes && TAILQ_FIRST(&in_memory) != in_use) {
		struct spill *spill = TAILQ_FIRST(&in_memory);

		if (spill->is_in_file || write_out(spill) || (spill = find_loaded(in_use))) {
			leave_memory(spill);
			free_buffers(spill);
		} else if (!drop_oldest(in_use)) {
			return;
		}
		heap_trim_soon();
	}
}

void
spill_add(struct spill *spill, struct buf *const *buffers, size_t count,
          bool (*drop)(struct spill *spill))
{
	size_t bytes = 0;

	for (size_t i = 0; i < count; i++)
		bytes += buffers[i]->len;
	if (bytes < SPILL_MIN_BYTES)
		return;
	*spill = (struct spill){drop, .parts = xcalloc(count, sizeof(*spill->parts))};
	for (size_t i = 0; i < count; i++)
		if (buffers[i]->len > 0)
			spill->parts[spill->part_count++].buffer = buffers[i];
	enter_memory(spill);
	enforce_bound(NULL);
}

bool
spill_load(struct spill *spill)
{
	if (!spill->parts || spill->is_in_memory)
		return true;
	for (size_t i = 0; i < spill->part_count; i++) {
		if (!spill_file_read(&spill->parts[i].record, spill->parts[i].buffer)) {
			log_warning("cannot read kept output from the disk: %m" SEE_RUNBOOK(
			    "output-dropped"));
			free_buffers(spill);
			return false;
		}
	}
	enter_memory(spill);
	enforce_bound(spill);
	return true;
}

void
spill_remove(struct spill *spill)
{
	if (spill->is_in_memory)
		leave_memory(spill);
	if (spill->is_in_file)
		TAILQ_REMOVE(&in_file, spill, file_entry);
	free_records(spill);
	free(spill->parts);
	*spill = (struct spill){0};
}
