#include "supervisor/base/history_log.h"

#include "protocol/json.h"
#include "tests/unit/unit.h"

static void
add_cell(struct history_log *log, const char *member, size_t size, const char *rest)
{
	struct buf line = {0};

	buf_printf(&line, "{%s\"", member);
	add_repeated(&line, "x", size);
	buf_printf(&line, "\"%s}", rest);
	history_log_add(log, line.data, line.len);
	buf_free(&line);
}

static void
add_printing_cells(struct history_log *log, int count)
{
	for (int i = 0; i < count; i++)
		add_cell(log, "\"code\":\"c\",\"stdout\":", 20000, "");
}

static bool
cell_has(const struct history_log *log, int64_t number, const char *part)
{
	struct history_cursor cursor = history_log_seek(log, number);

	ck_assert_int_eq(cursor.number, number);
	ck_assert_ptr_nonnull(cursor.line);
	return memmem(cursor.line, cursor.len, part, strlen(part));
}

static struct json *
stored_form(const struct history_log *log)
{
	struct buf out = {0};

	history_log_put(log, &out, NULL);
	struct json *text = json_try(out.data, out.len);

	buf_free(&out);
	return text;
}

TEST(the_oldest_outputs_go_first_and_the_cell_says_so)
{
	struct history_log log = {0};

	add_cell(&log, "\"run\":\"r\",\"code\":\"c\",\"displays\":[{}],\"stdout\":", 500,
	         ",\"error\":{\"code\":\"exception\",\"traceback\":\"t\"}");
	add_cell(&log, "\"code\":", 500, "");
	add_cell(&log, "\"code\":\"c\",\"result\":", 1, "");
	add_printing_cells(&log, 400);
	ck_assert(cell_has(&log, 0, "\"stdout\""));
	add_printing_cells(&log, 1000);
	ck_assert(cell_has(&log, 0, "{\"run\":\"r\",\"code\":\"c\",\"outputs_error\":{"));
	ck_assert(cell_has(&log, 0, "MiB\"},\"error\":{\"code\":\"exception\"}}"));
	ck_assert(!cell_has(&log, 1, "outputs_error"));
	ck_assert(cell_has(&log, 2, "\"result\":\"x\""));
	ck_assert(cell_has(&log, 950, "outputs_error"));
	for (int64_t number = 1003; number < 1403; number++)
		ck_assert(cell_has(&log, number, "\"stdout\""));
	ck_assert_int_eq(log.forgotten, 0);
	history_log_free(&log);
}

TEST(much_code_costs_the_oldest_cells_and_not_new_outputs)
{
	struct history_log log = {0};

	for (int i = 0; i < 20; i++)
		add_cell(&log, "\"code\":", MIB, "");
	add_printing_cells(&log, 1);
	ck_assert_int_eq(log.forgotten, 5);
	ck_assert_int_eq(history_log_seek(&log, 0).number, 5);
	ck_assert(cell_has(&log, 20, "\"stdout\""));
	ck_assert_ptr_null(history_log_seek(&log, 21).line);

	add_cell(&log, "\"code\":", HISTORY_BYTES, "");
	ck_assert_int_eq(log.forgotten, 22);
	add_printing_cells(&log, 1);
	ck_assert(cell_has(&log, 22, "\"stdout\""));
	history_log_free(&log);
}

TEST(a_copy_shares_its_lines_and_changes_separately)
{
	struct history_log log = {0}, copy;

	add_printing_cells(&log, 10);
	history_log_share(&copy, &log);
	ck_assert_ptr_eq(history_log_seek(&copy, 9).line, history_log_seek(&log, 9).line);
	add_cell(&copy, "\"code\":\"the copy's\",\"result\":", 1, "");
	add_printing_cells(&log, 500);
	ck_assert(cell_has(&log, 0, "outputs_error") && !cell_has(&log, 10, "the copy's"));
	history_log_free(&log);
	ck_assert(cell_has(&copy, 0, "\"stdout\"") && cell_has(&copy, 10, "the copy's"));
	ck_assert_ptr_null(history_log_seek(&copy, 11).line);
	history_log_free(&copy);
}

TEST(the_stored_form_is_json_lines)
{
	static const char lines[] = "{\"code\":\"é\\n\"}\n{\"code\":\"2\"}\n";
	struct history_log log = {0};

	add_printing_cells(&log, 1);
	history_log_load(&log, BYTES(lines));
	ck_assert(cell_has(&log, 1, "\"2\""));
	struct json *text = stored_form(&log);

	ck_assert(json_equals(text, lines));
	json_free(text);
	history_log_free(&log);
}

TEST(a_full_history_that_was_loaded_stays_within_its_bound)
{
	struct history_log log = {0};

	for (int i = 0; i < 200; i++)
		add_cell(&log, "\"code\":", 40000, "");
	add_printing_cells(&log, 500);
	struct json *text = stored_form(&log);

	history_log_load(&log, json_string(text), json_length(text));
	json_free(text);
	add_printing_cells(&log, 500);
	text = stored_form(&log);
	ck_assert_uint_le(json_length(text), HISTORY_BYTES);
	ck_assert(cell_has(&log, 600, "outputs_error") && cell_has(&log, 1199, "\"stdout\""));
	json_free(text);
	history_log_free(&log);
}
