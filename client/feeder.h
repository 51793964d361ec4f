/*
 * Passes standard input to a run, by `send`, with a bounded amount on its way. Until the run shows
 * that it reads, the input is only peeked at, so a run that reads none leaves all of it to the
 * caller's next command. A file is left just after the last byte that the run has read.
 */
#pragma once

#include "client/connection.h"

#define MAX_UNANSWERED_SENDS 256

enum source_kind {
	SOURCE_NONE, /* /dev/null, or what cannot be read */
	SOURCE_FILE,
	SOURCE_PIPE,
	SOURCE_SOCKET,
	SOURCE_TERMINAL,
	SOURCE_DEVICE,
};

/* All zeros is a feeder that passes nothing. All but `run` is private. */
struct feeder {
	struct connection *connection;
	const char *session, *run;
	enum source_kind kind;
	off_t start;   /* of a file */
	int64_t sent;  /* in bytes */
	size_t peeked; /* bytes that are sent, and are still in the pipe or socket */
	bool is_cautious, has_ended, has_failed;
	int64_t unanswered[MAX_UNANSWERED_SENDS];
	size_t unanswered_count;
};

enum source_kind feeder_source_kind(void);

/* A run's terminal does not tell what was read, so input for that is consumed as it is sent. */
void feeder_start(struct feeder *feeder, struct connection *connection, const char *session,
                  const char *run, bool to_terminal);

/* Whether to wait for standard input. When that is readable, call feeder_read(). */
bool feeder_is_ready(const struct feeder *feeder);
void feeder_read(struct feeder *feeder);

/* In place of feeder_read(), for a caller that has read the bytes itself. */
void feeder_send(struct feeder *feeder, const char *data, size_t len);

/* Takes every frame. */
void feeder_observe(struct feeder *feeder, const struct json *frame);

/*
 * Takes the run's response, which may be NULL. Returns false if a failure, which was reported, has
 * cut the input short.
 */
bool feeder_finish(struct feeder *feeder, const struct json *response);
