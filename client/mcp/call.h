/* A tool call that is under way. Each has one request at a time with a supervisor. */
#pragma once

#include <sys/queue.h>

#include "client/mcp/displays.h"
#include "client/mcp/message.h"
#include "client/mcp/page.h"
#include "client/mcp/process_call.h"

#define PAGE_REMEDY "wait with the cursor \"" FIRST_CURSOR "\" gives the output in pieces"

/* The state of a call of the tool `wait`. */
struct wait {
	char *run;
	struct page *page; /* NULL without a cursor */
	int64_t from;
	double deadline;
	bool is_catching_up, has_lost_frames;
};

struct call {
	TAILQ_ENTRY(call) link;
	struct mcp_caller caller;
	enum mcp_tool tool;
	size_t max_chars;
	struct table_entry *entry;
	double began;
	bool is_immediate; /* whether a file tool passes the session's cells */

	int64_t request_id;
	char *run;             /* SESSION/NUMBER, if the call started a run */
	bool is_background;    /* whether that run is in the background */
	bool leaves_workspace; /* whether a file tool's path does */
	int64_t offset;        /* where read_file or diff began */
	struct wait wait;
	struct process_call on_process;

	struct displays displays;
	struct buf notes; /* lines for the end of the result */

	char *progress_token;
	int64_t progress_count;
	double progress_sent, progress_due;
	struct buf newest_line;
	bool sends_line_once; /* it is from a `progress` frame, and soon out of date */
};

/* The session that a call is for, which is opened if need be; or NULL. */
struct table_entry *call_find_session(struct session_table *table, enum mcp_tool tool,
                                      const struct json *arguments, struct buf *why);

/* Sends the call's request. Set the fields above `request_id` first. */
bool call_send(struct call *call, const struct json *arguments, struct buf *why);

/*
 * Sends a `wait`'s next request, unless this response can answer the call. Returns whether it did.
 */
bool call_wait_again(struct call *call, const struct json *response);

/* For a `wait` with a cursor: notes a gap, which is how a process's lost frames show. */
void call_wait_count_frame(struct call *call, const struct json *frame);

/* Answers the host, from the supervisor's response. */
void call_answer(struct call *call, const struct json *response);

/* Sends and frees a text that is within the cap, with the call's notes and the images that fit. */
void call_send_result(struct call *call, struct buf *text, bool is_error);
