#include "supervisor/local/runs.h"

#include <search.h>
#include <string.h>

#include "common/alloc.h"
#include "common/checksum.h"
#include "common/log.h"
#include "supervisor/local/process.h"
#include "supervisor/local/response.h"
#include "supervisor/session/command_guard.h"

static uint64_t
hash_code(const struct request *request)
{
	const struct json *code = request_field(request, "code");
	struct buf command = {0};

	if (code)
		return checksum(json_string(code), json_length(code));
	command_describe(request, &command);

	/* So that no cell passes for a process. */
	uint64_t hash = ~checksum(command.data, command.len);

	buf_free(&command);
	return hash;
}

static int
compare_texts(const void *a, const void *b)
{
	return strcmp(a, b);
}

struct run *
runs_of(struct local_session *session, struct request *request)
{
	if (request->run)
		return request->run;
	struct run *run = request->run = run_new(session, request);

	if (run->stream.id) {
		run->code_hash = run->has_own_id ? hash_code(request) : 0;
		stream_list(&run->stream, &session->base);
	}
	return run;
}

struct run *
runs_find(const struct local_session *session, const char *id)
{
	return run_of_stream(stream_find(&session->base, id));
}

struct run *
runs_next(const struct local_session *session, const struct run *run)
{
	struct stream *next =
	    run ? TAILQ_NEXT(&run->stream, entry) : TAILQ_FIRST(&session->base.streams);

	while (next && !run_of_stream(next))
		next = TAILQ_NEXT(next, entry);
	return run_of_stream(next);
}

bool
runs_admit(struct local_session *session, struct request *request)
{
	const char *id = request_string(request, "run");
	struct run *run = id ? runs_find(session, id) : NULL;

	if (!id)
		return true;
	if (!run && !tfind(id, &session->runs.forgotten_set, compare_texts))
		return runs_of(session, request);
	if (!run)
		request_fail(request, ERROR_UNKNOWN_RUN,
		             "the run \"%s\" has ended, and is no longer kept", id);
	else if (run->code_hash != hash_code(request))
		request_fail(request, ERROR_EXISTS, "the run \"%s\" was sent with other code", id);
	else if (run->process)
		process_answer_again(run->process, request);
	else if (request_flag(request, "background"))
		respond_with_run_id(request, run);
	else
		stream_attach(&run->stream, request, 0, -1);
	return false;
}

static size_t
size_of(const struct run *run)
{
	const struct capture *texts[] = {&run->output[STREAM_STDOUT], &run->output[STREAM_STDERR],
	                                 &run->answer.result.capture,
	                                 &run->answer.traceback.capture};
	size_t size = run->stream.journal.end.offset - run->stream.journal.first.offset +
	              run->answer.json.len;

	for (size_t i = 0; i < COUNT_OF(texts); i++)
		size += texts[i]->head.len +
		        MIN(texts[i]->chars - MIN(texts[i]->chars, texts[i]->head_limit),
		            texts[i]->tail.limit);
	return size;
}

void
runs_remember_id(struct local_session *session, const char *id)
{
	struct kept_runs *runs = &session->runs;

	if (tfind(id, &runs->forgotten_set, compare_texts))
		return;
	size_t slot = runs->forgotten_count++ % KEPT_RUN_IDS;

	if (slot == runs->forgotten.count) {
		strlist_add(&runs->forgotten, id);
	} else {
		tdelete(runs->forgotten.items[slot], &runs->forgotten_set, compare_texts);
		replace_string(&runs->forgotten.items[slot], xstrdup(id));
	}
	if (!tsearch(runs->forgotten.items[slot], &runs->forgotten_set, compare_texts))
		fatal("out of memory");
}

static void
forget(struct kept_runs *runs, struct run *run)
{
	runs->ended[run->is_background]--;
	runs->bytes -= run->kept_bytes;
	if (run->has_own_id)
		runs_remember_id(CONTAINER_OF(runs, struct local_session, runs), run->stream.id);
	stream_unlist(&run->stream);
}

void
runs_note_end(struct run *run, bool has_begun)
{
	const unsigned kept[] = {run->session->base.is_named || run->has_own_id
	                             ? KEPT_FOREGROUND_RUNS
	                             : KEPT_UNNAMED_RUNS,
	                         KEPT_BACKGROUND_RUNS};
	struct kept_runs *runs = &run->session->runs;
	bool kind = run->is_background;

	if (!run->stream.session)
		return;
	if (!has_begun) {
		stream_unlist(&run->stream);
		return;
	}
	runs->ended[kind]++;
	runs->bytes += run->kept_bytes = size_of(run);
	for (struct run *old, *next = runs_next(run->session, NULL);
	     (old = next) && (runs->ended[kind] > kept[kind] || runs->bytes > KEPT_RUN_BYTES);) {
		next = runs_next(run->session, old);
		if (old != run && run_has_ended(old) &&
		    !(old->process && old->process->survivors) &&
		    (old->is_background == kind || runs->bytes > KEPT_RUN_BYTES))
			forget(runs, old);
	}
}

void
runs_forget_ids(struct local_session *session)
{
	for (size_t i = 0; i < session->runs.forgotten.count; i++)
		tdelete(session->runs.forgotten.items[i], &session->runs.forgotten_set,
		        compare_texts);
	strlist_free(&session->runs.forgotten);
	session->runs.forgotten_count = 0;
}

struct run *
runs_named(struct local_session *session, struct request *request)
{
	const char *id = request_string(request, "run");
	struct run *run = runs_find(session, id);

	if (!run)
		request_fail(request, ERROR_UNKNOWN_RUN, "the session %s has no run \"%s\"",
		             session->base.name, id);
	return run;
}
