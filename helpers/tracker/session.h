/* What the tracker knows of a session: its trees, its cells' spans, and all that it has changed. */
#pragma once

#include "helpers/tracker/call.h"
#include "helpers/tracker/spans.h"

/* A cell or a tool call. After its end it is kept only while an undo can reach it. */
struct record {
	TAILQ_ENTRY(record) entry;
	int64_t number;
	bool is_undoable;
	struct span span;
};

struct session {
	int64_t id; /* first, as the key of a search */
	struct tree *workspace;
	char *shown; /* the workspace's path, as cells see it */
	bool tracks;
	bool is_fork; /* the isolated fork whose copy the workspace is */

	TAILQ_HEAD(, record) records; /* oldest first */
	struct node *origin;          /* the state when tracking began */
	struct changes total;         /* mixed where others came between its changes */
	struct tree *home;            /* once the session has been forked */
	struct tree *snapshot;        /* the files of the last snapshot that has been forked */
};

operation op_open, op_close, op_begin, op_end;

/* NULL if there is none. */
struct session *session_find(int64_t id);

/* The session that a field names. If there is none, says so in `why`. */
struct session *session_of(struct call *call, const char *field);

/* Refreshes the workspace, or says in `why` what stands in the way. */
bool session_refresh(struct session *session, struct suspects *suspects, struct buf *why);

/* Ends a span of the session, adds it to `total`, and writes `changed`. */
bool session_end_span(struct session *session, struct span *span, struct suspects *suspects,
                      struct call *call);

/* Gives the session's `total`, with what its running processes and cells have changed so far. */
void session_total_so_far(const struct session *session, struct changes *total);

void session_drop_record(struct session *session, struct record *record);

void sessions_close_all(void);
