/* cellar mcp: a Model Context Protocol server on standard input and output. */
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "client/approval.h"
#include "client/commands.h"
#include "client/console.h"
#include "client/mcp/calls.h"
#include "client/mcp/instructions.h"
#include "client/mcp/reply.h"
#include "client/remedy.h"
#include "client/signals.h"
#include "common/log.h"

#define DEFAULT_MAX_CHARS 30000
#define MAX_INSTRUCTION_CHARS 10000
#define READ_SIZE (64 * KIB)

struct server {
	struct session_table table;
	struct calls calls;
	struct line_reader reader;
	bool input_has_ended, host_has_gone;
};

static void
put_server_description(struct server *server, enum mcp_kind kind, struct buf *out)
{
	struct buf instructions = {0};

	json_open(out, "capabilities", '{');
	json_put_raw(out, "tools", "{}", 2);
	json_close(out, '}');
	instructions_add(&server->table, kind == MCP_DISCOVER, &instructions);
	reply_shorten(&instructions, MAX_INSTRUCTION_CHARS);
	json_put_text(out, "instructions", instructions.data, instructions.len);
	buf_free(&instructions);
}

static void
describe(struct server *server, const struct mcp_message *message)
{
	struct buf out = {0};

	reply_begin(&out, &message->caller);
	if (message->kind == MCP_INITIALIZE) {
		json_put_string(&out, "protocolVersion", message->version);
		reply_put_server_info(&out, "serverInfo");
		put_server_description(server, message->kind, &out);
	} else if (message->kind == MCP_DISCOVER) {
		reply_put_versions(&out, "supportedVersions");
		put_server_description(server, message->kind, &out);
	} else if (message->kind == MCP_LIST_TOOLS) {
		struct buf surroundings = {0};

		instructions_add_for_tools(&server->table, &surroundings);
		mcp_tools_put(&out, buf_string(&surroundings));
		buf_free(&surroundings);
	}
	/*
	 * A cache may outlive this server, and the next server may have other flags or another
	 * version.
	 */
	if (message->caller.is_stateless) {
		json_put_integer(&out, "ttlMs", 0);
		json_put_string(&out, "cacheScope", "private");
	}
	reply_end(&out);
}

static void
take_message(struct server *server, struct mcp_message *message)
{
	const struct mcp_caller *caller = &message->caller;

	switch (message->kind) {
	case MCP_IGNORED:
		break;
	case MCP_FAULTY:
		if (message->fault == MCP_UNSUPPORTED_VERSION)
			reply_unsupported(caller, message->version, buf_string(&message->why));
		else
			reply_fault(caller, message->fault, buf_string(&message->why));
		break;
	case MCP_BAD_ARGUMENTS:
		reply_text(caller, true, "%s", buf_string(&message->why));
		break;
	case MCP_CALL:
		calls_start(&server->calls, &server->table, message);
		break;
	case MCP_CANCELLED:
		calls_cancel(&server->calls, caller->id);
		break;
	case MCP_LISTEN:
		reply_subscribed(caller);
		break;
	case MCP_INITIALIZE:
	case MCP_DISCOVER:
	case MCP_LIST_TOOLS:
	case MCP_PING:
		describe(server, message);
	}
}

static void
take_line(struct server *server, const struct line *line)
{
	struct mcp_message message;

	if (!line->text) {
		reply_fault(&(struct mcp_caller){.id = (char *)envelope_id(line->envelope)},
		            MCP_INVALID_REQUEST, "a message may have at most 16 MiB");
		return;
	}
	mcp_message_parse(line->text, line->len, &message);
	take_message(server, &message);
	mcp_message_free(&message);
}

static void
read_host(struct server *server)
{
	struct buf input = {0};
	ssize_t got = buf_read(&input, STDIN_FILENO, READ_SIZE);
	const char *rest = input.data;
	size_t rest_len = input.len;
	struct line line;

	if (got < 0 && errno != EAGAIN)
		complain("cannot read standard input: %m");
	server->input_has_ended = got == 0 || (got < 0 && errno != EAGAIN);
	while (line_reader_next(&server->reader, &rest, &rest_len, &line))
		take_line(server, &line);
	if (server->input_has_ended && line_reader_end(&server->reader, &line))
		take_line(server, &line);
	buf_free(&input);
}

static void
take_frame(struct connection *connection, const struct json *frame)
{
	calls_take_frame(&CONTAINER_OF(connection, struct server, table.connection)->calls, frame);
}

/* Opening a session reads from the supervisor too, and may leave frames that no poll announces. */
static void
take_frames(struct server *server)
{
	struct connection *connection = &server->table.connection;
	struct json *frame;

	while ((frame = connection_take_frame(connection))) {
		take_frame(connection, frame);
		json_free(frame);
	}
	if (!connection->lost)
		return;
	connection_report_loss(connection);
	calls_fail(
	    &server->calls,
	    "the supervisor has gone, and the session's variables and processes with it; the "
	    "next execute starts afresh");
	session_table_disconnect(&server->table);
}

static void
poll_once(struct server *server, int timeout_ms)
{
	enum {
		INPUT,
		OUTPUT,
		SIGNALS,
		SUPERVISOR
	};
	struct connection *connection = &server->table.connection;
	struct pollfd fds[] = {
	    [INPUT] = {server->input_has_ended ? -1 : STDIN_FILENO, POLLIN, 0},
	    [OUTPUT] = {STDOUT_FILENO, 0, 0},
	    [SIGNALS] = {signals_fd(), POLLIN, 0},
	    [SUPERVISOR] = {server->table.is_connected ? connection->fd : -1,
	                    POLLIN | (connection->out.len ? POLLOUT : 0), 0},
	};

	if (poll(fds, COUNT_OF(fds), timeout_ms) < 0 && errno != EINTR)
		fatal("cannot wait: %m");
	server->host_has_gone = fds[OUTPUT].revents;
	if (fds[SIGNALS].revents)
		(void)signals_take();
	if (fds[SUPERVISOR].revents) {
		connection_transfer(connection);
		take_frames(server);
	}
	if (fds[INPUT].revents)
		read_host(server);
	if (fds[INPUT].revents && server->table.is_connected)
		take_frames(server);
}

static bool
is_done(const struct server *server)
{
	return (server->input_has_ended && server->calls.count == 0) || server->host_has_gone ||
	       signals_are_ending() || console_failed();
}

int
command_mcp(const struct options *options, char *const *operands UNUSED)
{
	const char *max_output = options->flags[FLAG_MAX_OUTPUT];
	struct server server = {
	    .table = {options, .take_frame = take_frame},
	    .reader.cap = MCP_MAX_MESSAGE_BYTES,
	};

	calls_init(&server.calls, max_output ? strtoul(max_output, NULL, 10) : DEFAULT_MAX_CHARS);
	approval_never_ask();
	remedy_set_front_end(FRONT_END_MCP, options);

	bool ok = session_table_open(&server.table);

	for (int timeout_ms = -1; ok && !is_done(&server);
	     timeout_ms = calls_advance(&server.calls))
		poll_once(&server, timeout_ms);
	calls_fail(&server.calls, "the server is stopping");
	session_table_close(&server.table);
	line_reader_free(&server.reader);
	return ok ? STATUS_OK : STATUS_FAILED;
}
