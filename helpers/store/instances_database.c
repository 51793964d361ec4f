#include "helpers/store/instances.h"

#include "common/alloc.h"

#define SELECT_INSTANCES                                                                           \
	"SELECT key, provider, sandbox_id, thread_id, snapshot_id, run_id, "                       \
	"round(updated_at * 1000) FROM instances "

struct stored {
	struct instances interface;
	struct database *db;
};

static struct database *
database_of(struct instances *self)
{
	return CONTAINER_OF(self, struct stored, interface)->db;
}

static char *
text(sqlite3_stmt *row, int column)
{
	return (char *)database_text(row, column);
}

static bool
get(struct instances *self, const char *key, instance_visitor *visit, void *context)
{
	struct database *db = database_of(self);
	sqlite3_stmt *row = key ? database_row(db, SELECT_INSTANCES "WHERE key = ?", "t", key)
	                        : database_row(db, SELECT_INSTANCES "ORDER BY key", "");

	for (; row; row = database_next(db, row))
		visit(context,
		      &(struct instance){text(row, 0), text(row, 1), text(row, 2), text(row, 3),
		                         text(row, 4), text(row, 5), sqlite3_column_int64(row, 6)});
	return !db->fault;
}

static bool
upsert(struct instances *self, const struct instance *instance)
{
	return database_run(
	    database_of(self), "REPLACE INTO instances VALUES (?, ?, ?, ?, ? / 1000.0, ?, ?)",
	    "ttttitt", instance->key, instance->provider, instance->sandbox_id, instance->thread_id,
	    instance->updated_at_ms, instance->snapshot_id, instance->run_id);
}

static bool
remove_key(struct instances *self, const char *key)
{
	return database_run(database_of(self), "DELETE FROM instances WHERE key = ?", "t", key);
}

static void
destroy(struct instances *self)
{
	free(CONTAINER_OF(self, struct stored, interface));
}

struct instances *
instances_in_database(struct database *db)
{
	struct stored *stored = xcalloc(1, sizeof(*stored));

	*stored = (struct stored){{get, upsert, remove_key, destroy}, db};
	return &stored->interface;
}
