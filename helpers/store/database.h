/*
 * A versioned SQLite file that several processes share, and that any of them may be killed in.
 * The file is private to its user, and a commit is on the disk. A wait for a lock lasts as long as
 * the process that holds the lock makes progress.
 *
 * The first failure sticks: from then on statements do nothing and give no rows, and a commit rolls
 * back. So a caller may run many statements and look once, but must look before it takes the lack
 * of a row for an answer.
 */
#pragma once

#include <sqlite3.h>
#include <stdint.h>

#include "common/buf.h"
#include "helpers/store/locks.h"

struct database_format {
	const char *what; /* for messages: "a Cellar store" */
	int32_t application_id;
	const char *const *migrations; /* SQL. Script n takes version n to n + 1. */
	size_t version;                /* and so the number of scripts */
};

enum fault {
	FAULT_NONE,
	FAULT_FULL,
	FAULT_DAMAGED,
	FAULT_OTHER,
};

/* All zeros is a closed database. */
struct database {
	enum fault fault;
	struct buf why;
	char *path;
	sqlite3 *handle; /* NULL unless it is open */
	struct prepared *prepared;
	bool is_read_only; /* see database_open_to_read() */
	int lock;          /* only then */
	struct locks locks;
	double turn_began; /* when this process last got the write lock */
	bool has_yielded;
	int64_t first_new_blob; /* for blobs.c: see blobs_allow_yielding() */
};

/*
 * Makes the file and its folder (0700) if need be, and migrates an older file in one transaction.
 * A file that is newer, damaged or another program's is refused and left as it is.
 */
bool database_open(struct database *db, const char *path, const struct database_format *format);

/*
 * The same, but this also works on a full disk. The database is then `is_read_only`, and other
 * processes wait until it is closed.
 */
bool database_open_to_read(struct database *db, const char *path,
                           const struct database_format *format);

/* For any database, open or not, failed or not. */
void database_close(struct database *db);

/* Transactions. A reader sees one instant and waits for no writer. Writers take turns. */
bool database_begin_reading(struct database *db);
bool database_begin_writing(struct database *db);
bool database_commit(struct database *db);

/*
 * For a long write. database_should_yield() says that this process has had the write lock for a
 * whole turn, and that another waits. database_yield() commits, lets the others in, and begins a
 * new transaction.
 */
bool database_should_yield(const struct database *db);
bool database_yield(struct database *db);

/* Rolls back, and forgets any failure. */
void database_reset(struct database *db);

/*
 * Runs one statement, which is a string literal. `types` has a letter for each parameter: t for a
 * string, i for an int64_t, b for a pointer and a size_t. A NULL pointer is SQL's NULL, and the
 * others must outlast the rows.
 *
 * database_row() gives the first row or NULL, and database_next() the others. A row is valid until
 * its statement is used again or the transaction ends.
 */
bool database_run(struct database *db, const char *sql, const char *types, ...);
sqlite3_stmt *database_row(struct database *db, const char *sql, const char *types, ...);
sqlite3_stmt *database_next(struct database *db, sqlite3_stmt *row);

const char *database_text(sqlite3_stmt *row, int column);

/* Records a failure of the caller's own, unless there is one already. Returns false. */
bool database_fail(struct database *db, enum fault fault, const char *format, ...) PRINTF_LIKE(3);

/* Outside a transaction: gives unused pages back to the file system, even one that is full. */
bool database_shrink(struct database *db);
