#include "client/transfer/transfer.h"

#include <inttypes.h>

#include "client/commands.h"
#include "client/connect.h"
#include "client/console.h"
#include "client/signals.h"
#include "common/alloc.h"
#include "protocol/json_write.h"

#define LARGEST_PIECE (8 * MIB)

/* So that all the calls together stay within what a supervisor holds for one connection. */
#define LARGEST_PIECE_IN_FOLDER MIB

static struct json *
ask_about_session(struct transfer *transfer, const char *type, const char *false_flag)
{
	struct buf *request = connection_begin(&transfer->connection, type);

	json_put_string(request, "session", transfer->session);
	if (false_flag)
		json_put_bool(request, false_flag, false);
	return connection_ask(&transfer->connection);
}

/* `open` takes its turn, while `runs` is answered at once by any live session. */
static bool
find_session(struct transfer *transfer)
{
	struct json *response =
	    transfer->is_immediate ? ask_about_session(transfer, "runs", NULL) : NULL;

	if (!transfer->is_immediate || has_error_code(response, ERROR_NO_SESSION)) {
		json_free(response);
		response = ask_about_session(transfer, "open", "create");
	}
	bool ok = connection_succeeded(&transfer->connection, response);

	json_free(response);
	return ok;
}

static bool
choose_piece(struct transfer *transfer)
{
	connection_begin(&transfer->connection, "hello");

	struct json *hello = connection_ask(&transfer->connection);
	bool ok = connection_succeeded(&transfer->connection, hello);

	transfer->piece =
	    MIN((size_t)json_integer(json_get(hello, "max_frame_bytes"), 0) / 2, LARGEST_PIECE);
	json_free(hello);
	return ok;
}

bool
transfer_open(struct transfer *transfer, const struct options *options, const char *session)
{
	*transfer =
	    (struct transfer){.session = session, .is_immediate = options->flags[FLAG_IMMEDIATE]};
	if (!connect_for_existing(&transfer->connection, options, session))
		return false;
	transfer->connection.options = options;
	signals_catch_stops();
	if (find_session(transfer) && choose_piece(transfer))
		return true;
	connection_close(&transfer->connection);
	return false;
}

bool
transfer_begin_folder(struct transfer *transfer)
{
	/* Ordered calls would run one at a time, and the transfer has had its turn. */
	transfer->is_immediate = true;
	transfer->piece = MIN(transfer->piece, LARGEST_PIECE_IN_FOLDER);
	return connection_has_feature(&transfer->connection, "folders") ||
	       transfer_fail(transfer, "this supervisor is too old to copy folders; restart it");
}

int
transfer_close(struct transfer *transfer)
{
	transfer_await_all(transfer);
	console_progress(NULL);
	if (transfer->is_stopped && transfer->entries_done < transfer->entries)
		complain("the copy has stopped, and is not complete");
	connection_close(&transfer->connection);
	return transfer->has_failed ? STATUS_FAILED : STATUS_OK;
}

static void
show_progress(const struct transfer *transfer)
{
	int64_t done = transfer->bytes / (int64_t)MIB;
	char *text;

	if (transfer->entries > 0)
		text = xasprintf("%zu of %zu files and folders, %" PRId64 " MiB",
		                 transfer->entries_done, transfer->entries, done);
	else if (transfer->size > 0)
		text = xasprintf("%" PRId64 " of %" PRId64 " MiB", done,
		                 transfer->size / (int64_t)MIB);
	else
		text = xasprintf("%" PRId64 " MiB", done);
	console_progress(text);
	free(text);
}

struct buf *
transfer_begin_call(struct transfer *transfer, const char *tool, const char *path)
{
	struct buf *request = connection_begin(&transfer->connection, "tool");

	if (transfer->bytes > 0 || transfer->entries > 0)
		show_progress(transfer);
	json_put_string(request, "session", transfer->session);
	json_put_string(request, "tool", tool);
	json_put_if_true(request, "immediate", transfer->is_immediate);
	json_open(request, "arguments", '{');
	json_put_string(request, "path", path);
	return request;
}

void
transfer_send(struct transfer *transfer, transfer_callback *done, void *context)
{
	json_close(&transfer->connection.out, '}');
	transfer->calls[transfer->call_count++] =
	    (struct transfer_call){connection_send(&transfer->connection), done, context};
}

static void
end_call(struct transfer *transfer, size_t index, const struct json *response)
{
	struct transfer_call call = transfer->calls[index];

	transfer->calls[index] = transfer->calls[--transfer->call_count];
	report_findings("", json_get(response, "guards"));
	call.done(transfer, call.context, response);
}

static void
take_response(struct transfer *transfer)
{
	struct json *response = connection_await(&transfer->connection, 0);
	int64_t id = json_integer(json_get(response, "id"), 0);
	size_t index = 0;

	while (index < transfer->call_count && transfer->calls[index].id != id)
		index++;
	if (index < transfer->call_count) {
		end_call(transfer, index, response);
	} else {
		connection_succeeded(&transfer->connection, response);
		transfer->has_failed = transfer->is_stopped = true;
		while (transfer->call_count > 0)
			end_call(transfer, 0, NULL);
	}
	json_free(response);
}

bool
transfer_await_room(struct transfer *transfer)
{
	while (transfer->call_count == MAX_TRANSFER_CALLS)
		take_response(transfer);
	return !transfer->is_stopped;
}

bool
transfer_await_all(struct transfer *transfer)
{
	while (transfer->call_count > 0)
		take_response(transfer);
	return !transfer->is_stopped;
}

static bool
concerns_one_file(const struct json *response)
{
	static const enum error_code codes[] = {ERROR_TOOL_FAILED, ERROR_SECRET_PATH,
	                                        ERROR_FORBIDDEN,   ERROR_NO_GRANT,
	                                        ERROR_DENIED,      ERROR_LIMIT};
	const struct json *cause = json_get(json_get(response, "error"), "errno");

	for (size_t i = 0; i < COUNT_OF(codes); i++)
		if (has_error_code(response, codes[i]))
			return !json_equals(cause, "ENOSPC") && !json_equals(cause, "EDQUOT");
	return false;
}

bool
transfer_succeeded(struct transfer *transfer, const struct json *response)
{
	/* The calls that were under way at a stop would mostly repeat its cause. */
	if (transfer->is_stopped)
		return false;
	if (connection_succeeded(&transfer->connection, response))
		return true;
	transfer->has_failed = true;
	transfer->is_stopped = !concerns_one_file(response);
	return false;
}

bool
transfer_fail(struct transfer *transfer, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *message = xvasprintf(format, args);
	va_end(args);
	complain("%s", message);
	free(message);
	transfer->has_failed = true;
	return false;
}
