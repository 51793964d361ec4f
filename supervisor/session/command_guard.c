#include "supervisor/session/command_guard.h"

#include "common/quote.h"
#include "supervisor/guard/guard.h"
#include "supervisor/session/routing.h"

/* The guard takes about a millisecond for this much. A larger text is checked off the loop. */
#define MAX_INLINE_BYTES (16 * KIB)

void
command_describe(const struct request *request, struct buf *out)
{
	const struct json *words = request_field(request, "argv");

	buf_add_string(out, request_string(request, "command") ?: "");
	JSON_FOREACH (word, words) {
		buf_add_string(out, word == json_first(words) ? "" : " ");
		quote_word(out, json_string(word));
	}
}

static void
add_text(const struct request *request, struct buf *text)
{
	const struct json *code = request_field(request, "code");

	buf_add(text, json_string(code), json_length(code));
	command_describe(request, text);
}

static void
judge(const struct buf *text, struct forked_job_result *result)
{
	if (text->len > 0 && guard_finds_catastrophe(text->data, text->len, &result->text))
		result->code = ERROR_BLOCKED_COMMAND;
}

static void
judge_in_job(const struct session *session UNUSED, const struct request *request,
             struct forked_job_result *result)
{
	struct buf text = {0};

	add_text(request, &text);
	judge(&text, result);
	buf_free(&text);
}

/* The request is also rejected if the forked job could not finish. */
static bool
reject_if_found(struct session *session UNUSED, struct request *request,
                struct forked_job_result *result)
{
	if (result->code)
		request_reject(request, result->code, buf_string(&result->text));
	return true;
}

bool
command_guard_check(struct session *session, struct request *request)
{
	static const struct slow_check slow = {.work = judge_in_job, .apply = reject_if_found};
	struct forked_job_result result = {.fd = -1};
	struct buf text = {0};

	if (session->has_remote_guard)
		return true;
	add_text(request, &text);

	bool is_inline = text.len <= MAX_INLINE_BYTES;

	if (is_inline) {
		judge(&text, &result);
		reject_if_found(session, request, &result);
	} else {
		session_check_in_job(session, request, &slow);
	}
	buf_free(&result.text);
	buf_free(&text);
	return is_inline;
}
