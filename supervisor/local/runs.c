#include "supervisor/local/runs.h"

#include <search.h>
#include <string.h>

#include "common/alloc.h"
#include "common/checksum.h"
#include "common/log.h"
#include "supervisor/local/response.h"

static uint64_t
hash_code(const struct request *request)
{
	const struct json *code = request_field(request, "code");

	return checksum(json_string(code), json_length(code));
}

static int
compare_ids(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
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

	if (run->id) {
		run->is_listed = true;
		run->code_hash = run->has_own_id ? hash_code(request) : 0;
		run_retain(run);
		TAILQ_INSERT_TAIL(&session->runs.list, run, entry);
		if (!tsearch(&run->id, &session->runs.by_id, compare_ids))
			fatal("out of memory");
	}
	return run;
}

struct run *
runs_find(const struct local_session *session, const char *id)
{
	char ***found = tfind(&id, &session->runs.by_id, compare_ids);

	return found ? CONTAINER_OF(*found, struct run, id) : NULL;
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
	else if (request_flag(request, "background"))
		respond_with_run_id(request, run);
	else
		subscribers_attach(run, request, 0, -1);
	return false;
}

static size_t
size_of(const struct run *run)
{
	const struct capture *texts[] = {&run->output[STREAM_STDOUT], &run->output[STREAM_STDERR],
	                                 &run->answer.result.capture,
	                                 &run->answer.traceback.capture};
	size_t size = run->journal.end.offset - run->journal.first.offset + run->answer.json.len;

	for (size_t i = 0; i < COUNT_OF(texts); i++)
		size += texts[i]->head.len +
		        MIN(texts[i]->chars - MIN(texts[i]->chars, texts[i]->head_limit),
		            texts[i]->tail.limit);
	return size;
}

static void
unlist(struct run_list *runs, struct run *run)
{
	TAILQ_REMOVE(&runs->list, run, entry);
	if (runs_find(CONTAINER_OF(runs, struct local_session, runs), run->id) == run)
		tdelete(&run->id, &runs->by_id, compare_ids);
	run->is_listed = false;
	run_release(run);
}

void
runs_remember_id(struct local_session *session, const char *id)
{
	struct run_list *runs = &session->runs;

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
forget(struct run_list *runs, struct run *run)
{
	runs->ended[run->is_background]--;
	runs->bytes -= run->kept_bytes;
	if (run->has_own_id)
		runs_remember_id(CONTAINER_OF(runs, struct local_session, runs), run->id);
	unlist(runs, run);
}

void
runs_note_end(struct run *run, bool has_begun)
{
	const unsigned kept[] = {run->session->base.is_named || run->has_own_id
	                             ? KEPT_FOREGROUND_RUNS
	                             : KEPT_UNNAMED_RUNS,
	                         KEPT_BACKGROUND_RUNS};
	struct run_list *runs = &run->session->runs;
	bool kind = run->is_background;

	if (!run->is_listed)
		return;
	if (!has_begun) {
		unlist(runs, run);
		return;
	}
	runs->ended[kind]++;
	runs->bytes += run->kept_bytes = size_of(run);
	for (struct run *old, *next = TAILQ_FIRST(&runs->list);
	     (old = next) && (runs->ended[kind] > kept[kind] || runs->bytes > KEPT_RUN_BYTES);) {
		next = TAILQ_NEXT(old, entry);
		if (old != run && run_has_ended(old) &&
		    (old->is_background == kind || runs->bytes > KEPT_RUN_BYTES))
			forget(runs, old);
	}
}

void
runs_forget_all(struct local_session *session)
{
	for (struct run *run, *next = TAILQ_FIRST(&session->runs.list); (run = next);) {
		next = TAILQ_NEXT(run, entry);
		unlist(&session->runs, run);
	}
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
