#include "helpers/store/store.h"

#include <fcntl.h>
#include <time.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/fd.h"
#include "common/log.h"
#include "common/path.h"
#include "helpers/store/blobs.h"
#include "helpers/store/schema.h"

/*
 * SQLite needs room to delete, and inodes for its log and the log's index. These files hold both
 * back for when the disk is full.
 */
static const char *const reserve_names[] = {"reserve", "reserve-inode"};
#define RESERVE_BYTES (512 * KIB)

int64_t
store_now_ms(void)
{
	struct timespec now;

	if (clock_gettime(CLOCK_REALTIME, &now) < 0)
		fatal("cannot read the clock: %m");
	return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Best effort: on a full disk, the operation that follows reports the failure. */
static void
fill_reserve(const struct store *store)
{
	for (size_t i = 0; i < COUNT_OF(reserve_names); i++) {
		char *path = path_absolute(store->folder, reserve_names[i]);
		int fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);

		if (i == 0 && fd >= 0 && lseek(fd, 0, SEEK_END) < (off_t)RESERVE_BYTES)
			(void)posix_fallocate(fd, 0, RESERVE_BYTES);
		fd_close(&fd);
		free(path);
	}
}

/* Returns whether the failed work is worth another try. */
static bool
spend_reserve(struct store *store)
{
	bool spent = false;

	for (size_t i = 0; store->db.fault == FAULT_FULL && i < COUNT_OF(reserve_names); i++) {
		char *path = path_absolute(store->folder, reserve_names[i]);

		spent |= unlink(path) == 0;
		free(path);
	}
	if (spent)
		database_reset(&store->db);
	store->has_spent_reserve |= spent;
	return spent;
}

static bool
open_database(struct store *store, enum access access)
{
	char *path = path_absolute(store->folder, "store.db");
	bool ok = store->db.handle ||
	          (access == ACCESS_READ ? database_open_to_read : database_open)(&store->db, path,
	                                                                          &store_format);

	free(path);
	return ok;
}

static enum error_code
attempt(struct oneshot *call, enum access access, store_work *work, void *context)
{
	struct store *store = call->context;
	struct database *db = &store->db;

	if (!open_database(store, access))
		return ERROR_STORAGE_FAILED;
	if (access == ACCESS_GROW)
		fill_reserve(store);
	if (!(access == ACCESS_READ ? database_begin_reading(db) : database_begin_writing(db)))
		return ERROR_STORAGE_FAILED;
	enum error_code code = work(call, db, context);

	if (code == ERROR_NONE || db->fault)
		return database_commit(db) ? ERROR_NONE : ERROR_STORAGE_FAILED;
	database_reset(db);
	return code;
}

void
store_close(struct store *store)
{
	database_close(&store->db);
	/* Refill the reserve before a cell takes the room, since the next deletion needs it. */
	if (store->has_spent_reserve)
		fill_reserve(store);
	free(store->folder);
}

static bool
try_reclaiming(struct database *db)
{
	database_begin_writing(db);
	blobs_collect(db);
	return database_commit(db) && database_shrink(db);
}

/* A failure fails no request, since the next deletion collects what is left. */
static void
reclaim(struct store *store)
{
	if (!try_reclaiming(&store->db) && !(spend_reserve(store) && try_reclaiming(&store->db)))
		log_warning("cannot give space back: %s", buf_string(&store->db.why));
}

void
store_collect_garbage(struct store *store)
{
	database_reset(&store->db);

	bool has_garbage = blobs_have_garbage(&store->db);

	database_reset(&store->db);
	if (has_garbage)
		reclaim(store);
}

enum error_code
store_transact(struct oneshot *call, enum access access, store_work *work, void *context)
{
	struct store *store = call->context;
	struct database *db = &store->db;
	size_t replied = call->reply.len;
	enum error_code code;

	database_reset(db);
	if (db->is_read_only && access != ACCESS_READ)
		database_close(db);
	do {
		buf_truncate(&call->reply, replied);
		buf_clear(&call->why);
		code = attempt(call, access, work, context);
	} while (access != ACCESS_GROW && spend_reserve(store));
	if (db->fault) {
		buf_clear(&call->why);
		return oneshot_refuse(call, code, "%s", buf_string(&db->why));
	}
	if (code == ERROR_NONE && access == ACCESS_SHRINK)
		reclaim(store);
	return code;
}
