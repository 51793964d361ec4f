#include "supervisor/local/undo.h"

#include <string.h>

#include "common/alloc.h"
#include "protocol/json_write.h"
#include "protocol/undo_cell.h"
#include "supervisor/local/copying.h"
#include "supervisor/local/lifecycle.h"
#include "supervisor/local/response.h"
#include "supervisor/local/runs.h"
#include "supervisor/local/takeover.h"
#include "supervisor/local/undo_files.h"
#include "supervisor/local/undo_steps.h"
#include "supervisor/session/request_type.h"

#define MAX_TITLE_CHARS 72
#define MEMORY_ADVICE                                                                              \
	"; protection keeps all that a cell rewrites or frees, which can double its memory, so "   \
	"raise memory_mb, or run it with --no-protect (protect set to false)"

/* An undo that is under way, with its report of the undone cells. */
struct undoing {
	struct run *run; /* of the `%undo` cell, or NULL for the request */
	unsigned count;
	struct buf titles; /* a JSON array */
	struct buf summary;
	struct undo_files files;
};

static void
describe(struct undoing *undoing, const struct undo_step *step)
{
	struct buf *summary = &undoing->summary;
	const char *extent = undoing->files.takes_back ? "in memory and files" : "in memory only";
	unsigned unprotected = 0;

	if (undoing->count == 1)
		buf_printf(summary, "undid the last cell, %s: ", extent);
	else
		buf_printf(summary, "undid the last %u cells, %s:", undoing->count, extent);
	json_open(&undoing->titles, NULL, '[');
	for (unsigned i = 0; i < undoing->count; i++, step = TAILQ_NEXT(step, entry)) {
		json_put_string(&undoing->titles, NULL, step->title);
		buf_printf(summary, "%s%s", undoing->count == 1 ? "" : "\n  ", step->title);
		unprotected += step->unprotected;
	}
	json_close(&undoing->titles, ']');
	if (unprotected > 0)
		buf_printf(summary, "\nand %u later cell%s not protected", unprotected,
		           unprotected == 1 ? " that was" : "s that were");
}

static void
free_undoing(struct undoing *undoing)
{
	undo_files_free(&undoing->files);
	buf_free(&undoing->titles);
	buf_free(&undoing->summary);
	free(undoing);
}

static void
on_undone(struct copying *copying, struct worker *copy UNUSED)
{
	struct local_session *session = copying->session;
	struct undoing *undoing = copying->context;
	struct run *run = undoing->run;
	struct span *result = &undoing->files.result;

	undo_steps_discard_newest(session);
	undo_steps_note_takeover(session);
	answer_add_guards(&result->warnings, &copying->answer);
	if (undoing->files.takes_back &&
	    strcmp(buf_string(&result->changed), "\"changed\":[]") == 0)
		buf_add_string(&undoing->summary, "\nno file was taken back");
	if (undoing->files.replaced_files)
		buf_printf(&undoing->summary,
		           "\nthe sources that the undo replaced are saved in %s",
		           undoing->files.replaced_files);
	if (run) {
		buf_add(&run->span.changed, result->changed.data, result->changed.len);
		run->ending.undone = buf_take(&undoing->titles);
		buf_add_char(&undoing->summary, '\n');
		run_take_output(run, STREAM_STDOUT, undoing->summary.data, undoing->summary.len);
		answer_add_guards(&run->answer, &result->warnings);
	} else {
		struct buf *out = response_begin(copying->request);

		json_put_integer(out, "generation", session->base.generation);
		json_put_raw(out, "undone", undoing->titles.data, undoing->titles.len);
		json_put_string(out, "summary", buf_string(&undoing->summary));
		span_put_changed(result, out);
		response_put_guards(out, &result->warnings);
		response_end(copying->request);
	}
	free_undoing(undoing);
}

/* A cell is still in the queue, so is only rejected here, and answered by the queue. */
static void
refuse(struct request *request, enum error_code code, const char *message)
{
	if (request_is(request, REQUEST_CELL))
		request_reject(request, code, message);
	else
		request_fail(request, code, "%s", message);
}

static void
on_not_undone(struct copying *copying, enum error_code code, const char *cause)
{
	struct undoing *undoing = copying->context;
	struct request *head = TAILQ_FIRST(&copying->session->queue);
	char *message = xasprintf("%s%s", cause,
	                          undoing->count > 1 && code != ERROR_ABORTED
	                              ? "; the newer steps are used up, so give no count next time"
	                              : "");

	if (!undoing->run)
		refuse(copying->request, code, message);
	else if (head && head->run == undoing->run)
		refuse(head, code, message);
	free(message);
	free_undoing(undoing);
}

/* `run` is that of a `%undo` cell, or NULL. */
static struct task *
go_back(struct local_session *session, struct request *request, struct run *run,
        struct undo_cell what)
{
	bool is_tracked = session->base.options.tracks_files;
	unsigned count = what.count;
	struct buf why = {0};

	if (what.has_files && !is_tracked) {
		refuse(request, ERROR_UNSUPPORTED, "nothing was undone, since " NOT_TRACKED);
		return NULL;
	}
	if (!undo_steps_suffice(session, count, &why)) {
		refuse(request, ERROR_NOT_FOUND, buf_string(&why));
		buf_free(&why);
		return NULL;
	}
	struct undoing *undoing = xcalloc(1, sizeof(*undoing));

	*undoing = (struct undoing){
	    .run = run,
	    .count = count,
	    .files = {.session = session, .listener = request, .takes_back = what.has_files}};
	describe(undoing, undo_steps_newest(session));
	while (--count > 0)
		undo_steps_discard_newest(session);
	undoing->files.since = undo_steps_newest(session)->first_span;
	worker_set_evictable(undo_steps_newest(session)->worker, NULL);
	return takeover_start(&(struct copying){.session = session,
	                                        .request = run ? NULL : request,
	                                        .context = undoing,
	                                        .made = on_undone,
	                                        .failed = on_not_undone},
	                      undo_steps_newest(session)->worker,
	                      is_tracked ? undo_files_init(&undoing->files) : NULL);
}

struct task *
undo_start(struct local_session *session, struct request *request)
{
	return go_back(session, request, NULL,
	               (struct undo_cell){json_integer(request_field(request, "steps"), 1),
	                                  request_flag(request, "files")});
}

struct task *
undo_start_for_cell(struct local_session *session, struct request *request,
                    const struct undo_cell *cell)
{
	return go_back(session, request, runs_of(session, request), *cell);
}

/* A cell's first line of code, escaped, with dots if there is more. For free(3). */
static char *
title_of(const struct json *field)
{
	const char *code = json_string(field), *end = code + json_length(field);
	size_t len, next_len;
	const char *line = cell_first_line(code, end - code, &len);
	struct buf title = {0};

	if (!line)
		return xstrdup("(no code)");
	size_t shown = utf8_offset(line, len, MAX_TITLE_CHARS);

	utf8_add_escaped(&title, line, shown);
	if (shown < len || cell_first_line(line + len, end - (line + len), &next_len))
		buf_add_string(&title, " ...");
	return buf_take(&title);
}

static void
on_protected(struct copying *copying, struct worker *copy)
{
	undo_steps_add(copying->session, copy, title_of(request_field(copying->request, "code")),
	               copying->reuses_precopy);
	((struct run *)copying->context)->is_protected = true;
	if (copying->session->worker)
		worker_spare(copying->session->worker, copy);
	precopy_request(copying->session);
}

/* The cell runs anyway: refusing would leave no way to free the resource that ran short. */
static void
on_unprotected(struct copying *copying, enum error_code code UNUSED, const char *message)
{
	undo_steps_trim(copying->session, 0, UNDO_LOSS_NO_COPY);
	copying->session->undo_loss = UNDO_LOSS_NO_COPY;
	answer_add_guard(&((struct run *)copying->context)->answer, "protect", message);
}

/* The precopy may be the cause, so the cell has another turn, with none. */
static void
on_failed_with_precopy(struct copying *copying, enum error_code code UNUSED,
                       const char *message UNUSED)
{
	copying->request->was_protected = false;
}

struct task *
undo_protect(struct local_session *session, struct request *request)
{
	struct worker *precopy = precopy_take(session);
	uint32_t flags = undo_steps_copy_flags(session) | (precopy ? JOB_REUSE : 0);

	return copying_start(
	    &(struct copying){.session = session,
	                      .request = request,
	                      .context = runs_of(session, request),
	                      .made = on_protected,
	                      .failed = precopy ? on_failed_with_precopy : on_unprotected,
	                      .precopy = precopy},
	    session->worker, &(struct copy_options){.flags = flags, .mount = -1});
}

void
undo_note_unprotected(struct local_session *session, const struct request *request)
{
	const struct json *code = request_field(request, "code");
	struct undo_step *step = undo_steps_newest(session);
	size_t len;

	if (request_flag(request, "silent") ||
	    !cell_first_line(json_string(code), json_length(code), &len))
		return;
	if (!step) {
		session->undo_loss = UNDO_LOSS_UNPROTECTED;
		return;
	}
	step->unprotected++;
	if (!json_bool(request_field(request, "protect"), true))
		undo_steps_make_newest_evictable(session);
}

void
undo_note_end(struct local_session *session)
{
	if (session->base.options.undo_steps == 0)
		undo_steps_trim(session, 0, UNDO_LOSS_COUNT);
}

static void
on_recovered(struct copying *copying, struct worker *copy UNUSED)
{
	struct run *run = copying->context;

	undo_steps_note_takeover(copying->session);
	undo_note_end(copying->session);
	run->ending.recovered = true;
	replace_string(
	    &run->ending.message,
	    xasprintf("%s; the variables are as they were before this cell%s%s",
	              run->ending.message,
	              copying->answer.guard_count > 0
	                  ? ", but some of what they refer to is lost or must be opened again"
	                  : "",
	              run->ending.code == ERROR_OUT_OF_MEMORY ? MEMORY_ADVICE : ""));
	answer_add_guards(&run->answer, &copying->answer);
	run_end(run);
}

static void
on_unrecovered(struct copying *copying, enum error_code code UNUSED, const char *message)
{
	struct run *run = copying->context;

	undo_note_end(copying->session);
	answer_add_guard(&run->answer, "protect", message);
	lifecycle_lose_kernel(copying->session, run);
}

struct task *
undo_recover(struct local_session *session, struct run *run)
{
	struct undo_step *step = run->is_protected ? undo_steps_newest(session) : NULL;

	if (!step)
		return NULL;
	return takeover_start(
	    &(struct copying){
	        .session = session, .context = run, .made = on_recovered, .failed = on_unrecovered},
	    step->worker, NULL);
}

void
undo_forget(struct local_session *session)
{
	undo_steps_trim(session, 0, UNDO_LOSS_NONE);
	session->undo_loss = UNDO_LOSS_NONE;
}
