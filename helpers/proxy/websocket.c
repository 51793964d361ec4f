#include "helpers/proxy/websocket.h"

#define FINAL 0x80
#define EXTENSION_BITS 0x70
#define CONTROL 0x08
#define OPCODE_BITS 0x0f
#define CONTINUATION 0
#define HAS_KEY 0x80
#define MAX_SHORT_SIZE 125
#define SIZE_IN_2_BYTES 126
#define SIZE_IN_8_BYTES 127
#define MAX_HELD_PAYLOAD MIB

static size_t
size_bytes(uint8_t code)
{
	return code == SIZE_IN_8_BYTES ? 8 : code == SIZE_IN_2_BYTES ? 2 : 0;
}

static void
write_frame(struct websocket *websocket, bool is_final, struct buf *out)
{
	uint64_t size = websocket->payload.len;
	uint8_t code = size > UINT16_MAX ? SIZE_IN_8_BYTES : MIN(size, SIZE_IN_2_BYTES);

	buf_add_char(out, (char)((is_final ? FINAL : 0) | websocket->opcode));
	buf_add_char(out, (char)code);
	buf_add_big_endian(out, size, size_bytes(code));
	buf_add(out, websocket->payload.data, size);
	buf_clear(&websocket->payload);
	websocket->opcode = CONTINUATION;
}

static void
pass_payload(struct websocket *websocket, struct masker *masker, struct buf *in, struct buf *out)
{
	size_t len = MIN(websocket->left, in->len);

	websocket->left -= len;
	websocket->is_in_frame = websocket->left > 0;
	bool is_end = !websocket->is_in_frame && websocket->is_last_frame;

	masker_feed(masker, in->data, len, is_end, &websocket->payload);
	buf_consume(in, len);
	if (!websocket->is_in_frame || websocket->payload.len > MAX_HELD_PAYLOAD)
		write_frame(websocket, is_end, out);
}

bool
websocket_pass(struct websocket *websocket, struct masker *masker, struct buf *in, struct buf *out)
{
	if (websocket->is_in_frame)
		pass_payload(websocket, masker, in, out);
	while (in->len >= 2) {
		const uint8_t *head = (const uint8_t *)in->data;
		size_t head_len = 2 + size_bytes(head[1]);
		uint64_t size = head_len == 2 ? head[1] : 0;
		bool is_control = head[0] & CONTROL;

		if ((head[0] & EXTENSION_BITS) || (head[1] & HAS_KEY) ||
		    (is_control && head[1] > MAX_SHORT_SIZE))
			return false;
		if (in->len < head_len + (is_control ? size : 0))
			break;
		if (is_control) {
			masker_apply(masker, in->data + head_len, size);
			buf_add(out, in->data, head_len + size);
			buf_consume(in, head_len + size);
			continue;
		}
		for (size_t i = 2; i < head_len; i++)
			size = size << 8 | head[i];
		websocket->left = size;
		websocket->is_last_frame = head[0] & FINAL;
		websocket->opcode = head[0] & OPCODE_BITS;
		buf_consume(in, head_len);
		pass_payload(websocket, masker, in, out);
	}
	return true;
}

void
websocket_free(struct websocket *websocket)
{
	buf_free(&websocket->payload);
	*websocket = (struct websocket){0};
}
