#include "helpers/store/ops.h"

#include <stdio.h>
#include <string.h>

#include "common/log.h"
#include "common/strlist.h"
#include "helpers/store/chain.h"
#include "helpers/store/instances.h"
#include "protocol/json_write.h"

struct instance_output {
	struct buf *out;
	const char *key;
	bool found;
};

static void
put_instance(void *context, const struct instance *instance)
{
	struct instance_output *output = context;
	struct buf *out = output->out;

	output->found = true;
	json_open(out, output->key, '{');
	json_put_string(out, "key", instance->key);
	json_put_string(out, "provider", instance->provider);
	json_put_string(out, "sandbox_id", instance->sandbox_id);
	json_put_string(out, "thread_id", instance->thread_id);
	json_put_seconds(out, "updated_at", instance->updated_at_ms / 1000.0);
	if (instance->snapshot_id)
		json_put_string(out, "snapshot_id", instance->snapshot_id);
	if (instance->run_id)
		json_put_string(out, "run_id", instance->run_id);
	json_close(out, '}');
}

static enum error_code
reap(struct oneshot *call, struct database *db, void *context UNUSED)
{
	struct strlist live = {0}, temporary = {0};

	JSON_FOREACH (name, json_get(call->request, "live"))
		strlist_add(&live, json_string(name) ?: "");
	for (sqlite3_stmt *row = database_row(db, "SELECT name FROM sessions WHERE temporary", "");
	     row; row = database_next(db, row))
		strlist_add(&temporary, database_text(row, 0) ?: "");
	for (size_t i = 0; i < temporary.count; i++)
		if (!strlist_contains(&live, temporary.items[i]))
			chain_delete(db, temporary.items[i]);
	database_run(db, "DELETE FROM checkpoints WHERE session NOT IN (SELECT name FROM sessions)",
	             "");
	strlist_free(&live);
	strlist_free(&temporary);
	return ERROR_NONE;
}

/* Options have no hash. Damaged options are given as null, so the rest can be listed. */
static void
put_options(struct buf *out, const char *text)
{
	struct json *options = json_try(text, strlen(text));

	json_put_value(out, "options", options);
	json_free(options);
}

static enum error_code
list_everything(struct oneshot *call, struct database *db, void *context UNUSED)
{
	struct instances *instances = instances_in_database(db);
	struct buf *out = &call->reply;

	json_open(out, "sessions", '[');
	for (sqlite3_stmt *row = database_row(
	         db, "SELECT name, options FROM sessions WHERE head NOT NULL ORDER BY name", "");
	     row; row = database_next(db, row)) {
		json_open(out, NULL, '{');
		json_put_string(out, "session", database_text(row, 0));
		put_options(out, database_text(row, 1) ?: "");
		json_close(out, '}');
	}
	json_close(out, ']');
	json_open(out, "instances", '[');
	instances->get(instances, NULL, put_instance, &(struct instance_output){.out = out});
	json_close(out, ']');
	instances->free(instances);
	return ERROR_NONE;
}

enum error_code
op_start(struct oneshot *call)
{
	const struct store *store = call->context;
	enum error_code code = ERROR_NONE;

	if (json_bool(json_get(call->request, "reap"), false))
		code = store_transact(call, ACCESS_SHRINK, reap, NULL);
	/* Start despite a full disk, so that the user can close the sessions that fill it. */
	if (code && store->db.fault == FAULT_FULL) {
		log_warning("what unnamed sessions stored is left for the next start: %s",
		            buf_string(&call->why));
		code = ERROR_NONE;
	}
	return code ?: store_transact(call, ACCESS_READ, list_everything, NULL);
}

static enum error_code
list_chain(struct oneshot *call, struct database *db, void *context UNUSED)
{
	struct buf *out = &call->reply;
	sqlite3_stmt *row =
	    database_row(db,
	                 "SELECT checkpoint, parent, created FROM checkpoints "
	                 "WHERE session = ? AND set_aside IS NULL ORDER BY position",
	                 "t", oneshot_string(call, "session"));

	json_open(out, "checkpoints", '[');
	for (; row; row = database_next(db, row)) {
		json_open(out, NULL, '{');
		json_put_string(out, "checkpoint", database_text(row, 0));
		json_put_string(out, "parent", database_text(row, 1));
		json_put_seconds(out, "created", sqlite3_column_double(row, 2));
		json_close(out, '}');
	}
	json_close(out, ']');
	return ERROR_NONE;
}

enum error_code
op_list(struct oneshot *call)
{
	return store_transact(call, ACCESS_READ, list_chain, NULL);
}

static enum error_code
fork_chain(struct oneshot *call, struct database *db, void *context UNUSED)
{
	struct chain copy = {.session = oneshot_string(call, "name")};
	struct hash root;
	enum error_code code = chain_require(call, db, &root);

	if (code != ERROR_NONE)
		return code;
	if (chain_length(db, copy.session) > 0)
		return oneshot_refuse(call, ERROR_EXISTS, "session \"%s\" has checkpoints already",
		                      copy.session);
	snprintf(copy.head, sizeof(copy.head), "%s", oneshot_string(call, "checkpoint"));
	copy.epoch = json_integer(json_get(call->request, "epoch"), 0);
	copy.generation = json_integer(json_get(call->request, "generation"), 0);
	chain_copy(db, oneshot_string(call, "session"), &copy);
	chain_write(call, db, &copy);
	return ERROR_NONE;
}

enum error_code
op_fork(struct oneshot *call)
{
	return store_transact(call, ACCESS_GROW, fork_chain, NULL);
}

static enum error_code
drop_head(struct oneshot *call, struct database *db, void *context UNUSED)
{
	const char *checkpoint = oneshot_string(call, "checkpoint");
	struct chain chain = chain_read(db, oneshot_string(call, "session"));
	struct hash root;
	enum error_code code = chain_require(call, db, &root);

	if (code != ERROR_NONE)
		return code;
	if (strcmp(checkpoint, chain.head) != 0)
		return oneshot_refuse(call, ERROR_STALE_HEAD,
		                      "only the head can be dropped, which is %s and not %s",
		                      chain.head, checkpoint);
	chain_drop_head(db, &chain);

	int64_t left = chain_length(db, chain.session);

	if (left == 0)
		chain_delete(db, chain.session);
	json_put_integer(&call->reply, "left", left);
	return ERROR_NONE;
}

enum error_code
op_drop(struct oneshot *call)
{
	return store_transact(call, ACCESS_SHRINK, drop_head, NULL);
}

static enum error_code
look_for_session(struct oneshot *call, struct database *db, void *found)
{
	*(bool *)found = database_row(db, "SELECT 1 FROM sessions WHERE name = ?", "t",
	                              oneshot_string(call, "session"));
	return ERROR_NONE;
}

static enum error_code
delete_session(struct oneshot *call, struct database *db, void *context UNUSED)
{
	chain_delete(db, oneshot_string(call, "session"));
	return ERROR_NONE;
}

/* A session that stored nothing does not wait for another's checkpoint. */
enum error_code
op_delete(struct oneshot *call)
{
	bool found = false;
	enum error_code code = store_transact(call, ACCESS_READ, look_for_session, &found);

	return code || !found ? code : store_transact(call, ACCESS_SHRINK, delete_session, NULL);
}

static char *
field(const struct oneshot *call, const char *name)
{
	return (char *)oneshot_string(call, name);
}

static enum error_code
upsert_instance(struct oneshot *call, struct database *db, void *context UNUSED)
{
	struct instances *instances = instances_in_database(db);
	struct instance instance = {
	    .key = field(call, "key"),
	    .provider = field(call, "provider"),
	    .sandbox_id = field(call, "sandbox_id"),
	    .thread_id = field(call, "thread_id"),
	    .snapshot_id = field(call, "snapshot_id"),
	    .run_id = field(call, "run_id"),
	    .updated_at_ms = store_now_ms(),
	};

	instances->upsert(instances, &instance);
	instances->free(instances);
	return ERROR_NONE;
}

enum error_code
op_instance_put(struct oneshot *call)
{
	return store_transact(call, ACCESS_WRITE, upsert_instance, NULL);
}

static enum error_code
get_instance(struct oneshot *call, struct database *db, void *context UNUSED)
{
	struct instances *instances = instances_in_database(db);
	struct instance_output output = {&call->reply, "instance", false};

	instances->get(instances, field(call, "key"), put_instance, &output);
	instances->free(instances);
	if (!output.found)
		json_put_null(output.out, output.key);
	return ERROR_NONE;
}

enum error_code
op_instance_get(struct oneshot *call)
{
	return store_transact(call, ACCESS_READ, get_instance, NULL);
}

static enum error_code
remove_instance(struct oneshot *call, struct database *db, void *context UNUSED)
{
	struct instances *instances = instances_in_database(db);

	instances->remove(instances, field(call, "key"));
	instances->free(instances);
	return ERROR_NONE;
}

enum error_code
op_instance_delete(struct oneshot *call)
{
	return store_transact(call, ACCESS_WRITE, remove_instance, NULL);
}
