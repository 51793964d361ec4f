/* A notebook that is read and saved keeps its code and all else, with parameters or without. */
#include "client/run/inject.h"
#include "client/run/notebook_write.h"
#include "tests/fuzz/support/fuzz.h"

static void
require_kept(const struct json *before, const struct json *after)
{
	const struct json *saved = json_first(json_get(after, "cells"));

	JSON_FOREACH (member, before)
		if (strcmp(json_key(member), "cells") != 0)
			REQUIRE(same_json(json_get(before, json_key(member)),
			                  json_get(after, json_key(member))));
	JSON_FOREACH (cell, json_get(before, "cells")) {
		JSON_FOREACH (member, cell) {
			const char *key = json_key(member);

			if (strcmp(key, "outputs") != 0 && strcmp(key, "execution_count") != 0 &&
			    strcmp(key, CELL_LINE) != 0)
				REQUIRE(same_json(json_get(cell, key), json_get(saved, key)));
		}
		saved = json_next(saved);
	}
	REQUIRE(!saved);
}

static void
check_saving(const struct plan *plan)
{
	struct buf first = {0}, second = {0};
	struct plan again;

	notebook_write(plan, choose_below(2), NULL, &first);
	REQUIRE(plan_from_notebook(&again, "saved", first.data, first.len));
	REQUIRE(again.count == plan->count && again.kernel == plan->kernel);
	for (size_t i = 0; i < plan->count; i++)
		REQUIRE(same_bytes(&again.steps[i].code, &plan->steps[i].code) &&
		        is_utf8(&again.steps[i].code));
	require_kept(plan->notebook, again.notebook);
	notebook_write(&again, true, NULL, &second);
	REQUIRE(same_bytes(&first, &second));
	plan_free(&again);
	buf_free(&first);
	buf_free(&second);
}

static void
check_parameters(struct plan *plan)
{
	static const char values[] = "{\"a\":\"1\",\"b\":[true,\"x\"]}";
	struct parameters parameters = {.values = json_try(values, strlen(values))};
	size_t injected = 0;

	REQUIRE(inject_parameters(plan, "notebook", &parameters, plan->kernel));
	parameters_free(&parameters);
	for (size_t i = 0; i < plan->count; i++)
		injected += notebook_has_tag(plan->steps[i].cell, "injected-parameters");
	REQUIRE(injected == 1);
}

static void
check_record(const struct plan *plan)
{
	struct buf text = {0};

	notebook_write(plan, false, &(struct run_record){"in", "out", .time = {1, 2}}, &text);

	struct json *saved = require_json(&text);

	REQUIRE(json_get(json_get(json_get(saved, "metadata"), "papermill"), "duration"));
	json_free(saved);
	buf_free(&text);
}

void
fuzz(const char *data, size_t len)
{
	struct plan plan;

	if (plan_from_notebook(&plan, "notebook", data, len)) {
		for (size_t i = 0; i < plan.count; i++) {
			size_t piece = choose_piece(len);

			plan.steps[i].execution_count = choose_below(2);
			outputs_add_text(&plan.steps[i].outputs, OUT, data + len - piece, piece);
		}
		check_saving(&plan);
		check_record(&plan);
		if (plan.kernel)
			check_parameters(&plan);
	}
	plan_free(&plan);
}
