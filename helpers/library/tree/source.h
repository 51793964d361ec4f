/* Where a tree's documents come from: the library, through a filter, or else the client. */
#pragma once

#include <sys/queue.h>

#include "common/strlist.h"
#include "helpers/library/library.h"

enum query_kind {
	QUERY_LIST,    /* gives `ids` */
	QUERY_EXAMINE, /* gives a file's `version`, `size` and `time` */
	QUERY_READ,    /* and its `data` too */
};

/* A question to the source, and its answer. Starts as all zeros. */
struct query {
	enum query_kind kind;
	char *id; /* freed by query_free() */
	enum document_file file;
	pid_t reader; /* the process that is reading, or 0 */
	void (*done)(struct query *query);

	int error; /* 0, ENOENT, or EIO with `why` */
	struct buf why;
	struct strlist ids;
	uint64_t version; /* a file's contents are the same for as long as this is */
	size_t size;
	int64_t time;
	struct buf data;

	/* For client.c. */
	LIST_ENTRY(query) entry;
	int socket; /* 0 unless the query is waiting */
};

/* Without this, the source is the client. */
void source_use_library(const char *path, const char *glob);

/* Makes all later answers from the library come from one snapshot. */
void source_begin_snapshot(void);

/* How long an answer may be cached. */
double source_cache_seconds(void);

/* `done` is called once, at once or from source_wait(), unless the query is freed first. */
void source_ask(struct query *query);
void query_free(struct query *query);

/* Waits for the client to answer, or for `fd`. Returns whether that is readable or has ended. */
bool source_wait(int fd);

void source_close(void);
