/* The numbered frames of one run, for any number of readers to take at their own pace. */
#pragma once

#include <stdint.h>

#include "supervisor/kernel/worker.h"

enum entry_kind {
	ENTRY_STDOUT = STREAM_STDOUT, /* the payload of these two is text */
	ENTRY_STDERR = STREAM_STDERR,
	ENTRY_STREAM, /* and of the rest, the frame's members */
	ENTRY_DISPLAY,
	ENTRY_CLEAR_OUTPUT,
};

struct cursor {
	int64_t seq;
	uint64_t offset;
};

/* All zeros is empty. */
struct journal {
	struct cursor first, end;
	struct buf bytes;
	uint64_t last_offset;
	bool last_is_unread;
};

struct journal_entry {
	enum entry_kind kind;
	const char *payload; /* valid until the journal next changes */
	size_t len;
};

/* Text joins the last entry, if that is of its kind and nobody has read it. */
void journal_add(struct journal *journal, enum entry_kind kind, const char *payload, size_t len);

/* Gives the entry at a cursor from `first` on, and moves past it. False at the end. */
bool journal_read(struct journal *journal, struct cursor *cursor, struct journal_entry *entry);

/* Forgets entries before `keep`, until it holds at most `bytes`. */
void journal_trim(struct journal *journal, struct cursor keep, size_t bytes);

void journal_free(struct journal *journal);
