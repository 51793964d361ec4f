#include "supervisor/base/spill_file.h"

#include <errno.h>
#include <ev.h>
#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/fd.h"
#include "common/log.h"
#include "supervisor/base/home.h"

#define BLOCK_BYTES (4 * KIB)

/* Punching a hole takes time in proportion to its size, so punch one hole per loop turn. */
#define PUNCH_BLOCKS (4 * MIB / BLOCK_BYTES)
#define PUNCH_SECONDS 0.002

/* Freed blocks are often taken again at once. */
#define PUNCH_DELAY_SECONDS 1.0

struct spill_extent {
	size_t start, count; /* in blocks */
};

enum block_state {
	BLOCK_HOLE,
	BLOCK_USED,
	BLOCK_FREED, /* it still takes space on the disk */
};

struct spill_file_settings spill_file_settings = {SPILL_FILE_BYTES, home_open_unnamed_file};

static int fd = -1;
static unsigned char *states; /* an enum block_state for each block that the file may have */
static size_t block_count;
static size_t totals[3];   /* how many blocks are in each state */
static size_t searched[3]; /* no block before this one is in that state */
static ev_timer puncher;

static void
set_state(struct spill_extent extent, enum block_state state)
{
	totals[states[extent.start]] -= extent.count;
	totals[state] += extent.count;
	searched[state] = MIN(searched[state], extent.start);
	memset(states + extent.start, (int)state, extent.count);
}

/* The first run of blocks in a state, or its first `most`. There must be such a block. */
static struct spill_extent
find_extent(enum block_state state, size_t most)
{
	const unsigned char *first =
	    memchr(states + searched[state], (int)state, block_count - searched[state]);
	struct spill_extent extent = {first - states, 1};

	searched[state] = extent.start;
	most = MIN(most, block_count - extent.start);
	while (extent.count < most && first[extent.count] == state)
		extent.count++;
	return extent;
}

static off_t
bytes_of(size_t blocks)
{
	return (off_t)blocks * (off_t)BLOCK_BYTES;
}

static void
on_punch(struct ev_loop *loop, ev_timer *timer, int events UNUSED)
{
	if (totals[BLOCK_FREED] > 0) {
		struct spill_extent extent = find_extent(BLOCK_FREED, PUNCH_BLOCKS);

		/* A file system that has no holes gets its space back when the file is closed. */
		if (fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
		              bytes_of(extent.start), bytes_of(extent.count)) < 0 &&
		    errno != EOPNOTSUPP)
			log_warning("cannot free space in the file of kept output: %m");
		set_state(extent, BLOCK_HOLE);
		return;
	}
	ev_timer_stop(loop, timer);
	if (totals[BLOCK_USED] > 0)
		return;
	fd_close(&fd);
	free(states);
	states = NULL;
}

static void
punch_soon(void)
{
	if (ev_is_active(&puncher))
		return;
	ev_timer_init(&puncher, on_punch, PUNCH_DELAY_SECONDS, PUNCH_SECONDS);
	ev_timer_start(EV_DEFAULT, &puncher);
}

static bool
open_file(void)
{
	struct rlimit limit;

	/* A write past this limit would raise SIGXFSZ. */
	if (getrlimit(RLIMIT_FSIZE, &limit) < 0 || (fd = spill_file_settings.open()) < 0)
		return false;
	block_count = MIN(spill_file_settings.max_bytes, limit.rlim_cur) / BLOCK_BYTES;
	states = xcalloc(block_count, 1);
	totals[BLOCK_HOLE] = block_count;
	memset(searched, 0, sizeof(searched));
	punch_soon(); /* which closes the file, should nothing be written */
	return true;
}

/* Checkpoints, workspaces and the audit log need the disk more than kept output does. */
static bool
check_room(size_t blocks)
{
	size_t growth = blocks - MIN(blocks, totals[BLOCK_FREED]);
	struct statvfs disk;

	if (growth == 0)
		return true;
	if (growth > totals[BLOCK_HOLE]) {
		errno = EFBIG;
		return false;
	}
	if (fstatvfs(fd, &disk) < 0)
		return false;
	uint64_t spared = MIN((uint64_t)disk.f_blocks * disk.f_frsize / 10, SPILL_SPARED_BYTES);

	/* Some file systems give no size. */
	if (disk.f_blocks == 0 ||
	    (uint64_t)disk.f_bavail * disk.f_frsize >= spared + bytes_of(growth))
		return true;
	errno = ENOSPC;
	return false;
}

bool
spill_file_write(struct spill_record *record, const char *data, size_t len)
{
	size_t blocks = (len + BLOCK_BYTES - 1) / BLOCK_BYTES;

	if ((fd < 0 && !open_file()) || !check_room(blocks))
		return false;
	while (blocks > 0) {
		struct spill_extent extent =
		    find_extent(totals[BLOCK_FREED] > 0 ? BLOCK_FREED : BLOCK_HOLE, blocks);
		size_t size = MIN(len - record->len, extent.count * BLOCK_BYTES);

		set_state(extent, BLOCK_USED);
		record->extents =
		    xreallocarray(record->extents, record->extent_count + 1, sizeof(extent));
		record->extents[record->extent_count++] = extent;
		if (lseek(fd, bytes_of(extent.start), SEEK_SET) < 0 ||
		    !fd_write_all(fd, data + record->len, size)) {
			int error = errno;

			spill_file_free(record);
			errno = error;
			return false;
		}
		record->len += size;
		blocks -= extent.count;
	}
	return true;
}

static bool
read_extent(struct spill_extent extent, size_t size, struct buf *out)
{
	if (lseek(fd, bytes_of(extent.start), SEEK_SET) < 0)
		return false;
	for (ssize_t got; size > 0; size -= got) {
		if ((got = buf_read(out, fd, size)) == 0)
			errno = EIO;
		if (got <= 0)
			return false;
	}
	return true;
}

bool
spill_file_read(const struct spill_record *record, struct buf *out)
{
	size_t left = record->len;

	for (size_t i = 0; i < record->extent_count; i++) {
		size_t size = MIN(left, record->extents[i].count * BLOCK_BYTES);

		if (!read_extent(record->extents[i], size, out))
			return false;
		left -= size;
	}
	return true;
}

void
spill_file_free(struct spill_record *record)
{
	for (size_t i = 0; i < record->extent_count; i++)
		set_state(record->extents[i], BLOCK_FREED);
	if (record->extent_count > 0)
		punch_soon();
	free(record->extents);
	*record = (struct spill_record){0};
}
