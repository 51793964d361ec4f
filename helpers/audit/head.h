/* The last known end of the chain. It is stored apart from the log, so that truncation shows. */
#pragma once

#include "helpers/store/database.h"

#define HASH_DIGITS 64
#define DAY_NAME_SIZE sizeof("YYYY-MM-DD.jsonl")

/* A line of the log. The place before the first has no file, line 0, and a hash of zeros. */
struct mark {
	char file[DAY_NAME_SIZE];
	int64_t line, offset;
	char hash[HASH_DIGITS + 1];
};

struct mark mark_origin(void);

/* Failures are in db->why. */
bool head_open(struct database *db, const char *path);
bool head_open_to_read(struct database *db, const char *path); /* even on a full disk */
bool head_read(struct database *db, struct mark *head, bool *exists);
bool head_write(struct database *db, const struct mark *head);
