#include "helpers/audit/scan.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/fd.h"

#define READ_SIZE (256 * KIB)

static void
finish_hash(crypto_hash_sha256_state *state, char hex[HASH_DIGITS + 1])
{
	unsigned char hash[crypto_hash_sha256_BYTES];

	crypto_hash_sha256_final(state, hash);
	sodium_bin2hex(hex, HASH_DIGITS + 1, hash, sizeof(hash));
}

void
hash_line(const char *text, size_t len, char hex[HASH_DIGITS + 1])
{
	crypto_hash_sha256_state state;

	crypto_hash_sha256_init(&state);
	crypto_hash_sha256_update(&state, (const unsigned char *)text, len);
	finish_hash(&state, hex);
}

void
scan_digest(const struct scan *scan, char hex[HASH_DIGITS + 1])
{
	crypto_hash_sha256_state copy = scan->digest;

	finish_hash(&copy, hex);
}

static void
note_fault(struct scan *scan, const struct mark *at, const char *cause)
{
	if (scan->fault.len == 0)
		buf_printf(&scan->fault, "%s/%s:%lld: %s", scan->folder->path, at->file,
		           (long long)at->line, cause);
}

/*
 * Takes `opening`, a hash and `closing` off the end of a line, and returns the hash or NULL. The
 * members that the chain needs come last, so that checking it needs no JSON parser.
 */
static const char *
take_hash(const char *text, size_t *len, const char *opening, const char *closing)
{
	size_t size = strlen(opening) + HASH_DIGITS + strlen(closing);

	if (*len < size)
		return NULL;

	const char *start = text + *len - size, *hash = start + strlen(opening);

	if (memcmp(start, opening, strlen(opening)) != 0 ||
	    memcmp(hash + HASH_DIGITS, closing, strlen(closing)) != 0)
		return NULL;
	*len -= size;
	return hash;
}

/* An acceptance is valid only while nothing before it changes, and only if the head confirms it. */
static void
check_acceptance(struct scan *scan, const struct mark *at, const char *covers)
{
	char digest[HASH_DIGITS + 1];

	scan_digest(scan, digest);
	buf_clear(&scan->fault);
	scan->has_met_head = false;
	if (memcmp(covers, digest, HASH_DIGITS) != 0)
		note_fault(scan, at,
		           "a break was accepted here, but the lines before have changed since");
}

static void
check_link(struct scan *scan, const struct mark *at, const char *text, size_t len)
{
	const char *prev = take_hash(text, &len, ",\"prev\":\"", "\"}");
	const char *covers = prev ? take_hash(text, &len, ",\"covers\":\"", "\"") : NULL;

	if (covers)
		check_acceptance(scan, at, covers);
	if (!prev)
		note_fault(scan, at, "this line is not a record");
	else if (memcmp(prev, scan->last.hash, HASH_DIGITS) != 0)
		note_fault(scan, at,
		           "the record before this one has been changed, moved or removed");
}

static void
take_line(struct scan *scan, struct mark at, const char *text, size_t len, bool is_linked)
{
	const struct mark *head = &scan->folder->head;

	hash_line(text, len, at.hash);
	if (is_linked)
		check_link(scan, &at, text, len);
	scan->has_met_head |= at.offset == head->offset && strcmp(at.file, head->file) == 0 &&
	                      strcmp(at.hash, head->hash) == 0;
	crypto_hash_sha256_update(&scan->digest, (const unsigned char *)at.hash, HASH_DIGITS);
	scan->last = at;
	scan->records++;
}

/* What looked like a torn last line has more after it. */
static void
refuse_torn(struct scan *scan)
{
	if (scan->torn.len == 0)
		return;
	note_fault(scan, &scan->torn_at, "this line has been cut short");
	take_line(scan, scan->torn_at, scan->torn.data, scan->torn.len, false);
	buf_clear(&scan->torn);
}

/* A line that is too long is taken in pieces, none of which is a record. */
static void
take_lines(struct scan *scan, struct mark *at, struct buf *text, bool *is_linked)
{
	while (text->len > 0) {
		const char *end = memchr(text->data, '\n', MIN(text->len, MAX_LINE_BYTES));
		size_t len = end ? (size_t)(end - text->data) : MAX_LINE_BYTES;

		if (!end && text->len <= MAX_LINE_BYTES)
			return;
		take_line(scan, *at, text->data, len, *is_linked);
		*is_linked = true;
		len += end != NULL;
		at->line += end != NULL;
		at->offset += len;
		buf_consume(text, len);
	}
}

/* Unless `is_linked`, nothing is known of the line before the first. */
static bool
scan_file(struct scan *scan, struct mark at, bool is_linked)
{
	int fd = folder_open_file(scan->folder, at.file, O_RDONLY);
	struct buf text = {0};
	ssize_t got = -1;

	if (fd < 0)
		return false;
	if (lseek(fd, at.offset, SEEK_SET) >= 0) {
		while ((got = buf_read(&text, fd, READ_SIZE)) > 0) {
			refuse_torn(scan);
			take_lines(scan, &at, &text, &is_linked);
		}
	}
	bool ok = got == 0 || folder_fail(scan->folder, at.file);

	if (ok && text.len > 0) {
		buf_add(&scan->torn, text.data, text.len);
		scan->torn_at = at;
	}
	buf_free(&text);
	fd_close(&fd);
	return ok;
}

static void
require_head(struct scan *scan)
{
	const struct folder *folder = scan->folder;

	if (!folder->has_head && scan->records > 0)
		note_fault(scan, &scan->last,
		           "the head, which says where the log ends, is missing");
	else if (!scan->has_met_head && folder->head.line == 0)
		note_fault(scan, &scan->last,
		           "the head does not confirm the acceptance of a break");
	else if (!scan->has_met_head)
		note_fault(scan, &folder->head,
		           "the log ended here, but this record is changed, gone, or followed by "
		           "an acceptance that the head does not confirm");
}

static bool
scan_from(struct scan *scan, struct folder *folder, const struct mark *first)
{
	*scan =
	    (struct scan){mark_origin(), .folder = folder, .has_met_head = folder->head.line == 0};
	crypto_hash_sha256_init(&scan->digest);
	for (size_t i = 0; i < folder->days.count; i++) {
		int order = strcmp(folder->days.items[i], first->file);
		struct mark top = {.line = 1};

		snprintf(top.file, sizeof(top.file), "%s", folder->days.items[i]);
		if (order >= 0 && !scan_file(scan, order == 0 ? *first : top, order > 0))
			return false;
	}
	require_head(scan);
	return true;
}

bool
scan_all(struct scan *scan, struct folder *folder)
{
	struct mark origin = mark_origin();

	return scan_from(scan, folder, &origin);
}

bool
scan_end(struct scan *scan, struct folder *folder)
{
	return scan_from(scan, folder, &folder->head);
}

void
scan_free(struct scan *scan)
{
	buf_free(&scan->fault);
	buf_free(&scan->torn);
}
