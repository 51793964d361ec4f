#include "client/repl/completion.h"

#include <string.h>

#include "client/console.h"
#include "common/utf8.h"
#include "protocol/json_write.h"

#define MAX_LISTED 200
#define COLUMN_GAP 2

static void
find_common_start(const struct json *matches, struct buf *common)
{
	JSON_FOREACH (match, matches) {
		const char *text = json_string(match) ?: "";
		size_t same = 0;

		if (match == json_first(matches))
			buf_add_string(common, text);
		while (same < common->len && text[same] == common->data[same])
			same++;
		buf_truncate(common, utf8_valid_prefix(common->data, same));
	}
}

static void
list(const struct json *matches)
{
	size_t widest = 0, count = 0, shown = 0;
	struct buf lines = {0};

	JSON_FOREACH (match, matches)
		if (count++ < MAX_LISTED)
			widest = MAX(widest, utf8_count(json_string(match), json_length(match)));
	size_t columns = MAX(1, console_width(OUT) / (widest + COLUMN_GAP));

	buf_add_char(&lines, '\n');
	for (const struct json *match = json_first(matches); match && shown < MAX_LISTED;
	     match = json_next(match)) {
		size_t width = utf8_count(json_string(match), json_length(match));

		utf8_add_escaped(&lines, json_string(match), json_length(match));
		if (++shown % columns == 0 || shown == MIN(count, MAX_LISTED))
			buf_add_char(&lines, '\n');
		else
			buf_printf(&lines, "%*s", (int)(widest + COLUMN_GAP - width), "");
	}
	if (count > shown)
		buf_printf(&lines, "and %zu more\n", count - shown);
	console_write(OUT, lines.data, lines.len);
	buf_free(&lines);
}

size_t
completion_find(struct session *session, const struct buf *code, struct buf *addition, bool *listed)
{
	int64_t cursor = (int64_t)utf8_count(code->data, code->len);
	struct buf *request = session_begin(session, "complete");

	json_put_text(request, "code", code->data, code->len);
	json_put_integer(request, "cursor", cursor);

	struct json *response = connection_ask(&session->connection);
	const struct json *matches = json_get(response, "matches");
	int64_t start = json_integer(json_get(response, "start"), cursor);
	size_t typed = start >= 0 && start <= cursor ? cursor - start : 0;

	find_common_start(matches, addition);
	*listed = false;
	if (utf8_count(addition->data, addition->len) <= typed) {
		buf_clear(addition);
		typed = 0;
		*listed = json_next(json_first(matches));
	}
	if (*listed)
		list(matches);
	json_free(response);
	return typed;
}
