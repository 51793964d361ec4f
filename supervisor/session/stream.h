/*
 * Numbered frames and then a response, for any number of requests that subscribe. A run is a
 * stream. A session lists its streams by id, so that a client can attach to them.
 *
 * Each subscriber reads the journal at its own pace, so a slow subscriber delays no other. The
 * sender, whose request began the stream, loses nothing. Any other subscriber fails if it falls
 * behind what the journal keeps, unless the stream allows gaps.
 */
#pragma once

#include "supervisor/net/request.h"
#include "supervisor/session/journal.h"

/* A listed stream keeps its newest frames for replay, up to this size or one frame's cap. */
#define JOURNAL_BYTES (32 * MIB)

#define OUTPUT_LOST_CAUSE "the supervisor's disk was full or failed" SEE_RUNBOOK("output-dropped")

struct session;
struct stream;

/* Supplied by the struct that embeds the stream. */
struct stream_ops {
	/* Answers a subscriber: at the stream's end, or when the subscriber stops waiting. */
	void (*respond)(struct stream *stream, struct request *request, bool is_attached);
	/* No reference is left. Frees the embedding struct. */
	void (*destroy)(struct stream *stream);
};

struct stream {
	char *id; /* may be NULL; first, so that a pointer to an id can be a search key */
	const struct stream_ops *ops;
	size_t frame_cap;
	bool asks_attached; /* questions may go to an `attach`, and not only to a cell's request */
	bool allows_gaps;   /* a subscriber skips the frames that are no longer kept */
	/* Optional: stream_readers_are_behind() may have changed. Must not use the stream
	 * otherwise. */
	void (*readers_moved)(struct stream *stream);
	struct journal journal;

	/* The rest is read-only outside stream.c. */
	struct session *session; /* while the stream is listed */
	TAILQ_ENTRY(stream) entry;
	unsigned references;
	bool has_ended;
	LIST_HEAD(, subscriber) subscribers;
	struct subscriber *sender;
	struct worker_call **unacknowledged; /* calls that wait for a slow sender */
	size_t unacknowledged_count;
};

/* Sets up a zeroed stream, with one reference. Takes over `id`. */
void stream_init(struct stream *stream, const struct stream_ops *ops, char *id, size_t frame_cap);
void stream_retain(struct stream *stream);
void stream_release(struct stream *stream);

/* The session's list holds a reference. A listed stream needs an id. */
void stream_list(struct stream *stream, struct session *session);
void stream_unlist(struct stream *stream);
struct stream *stream_find(const struct session *session, const char *id);

/* Subscribes the sender, whose response keeps its place among the session's responses. */
void stream_add_sender(struct stream *stream, struct request *request);

/* The sender's request, until that is answered. May be NULL. */
struct request *stream_sender(const struct stream *stream);

/* Sends frames from `from` on. Unless `wait` is negative, answers after that many seconds. */
void stream_attach(struct stream *stream, struct request *request, int64_t from, double wait);

/* The request gets no frames, and an empty response when the stream has ended. */
void stream_await_end(struct stream *stream, struct request *request);

/* Adds a frame to the journal, and sends it to the subscribers that have room. */
void stream_publish(struct stream *stream, enum entry_kind kind, const char *payload, size_t len);

/* Whether the sender is so far behind that the producer should wait. */
bool stream_is_congested(const struct stream *stream);

/*
 * Whether there are readers, and each has frames or over `bytes` yet to read. A subscriber whose
 * `from` has not been reached is no reader.
 */
bool stream_readers_are_behind(const struct stream *stream, size_t bytes);

/* Answers a call that has published a frame: at once, or when the sender has caught up. */
void stream_acknowledge(struct stream *stream, struct worker_call *worker_call);

/* Sends the sender its frames now, up to the limit on a connection's backlog. */
void stream_flush(struct stream *stream);

/* The subscriber to put a question to, which has been sent all frames so far; or NULL. */
struct request *stream_listener(struct stream *stream);

/* Answers the sender now, and each other subscriber once it has read its frames. */
void stream_end(struct stream *stream);
