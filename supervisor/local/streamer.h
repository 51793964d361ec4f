/*
 * Puts stdout and stderr in a stream's journal. Up to the cap nothing is lost. Past the cap, each
 * stream gets one entry a second, with the newest text.
 */
#pragma once

#include "protocol/capture.h"
#include "supervisor/session/stream.h"

/* All zeros is a streamer that is off, and does nothing. */
struct streamer {
	struct stream *target;
	struct stream_state {
		size_t room; /* characters left under the cap */
		struct tail newest;
		uint64_t beyond; /* characters past the cap since the last entry */
	} streams[STREAMS];
	ev_timer ticker;
};

void streamer_start(struct streamer *streamer, struct stream *target, size_t cap);
void streamer_add(struct streamer *streamer, enum std_stream stream, const char *text, size_t len);

/* Bytes, and the text that they complete. The two differ for bad or unfinished characters. */
struct chunk {
	const char *bytes;
	size_t len;
	const char *text;
	size_t text_len;
};

/* The same, in a frame that has the bytes too if they differ. Past the cap, only text is kept. */
void streamer_add_chunk(struct streamer *streamer, enum std_stream stream,
                        const struct chunk *chunk);

/* The same, in a frame that names `parent`. Past the cap, text has no parent. */
void streamer_add_for(struct streamer *streamer, const struct json *parent, enum std_stream stream,
                      const char *text, size_t len);

/* Counts characters past the cap that were never read. */
void streamer_skip(struct streamer *streamer, enum std_stream stream, uint64_t chars);

/* Publishes any pending text, and turns the streamer off. */
void streamer_stop(struct streamer *streamer);
