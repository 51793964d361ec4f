#include "supervisor/local/streamer.h"

#include <string.h>

#include "common/utf8.h"
#include "protocol/json_write.h"

#define TICK_SECONDS 1.0

/* Publishes the newest text past the cap. Returns whether there was any. */
static bool
publish_newest(struct streamer *streamer)
{
	bool published = false;

	for (enum std_stream stream = 0; stream < STREAMS; stream++) {
		struct stream_state *state = &streamer->streams[stream];
		struct buf members = {0};

		if (state->beyond == 0)
			continue;
		tail_trim(&state->newest);
		json_put_string(&members, "name", std_stream_name(stream));
		json_put_text(&members, "text", state->newest.text.data, state->newest.text.len);
		json_put_integer(&members, "skipped",
		                 (int64_t)(state->beyond - state->newest.chars));
		stream_publish(streamer->target, ENTRY_STREAM, members.data, members.len);
		buf_free(&members);
		tail_clear(&state->newest);
		state->beyond = 0;
		published = true;
	}
	return published;
}

static void
on_tick(struct ev_loop *loop, ev_timer *timer, int events UNUSED)
{
	struct streamer *streamer = CONTAINER_OF(timer, struct streamer, ticker);

	if (!stream_is_congested(streamer->target) && !publish_newest(streamer))
		ev_timer_stop(loop, timer);
}

void
streamer_start(struct streamer *streamer, struct stream *target, size_t cap)
{
	*streamer = (struct streamer){.target = target};
	for (enum std_stream stream = 0; stream < STREAMS; stream++)
		streamer->streams[stream] =
		    (struct stream_state){.room = cap, .newest.limit = MIN(cap, NEWEST_CHARS)};
	ev_timer_init(&streamer->ticker, on_tick, 0, TICK_SECONDS);
}

void
streamer_add(struct streamer *streamer, enum std_stream stream, const char *text, size_t len)
{
	if (!streamer->target)
		return;
	struct stream_state *state = &streamer->streams[stream];
	size_t chars = utf8_count(text, len), fitting = MIN(chars, state->room);
	size_t split = fitting == chars ? len : utf8_offset(text, len, fitting);

	state->room -= fitting;
	if (split > 0)
		stream_publish(streamer->target, (enum entry_kind)stream, text, split);
	if (split == len)
		return;
	tail_add(&state->newest, text + split, len - split, chars - fitting);
	state->beyond += chars - fitting;
	if (!ev_is_active(&streamer->ticker))
		ev_timer_again(EV_DEFAULT, &streamer->ticker);
}

/* Counts a text that is to have an entry of another kind. One that passes the cap is added here. */
static bool
take_room(struct streamer *streamer, enum std_stream stream, const char *text, size_t len)
{
	struct stream_state *state = &streamer->streams[stream];
	size_t chars = utf8_count(text, len);

	if (!streamer->target || chars > state->room || state->room == 0) {
		streamer_add(streamer, stream, text, len);
		return false;
	}
	state->room -= chars;
	return true;
}

void
streamer_add_chunk(struct streamer *streamer, enum std_stream stream, const struct chunk *chunk)
{
	struct buf entry = {0};

	if (chunk->len == chunk->text_len && memcmp(chunk->bytes, chunk->text, chunk->len) == 0) {
		streamer_add(streamer, stream, chunk->text, chunk->text_len);
	} else if (take_room(streamer, stream, chunk->text, chunk->text_len)) {
		buf_add(&entry, &(struct bytes_header){stream, chunk->len},
		        sizeof(struct bytes_header));
		buf_add(&entry, chunk->bytes, chunk->len);
		buf_add(&entry, chunk->text, chunk->text_len);
		stream_publish(streamer->target, ENTRY_BYTES, entry.data, entry.len);
		buf_free(&entry);
	}
}

void
streamer_add_for(struct streamer *streamer, const struct json *parent, enum std_stream stream,
                 const char *text, size_t len)
{
	struct buf members = {0};

	if (!take_room(streamer, stream, text, len))
		return;
	json_put_string(&members, "name", std_stream_name(stream));
	json_put_text(&members, "text", text, len);
	json_put_value(&members, "parent", parent);
	stream_publish(streamer->target, ENTRY_STREAM, members.data, members.len);
	buf_free(&members);
}

void
streamer_skip(struct streamer *streamer, enum std_stream stream, uint64_t chars)
{
	if (streamer->target)
		streamer->streams[stream].beyond += chars;
}

void
streamer_stop(struct streamer *streamer)
{
	if (!streamer->target)
		return;
	publish_newest(streamer);
	ev_timer_stop(EV_DEFAULT, &streamer->ticker);
	streamer->target = NULL;
}
