#include "client/bundle.h"

#include <fnmatch.h>
#include <string.h>

#include "client/console.h"
#include "common/utf8.h"

#define MAX_TYPES_NAMED 4
#define MAX_TYPE_CHARS 100

/* Such as <Map at 0x7f30>, or Altair's alt.Chart(...). */
static bool
is_only_a_name(const char *text)
{
	return text[0] == '<' || (!strchr(text, '\n') && fnmatch("*...)", text, 0) == 0);
}

static bool
is_drawn_by_script(const char *type, const struct json *form)
{
	if (strcmp(type, "text/html") == 0)
		return json_string(form) && strstr(json_string(form), "<script");
	return strcmp(type, "application/javascript") == 0 ||
	       fnmatch("application/vnd.*json", type, 0) == 0;
}

bool
bundle_explain(struct buf *note, const struct json *bundle, const struct json *text)
{
	const char *shown = json_string(text) ?: "";
	size_t count = 0;

	if (*shown && !is_only_a_name(shown))
		return false;
	JSON_FOREACH (form, bundle) {
		const char *type = json_key(form) ?: "";

		if (form == text || (*shown && !is_drawn_by_script(type, form)))
			continue;
		if (count++ == MAX_TYPES_NAMED) {
			buf_add_string(note, " and more");
			break;
		}
		buf_add_string(note, count == 1 ? "a display of " : ", ");
		buf_add(note, type, utf8_offset(type, strlen(type), MAX_TYPE_CHARS));
	}
	if (count > 0)
		buf_add_string(note, " cannot be shown as text; save it to a file, or run the cell "
		                     "in a notebook");
	return count > 0;
}

void
bundle_notify(const struct json *bundle, const struct json *text)
{
	struct buf note = {0};

	if (bundle_explain(&note, bundle, text))
		notify("%s", buf_string(&note));
	buf_free(&note);
}
