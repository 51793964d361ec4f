/*
 * The versions of files, and the pack: one unnamed file that keeps their contents, so that they can
 * be brought back. Each kind of file has a budget of its own, so none can crowd another out.
 */
#pragma once

#include <stdbool.h>
#include <sys/queue.h>
#include <sys/types.h>

#include "common/buf.h"

#define SMALL_FILE_BYTES ((off_t)MIB)

/* The tracker never takes the last of a disk, which cells may need. */
#define DISK_RESERVE_BYTES ((off_t)(64 * MIB))

#define NOT_KEPT_CAUSE "their contents were not kept (too large, or past the budget kept_files_mb)"

enum budget {
	BUDGET_SMALL,
	BUDGET_LARGE,
	BUDGET_BUILD, /* files of any size in build folders */
	BUDGETS
};

/* The contents of a regular file at some time. Two versions may happen to be equal. */
struct version {
	unsigned references;
	off_t size;
	const char *layer; /* the layer that has the file, or NULL: see layer.h */

	off_t offset; /* in the pack, or -1 */
	enum budget budget;
	bool is_aligned;
	unsigned long superseded; /* in which round; 0 while a folder has the version */
	TAILQ_ENTRY(version) entry;
};

/* A run of bytes in an open file. */
struct extent {
	int fd;
	off_t offset, size;
};

/* `bytes` is the size of each budget. */
void pack_init(int fd, off_t bytes);

struct version *version_new(off_t size);
struct version *version_retain(struct version *version);
void version_release(struct version *version);

/* The size of the largest file that is kept. */
off_t pack_largest(void);

/*
 * How many more bytes fit. The last quarter of a budget is for what `is_edit`: new versions of kept
 * files, and files that come a few at a time.
 */
off_t pack_room(enum budget budget, bool is_edit);

/* Copies a version's bytes from `fd`, if they fit. An edit evicts older rounds' versions. */
bool pack_add(struct version *version, int fd, enum budget budget, bool is_edit);
void pack_remove(struct version *version);

/* A round is one look at a folder. What it supersedes can be evicted in later rounds. */
void pack_begin_round(void);
void pack_supersede(struct version *version);

/* False unless the version is kept. The extent's descriptor is the caller's to close. */
bool pack_open(const struct version *version, struct extent *extent);

/* These are false, with errno, if an extent cannot be read whole. The first writes at `offset`. */
bool extent_copy(struct extent from, int to, off_t offset);
bool extent_read(struct extent from, struct buf *out);

bool extents_are_equal(struct extent one, struct extent other);
