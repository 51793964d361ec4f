/*
 * The numbered frames of one stream, for any number of readers to take at their own pace. Frames
 * are kept in segments, which move to the disk as base/spill.h decides.
 */
#pragma once

#include <stdint.h>

#include "supervisor/kernel/worker.h"

/* The most characters in each frame of a cell's text past the cap. */
#define NEWEST_CHARS 10000

enum entry_kind {
	ENTRY_STDOUT = STREAM_STDOUT, /* the payload of stdout and stderr is text */
	ENTRY_STDERR = STREAM_STDERR,
	ENTRY_BYTES,  /* a struct bytes_header, the bytes, and their text */
	ENTRY_STREAM, /* the payload of the rest is the frame's members, as JSON */
	ENTRY_DISPLAY,
	ENTRY_CLEAR_OUTPUT,
	ENTRY_COMM,
	ENTRY_RESULT,
	ENTRY_TRACEBACK,
	ENTRY_PAYLOAD,
	ENTRY_GUARD,
};

struct bytes_header {
	uint32_t stream, len;
};

struct cursor {
	int64_t seq;
	uint64_t offset;
};

/* All zeros is empty. */
struct journal {
	struct cursor first, end;
	bool lost_to_disk; /* some entries were dropped because the disk was full, or failed */

	/* Optional: whether a reader still needs an entry before `seq`, which must then be kept. */
	bool (*is_awaited)(const struct journal *journal, int64_t seq);

	/* The rest is private. */
	struct journal_segment **segments;
	size_t segment_count;
	bool last_is_unread, is_loading;
};

struct journal_entry {
	enum entry_kind kind;
	const char *payload; /* valid until any journal or spill is next used */
	size_t len;
};

const char *std_stream_name(enum std_stream stream);

/* Text is appended to the last entry, if that entry is of the same kind and is unread. */
void journal_add(struct journal *journal, enum entry_kind kind, const char *payload, size_t len);

/* Call when no more will be added, so that the last entries can be spilled too. */
void journal_seal(struct journal *journal);

/* Moves a cursor up to `first`, and towards `seq` as far as it can without reading. */
void journal_skip(const struct journal *journal, struct cursor *cursor, int64_t seq);

/*
 * Gives the entry at a cursor, and moves past it. False at the end; or if the entry is lost, and
 * then `first` is past the cursor.
 */
bool journal_read(struct journal *journal, struct cursor *cursor, struct journal_entry *entry);

/* Forgets segments before `keep`, except those that hold any entry within the last `bytes`. */
void journal_trim(struct journal *journal, struct cursor keep, size_t bytes);

void journal_free(struct journal *journal);
