#include "protocol/oneshot.h"

#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/log.h"
#include "protocol/json_write.h"

static const char *const type_names[] = {
    [JSON_BOOL] = "true or false", [JSON_NUMBER] = "a number",  [JSON_STRING] = "a string",
    [JSON_ARRAY] = "an array",     [JSON_OBJECT] = "an object",
};

const char *
oneshot_string(const struct oneshot *call, const char *field)
{
	return json_string(json_get(call->request, field));
}

enum error_code
oneshot_refuse(struct oneshot *call, enum error_code code, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *text = xvasprintf(format, args);
	va_end(args);
	buf_add_string(&call->why, text);
	free(text);
	return code;
}

static enum error_code
run(const struct oneshot_op *op, struct oneshot *call)
{
	for (const struct oneshot_field *field = op->fields; field && field->name; field++) {
		const struct json *value = json_get(call->request, field->name);

		if (json_type(value) != field->type &&
		    (json_is_given(value) || !field->is_optional))
			return oneshot_refuse(call, ERROR_BAD_REQUEST, "\"%s\" of %s must be %s",
			                      field->name, op->name, type_names[field->type]);
		if (json_string(value) && !field->may_hold_nul &&
		    strlen(json_string(value)) != json_length(value))
			return oneshot_refuse(call, ERROR_BAD_REQUEST,
			                      "\"%s\" of %s may not hold a NUL", field->name,
			                      op->name);
	}
	return op->handle(call);
}

static enum error_code
dispatch(const struct oneshot_op *ops, size_t count, struct oneshot *call)
{
	const struct json *name = json_get(call->request, "op");

	if (!json_string(name))
		return oneshot_refuse(call, ERROR_BAD_REQUEST, "the request has no \"op\"");
	for (size_t i = 0; i < count; i++)
		if (json_equals(name, ops[i].name))
			return run(&ops[i], call);
	return oneshot_refuse(call, ERROR_UNKNOWN_TYPE, "unknown op \"%s\"", json_string(name));
}

static struct json *
read_request(struct buf *why)
{
	struct buf text = {0};
	struct json *request = NULL;

	if (file_read_fd(STDIN_FILENO, ONESHOT_MAX_BYTES, &text))
		request = json_parse(buf_string(&text), text.len, &(struct json_rules){0}, why);
	else
		fail(why, "cannot read a request of up to %zu MiB: %m", ONESHOT_MAX_BYTES / MIB);
	buf_free(&text);
	return request;
}

int
oneshot_serve(const struct oneshot_op *ops, size_t count, void *context)
{
	struct oneshot call = {.context = context};
	struct json *request = read_request(&call.why);
	struct buf *reply = &call.reply;

	call.request = request;
	json_open(reply, NULL, '{');
	json_put_bool(reply, "ok", true);

	enum error_code code = request ? dispatch(ops, count, &call) : ERROR_BAD_REQUEST;

	if (code != ERROR_NONE) {
		buf_clear(reply);
		json_open(reply, NULL, '{');
		json_put_bool(reply, "ok", false);
		json_open(reply, "error", '{');
		error_put(reply, code, buf_string(&call.why), call.why.len);
		error_put_errno(reply, call.cause);
		json_close(reply, '}');
	}
	json_close(reply, '}');
	buf_add_char(reply, '\n');

	bool answered = fd_write_all(STDOUT_FILENO, reply->data, reply->len);

	if (!answered)
		log_warning("cannot write the answer: %m");
#ifdef __SANITIZE_ADDRESS__
	/* The work is done. Our parent's death would now only cut short the leak check at exit. */
	if (prctl(PR_SET_PDEATHSIG, 0) < 0)
		fatal("cannot outlive the parent: %m");
#endif
	json_free(request);
	buf_free(reply);
	buf_free(&call.why);
	return answered ? 0 : 1;
}
