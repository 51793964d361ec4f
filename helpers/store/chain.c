#include "helpers/store/chain.h"

#include <stdio.h>
#include <string.h>

#include "common/random.h"

struct chain
chain_read(struct database *db, const char *session)
{
	struct chain chain = {.session = session};
	sqlite3_stmt *row = database_row(
	    db, "SELECT head, epoch, generation FROM sessions WHERE name = ?", "t", session);

	if (row) {
		snprintf(chain.head, sizeof(chain.head), "%s", database_text(row, 0) ?: "");
		chain.epoch = sqlite3_column_int64(row, 1);
		chain.generation = sqlite3_column_int64(row, 2);
	}
	return chain;
}

bool
chain_find(struct database *db, const char *session, const char *checkpoint, struct hash *root)
{
	sqlite3_stmt *row =
	    database_row(db,
	                 "SELECT root FROM checkpoints "
	                 "WHERE session = ? AND checkpoint = ? AND set_aside IS NULL",
	                 "tt", session, checkpoint);
	const void *bytes = row ? sqlite3_column_blob(row, 0) : NULL;

	*root = (struct hash){0};
	if (bytes && sqlite3_column_bytes(row, 0) == sizeof(*root))
		memcpy(root, bytes, sizeof(*root));
	return row;
}

enum error_code
chain_require(struct oneshot *call, struct database *db, struct hash *root)
{
	const char *session = oneshot_string(call, "session");
	const char *checkpoint = oneshot_string(call, "checkpoint");

	if (chain_find(db, session, checkpoint, root))
		return ERROR_NONE;
	return oneshot_refuse(call, ERROR_NOT_FOUND, "session \"%s\" has no checkpoint \"%s\"",
	                      session, checkpoint);
}

void
chain_write(struct oneshot *call, struct database *db, const struct chain *chain)
{
	struct buf options = {0};

	json_put_value(&options, NULL, json_get(call->request, "options"));
	database_run(
	    db,
	    "INSERT INTO sessions VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (name) DO UPDATE "
	    "SET options = ?2, temporary = ?3, epoch = ?4, generation = ?5, head = ?6",
	    "ttiiit", chain->session, buf_string(&options),
	    (int64_t)json_bool(json_get(call->request, "temporary"), false), chain->epoch,
	    chain->generation, chain->head);
	buf_free(&options);
}

void
chain_append(struct database *db, struct chain *chain, const struct hash *root)
{
	char id[CHECKPOINT_ID_SIZE];

	random_hex(id, sizeof(id));
	database_run(
	    db,
	    "INSERT INTO checkpoints (session, checkpoint, parent, created, root, blob) VALUES "
	    "(?1, ?2, nullif(?3, ''), ?4 / 1000.0, ?5, (SELECT id FROM blobs WHERE hash = ?5))",
	    "tttib", chain->session, id, chain->head, store_now_ms(), root, sizeof(*root));
	memcpy(chain->head, id, sizeof(id));
}

void
chain_copy(struct database *db, const char *from, const struct chain *chain)
{
	/* A checkpoint that this session once set aside could collide with a copied row. */
	chain_delete(db, chain->session);
	database_run(db,
	             "INSERT INTO checkpoints (session, checkpoint, parent, created, root, blob) "
	             "SELECT ?1, checkpoint, parent, created, root, blob FROM checkpoints "
	             "WHERE session = ?2 AND set_aside IS NULL AND position <= "
	             "(SELECT position FROM checkpoints WHERE session = ?2 AND checkpoint = ?3) "
	             "ORDER BY position",
	             "ttt", chain->session, from, chain->head);
}

static void
step_back(struct database *db, const char *session)
{
	database_run(
	    db,
	    "UPDATE sessions SET head = (SELECT checkpoint FROM checkpoints WHERE session = ?1 "
	    "AND set_aside IS NULL ORDER BY position DESC LIMIT 1) WHERE name = ?1",
	    "t", session);
}

void
chain_drop_head(struct database *db, const struct chain *chain)
{
	database_run(db, "DELETE FROM checkpoints WHERE session = ? AND checkpoint = ?", "tt",
	             chain->session, chain->head);
	step_back(db, chain->session);
}

void
chain_set_head_aside(struct database *db, const struct chain *chain, const char *why)
{
	database_run(db,
	             "UPDATE checkpoints SET set_aside = ? WHERE session = ? AND checkpoint = ?",
	             "ttt", why, chain->session, chain->head);
	step_back(db, chain->session);
}

int64_t
chain_length(struct database *db, const char *session)
{
	sqlite3_stmt *row = database_row(
	    db, "SELECT count(*) FROM checkpoints WHERE session = ? AND set_aside IS NULL", "t",
	    session);

	return row ? sqlite3_column_int64(row, 0) : 0;
}

void
chain_delete(struct database *db, const char *session)
{
	database_run(db, "DELETE FROM sessions WHERE name = ?", "t", session);
}
