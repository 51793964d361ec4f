/* Making, opening, migrating and closing the file of database.h. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/path.h"
#include "helpers/store/database_private.h"

#define SMALLEST_DATABASE 512

/* Within a transaction. Fails unless the file is empty, or has this format and is not newer. */
static size_t
read_version(struct database *db, const struct database_format *format)
{
	int64_t id = database_read_number(db, "PRAGMA application_id");
	int64_t version = database_read_number(db, "PRAGMA user_version");
	int64_t tables = database_read_number(db, "SELECT count(*) FROM sqlite_master");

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
		if (db->fault || !database_pause_for_lock(db, i))
			break;
	return database_check(db, status);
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
		database_run_script(db, format->migrations[version]);
	database_run_script(db, stamp);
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
		database_fail_in_system(db, errno);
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
	if (database_check(db, sqlite3_open_v2(path, &db->handle,
	                                       SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL)))
		database_check(db, sqlite3_busy_handler(db->handle, database_pause_for_lock, db));
	/* Zeroing deleted pages would need as much free space as the deletion frees. */
	database_run_script(db, "PRAGMA synchronous = FULL; PRAGMA secure_delete = FAST;"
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
		return database_fail_in_system(db, errno);
	locks_open(&db->locks, db->path);
	for (int attempts = 0; !db->fault && lockf(db->lock, F_TLOCK, 0) < 0; attempts++)
		if (errno == EAGAIN || errno == EACCES)
			database_pause_for_lock(db, attempts);
		else
			database_fail_in_system(db, errno);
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
	if (database_check(
	        db, sqlite3_open_v2(buf_string(&uri), &db->handle,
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
	database_check(db, sqlite3_open(":memory:", &db->handle));
	for (size_t version = 0; version < format->version; version++)
		database_run_script(db, format->migrations[version]);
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
	database_run_script(db, "PRAGMA locking_mode = EXCLUSIVE; PRAGMA temp_store = MEMORY");
	database_begin_reading(db);

	size_t version = read_version(db, format);

	if (database_commit(db) && version == 0)
		open_empty(db, format);
	else if (version != format->version)
		database_fail_in_system(db, ENOSPC);
	if (!database_run_script(db, "PRAGMA query_only = ON"))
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
