/*
 * What a kernel's descriptors were at the moment that it was copied. The source takes the survey,
 * and every copy that descends from that fork builds its own descriptors from it.
 * False with errno.
 */
#pragma once

#include <stdint.h>
#include <sys/stat.h>
#include <time.h>

#include "common/fd.h"
#include "worker/copy/pages.h"

enum kind {
	KIND_SHARED, /* such as /dev/null: the copy shares it */
	KIND_STDOUT,
	KIND_STDERR,
	KIND_FILE, /* or a folder */
	KIND_PIPE,
	KIND_PAIR, /* half of a socket pair */
	KIND_CONNECTION,
	KIND_SOCKET, /* not connected: a listener, say */
	KIND_EVENTFD,
	KIND_TIMERFD,
	KIND_EPOLL,
	KIND_GPU,
	KIND_OTHER, /* such as a terminal or inotify: can be neither shared nor recreated */
};

enum change {
	CHANGE_NONE,
	CHANGE_GROWN,
	CHANGE_REWRITTEN
};

struct descriptor {
	int fd, flags, fd_flags;
	enum kind kind;
	struct stat status;
	size_t name, saved, saved_len; /* in the survey's text */
	struct descriptor *original;   /* an earlier descriptor that this duplicates */
	struct descriptor *peer;       /* a pipe's or pair's other end, if in this process */

	union {
		struct {
			off_t offset;
			uint64_t sample;
			int mark;       /* an enum mark */
			bool is_locked; /* through any of the file's descriptors */
			bool is_mapped; /* shared, and for writing */
		} file;
		struct {
			int domain, type, protocol;
			bool is_listening, is_bound, has_ended;
			struct timeval timeouts[2];
		} socket;
		struct {
			uint64_t count;
			bool is_semaphore;
		} event;
	};
	int capacity;  /* of a pipe or a pair */
	bool is_whole; /* a pipe that can have no more writers, so all that is left is saved */

	/* In a copy that goes live. */
	bool is_inherited; /* the dead kernel's own descriptor: see table.h */
	bool is_made, is_moved, keeps_inode, has_lost_lock, is_stale;
	bool is_retired; /* stale, and of a database that has lost its table: see stale.c */
	enum change change;
};

extern struct survey {
	struct pages descriptors, text;
	struct timespec time; /* CLOCK_REALTIME */
} survey;

#define SURVEY_FOREACH(item) PAGES_FOREACH (struct descriptor, item, &survey.descriptors)

/* In a new worker, and in each copy: notes which pipes are its stdout and its stderr. */
bool survey_note_output(int out, int error);

/* Leaves out the worker's own descriptors and `skipped`. `is_alone` if no other thread runs. */
bool survey_take(const struct fd_parcel *skipped, bool is_alone);

bool survey_has(enum kind kind);

/* In a copy of a source whose other threads ran on between the survey and the fork. */
void survey_drop_closed(void);

/* The path or address, and the contents or fdinfo. Valid until the next survey. */
const char *descriptor_name(const struct descriptor *descriptor);
const char *descriptor_saved(const struct descriptor *descriptor);

/* Saves the descriptor's fdinfo. */
bool descriptor_save_info(struct descriptor *descriptor);

bool descriptor_is_of_same_file(const struct descriptor *one, const struct descriptor *other);

/*
 * Both functions put another descriptor at the same number. The second closes `fresh`, and fails if
 * `fresh` is -1.
 */
bool descriptor_duplicate(const struct descriptor *descriptor, int fd);
bool descriptor_replace(struct descriptor *descriptor, int fresh);
