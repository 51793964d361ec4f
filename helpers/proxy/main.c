/* proxy: the only way out of a sandbox. protocol/proxy.h has the contract. */
#include <curl/curl.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/log.h"
#include "common/spawn.h"
#include "helpers/proxy/certificates.h"
#include "helpers/proxy/config.h"
#include "helpers/proxy/confine.h"
#include "helpers/proxy/connection.h"
#include "helpers/proxy/events.h"
#include "helpers/proxy/listeners.h"
#include "helpers/proxy/roots.h"
#include "helpers/proxy/tls.h"
#include "protocol/json_write.h"
#include "protocol/lines.h"
#include "protocol/oneshot.h"

#define MAX_LINE_BYTES (16 * MIB)

static enum error_code
op_make(struct oneshot *call)
{
	struct strlist hosts = {0}, variables = {0};
	struct buf certificates = {0}, key = {0};

	json_read_strings(json_get(call->request, "hosts"), &hosts);
	json_read_strings(json_get(call->request, "variables"), &variables);
	struct identity authority = certificates_make_authority(&hosts);

	identity_write(&authority, &certificates, &key);
	json_put_string(&call->reply, "certificate", buf_string(&certificates));
	json_put_string(&call->reply, "key", buf_string(&key));
	roots_read(&variables, &certificates);
	json_put_string(&call->reply, "bundle", buf_string(&certificates));
	identity_free(&authority);
	strlist_free(&hosts);
	strlist_free(&variables);
	buf_free(&certificates);
	buf_free(&key);
	return ERROR_NONE;
}

static const struct oneshot_op authority_ops[] = {
    {"make", op_make, FIELDS(NEEDS("hosts", ARRAY), TAKES("variables", ARRAY))},
};

static bool
start(const struct json *request, struct buf *why)
{
	const struct json *secrets = json_get(request, "secrets");
	const struct json *authority = json_get(request, "authority");

	proxy_config_load(request);
	if (json_first(secrets) && !json_is_given(authority))
		return fail(why, "secrets need an authority");
	if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
		return fail(why, "cannot start libcurl");
	return secrets_load(secrets, why) && tls_load(authority, why) &&
	       listeners_start(json_get(request, "listeners"), why) &&
	       (IS_SANITIZED || confine_access(why));
}

/* A line may hold secrets, so no message quotes it. */
static void
obey(const struct line *line)
{
	static bool has_started;
	struct json *request = line->text ? json_try(line->text, line->len) : NULL;
	const struct json *op = json_get(request, "op");
	struct buf why = {0};

	if (!has_started && json_equals(op, "start")) {
		if (!start(request, &why))
			fatal("cannot start: %s", buf_string(&why));
		has_started = true;
	} else if (has_started && json_equals(op, "forget")) {
		decisions_forget();
		connections_reconsider();
		events_confirm("forgotten");
	} else if (json_equals(op, "sync")) {
		listeners_report_resets();
		events_report_dropped();
		events_confirm("synced");
	} else if (!json_equals(op, "decide") || !decisions_answer(request)) {
		fatal("the supervisor sent a line that is not valid, or is out of turn");
	}
	json_free(request);
}

static void
on_control(struct ev_loop *loop, ev_io *reader, int events UNUSED)
{
	static struct line_reader lines = {.cap = MAX_LINE_BYTES};
	char piece[64 * KIB];
	ssize_t got = read(reader->fd, piece, sizeof(piece));
	const char *data = piece;
	size_t len = MAX(got, 0);
	struct line line;

	if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
		ev_break(loop, EVBREAK_ALL);
	while (line_reader_next(&lines, &data, &len, &line))
		obey(&line);
}

static int
serve(void)
{
	static ev_io control;

	if (!spawn_raise_file_limit() || !fd_set_nonblocking(PROXY_SOCKET_FD) ||
	    !ev_default_loop(EVBACKEND_EPOLL | EVFLAG_NOENV))
		fatal("cannot start: %m");
	ev_io_init(&control, on_control, PROXY_SOCKET_FD, EV_READ);
	ev_set_priority(&control, EV_MAXPRI);
	ev_io_start(EV_DEFAULT, &control);
	ev_run(EV_DEFAULT, 0);
	/* The libraries' exit handlers would free what those threads use. */
	if (dials_are_running())
		_exit(0);
	return 0;
}

int
main(int argc, char **argv)
{
	struct buf why = {0};

	if (argc > 2 || (argc == 2 && strcmp(argv[1], "authority") != 0)) {
		fputs("usage: proxy [authority]\n", stderr);
		return 2;
	}
	if (!fd_ensure_standard() || signal(SIGPIPE, SIG_IGN) == SIG_ERR)
		fatal("cannot start: %m");
	if (!confine_privileges(&why))
		fatal("%s", buf_string(&why));
	return argc == 2 ? oneshot_serve(authority_ops, COUNT_OF(authority_ops), NULL) : serve();
}
