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
#include "protocol/errors.h"

#define UNUSABLE SEE_RUNBOOK("store-unusable")
#define SMALLEST_DATABASE 512
#define COMMIT_BYTES (32 * KIB) /* what a commit adds to a log that has been flushed */
#define TURN_SECONDS 0.1
#define LONGEST_PAUSE_MS 20
#define ATTEMPTS_PER_PAUSE_STEP 32

struct prepared {
	const char *sql;
	sqlite3_stmt *statement;
	struct prepared *next;
};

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

static bool
fail_in_system(struct database *db, int cause)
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

static bool
check(struct database *db, int status)
{
	switch (status) {
	case SQLITE_OK:
	case SQLITE_ROW:
	case SQLITE_DONE:
		return true;
	case SQLITE_FULL:
		return fail_in_system(db, ENOSPC);
	case SQLITE_CORRUPT:
	case SQLITE_NOTADB:
		return database_fail(db, FAULT_DAMAGED, "%s is damaged: %s" UNUSABLE, db->path,
		                     sqlite3_errmsg(db->handle));
	case SQLITE_IOERR:
	case SQLITE_CANTOPEN:
		if (sqlite3_system_errno(db->handle) == ENOENT)
			return fail_in_system(db, find_why_not_created(db));
		if (sqlite3_system_errno(db->handle) != 0)
			return fail_in_system(db, sqlite3_system_errno(db->handle));
		break;
	}
	return database_fail(db, FAULT_OTHER, "cannot use %s: %s" UNUSABLE, db->path,
	                     sqlite3_errmsg(db->handle));
}

/* A process that has not had a turn yet tries more often, so that short writes go first. */
static int
pause_for_lock(void *context, int attempts)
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

static bool
run_script(struct database *db, const char *sql)
{
	return !db->fault && check(db, sqlite3_exec(db->handle, sql, NULL, NULL, NULL));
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
	if (!check(db, sqlite3_prepare_v2(db->handle, sql, -1, &statement, NULL)))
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
			check(db, sqlite3_bind_int64(statement, i, va_arg(args, int64_t)));
			continue;
		}
		const void *data = va_arg(args, const void *);

		check(db, *types == 't' ? sqlite3_bind_text(statement, i, data, -1, SQLITE_STATIC)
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

	return check(db, status) && status == SQLITE_ROW ? row : NULL;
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
	return run_script(db, "BEGIN");
}

bool
database_begin_writing(struct database *db)
{
	locks_set_waiting(&db->locks, true);
	run_script(db, "BEGIN IMMEDIATE");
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

static int64_t
read_number(struct database *db, const char *sql)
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
	int64_t size = read_number(db, "PRAGMA page_count") * read_number(db, "PRAGMA page_size");
	struct statvfs disk;
	struct stat status;

	/* Where the room cannot be known, the commit goes ahead. */
	if (db->fault || stat(db->path, &status) < 0 || size <= status.st_size ||
	    !check(db, sqlite3_db_cacheflush(db->handle)) || statvfs(db->path, &disk) < 0)
		return;
	if (disk.f_blocks > 0 &&
	    disk.f_bavail * disk.f_frsize < size - status.st_size + COMMIT_BYTES)
		fail_in_system(db, ENOSPC);
}

bool
database_commit(struct database *db)
{
	drop_rows(db);
	if (!db->fault && sqlite3_txn_state(db->handle, NULL) == SQLITE_TXN_WRITE)
		require_room_to_grow(db);
	if (!run_script(db, "COMMIT"))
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

/* Within a transaction. Fails unless the file is empty, or has this format and is not newer. */
static size_t
read_version(struct database *db, const struct database_format *format)
{
	int64_t id = read_number(db, "PRAGMA application_id");
	int64_t version = read_number(db, "PRAGMA user_version");
	int64_t tables = read_number(db, "SELECT count(*) FROM sqlite_master");

	if (id == 0 && version == 0 && tables == 0)
		return 0;
	if (id != format->application_id || version < 1)
		database_fail(db, FAULT_OTHER, "%s is not %s" UNUSABLE, db->path, format->what);
	else if ((size_t)version > format->version)
		database_fail(
		    db, FAULT_OTHER,
		    "%s is from a newer Cellar: its format has version %lld, and this one "
		    "reads up to %zu" UNUSABLE,
		    db->path, (long long)version, format->version);
	return version;
}

/* SQLite does not call the busy handler when two processes race to do this. */
static bool
choose_layout(struct database *db)
{
	const char *sql = "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL";
	int status;

	for (int i = 0; (status = sqlite3_exec(db->handle, sql, NULL, NULL, NULL)) == SQLITE_BUSY;
	     i++)
		if (db->fault || !pause_for_lock(db, i))
			break;
	return check(db, status);
}

static bool
migrate(struct database *db, const struct database_format *format)
{
	char *stamp = xasprintf("PRAGMA application_id = %d; PRAGMA user_version = %zu",
	                        format->application_id, format->version);

	choose_layout(db);
	database_begin_writing(db);
	/* Another process may have migrated the file meanwhile. */
	for (size_t version = read_version(db, format); version < format->version; version++)
		run_script(db, format->migrations[version]);
	run_script(db, stamp);
	free(stamp);
	return database_commit(db);
}

static bool
is_private(const char *path, mode_t mode, struct stat *status)
{
	return stat(path, status) == 0 && (!(status->st_mode & 077) || chmod(path, mode) == 0);
}

/* SQLite would make the file readable by all. The log and its index inherit this mode. */
static bool
make_file(struct database *db)
{
	char *path = path_absolute(NULL, db->path), *folder = path_parent(path);
	struct stat status;
	int fd = -1;
	bool ok = file_make_folders(folder, 0700) && is_private(folder, 0700, &status) &&
	          ((fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) >= 0 ||
	           errno == EEXIST) &&
	          is_private(path, 0600, &status);

	if (!ok)
		fail_in_system(db, errno);
	/* SQLite would treat a truncated file as a new database. */
	else if (!S_ISREG(status.st_mode) ||
	         (status.st_size > 0 && status.st_size < SMALLEST_DATABASE))
		database_fail(db, FAULT_DAMAGED, "%s is damaged: it is not a database" UNUSABLE,
		              path);
	fd_close(&fd);
	free(folder);
	free(path);
	return !db->fault;
}

static void
disconnect(struct database *db)
{
	for (struct prepared *known; (known = db->prepared); free(known)) {
		db->prepared = known->next;
		sqlite3_finalize(known->statement);
	}
	sqlite3_close(db->handle);
	locks_close(&db->locks);
	if (db->is_read_only)
		fd_close(&db->lock);
	db->handle = NULL;
	db->is_read_only = false;
}

/* Closing would copy a log that was left behind into the file. */
static void
keep_log_apart(struct database *db)
{
	char *log = xasprintf("%s-wal", db->path);
	struct stat status;

	if (stat(log, &status) == 0 && status.st_size > 0)
		sqlite3_db_config(db->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
	free(log);
}

bool
database_open(struct database *db, const char *path, const struct database_format *format)
{
	replace_string(&db->path, xstrdup(path));
	if (!make_file(db))
		return false;
	locks_open(&db->locks, path);
	if (check(db, sqlite3_open_v2(path, &db->handle,
	                              SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL)))
		check(db, sqlite3_busy_handler(db->handle, pause_for_lock, db));
	/* Zeroing deleted pages would need as much free space as the deletion frees. */
	run_script(db, "PRAGMA synchronous = FULL; PRAGMA secure_delete = FAST;"
	               "PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = 4194304");
	database_begin_reading(db);

	size_t version = read_version(db, format);

	if (database_commit(db) && (version == format->version || migrate(db, format)))
		return true;
	if (db->handle)
		keep_log_apart(db);
	disconnect(db);
	return false;
}

/* SQLite's own locks are on bytes of the same file, so this waits for them and keeps them out. */
static bool
lock_whole_file(struct database *db)
{
	db->lock = open(db->path, O_RDWR | O_CLOEXEC);
	db->is_read_only = true;
	if (db->lock < 0)
		return fail_in_system(db, errno);
	locks_open(&db->locks, db->path);
	for (int attempts = 0; !db->fault && lockf(db->lock, F_TLOCK, 0) < 0; attempts++)
		if (errno == EAGAIN || errno == EACCES)
			pause_for_lock(db, attempts);
		else
			fail_in_system(db, errno);
	return !db->fault;
}

/* With no log, SQLite would make one unless told that the file cannot change. */
static void
open_without_locks(struct database *db)
{
	char *log = xasprintf("%s-wal", db->path);
	struct buf uri = {0};

	buf_add_string(&uri, "file:");
	for (const char *at = db->path; *at; at++)
		buf_printf(&uri, "%%%02x", (unsigned char)*at);
	if (access(log, F_OK) < 0 && errno == ENOENT)
		buf_add_string(&uri, "?immutable=1");
	if (check(db, sqlite3_open_v2(buf_string(&uri), &db->handle,
	                              SQLITE_OPEN_READWRITE | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX,
	                              "unix-none")))
		keep_log_apart(db);
	buf_free(&uri);
	free(log);
}

/* A file whose tables found no room is as good as a new database. */
static void
open_empty(struct database *db, const struct database_format *format)
{
	disconnect(db);
	db->lock = -1;
	db->is_read_only = true;
	check(db, sqlite3_open(":memory:", &db->handle));
	for (size_t version = 0; version < format->version; version++)
		run_script(db, format->migrations[version]);
}

bool
database_open_to_read(struct database *db, const char *path, const struct database_format *format)
{
	if (database_open(db, path, format) || db->fault != FAULT_FULL)
		return !db->fault;
	database_reset(db);
	if (lock_whole_file(db))
		open_without_locks(db);
	/* This keeps the log's index in memory, and not in a file. */
	run_script(db, "PRAGMA locking_mode = EXCLUSIVE; PRAGMA temp_store = MEMORY");
	database_begin_reading(db);

	size_t version = read_version(db, format);

	if (database_commit(db) && version == 0)
		open_empty(db, format);
	else if (version != format->version)
		fail_in_system(db, ENOSPC);
	if (!run_script(db, "PRAGMA query_only = ON"))
		disconnect(db);
	return !db->fault;
}

void
database_close(struct database *db)
{
	disconnect(db);
	buf_free(&db->why);
	free(db->path);
	*db = (struct database){0};
}

/* Empties the log unless it is in use. With no room for that, the next attempt may have some. */
static void
empty_log(struct database *db)
{
	sqlite3_busy_handler(db->handle, NULL, NULL);
	(void)sqlite3_wal_checkpoint_v2(db->handle, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
	sqlite3_busy_handler(db->handle, pause_for_lock, db);
}

bool
database_shrink(struct database *db)
{
	int64_t before = INT64_MAX, unused;

	/* Each page that moves passes through the log, so small steps make room for larger ones. */
	for (int64_t step = 16;
	     (unused = read_number(db, "PRAGMA freelist_count")) > 0 && unused < before;
	     step = MIN(2 * step, 4096), before = unused) {
		char *sql = xasprintf("PRAGMA incremental_vacuum(%lld)", (long long)step);

		database_begin_writing(db);
		run_script(db, sql);
		if (database_commit(db))
			empty_log(db);
		if (locks_have_waiter(&db->locks))
			let_others_write(db);
		free(sql);
	}
	return !db->fault;
}
