/* usage: tracker FOLDER KEPT-MB. See protocol/tracker.h. Users do not run it. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/capabilities.h"
#include "common/file.h"
#include "common/log.h"
#include "common/own_files.h"
#include "common/spawn.h"
#include "helpers/tracker/fork.h"
#include "helpers/tracker/garbage.h"
#include "helpers/tracker/keeping.h"
#include "helpers/tracker/merge.h"
#include "helpers/tracker/progress.h"
#include "helpers/tracker/session.h"
#include "helpers/tracker/summary.h"
#include "helpers/tracker/undo.h"
#include "protocol/tracker.h"

static const struct {
	const char *name;
	operation *handle;
} operations[] = {
    {"open", op_open},       {"close", op_close}, {"begin", op_begin},
    {"end", op_end},         {"undo", op_undo},   {"merge", op_merge},
    {"changes", op_changes}, {"fork", op_fork},   {"release", op_release},
};

static enum error_code
dispatch(struct call *call)
{
	for (size_t i = 0; i < COUNT_OF(operations); i++)
		if (json_equals(json_get(call->request, "op"), operations[i].name))
			return operations[i].handle(call);
	fail(&call->why, "Cellar has been upgraded under this supervisor; restart the supervisor");
	return ERROR_UNSUPPORTED;
}

static bool
answer(struct call *call, enum error_code code)
{
	struct buf *reply = &call->reply;

	if (code) {
		fd_parcel_close(&call->returned);
		buf_clear(reply);
		json_open(reply, NULL, '{');
		json_open(reply, "error", '{');
		error_put(reply, code, buf_string(&call->why), call->why.len);
		json_close(reply, '}');
	}
	json_put_bool(reply, "ok", !code);
	if (!code && call->guards.len > 0)
		buf_printf(reply, ",\"guards\":[%s]", buf_string(&call->guards));
	garbage_put(reply);
	buf_add_string(reply, "}\n");

	ssize_t sent = fd_send(TRACKER_SOCKET_FD, reply->data, reply->len, &call->returned);

	return sent >= 0 && fd_write_all(TRACKER_SOCKET_FD, reply->data + sent, reply->len - sent);
}

/* False once the supervisor has gone. */
static bool
receive(struct buf *text, struct fd_parcel *given)
{
	static char piece[64 * KIB];
	struct fd_parcel parcel;

	do {
		ssize_t len = fd_receive(TRACKER_SOCKET_FD, piece, sizeof(piece), &parcel);

		if (len <= 0)
			return false;
		if (parcel.count > 0)
			*given = parcel;
		buf_add(text, piece, len);
	} while (text->data[text->len - 1] != '\n');
	return true;
}

static bool
serve_request(void)
{
	struct call call = {0};
	struct buf text = {0};
	struct json *request = NULL;
	bool ok = receive(&text, &call.given);

	if (ok) {
		call.request = request = json_try(text.data, text.len);
		json_open(&call.reply, NULL, '{');
		progress_enable(true);
		ok = answer(&call, dispatch(&call));
		progress_enable(false);
	}
	json_free(request);
	fd_parcel_close(&call.given);
	fd_parcel_close(&call.returned);
	buf_free(&text);
	buf_free(&call.reply);
	buf_free(&call.guards);
	buf_free(&call.why);
	return ok;
}

/*
 * The tracker may do to files what a cell could: get past the modes of the user's own, and nothing
 * to another user's. No signal but SIGKILL ends it, so that it does not stop in the middle of an
 * undo.
 */
int
main(int argc, char **argv)
{
	struct pollfd polled = {TRACKER_SOCKET_FD, POLLIN, 0};
	sigset_t all;

	if (argc != 3)
		fatal("this program is run by the supervisor");
	if (!(own_files() || capabilities_drop()) || sigfillset(&all) < 0 ||
	    sigprocmask(SIG_SETMASK, &all, NULL) < 0 || !spawn_raise_file_limit())
		fatal("cannot start: %m");
	if (!file_make_folders(argv[1], 0700) || chdir(argv[1]) < 0)
		fatal("cannot work in %s: %m", argv[1]);
	pack_init(TRACKER_PACK_FD, strtoll(argv[2], NULL, 10) * (off_t)MIB);
	do
		while (keeping_is_due() && poll(&polled, 1, 0) == 0)
			keeping_continue();
	while (serve_request());
#ifdef __SANITIZE_ADDRESS__
	sessions_close_all();
	forks_release_all();
#endif
	return 0;
}
