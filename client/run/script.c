#include "client/run/script.h"

#include <string.h>

#include "client/run/plan.h"
#include "common/alloc.h"
#include "common/strlist.h"

void
script_follow_strings(struct open_string *string, const char *line, size_t len)
{
	char *open = string->quotes;

	for (size_t at = 0; at < len; at++) {
		size_t quotes = strlen(open);

		if (quotes > 0 && line[at] == '\\') {
			if (++at == len)
				return;
		} else if (quotes > 0 && len - at >= quotes &&
		           memcmp(line + at, open, quotes) == 0) {
			at += quotes - 1;
			open[0] = '\0';
		} else if (quotes == 0 && line[at] == '#') {
			break;
		} else if (quotes == 0 && (line[at] == '"' || line[at] == '\'')) {
			quotes =
			    len - at >= 3 && line[at + 1] == line[at] && line[at + 2] == line[at]
			        ? 3
			        : 1;
			memset(open, 0, 4);
			memset(open, line[at], quotes);
			at += quotes - 1;
		}
	}
	if (strlen(open) == 1)
		open[0] = '\0';
}

/* "# %%", and then anything that does not make it a commented-out magic such as "# %%time". */
const char *
script_marker(const char *line, const char *comment)
{
	if (!starts_with(line, comment))
		return NULL;
	line += strlen(comment);
	line += strspn(line, " \t");

	const char *rest = line + strspn(line, "%");

	return starts_with(line, "%%") && strchr(" \t[", *rest) ? rest : NULL;
}

void
plan_from_script(struct plan *plan, const char *text, size_t len, const struct language *language)
{
	bool is_code = true;
	struct step *step = NULL;
	size_t number = 0;
	struct open_string string = {0};

	*plan = (struct plan){.kernel = language->name, .language = language->name};
	for (size_t at = 0, line_number = 1, size; at < len; at += size + 1, line_number++) {
		const char *end = memchr(text + at, '\n', len - at);

		size = end ? (size_t)(end - text) - at : len - at;
		char *line = xstrndup(text + at, size);
		if (!*string.quotes && script_marker(line, language->comment)) {
			is_code = !strstr(line, "[markdown]") && !strstr(line, "[md]") &&
			          !strstr(line, "[raw]");
			step = NULL;
			number++;
		} else if (is_code && (step || strspn(line, " \t") < size)) {
			if (!step) {
				number = MAX(number, 1);
				step = plan_add(plan, number);
				step->line = line_number;
				for (size_t blank = 1; blank < line_number; blank++)
					buf_add_char(&step->code, '\n');
			}
			buf_add(&step->code, text + at, size);
			buf_add_char(&step->code, '\n');
		}
		if (language->triple_quotes)
			script_follow_strings(&string, text + at, size);
		free(line);
	}
}
