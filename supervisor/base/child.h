/* What the modules that start processes share. libev reaps every child, watched or not. */
#pragma once

#include <ev.h>

#include "common/buf.h"

/* Watches a child only so that it can be signalled. A `pid` of -1 is one that never started. */
void child_watch(ev_child *child, pid_t pid);

/* To a watched child, or the group that it leads. Once it has been reaped, these do nothing. */
void child_signal(const ev_child *child, int signal);
void child_signal_group(const ev_child *child, int signal);

/* After the loop has ended: reaps our children of that name, waiting at most this long in all. */
void children_await(const char *name, double seconds);

/* The end of what a child writes to a pipe, kept to explain its failure. Starts as all zeros. */
struct last_words {
	struct buf text;
	ev_io reader;
};

/* Takes over a non-blocking descriptor. */
void last_words_listen(struct last_words *words, int fd);

/* With what the pipe holds now, and without the last newlines. Valid until the loop next runs. */
const char *last_words_text(struct last_words *words);

/* Closes the pipe, and makes it empty again. */
void last_words_clear(struct last_words *words);
