/* What dispatcher.c, which knows who asked, and steps.c, which does the work, share. */
#pragma once

#include "protocol/tools.h"
#include "supervisor/local/run.h"

struct tool_call {
	struct local_session *session;
	struct json *fields; /* `tool` and `arguments` */
	const struct tool *tool;
	const struct json *arguments;
	char id[17];

	/* Who waits: a request, or a cell. Neither, once it has been given up. */
	struct task task;
	struct request *request;
	struct wait wait;
	struct run *run;
	struct worker_call *worker_call;
	bool has_begun, has_paused_clock;

	/* What it is waiting for. */
	struct submission *submission;
	struct helper_call *helper_call;
	bool is_running_tool;   /* until its result is recorded */
	enum error_code cut_by; /* why it is to go no further, if that is so */

	char *named;     /* its file, as it was asked for */
	char *root;      /* the workspace on the host, or "/" */
	char *relative;  /* the first, from the second */
	char *resolved;  /* and with links followed */
	char *url;       /* to fetch next, with any credentials */
	char *shown_url; /* and without them */
	char *host;
	unsigned redirects;
	bool may_wait; /* for a person, about this URL or path */

	/* What it will make the session have seen: the most of all its redirects. */
	enum taint result_class;
	bool is_untrusted;

	struct buf result; /* JSON */
	enum error_code code;
	char *message;
};

/* steps.c. It ends with tool_call_conclude(), from the loop. */
void tool_call_begin(struct tool_call *call);

/* For one that nobody waits for. If its tool has started, the result is still recorded. */
void tool_call_stop(struct tool_call *call);

/* Ends a download that is running, with `code`. A file tool is quick, and is left to finish. */
void tool_call_cut_short(struct tool_call *call, enum error_code code);

/* dispatcher.c */
void tool_call_conclude(struct tool_call *call);
struct request *tool_call_listener(struct tool_call *call);
void tool_call_pause_clock(struct tool_call *call, bool paused);
