#include "supervisor/session/journal.h"

#include <string.h>

/* So that no reader has to take much more than it has room for. */
#define MAX_JOINED_BYTES (256 * KIB)

struct header {
	uint32_t kind, len;
};

static char *
place_of(const struct journal *journal, uint64_t offset)
{
	return journal->bytes.data + (offset - journal->first.offset);
}

static struct header
header_at(const struct journal *journal, uint64_t offset)
{
	struct header header;

	memcpy(&header, place_of(journal, offset), sizeof(header));
	return header;
}

void
journal_add(struct journal *journal, enum entry_kind kind, const char *payload, size_t len)
{
	struct header header = {0};

	if (journal->last_is_unread)
		header = header_at(journal, journal->last_offset);
	if (!journal->last_is_unread || header.kind != kind || kind > ENTRY_STDERR ||
	    header.len > MAX_JOINED_BYTES) {
		header = (struct header){kind, 0};
		buf_add(&journal->bytes, &header, sizeof(header));
		journal->last_offset = journal->end.offset;
		journal->end.offset += sizeof(header);
		journal->end.seq++;
	}
	header.len += len;
	memcpy(place_of(journal, journal->last_offset), &header, sizeof(header));
	buf_add(&journal->bytes, payload, len);
	journal->end.offset += len;
	journal->last_is_unread = true;
}

bool
journal_read(struct journal *journal, struct cursor *cursor, struct journal_entry *entry)
{
	if (cursor->seq >= journal->end.seq)
		return false;
	struct header header = header_at(journal, cursor->offset);

	*entry = (struct journal_entry){
	    header.kind, place_of(journal, cursor->offset) + sizeof(header), header.len};
	cursor->offset += sizeof(header) + header.len;
	if (++cursor->seq == journal->end.seq)
		journal->last_is_unread = false;
	return true;
}

void
journal_trim(struct journal *journal, struct cursor keep, size_t bytes)
{
	struct cursor first = journal->first;
	struct journal_entry entry;

	while (first.seq < keep.seq && journal->end.offset - first.offset > bytes)
		journal_read(journal, &first, &entry);
	buf_consume(&journal->bytes, first.offset - journal->first.offset);
	journal->first = first;
}

void
journal_free(struct journal *journal)
{
	buf_free(&journal->bytes);
}
