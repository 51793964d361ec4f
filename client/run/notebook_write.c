#include "client/run/notebook_write.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "client/run/object.h"
#include "common/alloc.h"
#include "common/file.h"
#include "protocol/json_write.h"

/* papermill adds cells with this tag, to point at a failure. */
#define ERROR_MARKER "papermill-error-cell-tag"

struct writer {
	bool keep_unrun;
	const struct run_record *record;
	int64_t reached_at; /* when the run came to the present cell; 0 if it has not */
};

static void
put_time(struct buf *out, const char *key, int64_t time, const char *zone)
{
	struct tm parts;
	char date[sizeof("YYYY-MM-DDTHH:MM:SS")];

	if (!time || !gmtime_r(&(time_t){time / MICROSECONDS}, &parts) ||
	    !strftime(date, sizeof(date), "%FT%T", &parts)) {
		json_put_null(out, key);
		return;
	}
	json_open(out, key, '"');
	buf_printf(out, "%s.%06" PRId64 "%s", date, time % MICROSECONDS, zone);
	json_close(out, '"');
}

static void
set_period(struct object *object, struct period time)
{
	if (time.end)
		json_put_seconds(object_set(object, "duration"), NULL,
		                 (double)MAX(time.end - time.start, 0) / MICROSECONDS);
	else
		json_put_null(object_set(object, "duration"), NULL);
	put_time(object_set(object, "end_time"), NULL, time.end, "+00:00");
	put_time(object_set(object, "start_time"), NULL, time.start, "+00:00");
}

/* `exception` is null until the cell starts. */
static void
put_status(struct buf *out, struct period time, bool failed)
{
	struct object status = {0};

	set_period(&status, time);
	if (time.start)
		json_put_bool(object_set(&status, "exception"), NULL, failed);
	else
		json_put_null(object_set(&status, "exception"), NULL);
	json_put_string(object_set(&status, "status"), NULL,
	                failed       ? "failed"
	                : time.end   ? "completed"
	                : time.start ? "running"
	                             : "pending");
	object_finish(&status, out, NULL);
}

/* The times of Jupyter's messages, which nbclient and JupyterLab record. */
static void
put_execution(struct buf *out, struct period time)
{
	json_open(out, NULL, '{');
	put_time(out, "iopub.execute_input", time.start, "Z");
	put_time(out, "iopub.status.busy", time.start, "Z");
	if (time.end) {
		put_time(out, "iopub.status.idle", time.end, "Z");
		put_time(out, "shell.execute_reply", time.end, "Z");
	}
	json_close(out, '}');
}

static void
put_cell_metadata(struct buf *out, const struct writer *writer, const struct json *cell,
                  const struct step *step)
{
	struct period time =
	    step ? step->time : (struct period){writer->reached_at, writer->reached_at};
	struct object metadata = {0};

	object_update(&metadata, json_get(cell, "metadata"));
	if (step && time.start)
		put_execution(object_set(&metadata, "execution"), time);
	else if (step && !writer->keep_unrun)
		object_remove(&metadata, "execution");
	put_status(object_set(&metadata, "papermill"), time, step && step->failed);
	if (!object_has(&metadata, "tags"))
		json_put_raw(object_set(&metadata, "tags"), NULL, "[]", 2);
	object_finish(&metadata, out, NULL);
}

/* `step` is NULL for a cell with nothing to run. */
static void
put_cell(struct buf *out, const struct writer *writer, const struct json *cell,
         const struct step *step)
{
	bool has_run = step && step->execution_count;
	bool keeps_outputs = !notebook_is_code(cell) || notebook_has_tag(cell, "skip-execution") ||
	                     (writer->keep_unrun && step && !has_run);
	struct object members = {0};

	object_update_except(&members, cell, keeps_outputs ? NULL : "outputs");
	object_remove(&members, CELL_LINE);
	if (has_run)
		json_put_integer(object_set(&members, "execution_count"), NULL,
		                 step->execution_count);
	else if (!keeps_outputs)
		json_put_null(object_set(&members, "execution_count"), NULL);
	if (!keeps_outputs)
		outputs_put(step ? &step->outputs : &(struct outputs){0},
		            object_set(&members, "outputs"), NULL);
	if (writer->record)
		put_cell_metadata(object_set(&members, "metadata"), writer, cell, step);
	object_finish(&members, out, NULL);
}

static void
put_cells(struct buf *out, struct writer *writer, const struct plan *plan)
{
	size_t next = 0;

	json_open(out, NULL, '[');
	JSON_FOREACH (cell, json_get(plan->notebook, "cells")) {
		const struct step *step = next < plan->count && plan->steps[next].cell == cell
		                              ? &plan->steps[next++]
		                              : NULL;

		if (step || !writer->record || !notebook_has_tag(cell, ERROR_MARKER))
			put_cell(out, writer, cell, step);
		if (step)
			writer->reached_at = step->failed ? 0 : step->time.end;
	}
	json_close(out, ']');
}

static void
put_record(struct buf *out, const struct run_record *record, const struct json *earlier)
{
	static const char *const mappings[] = {"default_parameters", "environment_variables",
	                                       "parameters"};
	struct object members = {0};

	for (size_t i = 0; i < COUNT_OF(mappings); i++)
		json_put_raw(object_set(&members, mappings[i]), NULL, "{}", 2);
	object_update(&members, earlier);
	if (record->parameters)
		json_put_value(object_set(&members, "parameters"), NULL, record->parameters);
	set_period(&members, record->time);
	if (record->failed)
		json_put_bool(object_set(&members, "exception"), NULL, true);
	else
		json_put_null(object_set(&members, "exception"), NULL);
	json_put_string(object_set(&members, "input_path"), NULL, record->input);
	json_put_string(object_set(&members, "output_path"), NULL, record->output);
	json_put_string(object_set(&members, "version"), NULL, CELLAR_VERSION "+cellar");
	object_finish(&members, out, NULL);
}

void
notebook_write(const struct plan *plan, bool keep_unrun, const struct run_record *record,
               struct buf *out)
{
	const struct json *old_metadata = json_get(plan->notebook, "metadata");
	struct writer writer = {keep_unrun, record, record ? record->time.start : 0};
	struct object notebook = {0}, metadata = {0};
	struct buf compact = {0};

	object_update_except(&notebook, plan->notebook, "cells");
	put_cells(object_set(&notebook, "cells"), &writer, plan);
	if (record || plan->widgets.first) {
		object_update(&metadata, old_metadata);
		if (record)
			put_record(object_set(&metadata, "papermill"), record,
			           json_get(old_metadata, "papermill"));
		if (plan->widgets.first)
			widgets_put(&plan->widgets, object_set(&metadata, "widgets"), NULL);
		object_finish(&metadata, object_set(&notebook, "metadata"), NULL);
	}
	object_finish(&notebook, &compact, NULL);
	json_indent(out, compact.data, compact.len);
	buf_free(&compact);
}

bool
notebook_save(const char *path, const struct buf *text)
{
	if (strcmp(path, "-") != 0)
		return file_replace(path, text->data, text->len) ||
		       complain("cannot write %s: %m", path);
	console_write(OUT, text->data, text->len);
	return true;
}
