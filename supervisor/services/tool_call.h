/* Shared by tools.c, which knows the caller, and tool_steps.c, which does the work. */
#pragma once

#include "protocol/tools.h"
#include "supervisor/local/run.h"
#include "supervisor/services/tool_folders.h"

struct tool_call {
	struct local_session *session;
	struct json *fields; /* `tool` and `arguments` */
	const struct tool *tool;
	const struct json *arguments;
	char id[17];

	/* The caller: a request, or a cell. Neither, once the call is abandoned. */
	struct task task;
	struct request *request;
	struct wait wait;
	struct run *run;
	struct worker_call *worker_call;
	bool is_immediate, has_begun, has_paused_clock;

	/* What the call is waiting for. */
	struct submission *submission;
	struct helper_call *helper_call;
	struct git_wait git_wait;
	struct span span;       /* of a request that writes to a tracked workspace */
	bool is_running_tool;   /* until the result is recorded */
	enum error_code cut_by; /* why the call was cut short, or ERROR_NONE */

	struct private_folder private; /* all zeros unless the file is in one */
	int sandbox_folder;            /* that folder, if only the sandbox has it; else -1 */

	char *named;     /* the file's path, as the caller gave it */
	char *root;      /* the workspace or a private folder, as the helper finds it; or "/" */
	char *relative;  /* `named`, relative to `root` */
	char *resolved;  /* `relative`, with links followed */
	char *url;       /* to fetch next, with any credentials */
	char *shown_url; /* `url` without credentials */
	char *host;
	struct buf addresses; /* JSON: those that the decision allows */
	unsigned redirects;
	bool may_wait; /* for an approval of this URL or path */

	/* The taint that the result brings the session: the highest over all redirects. */
	enum taint result_class;
	bool is_untrusted;

	struct buf result; /* JSON */
	enum error_code code;
	char *message;
	char *errno_name; /* or NULL */
};

/* In tool_steps.c. Each call ends with tool_call_conclude(), from the loop. */
void tool_call_begin(struct tool_call *call);

/* Whether the call's `root`, once chosen, is the workspace. */
bool tool_call_is_in_workspace(const struct tool_call *call);

/* Stops an abandoned call. If its tool has started, the result is still recorded. */
void tool_call_stop(struct tool_call *call);

/* Ends a download that is running, with `code`. A file tool is quick, and is left to finish. */
void tool_call_cut_short(struct tool_call *call, enum error_code code);

/* In tools.c. */
void tool_call_conclude(struct tool_call *call);
struct request *tool_call_listener(struct tool_call *call);
void tool_call_pause_clock(struct tool_call *call, bool paused);
