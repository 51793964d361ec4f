/* Lists documents, and removes them. */
#include "common/log.h"
#include "helpers/library/ops.h"
#include "protocol/json_write.h"

#define PAGE_BYTES (512 * KIB)

enum error_code
op_finish(struct oneshot *call)
{
	struct database *db = &((struct library *)call->context)->db;

	if (db->handle && !sqlite3_get_autocommit(db->handle))
		database_commit(db);
	if (!db->fault)
		return ERROR_NONE;
	return oneshot_refuse(call, ERROR_STORAGE_FAILED, "%s", buf_string(&db->why));
}

/* Lists a page of documents, by URI. `next` is the `after` of the following page, or null. */
enum error_code
op_list(struct oneshot *call)
{
	struct library *library = call->context;
	struct buf *out = &call->reply;
	sqlite3_stmt *row = NULL;

	if (library_begin_reading(library))
		row = database_row(&library->db,
		                   "SELECT id, title, uri FROM documents WHERE uri > ? AND +uri "
		                   "GLOB ? ORDER BY uri",
		                   "tt", oneshot_string(call, "after") ?: "",
		                   oneshot_string(call, "filter"));
	json_open(out, "result", '{');
	json_open(out, "documents", '[');
	for (; row; row = database_next(&library->db, row)) {
		json_open(out, NULL, '{');
		json_put_string(out, "id", database_text(row, 0));
		json_put_string(out, "title", database_text(row, 1));
		json_put_string(out, "uri", database_text(row, 2));
		json_close(out, '}');
		if (out->len >= PAGE_BYTES)
			break;
	}
	json_close(out, ']');
	json_put_string(out, "next", row ? database_text(row, 2) : NULL);
	json_close(out, '}');
	return op_finish(call);
}

static bool
remove_first(struct database *db, const struct json *names)
{
	JSON_FOREACH (name, names)
		if (database_run(db, "DELETE FROM documents WHERE id = ?1 OR uri = ?1", "t",
		                 json_string(name)) &&
		    sqlite3_changes(db->handle) > 0)
			return true;
	return false;
}

/*
 * Each element of `documents` lists the ids and URIs to try for a document. Reports which existed.
 */
enum error_code
op_remove(struct oneshot *call)
{
	struct library *library = call->context;
	struct database *db = &library->db;
	bool is_open = library_begin_reading(library) && library_begin_writing(library);

	json_open(&call->reply, "removed", '[');
	JSON_FOREACH (names, json_get(call->request, "documents"))
		json_put_bool(&call->reply, NULL, is_open && remove_first(db, names));
	json_close(&call->reply, ']');

	enum error_code code = op_finish(call);

	if (!code && is_open && !database_shrink(db))
		log_warning("cannot give space back: %s", buf_string(&db->why));
	return code;
}
