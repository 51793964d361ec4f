#include "helpers/store/ops.h"

#include <string.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/file.h"
#include "common/own_files.h"
#include "helpers/store/chain.h"
#include "helpers/store/checkpoint.h"
#include "helpers/store/restore.h"
#include "helpers/store/save.h"
#include "protocol/json_write.h"

#define MAX_HISTORY_BYTES (16 * MIB)

struct job {
	struct workspace workspace; /* its folder is NULL for none */
	bool is_retry;              /* checkpoint: read every file again, and never yield */
	char *damage;               /* resume: what is wrong with the head */
};

static bool
is_absolute_path(const struct json *value)
{
	const char *path = json_string(value);

	return path && path[0] == '/' && strlen(path) == json_length(value);
}

static enum error_code
read_workspace(struct oneshot *call, struct workspace *workspace)
{
	const struct store *store = call->context;
	const struct json *folder = json_get(call->request, "folder");
	const struct json *protected = json_get(call->request, "protected");
	const struct json *paths = json_get(protected, "paths");
	const struct json *secrets = json_get(protected, "secrets");

	if (!json_is_given(folder))
		return ERROR_NONE;
	if (!is_absolute_path(folder))
		return oneshot_refuse(call, ERROR_BAD_REQUEST,
		                      "\"folder\" must be an absolute path");
	if ((json_is_given(paths) && json_type(paths) != JSON_ARRAY) ||
	    (json_is_given(secrets) && json_type(secrets) != JSON_BOOL))
		return oneshot_refuse(
		    call, ERROR_BAD_REQUEST,
		    "\"protected\" takes an array \"paths\" and a flag \"secrets\"");
	JSON_FOREACH (path, paths) {
		if (!is_absolute_path(path))
			return oneshot_refuse(call, ERROR_BAD_REQUEST,
			                      "protected paths must be absolute");
		strlist_add(&workspace->protected, json_string(path));
	}
	strlist_add(&workspace->protected, store->folder);
	workspace->folder = json_string(folder);
	workspace->protects_secrets = json_bool(secrets, false);
	if (geteuid() != 0)
		own_files();
	return ERROR_NONE;
}

static enum error_code
with_job(struct oneshot *call, enum error_code (*run)(struct oneshot *, struct job *))
{
	struct job job = {0};
	enum error_code code = read_workspace(call, &job.workspace) ?: run(call, &job);

	strlist_free(&job.workspace.protected);
	free(job.damage);
	return code;
}

static enum error_code
check_parent(struct oneshot *call, const struct chain *chain)
{
	const char *parent = oneshot_string(call, "parent");

	if (!parent || (*chain->head && strcmp(parent, chain->head) == 0))
		return ERROR_NONE;
	return oneshot_refuse(call, ERROR_STALE_HEAD,
	                      "checkpoint \"%s\" is not the head of session \"%s\", which %s%s",
	                      parent, chain->session, *chain->head ? "is " : "has none",
	                      chain->head);
}

static enum error_code
add_checkpoint(struct oneshot *call, struct database *db, void *context)
{
	const struct job *job = context;
	const struct json *history = json_get(call->request, "history");
	struct chain chain = chain_read(db, oneshot_string(call, "session"));
	struct checkpoint head = {0}, next = {.has_files = job->workspace.folder};
	enum error_code code = check_parent(call, &chain);
	struct hash root;

	if (code)
		return code;
	if (!job->is_retry)
		blobs_allow_yielding(db);
	if (next.has_files) {
		if (!job->is_retry && chain_find(db, chain.session, chain.head, &root))
			checkpoint_get(db, &root, &head);
		save_tree(db, &job->workspace, &head.files, &next.files);
	}
	next.history = content_put_text(db, json_string(history), json_length(history));
	root = checkpoint_put(db, &next);
	/* Other writers may have had a turn since the first check. */
	chain = chain_read(db, chain.session);
	if ((code = check_parent(call, &chain)))
		return code;
	chain_append(db, &chain, &root);
	chain.epoch = json_integer(json_get(call->request, "epoch"), 0);
	chain.generation = json_integer(json_get(call->request, "generation"), 0);
	chain_write(call, db, &chain);
	json_put_string(&call->reply, "checkpoint", chain.head);
	return ERROR_NONE;
}

static enum error_code
run_checkpoint(struct oneshot *call, struct job *job)
{
	struct store *store = call->context;
	size_t replied = call->reply.len;
	enum error_code code = store_transact(call, ACCESS_GROW, add_checkpoint, job);

	blobs_forbid_yielding(&store->db);
	/* Retry in full if the head is damaged, or a blob was collected during a yield. */
	if (store->db.fault == FAULT_DAMAGED) {
		job->is_retry = true;
		buf_truncate(&call->reply, replied);
		code = store_transact(call, ACCESS_GROW, add_checkpoint, job);
	}
	if (store->db.has_yielded)
		store_collect_garbage(store);
	return code;
}

enum error_code
op_checkpoint(struct oneshot *call)
{
	if (json_length(json_get(call->request, "history")) > MAX_HISTORY_BYTES)
		return oneshot_refuse(call, ERROR_STORAGE_FAILED, "the history is over %zu MiB",
		                      MAX_HISTORY_BYTES / MIB);
	return with_job(call, run_checkpoint);
}

static void
bring_files(struct database *db, const struct workspace *workspace,
            const struct checkpoint *checkpoint)
{
	if (!workspace->folder)
		return;
	if (!file_make_folders(workspace->folder, 0700))
		database_fail(db, FAULT_OTHER, "cannot make %s: %m", workspace->folder);
	else if (checkpoint->has_files)
		restore_tree(db, workspace, &checkpoint->files);
}

/* All is read before anything is written, so that damage does not cost the folder too. */
static enum error_code
verify_and_restore(struct oneshot *call, struct database *db, void *workspace)
{
	struct checkpoint checkpoint;
	struct hash root;
	enum error_code code = chain_require(call, db, &root);

	if (code == ERROR_NONE && checkpoint_verify(db, &root, &checkpoint))
		bring_files(db, workspace, &checkpoint);
	return code;
}

enum error_code
op_verify(struct oneshot *call)
{
	return store_transact(call, ACCESS_READ, verify_and_restore, &(struct workspace){0});
}

static enum error_code
run_restore(struct oneshot *call, struct job *job)
{
	return store_transact(call, ACCESS_READ, verify_and_restore, &job->workspace);
}

enum error_code
op_restore(struct oneshot *call)
{
	return with_job(call, run_restore);
}

/* Set a checkpoint aside only for damage, since a read error may be temporary. */
static bool
check_head(struct database *db, const struct chain *chain, struct job *job,
           struct checkpoint *checkpoint)
{
	struct hash root;

	if (!chain_find(db, chain->session, chain->head, &root)) {
		if (!db->fault)
			job->damage = xstrdup("it is missing");
		return false;
	}
	if (!checkpoint_verify(db, &root, checkpoint) && db->fault == FAULT_DAMAGED)
		job->damage = xstrdup(buf_string(&db->why));
	return !db->fault;
}

static enum error_code
resume_head(struct oneshot *call, struct database *db, void *context)
{
	struct job *job = context;
	struct chain chain = chain_read(db, oneshot_string(call, "session"));
	struct checkpoint checkpoint = {.has_files = true};
	struct buf history = {0};

	if (db->fault || (*chain.head && !check_head(db, &chain, job, &checkpoint)))
		return ERROR_STORAGE_FAILED;
	if (content_read(db, &checkpoint.history, &history))
		bring_files(db, &job->workspace, &checkpoint);
	json_put_string(&call->reply, "checkpoint", *chain.head ? chain.head : NULL);
	json_put_text(&call->reply, "history", buf_string(&history), history.len);
	json_put_integer(&call->reply, "epoch", chain.epoch);
	json_put_integer(&call->reply, "generation", chain.generation);
	buf_free(&history);
	return ERROR_NONE;
}

static enum error_code
set_head_aside(struct oneshot *call, struct database *db, void *context)
{
	const struct job *job = context;
	struct chain chain = chain_read(db, oneshot_string(call, "session"));
	char *sentence = xasprintf("checkpoint %s of session \"%s\" is set aside: %s", chain.head,
	                           chain.session, job->damage);

	chain_set_head_aside(db, &chain, job->damage);
	if (strcmp(chain_read(db, chain.session).head, chain.head) == 0)
		database_fail(db, FAULT_DAMAGED,
		              "%s is damaged: checkpoint %s cannot be set aside" SEE_RUNBOOK(
		                  "store-unusable"),
		              db->path, chain.head);
	json_put_string(&call->reply, NULL, sentence);
	free(sentence);
	return ERROR_NONE;
}

static enum error_code
run_resume(struct oneshot *call, struct job *job)
{
	json_open(&call->reply, "set_aside", '[');
	for (;;) {
		size_t in_list = call->reply.len;

		json_close(&call->reply, ']');

		enum error_code code = store_transact(call, ACCESS_READ, resume_head, job);

		if (!job->damage)
			return code;
		buf_truncate(&call->reply, in_list);
		if ((code = store_transact(call, ACCESS_WRITE, set_head_aside, job)))
			return code;
		replace_string(&job->damage, NULL);
	}
}

enum error_code
op_resume(struct oneshot *call)
{
	return with_job(call, run_resume);
}
