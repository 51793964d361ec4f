#include "client/mcp/process.h"

#include <inttypes.h>
#include <string.h>

#include "client/changed.h"
#include "client/hints/hints.h"
#include "client/remedy.h"
#include "common/alloc.h"
#include "common/clock.h"
#include "protocol/json_write.h"

/* For a process that goes on asking, and reads no answer. Later answers are dropped. */
#define MAX_ANSWER_BYTES (4 * KIB)

struct buf *
process_begin(const struct process *process, const char *type)
{
	struct buf *request = session_table_begin(process->entry, type);

	json_put_string(request, "run", process->run);
	return request;
}

void
processes_remove(struct processes *processes, struct process *process)
{
	TAILQ_REMOVE(processes, process, link);
	transcript_free(&process->transcript);
	strlist_free(&process->notes);
	strlist_free(&process->network_notes);
	free(process->run);
	free(process);
}

static void
forget_oldest(struct processes *processes)
{
	struct process *process, *oldest = NULL;
	size_t ended = 0;

	TAILQ_FOREACH (process, processes, link) {
		if (!process->has_ended || process->calls > 0)
			continue;
		oldest = oldest ?: process;
		ended++;
	}
	if (ended > MAX_ENDED_PROCESSES)
		processes_remove(processes, oldest);
}

struct process *
processes_add(struct processes *processes, struct table_entry *entry, const char *run,
              bool has_terminal, size_t max_chars)
{
	struct process *process = xcalloc(1, sizeof(*process));

	*process =
	    (struct process){.entry = entry, .run = xstrdup(run), .has_terminal = has_terminal};
	transcript_init(&process->transcript, max_chars, has_terminal);
	process_begin(process, "attach");
	process->attach_id = connection_send(&entry->table->connection);
	forget_oldest(processes);
	TAILQ_INSERT_TAIL(processes, process, link);
	return process;
}

struct process *
processes_find(const struct processes *processes, const char *run)
{
	struct process *process;

	TAILQ_FOREACH (process, processes, link)
		if (strcmp(process->run, run) == 0)
			break;
	return process;
}

/* Takes over `text`, which may be NULL. */
static void
note_once(struct process *process, const char *prefix, char *text)
{
	char *note = text ? xasprintf("%s%s", prefix, text) : NULL;

	if (note && !strlist_contains(&process->notes, note))
		strlist_add(&process->notes, note);
	free(note);
	free(text);
}

static void
note_guard(struct process *process, const struct json *guard)
{
	char *text = remedy_explain(guard);

	if (json_equals(json_get(guard, "kind"), "network"))
		strlist_add(&process->network_notes, text);
	note_once(process, "", text);
}

static void
note_hints(struct process *process, const struct json *response)
{
	const struct table_entry *entry = process->entry;
	struct json *hints = hints_find(
	    &(struct hint_context){&entry->asked, entry->opened, .is_discreet = true}, response);

	JSON_FOREACH (hint, hints)
		note_once(process, "hint: ", remedy_explain(hint));
	json_free(hints);
}

void
process_take_hints(struct process *process, const struct buf *output)
{
	struct buf text = {0};

	if (process->has_ended)
		return;
	json_open(&text, NULL, '{');
	json_put_null(&text, "exit_code");
	json_put_text(&text, "stdout", output->data, output->len);
	json_close(&text, '}');

	struct json *response = json_try(text.data, text.len);

	note_hints(process, response);
	json_free(response);
	buf_free(&text);
}

/* The model has had this note. If it is on the network, no other process need repeat it. */
static void
count_as_told(struct processes *processes, const char *note)
{
	struct process *process;

	TAILQ_FOREACH (process, processes, link) {
		char **items = process->notes.items;

		for (size_t i = process->told; i < process->notes.count; i++) {
			char *same = items[i];

			if (strcmp(same, note) != 0 ||
			    !strlist_contains(&process->network_notes, note))
				continue;
			items[i] = items[process->told];
			items[process->told++] = same;
		}
	}
}

static const char *
next_note(struct processes *processes, struct process *process)
{
	const char *note =
	    process->told < process->notes.count ? process->notes.items[process->told++] : NULL;

	if (note)
		count_as_told(processes, note);
	return note;
}

void
process_tell(struct processes *processes, struct process *process, struct buf *notes)
{
	for (const char *note; (note = next_note(processes, process));)
		buf_printf(notes, "[%s]\n", note);
}

static void
take_end(struct process *process, const struct json *response)
{
	const struct json *error = response_error(response);

	process->has_ended = true;
	process->has_failed = error;
	process->exit_code = json_integer(json_get(response, "exit_code"), -1);
	transcript_end(&process->transcript);
	if (error && !has_error_code(response, ERROR_EXIT_STATUS))
		note_once(process, "", remedy_explain(error));
	note_once(process, "", changed_describe(response));
	JSON_FOREACH (guard, json_get(response, "guards"))
		note_guard(process, guard);
	note_hints(process, response);
}

static void
send_answers(struct process *process)
{
	struct buf *answers = &process->transcript.emulator.answers;

	buf_truncate(answers, MIN(answers->len, MAX_ANSWER_BYTES));
	if (answers->len == 0 || process->answers_id)
		return;
	json_put_base64(process_begin(process, "send"), "data", answers->data, answers->len);
	process->answers_id = connection_send(&process->entry->table->connection);
	buf_clear(answers);
}

struct process *
processes_take_frame(struct processes *processes, const struct json *frame)
{
	const struct json *type = json_get(frame, "type"), *text = json_get(frame, "text");
	int64_t id = json_integer(json_get(frame, "id"), -1);
	struct process *process;

	TAILQ_FOREACH (process, processes, link)
		if (id == process->attach_id || id == process->answers_id)
			break;
	if (!process)
		return NULL;
	if (id == process->answers_id) {
		process->answers_id = 0;
	} else if (json_equals(type, "response")) {
		take_end(process, frame);
	} else if (json_equals(type, "guard")) {
		note_guard(process, frame);
	} else if (json_equals(type, "stream") && json_is_text(text)) {
		transcript_add(&process->transcript, json_string(text), json_length(text));
		process->last_output = clock_now();
	}
	send_answers(process);
	return process;
}

void
processes_tell_news(struct processes *processes, const struct json *response, struct buf *notes)
{
	struct process *process;

	JSON_FOREACH (guard, json_get(response, "guards")) {
		char *note = remedy_explain(guard);

		count_as_told(processes, note);
		free(note);
	}
	TAILQ_FOREACH (process, processes, link) {
		if (process->end_is_known || process->calls > 0)
			continue;
		process->end_is_known = process->has_ended;
		if (process->has_ended)
			buf_printf(notes,
			           "[meanwhile, the run %s has %s; wait gives its last output]\n",
			           process->run, process->has_failed ? "failed" : "ended");
		for (const char *note;
		     !process->has_ended && (note = next_note(processes, process));)
			buf_printf(notes, "[meanwhile, during the run %s: %s]\n", process->run,
			           note);
	}
}

void
processes_tell_running(const struct processes *processes, const struct table_entry *entry,
                       struct buf *notes)
{
	const struct process *process;

	TAILQ_FOREACH (process, processes, link)
		if (process->entry == entry && !process->has_ended)
			buf_printf(notes, "[the run %s is still running; cancel ends it]\n",
			           process->run);
}
