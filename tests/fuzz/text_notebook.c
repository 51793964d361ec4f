/* A text that is read becomes a notebook, whose cells are in order and within the text. */
#include "client/run/text_notebook.h"
#include "client/run/plan.h"
#include "common/utf8.h"
#include "tests/fuzz/support/fuzz.h"

static void
check_notebook(const struct buf *json, const char *data, size_t len)
{
	struct plan plan;
	size_t lines = 1, previous = 0;

	for (size_t i = 0; i < len; i++)
		lines += data[i] == '\n';
	REQUIRE(plan_from_notebook(&plan, "text", json->data, json->len));
	for (size_t i = 0; i < plan.count; i++) {
		REQUIRE(plan.steps[i].line > previous && plan.steps[i].line <= lines);
		previous = plan.steps[i].line;
	}
	plan_free(&plan);
}

/* source_read() lets only UTF-8 through. */
void
fuzz(const char *data, size_t len)
{
	struct buf percent = {0}, markdown = {0};

	len = utf8_valid_prefix(data, len);
	if (percent_to_notebook("text", data, len, &languages[choose_below(2)], &percent))
		check_notebook(&percent, data, len);
	if (markdown_to_notebook("text", data, len, &markdown))
		check_notebook(&markdown, data, len);
	buf_free(&percent);
	buf_free(&markdown);
}
