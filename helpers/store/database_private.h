/* Private to the files that implement database.h. */
#pragma once

#include "helpers/store/database.h"
#include "protocol/errors.h"

#define UNUSABLE SEE_RUNBOOK("store-unusable")

struct prepared {
	const char *sql;
	sqlite3_stmt *statement;
	struct prepared *next;
};

/* These record a failure, from an errno or from a status of SQLite's, and then return false. */
bool database_fail_in_system(struct database *db, int cause);
bool database_check(struct database *db, int status);

/* SQLite's busy handler. `context` is the database. */
int database_pause_for_lock(void *context, int attempts);

bool database_run_script(struct database *db, const char *sql);

/* The first column of the first row, or 0. */
int64_t database_read_number(struct database *db, const char *sql);
