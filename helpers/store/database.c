/* Statements and transactions. Opening and closing are in database_open.c. */
#include "helpers/store/database.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/clock.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/path.h"
#include "helpers/store/database_private.h"

#define COMMIT_BYTES (32 * KIB) /* what a commit adds to a log that has been flushed */
#define TURN_SECONDS 0.1
#define LONGEST_PAUSE_MS 20
#define ATTEMPTS_PER_PAUSE_STEP 32

bool
database_fail(struct database *db, enum fault fault, const char *format, ...)
{
	va_list args;

	if (db->fault)
		return false;
	va_start(args, format);
	char *text = xvasprintf(format, args);
	va_end(args);
	db->fault = fault;
	buf_add_string(&db->why, text);
	free(text);
	return false;
}

bool
database_fail_in_system(struct database *db, int cause)
{
	return database_fail(db, file_is_disk_full(cause) ? FAULT_FULL : FAULT_OTHER,
	                     "cannot use %s: %s" UNUSABLE, db->path, strerror(cause));
}

/* When SQLite cannot create a file it tries to read it, and reports that failure. */
static int
find_why_not_created(const struct database *db)
{
	char *path = path_absolute(NULL, db->path), *folder = path_parent(path);
	int fd = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
	int cause = fd < 0 && file_is_disk_full(errno) ? errno : ENOENT;

	fd_close(&fd);
	free(folder);
	free(path);
	return cause;
}

bool
database_check(struct database *db, int status)
{
	switch (status) {
	case SQLITE_OK:
	case SQLITE_ROW:
	case SQLITE_DONE:
		return true;
	case SQLITE_FULL:
		return database_fail_in_system(db, ENOSPC);
	case SQLITE_CORRUPT:
	case SQLITE_NOTADB:
		return database_fail(db, FAULT_DAMAGED, "%s is damaged: %s" UNUSABLE, db->path,
		                     sqlite3_errmsg(db->handle));
	case SQLITE_IOERR:
	case SQLITE_CANTOPEN:
		if (sqlite3_system_errno(db->handle) == ENOENT)
			return database_fail_in_system(db, find_why_not_created(db));
		if (sqlite3_system_errno(db->handle) != 0)
			return database_fail_in_system(db, sqlite3_system_errno(db->handle));
		break;
	}
	return database_fail(db, FAULT_OTHER, "cannot use %s: %s" UNUSABLE, db->path,
	                     sqlite3_errmsg(db->handle));
}

/* A process that has not had a turn yet tries more often, so that short writes go first. */
int
database_pause_for_lock(void *context, int attempts)
{
	struct database *db = context;

	if (locks_holder_has_stalled(&db->locks, db->path, attempts == 0))
		return database_fail(
		    db, FAULT_OTHER,
		    "%s is locked by process %d, which has made no progress for %u "
		    "seconds" SEE_RUNBOOK("helper-stalled"),
		    db->path, db->locks.holder.pid, db->locks.holder.idle_seconds);
	sqlite3_sleep(db->has_yielded
	                  ? LONGEST_PAUSE_MS
	                  : MIN(1 + attempts / ATTEMPTS_PER_PAUSE_STEP, LONGEST_PAUSE_MS));
	return true;
}

bool
database_run_script(struct database *db, const char *sql)
{
	return !db->fault && database_check(db, sqlite3_exec(db->handle, sql, NULL, NULL, NULL));
}

static sqlite3_stmt *
prepare(struct database *db, const char *sql)
{
	struct prepared *known = db->prepared;
	sqlite3_stmt *statement;

	while (known && known->sql != sql)
		known = known->next;
	if (known) {
		sqlite3_reset(known->statement);
		return known->statement;
	}
	if (!database_check(db, sqlite3_prepare_v2(db->handle, sql, -1, &statement, NULL)))
		return NULL;
	known = xcalloc(1, sizeof(*known));
	*known = (struct prepared){sql, statement, db->prepared};
	db->prepared = known;
	return statement;
}

static sqlite3_stmt *
first_row(struct database *db, const char *sql, const char *types, va_list args)
{
	sqlite3_stmt *statement = db->fault ? NULL : prepare(db, sql);

	for (int i = 1; !db->fault && *types; i++, types++) {
		if (*types == 'i') {
			database_check(db, sqlite3_bind_int64(statement, i, va_arg(args, int64_t)));
			continue;
		}
		const void *data = va_arg(args, const void *);

		database_check(db, *types == 't'
		                       ? sqlite3_bind_text(statement, i, data, -1, SQLITE_STATIC)
		                       : sqlite3_bind_blob64(statement, i, data,
		                                             va_arg(args, size_t), SQLITE_STATIC));
	}
	return database_next(db, statement);
}

sqlite3_stmt *
database_next(struct database *db, sqlite3_stmt *row)
{
	if (db->fault)
		return NULL;
	int status = sqlite3_step(row);

	return database_check(db, status) && status == SQLITE_ROW ? row : NULL;
}

sqlite3_stmt *
database_row(struct database *db, const char *sql, const char *types, ...)
{
	va_list args;

	va_start(args, types);
	sqlite3_stmt *row = first_row(db, sql, types, args);
	va_end(args);
	return row;
}

bool
database_run(struct database *db, const char *sql, const char *types, ...)
{
	va_list args;

	va_start(args, types);
	for (sqlite3_stmt *row = first_row(db, sql, types, args); row;)
		row = database_next(db, row);
	va_end(args);
	return !db->fault;
}

const char *
database_text(sqlite3_stmt *row, int column)
{
	return (const char *)sqlite3_column_text(row, column);
}

bool
database_begin_reading(struct database *db)
{
	return database_run_script(db, "BEGIN");
}

bool
database_begin_writing(struct database *db)
{
	locks_set_waiting(&db->locks, true);
	database_run_script(db, "BEGIN IMMEDIATE");
	locks_set_waiting(&db->locks, false);
	db->turn_began = clock_now();
	return !db->fault;
}

static void
drop_rows(struct database *db)
{
	for (struct prepared *known = db->prepared; known; known = known->next)
		sqlite3_reset(known->statement);
}

static void
roll_back(struct database *db)
{
	drop_rows(db);
	/* A failed rollback is harmless, since readers ignore uncommitted changes. */
	if (db->handle && !sqlite3_get_autocommit(db->handle))
		(void)sqlite3_exec(db->handle, "ROLLBACK", NULL, NULL, NULL);
}

int64_t
database_read_number(struct database *db, const char *sql)
{
	sqlite3_stmt *row = database_row(db, sql, "");
	int64_t number = row ? sqlite3_column_int64(row, 0) : 0;

	sqlite3_reset(row);
	return number;
}

/*
 * What fits in the log but not also in the file would stay in the log, and each attempt to move it
 * would take any room that a deletion needs.
 */
static void
require_room_to_grow(struct database *db)
{
	int64_t size = database_read_number(db, "PRAGMA page_count") *
	               database_read_number(db, "PRAGMA page_size");
	struct statvfs disk;
	struct stat status;

	/* Where the room cannot be known, the commit goes ahead. */
	if (db->fault || stat(db->path, &status) < 0 || size <= status.st_size ||
	    !database_check(db, sqlite3_db_cacheflush(db->handle)) || statvfs(db->path, &disk) < 0)
		return;
	if (disk.f_blocks > 0 &&
	    disk.f_bavail * disk.f_frsize < size - status.st_size + COMMIT_BYTES)
		database_fail_in_system(db, ENOSPC);
}

bool
database_commit(struct database *db)
{
	drop_rows(db);
	if (!db->fault && sqlite3_txn_state(db->handle, NULL) == SQLITE_TXN_WRITE)
		require_room_to_grow(db);
	if (!database_run_script(db, "COMMIT"))
		roll_back(db);
	return !db->fault;
}

bool
database_should_yield(const struct database *db)
{
	return !db->fault && clock_now() - db->turn_began >= TURN_SECONDS &&
	       locks_have_waiter(&db->locks);
}

/* Outside a transaction: waits until every waiter has tried the lock once more. */
static void
let_others_write(struct database *db)
{
	db->has_yielded = true;
	sqlite3_sleep(LONGEST_PAUSE_MS + 1);
}

bool
database_yield(struct database *db)
{
	if (!database_commit(db))
		return false;
	let_others_write(db);
	return database_begin_writing(db);
}

void
database_reset(struct database *db)
{
	roll_back(db);
	db->fault = FAULT_NONE;
	buf_clear(&db->why);
}

/* Empties the log unless it is in use. With no room for that, the next attempt may have some. */
static void
empty_log(struct database *db)
{
	sqlite3_busy_handler(db->handle, NULL, NULL);
	(void)sqlite3_wal_checkpoint_v2(db->handle, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
	sqlite3_busy_handler(db->handle, database_pause_for_lock, db);
}

bool
database_shrink(struct database *db)
{
	int64_t before = INT64_MAX, unused;

	/* Each page that moves passes through the log, so small steps make room for larger ones. */
	for (int64_t step = 16;
	     (unused = database_read_number(db, "PRAGMA freelist_count")) > 0 && unused < before;
	     step = MIN(2 * step, 4096), before = unused) {
		char *sql = xasprintf("PRAGMA incremental_vacuum(%lld)", (long long)step);

		database_begin_writing(db);
		database_run_script(db, sql);
		if (database_commit(db))
			empty_log(db);
		if (locks_have_waiter(&db->locks))
			let_others_write(db);
		free(sql);
	}
	return !db->fault;
}
