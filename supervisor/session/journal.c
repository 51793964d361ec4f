#include "supervisor/session/journal.h"

#include <string.h>

#include "common/alloc.h"
#include "supervisor/base/spill.h"

/* A segment is sealed at this size, which also bounds the text joined into one entry. */
#define SEGMENT_BYTES (192 * KIB)

struct header {
	uint32_t kind, len;
};

struct journal_segment {
	struct journal *journal;
	uint64_t offset, last_offset; /* of its first and last entries */
	struct cursor end;
	struct buf bytes; /* whole entries: a header, then the payload */
	struct spill spill;
	bool is_sealed;
};

static char *
place_of(const struct journal_segment *segment, uint64_t offset)
{
	return segment->bytes.data + (offset - segment->offset);
}

static struct header
header_at(const struct journal_segment *segment, uint64_t offset)
{
	struct header header;

	memcpy(&header, place_of(segment, offset), sizeof(header));
	return header;
}

/* How many segments end at or before `seq`: the index of the segment that has `seq`. */
static size_t
count_before(const struct journal *journal, int64_t seq)
{
	size_t low = 0, high = journal->segment_count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (journal->segments[middle]->end.seq <= seq)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void
forget_segments(struct journal *journal, size_t count)
{
	if (count == 0)
		return;
	journal->first = journal->segments[count - 1]->end;
	for (size_t i = 0; i < count; i++) {
		spill_remove(&journal->segments[i]->spill);
		buf_free(&journal->segments[i]->bytes);
		free(journal->segments[i]);
	}
	journal->segment_count -= count;
	memmove(journal->segments, journal->segments + count,
	        journal->segment_count * sizeof(struct journal_segment *));
}

/* Earlier segments are dropped too, since a journal has no gaps. */
static void
lose_segment(struct journal_segment *segment)
{
	struct journal *journal = segment->journal;

	journal->lost_to_disk = true;
	forget_segments(journal, count_before(journal, segment->end.seq));
}

static bool
drop_segment(struct spill *spill)
{
	struct journal_segment *segment = CONTAINER_OF(spill, struct journal_segment, spill);
	const struct journal *journal = segment->journal;

	if (journal->is_loading ||
	    (journal->is_awaited && journal->is_awaited(journal, segment->end.seq)))
		return false;
	lose_segment(segment);
	return true;
}

static struct journal_segment *
open_segment(const struct journal *journal)
{
	size_t count = journal->segment_count;

	return count > 0 && !journal->segments[count - 1]->is_sealed ? journal->segments[count - 1]
	                                                             : NULL;
}

static struct journal_segment *
add_segment(struct journal *journal)
{
	struct journal_segment *segment = xcalloc(1, sizeof(*segment));

	segment->journal = journal;
	segment->offset = journal->end.offset;
	journal->segments = xreallocarray(journal->segments, journal->segment_count + 1,
	                                  sizeof(struct journal_segment *));
	journal->segments[journal->segment_count++] = segment;
	return segment;
}

void
journal_add(struct journal *journal, enum entry_kind kind, const char *payload, size_t len)
{
	struct journal_segment *segment = open_segment(journal);
	bool may_join = segment && journal->last_is_unread && kind <= ENTRY_STDERR;
	struct header header = {0};

	if (may_join)
		header = header_at(segment, segment->last_offset);
	if (!segment)
		segment = add_segment(journal);
	if (!may_join || header.kind != kind) {
		header = (struct header){kind, 0};
		buf_add(&segment->bytes, &header, sizeof(header));
		segment->last_offset = journal->end.offset;
		journal->end.offset += sizeof(header);
		journal->end.seq++;
	}
	header.len += len;
	memcpy(place_of(segment, segment->last_offset), &header, sizeof(header));
	buf_add(&segment->bytes, payload, len);
	journal->end.offset += len;
	journal->last_is_unread = true;
	segment->end = journal->end;
	if (segment->bytes.len >= SEGMENT_BYTES)
		journal_seal(journal);
}

void
journal_seal(struct journal *journal)
{
	struct journal_segment *segment = open_segment(journal);

	if (!segment)
		return;
	segment->is_sealed = true;
	spill_add(&segment->spill, (struct buf *[]){&segment->bytes}, 1, drop_segment);
}

void
journal_skip(const struct journal *journal, struct cursor *cursor, int64_t seq)
{
	/* Not past the last entry, which may grow until it has been read. */
	size_t count = count_before(journal, MIN(seq, journal->end.seq - 1));
	struct cursor target = count > 0 ? journal->segments[count - 1]->end : journal->first;

	if (cursor->seq < target.seq)
		*cursor = target;
}

bool
journal_read(struct journal *journal, struct cursor *cursor, struct journal_entry *entry)
{
	if (cursor->seq < journal->first.seq || cursor->seq >= journal->end.seq)
		return false;
	struct journal_segment *segment = journal->segments[count_before(journal, cursor->seq)];

	/* Loading must not drop a later segment, since that would drop this segment too. */
	journal->is_loading = true;
	bool is_loaded = spill_load(&segment->spill);

	journal->is_loading = false;
	if (!is_loaded) {
		lose_segment(segment);
		return false;
	}
	struct header header = header_at(segment, cursor->offset);

	*entry = (struct journal_entry){
	    header.kind, place_of(segment, cursor->offset) + sizeof(header), header.len};
	cursor->offset += sizeof(header) + header.len;
	if (++cursor->seq == journal->end.seq)
		journal->last_is_unread = false;
	return true;
}

void
journal_trim(struct journal *journal, struct cursor keep, size_t bytes)
{
	size_t count = 0;

	while (count < journal->segment_count && journal->segments[count]->end.seq <= keep.seq &&
	       journal->end.offset - journal->segments[count]->last_offset > bytes)
		count++;
	forget_segments(journal, count);
}

void
journal_free(struct journal *journal)
{
	forget_segments(journal, journal->segment_count);
	free(journal->segments);
	journal->segments = NULL;
}

const char *
std_stream_name(enum std_stream stream)
{
	return stream == STREAM_STDOUT ? "stdout" : "stderr";
}
