/* A script's cells are its own lines, in order and at their own numbers. */
#include "client/run/plan.h"
#include "tests/fuzz/support/fuzz.h"

/* Lines that are in no cell must be blank, unless the script may have a cell of prose. */
static void
check_gap(const char *text, size_t len, bool has_markers)
{
	for (size_t i = 0; i < len && !has_markers; i++)
		REQUIRE(text[i] == ' ' || text[i] == '\t' || text[i] == '\n');
}

static void
check_cells(const struct buf *script, const struct plan *plan)
{
	bool has_markers = memmem(script->data, script->len, "%%", 2);
	size_t at = 0, line = 1, number = 0;

	REQUIRE(has_markers || plan->count <= 1);
	for (const struct step *step = plan->steps; step != plan->steps + plan->count; step++) {
		size_t padding = step->line - 1, size = step->code.len - padding, gap = at;

		REQUIRE(step->number > number && step->line >= line && step->code.len > padding);
		number = step->number;
		while (line < step->line)
			line += script->data[at++] == '\n';
		check_gap(script->data + gap, at - gap, has_markers);
		check_gap(step->code.data, padding, false);
		REQUIRE(at + size <= script->len);
		REQUIRE(memcmp(step->code.data + padding, script->data + at, size) == 0);
		while (size-- > 0)
			line += script->data[at++] == '\n';
	}
	check_gap(script->data + at, script->len - at, has_markers);
}

void
fuzz(const char *data, size_t len)
{
	struct buf script = {0};
	struct plan plan;

	plan_from_script(&plan, data, len, choose_below(4) ? LANGUAGE_PYTHON : &languages[1]);
	buf_add(&script, data, len);
	buf_add_char(&script, '\n');
	if (plan.count > 0)
		check_cells(&script, &plan);
	else
		check_gap(data, len, memmem(data, len, "%%", 2));
	plan_free(&plan);
	buf_free(&script);
}
