#include "helpers/tracker/pack.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/log.h"

#define BLOCK_BYTES ((off_t)(4 * KIB))
#define PIECE_BYTES ((off_t)(128 * KIB))

static int pack = -1;
static off_t end, budget_bytes, used[BUDGETS], disk_room;
static unsigned long round_number;
static TAILQ_HEAD(, version) superseded[BUDGETS]; /* oldest first */

void
pack_init(int fd, off_t bytes)
{
	pack = fd;
	budget_bytes = bytes;
	for (enum budget budget = 0; budget < BUDGETS; budget++)
		TAILQ_INIT(&superseded[budget]);
}

struct version *
version_new(off_t size)
{
	struct version *version = xcalloc(1, sizeof(*version));

	*version = (struct version){.references = 1, .size = size, .offset = -1};
	return version;
}

struct version *
version_retain(struct version *version)
{
	version->references++;
	return version;
}

void
version_release(struct version *version)
{
	if (!version || --version->references > 0)
		return;
	pack_remove(version);
	free(version);
}

off_t
pack_largest(void)
{
	return budget_bytes / 4;
}

off_t
pack_room(enum budget budget, bool is_edit)
{
	return budget_bytes - (is_edit ? 0 : budget_bytes / 4) - used[budget];
}

static void
free_space(off_t offset, off_t size)
{
	if (size > 0 &&
	    fallocate(pack, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, size) < 0 &&
	    errno != EOPNOTSUPP)
		log_warning("cannot free the space of a kept file: %m");
}

void
pack_remove(struct version *version)
{
	if (version->offset < 0)
		return;
	if (version->superseded)
		TAILQ_REMOVE(&superseded[version->budget], version, entry);
	used[version->budget] -= version->size;
	/* An aligned version has its last block to itself. */
	free_space(version->offset,
	           version->is_aligned ? roundup(version->size, BLOCK_BYTES) : version->size);
	version->offset = -1;
	version->superseded = 0;
}

void
pack_begin_round(void)
{
	struct statvfs disk;

	round_number++;
	disk_room = fstatvfs(pack, &disk) < 0
	                ? 0
	                : (off_t)(disk.f_bavail * disk.f_frsize) - DISK_RESERVE_BYTES;
}

void
pack_supersede(struct version *version)
{
	if (version->offset < 0 || version->superseded)
		return;
	version->superseded = round_number;
	TAILQ_INSERT_TAIL(&superseded[version->budget], version, entry);
}

static void
make_room(enum budget budget, off_t size)
{
	struct version *oldest;

	while (pack_room(budget, true) < size && (oldest = TAILQ_FIRST(&superseded[budget])) &&
	       oldest->superseded < round_number)
		pack_remove(oldest);
}

/* An edit gets whole blocks, since it will soon be freed. The rest are packed tightly. */
bool
pack_add(struct version *version, int fd, enum budget budget, bool is_edit)
{
	off_t size = version->size, offset = is_edit ? roundup(end, BLOCK_BYTES) : end;

	if (size > pack_largest() || size > disk_room)
		return false;
	if (is_edit)
		make_room(budget, size);
	if (size > pack_room(budget, is_edit))
		return false;
	if (!extent_copy((struct extent){fd, 0, size}, pack, offset)) {
		free_space(offset, size);
		return false;
	}
	version->offset = offset;
	version->budget = budget;
	version->is_aligned = is_edit;
	end = offset + (is_edit ? roundup(size, BLOCK_BYTES) : size);
	used[budget] += size;
	disk_room -= size;
	return true;
}

bool
pack_open(const struct version *version, struct extent *extent)
{
	*extent = (struct extent){-1, MAX(version->offset, 0), version->size};
	return (version->offset >= 0 || version->size == 0) &&
	       (extent->fd = fcntl(pack, F_DUPFD_CLOEXEC, 0)) >= 0;
}

/* Reads the start of an extent, and takes that off it. Returns the size, or -1. */
static ssize_t
take_piece(struct extent *extent, char piece[PIECE_BYTES])
{
	ssize_t size = MIN(extent->size, PIECE_BYTES);

	for (ssize_t done = 0, got; done < size; done += got) {
		got = TEMP_FAILURE_RETRY(
		    pread(extent->fd, piece + done, size - done, extent->offset + done));
		if (got == 0)
			errno = ENODATA;
		if (got <= 0)
			return -1;
	}
	extent->offset += size;
	extent->size -= size;
	return size;
}

bool
extent_copy(struct extent from, int to, off_t offset)
{
	static char piece[PIECE_BYTES];
	ssize_t size;

	while ((size = take_piece(&from, piece)) > 0) {
		for (ssize_t done = 0, put; done < size; done += put)
			if ((put = TEMP_FAILURE_RETRY(
			         pwrite(to, piece + done, size - done, offset + done))) < 0)
				return false;
		offset += size;
	}
	return size == 0;
}

bool
extent_read(struct extent from, struct buf *out)
{
	static char piece[PIECE_BYTES];
	ssize_t size;

	while ((size = take_piece(&from, piece)) > 0)
		buf_add(out, piece, size);
	return size == 0;
}

bool
extents_are_equal(struct extent one, struct extent other)
{
	static char pieces[2][PIECE_BYTES];
	ssize_t size;

	if (one.size != other.size)
		return false;
	while ((size = take_piece(&one, pieces[0])) > 0)
		if (take_piece(&other, pieces[1]) != size ||
		    memcmp(pieces[0], pieces[1], size) != 0)
			return false;
	return size == 0;
}
