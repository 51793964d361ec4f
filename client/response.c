#include "client/response.h"

#include <string.h>

#include "client/changed.h"
#include "client/console.h"
#include "client/remedy.h"
#include "common/alloc.h"
#include "common/strlist.h"

bool
report_error(const struct json *error)
{
	char *message = remedy_explain(error);

	complain_at_length(*message ? message : "the supervisor refused, and gave no cause");
	if (json_equals(json_get(error, "code"), error_name(ERROR_NO_SESSION)) &&
	    strstr(message, " is stopped"))
		notify("hint: `cellar exec -s NAME ''` resumes it, without its variables");
	free(message);
	return false;
}

void
report_findings(const char *prefix, const struct json *findings)
{
	JSON_FOREACH (finding, findings) {
		char *text = remedy_explain(finding);

		notify("%s%s", prefix, text);
		free(text);
	}
}

bool
has_error_code(const struct json *response, enum error_code code)
{
	return json_equals(json_get(json_get(response, "error"), "code"), error_name(code));
}

bool
refuses_field(const struct json *response, const char *quoted_field)
{
	return (has_error_code(response, ERROR_BAD_REQUEST) ||
	        has_error_code(response, ERROR_UNSUPPORTED)) &&
	       strstr(text_of(json_get(response, "error"), "message"), quoted_field);
}

bool
error_mentions_lost_variables(const struct json *response)
{
	return strstr(text_of(json_get(response, "error"), "message"), "variables are lost");
}

const char *
text_of(const struct json *object, const char *key)
{
	const char *text = json_string(json_get(object, key));

	return text ? text : "";
}

/* Whether a cell ran but its response was too large. Only an accepted cell has an exit code. */
static bool
was_replaced(const struct json *response)
{
	return has_error_code(response, ERROR_FRAME_TOO_LARGE) && json_get(response, "exit_code");
}

const struct json *
response_error(const struct json *response)
{
	const struct json *error = json_get(response, "error");

	if (was_replaced(response))
		error = json_get(error, "cause");
	return json_is_given(error) ? error : NULL;
}

static char *
describe_loss(const char *loss, const struct json *error)
{
	bool is_over_cap = json_equals(json_get(error, "code"), error_name(ERROR_FRAME_TOO_LARGE));

	if (!json_is_given(error))
		return NULL;
	return xasprintf("%s: %s; make it smaller%s", loss, text_of(error, "message"),
	                 is_over_cap ? ", save it to a file, or raise max_output in cellar.conf(5)"
	                             : ", or save it to a file");
}

char *
frame_loss(const struct json *frame)
{
	return describe_loss(json_bool(json_get(frame, "update"), false)
	                         ? "an update of a display is lost"
	                         : "some output is lost",
	                     json_get(frame, "error"));
}

char *
result_loss(const struct json *response)
{
	return describe_loss(
	    "the result is kept only as text",
	    json_get(response, was_replaced(response) ? "error" : "result_data_error"));
}

void
report_undone(const struct json *response)
{
	/* An older supervisor sends no summary. */
	const char *summary = json_string(json_get(response, "summary")) ?: "undid the last cell";
	struct strlist lines = {0};

	strlist_split(&lines, summary, strlen(summary), '\n');
	for (size_t i = 0; i < lines.count; i++)
		notify("%s", lines.items[i]);
	strlist_free(&lines);
}

void
response_report_changes(const struct json *response)
{
	char *changed = changed_describe(response);

	if (changed)
		notify("%s", changed);
	free(changed);
}

void
response_warn(const struct json *response)
{
	char *loss = result_loss(response);

	response_report_changes(response);
	if (loss)
		notify("%s", loss);
	free(loss);
	JSON_FOREACH (count, json_get(response, "omitted"))
		if (json_integer(count, 0) > 0)
			notify("the cell's %s went over max_output, so some may be missing",
			       json_key(count));
	report_findings("", json_get(response, "guards"));
	if (json_bool(json_get(response, "recovered"), false))
		notify("the session has recovered%s",
		       json_first(json_get(response, "guards"))
		           ? " its variables, but not what is named above"
		           : ": only that cell is lost");
}
