#include "helpers/tracker/git_index.h"

#include <stdint.h>
#include <string.h>

/* The format is that of gitformat-index(5), versions 2 to 4. */
#define HEADER_BYTES 12
#define STATUS_BYTES 40 /* times, device, inode, mode, owner and size */
#define MODE_OFFSET 24
#define EXTENDED_FLAG 0x40

static const size_t hash_sizes[] = {20, 32};

static uint32_t
read_number(const char *bytes)
{
	const unsigned char *at = (const unsigned char *)bytes;

	return (uint32_t)at[0] << 24 | at[1] << 16 | at[2] << 8 | at[3];
}

/* The length of the entry at `start`, or 0 if it does not end before `end`. */
static size_t
entry_length(const char *start, const char *end, uint32_t version, size_t hash_size)
{
	size_t len = STATUS_BYTES + hash_size + 2, room = end - start;

	if (len > room)
		return 0;
	if (start[len - 2] & EXTENDED_FLAG)
		len += 2;
	/* In version 4, a number of varying length says how much of the last name is dropped. */
	while (version == 4 && len < room && start[len++] & 0x80)
		continue;

	const char *nul = len < room ? memchr(start + len, '\0', room - len) : NULL;

	if (!nul)
		return 0;
	len = version == 4 ? (size_t)(nul - start) + 1 : ((size_t)(nul - start) + 8) & ~(size_t)7;
	return len <= room ? len : 0;
}

/*
 * Appends the entries without their files' status, and the extensions that are not optional. False
 * unless the index is well formed for this size of hash.
 */
static bool
extract(const struct buf *index, size_t hash_size, struct buf *out)
{
	if (index->len < HEADER_BYTES + hash_size || memcmp(index->data, "DIRC", 4) != 0)
		return false;

	const char *at = index->data + HEADER_BYTES, *end = index->data + index->len - hash_size;
	uint32_t version = read_number(index->data + 4);

	for (uint32_t left = read_number(index->data + 8); left > 0; left--) {
		size_t len = entry_length(at, end, version, hash_size);

		if (len == 0)
			return false;
		buf_add(out, at + MODE_OFFSET, 4);
		buf_add(out, at + STATUS_BYTES, len - STATUS_BYTES);
		at += len;
	}
	while (end - at >= 8 && read_number(at + 4) <= (size_t)(end - at) - 8) {
		size_t len = 8 + (size_t)read_number(at + 4);

		if (*at < 'A' || *at > 'Z')
			buf_add(out, at, len);
		at += len;
	}
	return at == end && version >= 2 && version <= 4;
}

bool
git_indexes_agree(const struct buf *one, const struct buf *other)
{
	bool agree = false;

	for (size_t i = 0; !agree && i < COUNT_OF(hash_sizes); i++) {
		struct buf a = {0}, b = {0};

		agree = extract(one, hash_sizes[i], &a) && extract(other, hash_sizes[i], &b) &&
		        a.len == b.len && (a.len == 0 || memcmp(a.data, b.data, a.len) == 0);
		buf_free(&a);
		buf_free(&b);
	}
	return agree;
}
