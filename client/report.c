#include "client/report.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "client/console.h"
#include "common/alloc.h"
#include "common/strlist.h"
#include "common/utf8.h"

#define COLUMN_GAP 2

struct field {
	const char *label;
	const char *key;
	void (*format)(struct buf *out, const struct json *value);
};

static void
add_plain(struct buf *out, const struct json *value)
{
	struct buf text = {0};

	if (json_string(value))
		buf_add(&text, json_string(value), json_length(value));
	else if (json_is_given(value))
		json_put_value(&text, NULL, value);
	else
		buf_add_char(&text, '-');
	utf8_add_escaped(out, text.data, text.len);
	buf_free(&text);
}

static void
add_memory(struct buf *out, const struct json *kib)
{
	if (json_number(kib, 0) > 0)
		buf_printf(out, "%.1f MiB", json_number(kib, 0) / KIB);
	else
		buf_add_char(out, '-');
}

static void
add_duration(struct buf *out, const struct json *value)
{
	int64_t seconds = (int64_t)MIN(MAX(json_number(value, 0), 0), INT32_MAX);
	int64_t minutes = seconds / 60, hours = minutes / 60, days = hours / 24;

	if (days > 0)
		buf_printf(out, "%" PRId64 "d ", days);
	buf_printf(out, "%" PRId64 ":%02" PRId64 ":%02" PRId64, hours % 24, minutes % 60,
	           seconds % 60);
}

/* Prints entries row by row, in columns that line up, and frees them. */
static void
print_table(struct strlist *entries, size_t columns)
{
	size_t *widths = xcalloc(columns, sizeof(*widths));
	struct buf table = {0};

	for (size_t i = 0; i < entries->count; i++)
		widths[i % columns] = MAX(widths[i % columns], strlen(entries->items[i]));
	for (size_t i = 0; i < entries->count; i++) {
		if ((i + 1) % columns == 0)
			buf_printf(&table, "%s\n", entries->items[i]);
		else
			buf_printf(&table, "%-*s", (int)widths[i % columns] + COLUMN_GAP,
			           entries->items[i]);
	}
	console_write(OUT, table.data, table.len);
	buf_free(&table);
	free(widths);
	strlist_free(entries);
}

static void
add_entry(struct strlist *entries, const struct field *field, const struct json *object)
{
	struct buf text = {0};

	field->format(&text, json_get(object, field->key));
	strlist_adopt(entries, buf_take(&text));
}

void
report_json(const struct json *value)
{
	struct buf text = {0};

	json_put_value(&text, NULL, value);
	console_lines(OUT, STYLE_PLAIN, text.data, text.len);
	buf_free(&text);
}

void
report_member(const struct json *object, const char *key)
{
	struct buf text = {0};

	add_plain(&text, json_get(object, key));
	console_lines(OUT, STYLE_PLAIN, text.data, text.len);
	buf_free(&text);
}

static void
print_rows(const struct field *columns, size_t count, const struct json *rows)
{
	struct strlist entries = {0};

	for (size_t i = 0; i < count; i++)
		strlist_add(&entries, columns[i].label);
	JSON_FOREACH (row, rows)
		for (size_t i = 0; i < count; i++)
			add_entry(&entries, &columns[i], row);
	print_table(&entries, count);
}

void
report_documents(const struct json *response)
{
	static const struct field columns[] = {
	    {"ID", "id", add_plain}, {"URI", "uri", add_plain}, {"TITLE", "title", add_plain}};

	print_rows(columns, COUNT_OF(columns), json_get(response, "documents"));
}

static void
add_left_running(struct buf *out, const struct json *value)
{
	buf_add_string(out, json_bool(value, false) ? "left" : "-");
}

void
report_runs(const struct json *response)
{
	static const struct field columns[] = {
	    {"RUN", "run", add_plain},
	    {"STATE", "state", add_plain},
	    {"EXIT", "exit_code", add_plain},
	    {"PID", "pid", add_plain},
	    {"CHILDREN", "left_running", add_left_running},
	    {"COMMAND", "command", add_plain},
	};
	const size_t of_processes = 3;
	bool has_process = false;

	JSON_FOREACH (row, json_get(response, "runs"))
		has_process |= json_is_given(json_get(row, "command"));
	print_rows(columns, COUNT_OF(columns) - (has_process ? 0 : of_processes),
	           json_get(response, "runs"));
}

static void
add_timestamp(struct buf *out, const struct json *value)
{
	time_t seconds = (time_t)MIN(MAX(json_number(value, 0), 0), UINT32_MAX);
	struct tm local;
	char text[64];

	if (localtime_r(&seconds, &local) && strftime(text, sizeof(text), "%F %T", &local) > 0)
		buf_add_string(out, text);
	else
		buf_add_char(out, '-');
}

void
report_checkpoints(const struct json *response)
{
	static const struct field columns[] = {
	    {"CHECKPOINT", "checkpoint", add_plain},
	    {"CREATED", "created", add_timestamp},
	};

	print_rows(columns, COUNT_OF(columns), json_get(response, "checkpoints"));
}

void
report_approvals(const struct json *response)
{
	static const struct field columns[] = {
	    {"NUMBER", "approval", add_plain},  {"SESSION", "session", add_plain},
	    {"TOOL", "tool", add_plain},        {"TARGET", "target", add_plain},
	    {"INTO", "destination", add_plain},
	};

	print_rows(columns, COUNT_OF(columns), json_get(response, "approvals"));
}

void
report_sessions(const struct json *response)
{
	static const struct field columns[] = {
	    {"SESSION", "session", add_plain}, {"KERNEL", "kernel", add_plain},
	    {"STATE", "state", add_plain},     {"GENERATION", "generation", add_plain},
	    {"PID", "pid", add_plain},         {"MEMORY", "rss_kb", add_memory},
	};

	print_rows(columns, COUNT_OF(columns), json_get(response, "sessions"));
}

static void
add_count(struct buf *out, const struct json *array)
{
	size_t count = 0;

	JSON_FOREACH (member, array)
		count++;
	buf_printf(out, "%zu", count);
}

static void
add_labelled(struct strlist *entries, const struct field *fields, const struct json *object)
{
	for (const struct field *field = fields; field->label; field++) {
		strlist_add(entries, field->label);
		add_entry(entries, field, object);
	}
}

void
report_status(const struct json *status)
{
	static const struct field facts[] = {
	    {"version", "version", add_plain},
	    {"pid", "pid", add_plain},
	    {"uptime", "uptime_s", add_duration},
	    {"memory", "rss_kb", add_memory},
	    {"sandbox", "sandbox", add_plain},
	    {"isolation", "isolation", add_plain},
	    {"connections", "connections", add_plain},
	    {"sessions", "sessions", add_count},
	    {0},
	};
	static const struct field counts[] = {
	    {"cells", "cells", add_plain},
	    {"timeouts", "timeouts", add_plain},
	    {"crashes", "crashes", add_plain},
	    {"replaced frames", "replaced_frames", add_plain},
	    {0},
	};
	struct strlist entries = {0};

	add_labelled(&entries, facts, status);
	add_labelled(&entries, counts, json_get(status, "counts"));
	print_table(&entries, 2);
	if (json_first(json_get(status, "sessions"))) {
		console_write(OUT, "\n", 1);
		report_sessions(status);
	}
}
