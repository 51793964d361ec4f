#include "protocol/channel.h"

#include <string.h>

enum record_status
record_peek(const struct buf *in, size_t max_payload, struct record *record)
{
	struct record_header header;

	if (in->len < sizeof(header))
		return RECORD_PARTIAL;
	memcpy(&header, in->data, sizeof(header));
	*record = (struct record){header.tag, in->data + sizeof(header), header.len};
	if (header.len > max_payload)
		return RECORD_OVERSIZED;
	return in->len - sizeof(header) < header.len ? RECORD_PARTIAL : RECORD_WHOLE;
}

bool
record_take(struct record *record, void *out, size_t size)
{
	if (record->len < size)
		return false;
	memcpy(out, record->payload, size);
	record->payload += size;
	record->len -= size;
	return true;
}

void
record_begin(struct buf *out, enum record_tag tag, size_t len)
{
	struct record_header header = {tag, (uint32_t)len};

	buf_add(out, &header, sizeof(header));
}
