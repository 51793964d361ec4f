#include "client/approval.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

#include "client/connect.h"
#include "client/console.h"
#include "client/input.h"
#include "client/signals.h"
#include "common/alloc.h"
#include "common/utf8.h"
#include "protocol/json_write.h"

static bool may_ask = true;

void
approval_never_ask(void)
{
	may_ask = false;
}

char *
approval_describe(const struct json *frame)
{
	const char *destination = text_of(frame, "destination");
	struct buf plain = {0}, out = {0};

	buf_printf(&plain, "%s %s%s%s", text_of(frame, "tool"), text_of(frame, "target"),
	           *destination ? " -> " : "", destination);
	utf8_add_escaped(&out, plain.data, plain.len);
	buf_free(&plain);
	return buf_take(&out);
}

/* A signal counts as a refusal, and stays queued for the caller to act on. */
static bool
user_agrees(const char *what)
{
	struct pollfd events[] = {{STDIN_FILENO, POLLIN, 0}, {signals_fd(), POLLIN, 0}};
	enum input_status status;
	struct buf line = {0};

	/* Text that was typed before the prompt must not answer the prompt. */
	input_discard_typed();
	(void)tcflush(STDIN_FILENO, TCIFLUSH);
	buf_printf(&line, "cellar: allow %s? [y/N] ", what);
	console_end_line(ERR);
	console_write(ERR, line.data, line.len);
	buf_clear(&line);
	while ((status = input_take_line(&line)) == INPUT_WAITING &&
	       TEMP_FAILURE_RETRY(poll(events, COUNT_OF(events), -1)) > 0 && !events[1].revents)
		input_fill();
	console_echoed(status != INPUT_LINE);

	bool agrees =
	    strcasecmp(buf_string(&line), "y") == 0 || strcasecmp(buf_string(&line), "yes") == 0;
	buf_free(&line);
	return agrees;
}

static void
send_decision(struct connection *connection, int64_t approval, bool approves)
{
	const char *type = approves ? "approve" : "deny";
	struct connection admin;

	if (connection->child) {
		json_put_integer(connection_begin(connection, type), "approval", approval);
		connection_send(connection);
	} else if (connect_admin(&admin, connection->options)) {
		json_put_integer(connection_begin(&admin, type), "approval", approval);

		struct json *response = connection_ask(&admin);
		connection_succeeded(&admin, response);
		json_free(response);
		connection_close(&admin);
	}
}

/*
 * Denies a private supervisor's call. Returns a line that tells the user what to do, for free(3).
 */
static char *
pass_on(struct connection *connection, const struct json *frame)
{
	int64_t approval = json_integer(json_get(frame, "approval"), 0);
	char *what = approval_describe(frame);

	if (connection->child) {
		send_decision(connection, approval, false);
		replace_string(&what, xasprintf("%s needs approval, which takes a terminal or a "
		                                "running supervisor: see `cellar socket`",
		                                what));
	} else {
		replace_string(&what, xasprintf("%s is waiting for `cellar approve %" PRId64 "`",
		                                what, approval));
	}
	return what;
}

void
approval_announce(struct connection *connection, const struct json *frame)
{
	char *news = pass_on(connection, frame);

	notify("%s", news);
	free(news);
}

void
approval_request(struct connection *connection, const struct json *frame)
{
	char *text;

	if (may_ask && isatty(STDIN_FILENO) && isatty(STDERR_FILENO) && connection->options) {
		text = approval_describe(frame);
		send_decision(connection, json_integer(json_get(frame, "approval"), 0),
		              user_agrees(text));
	} else {
		/* Not notify(), since a server holds notices back until its session is open. */
		text = pass_on(connection, frame);
		replace_string(&text, xasprintf("cellar: %s", text));
		console_lines(ERR, STYLE_NOTICE, text, strlen(text));
	}
	free(text);
}
