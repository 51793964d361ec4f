#include "supervisor/local/streamer.h"

#include "common/utf8.h"
#include "protocol/json_write.h"
#include "supervisor/local/run.h"
#include "supervisor/local/subscribers.h"
#include "supervisor/session/journal.h"

#define TICK_SECONDS 1.0

const char *
stream_name(enum stream stream)
{
	return stream == STREAM_STDOUT ? "stdout" : "stderr";
}

/* Returns whether there was any. */
static bool
add_newest(struct streamer *streamer)
{
	bool added = false;

	for (enum stream stream = 0; stream < STREAMS; stream++) {
		struct lane *lane = &streamer->lanes[stream];
		struct buf members = {0};

		if (lane->beyond == 0)
			continue;
		tail_trim(&lane->newest);
		json_put_string(&members, "name", stream_name(stream));
		json_put_text(&members, "text", lane->newest.text.data, lane->newest.text.len);
		json_put_integer(&members, "skipped", (int64_t)(lane->beyond - lane->newest.chars));
		subscribers_publish(streamer->run, ENTRY_STREAM, members.data, members.len);
		buf_free(&members);
		tail_clear(&lane->newest);
		lane->beyond = 0;
		added = true;
	}
	return added;
}

static void
on_tick(struct ev_loop *loop, ev_timer *timer, int events UNUSED)
{
	struct streamer *streamer = CONTAINER_OF(timer, struct streamer, ticker);

	if (!subscribers_lag(streamer->run) && !add_newest(streamer))
		ev_timer_stop(loop, timer);
}

void
streamer_start(struct streamer *streamer, struct run *run, size_t cap)
{
	*streamer = (struct streamer){.run = run};
	for (enum stream stream = 0; stream < STREAMS; stream++)
		streamer->lanes[stream] =
		    (struct lane){.room = cap, .newest.limit = MIN(cap, NEWEST_CHARS)};
	ev_timer_init(&streamer->ticker, on_tick, 0, TICK_SECONDS);
}

void
streamer_add(struct streamer *streamer, enum stream stream, const char *text, size_t len)
{
	if (!streamer->run)
		return;
	struct lane *lane = &streamer->lanes[stream];
	size_t chars = utf8_count(text, len), fitting = MIN(chars, lane->room);
	size_t split = fitting == chars ? len : utf8_offset(text, len, fitting);

	lane->room -= fitting;
	if (split > 0)
		subscribers_publish(streamer->run, (enum entry_kind)stream, text, split);
	if (split == len)
		return;
	tail_add(&lane->newest, text + split, len - split, chars - fitting);
	lane->beyond += chars - fitting;
	if (!ev_is_active(&streamer->ticker))
		ev_timer_again(EV_DEFAULT, &streamer->ticker);
}

void
streamer_skip(struct streamer *streamer, enum stream stream, uint64_t chars)
{
	if (streamer->run)
		streamer->lanes[stream].beyond += chars;
}

void
streamer_stop(struct streamer *streamer)
{
	if (!streamer->run)
		return;
	add_newest(streamer);
	ev_timer_stop(EV_DEFAULT, &streamer->ticker);
	streamer->run = NULL;
}
