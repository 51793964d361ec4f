#include "helpers/library/tree/client.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/checksum.h"
#include "common/fd.h"
#include "common/log.h"
#include "protocol/documents.h"
#include "protocol/json.h"
#include "protocol/json_write.h"
#include "protocol/worker_call.h"

static LIST_HEAD(, query) waiting;
static size_t waiting_count;

static bool
send_worker_call(const struct buf *text, int *ours)
{
	struct fd_parcel parcel = {.count = 1};
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return false;
	parcel.fds[0] = ends[1];
	bool ok = fd_write_all(ends[0], &(char){WORKER_CALL_DOCUMENTS}, 1) &&
	          fd_write_all(ends[0], text->data, text->len) && shutdown(ends[0], SHUT_WR) == 0 &&
	          fd_send(TREE_SUPERVISOR_FD, &(char){TREE_WORKER_CALL}, 1, &parcel) == 1;

	fd_parcel_close(&parcel);
	if (ok)
		*ours = ends[0];
	else
		fd_close(&ends[0]);
	return ok;
}

void
client_ask(struct query *query)
{
	struct buf text = {0};

	json_open(&text, NULL, '{');
	json_put_string(&text, "op", query->kind == QUERY_LIST ? "list" : "read");
	json_put_string(&text, "id", query->id);
	json_put_string(&text, "name", document_file_names[query->file]);
	json_put_integer(&text, "group", query->reader ? getpgid(query->reader) : 0);
	json_close(&text, '}');
	if (waiting_count == MAX_WORKER_CALLS)
		fail(&query->why, "at most %d reads may be under way at once", MAX_WORKER_CALLS);
	else if (!send_worker_call(&text, &query->socket))
		fail(&query->why, "cannot ask the supervisor: %m");
	buf_free(&text);
	if (query->socket) {
		LIST_INSERT_HEAD(&waiting, query, entry);
		waiting_count++;
	} else {
		query->error = EIO;
		query->done(query);
	}
}

void
client_cancel(struct query *query)
{
	if (!query->socket)
		return;
	LIST_REMOVE(query, entry);
	waiting_count--;
	fd_close(&query->socket);
	query->socket = 0;
}

static bool
is_file_name(const struct json *value)
{
	const char *name = json_string(value);

	return json_is_text(value) && strcspn(name, "/") == json_length(value) && name[0] &&
	       json_length(value) <= NAME_MAX && strcmp(name, ".") != 0 && strcmp(name, "..") != 0;
}

static bool
take_list(struct query *query, const struct json *result)
{
	if (json_type(result) != JSON_ARRAY)
		return fail(&query->why, "documents.list must give a list");
	JSON_FOREACH (document, result) {
		if (!is_file_name(json_get(document, "id")))
			return fail(&query->why,
			            "documents.list gave an id that cannot name a folder");
		strlist_add(&query->ids, json_string(json_get(document, "id")));
	}
	return true;
}

static bool
take_file(struct query *query, const struct json *result)
{
	if (!json_is_given(result)) {
		query->error = ENOENT;
		return true;
	}
	if (!json_is_text(result))
		return fail(&query->why, "documents.read must give a text, or null");
	query->size = json_length(result);
	/* Only the client could make two checksums collide. */
	query->version = checksum(json_string(result), query->size);
	buf_add(&query->data, json_string(result), query->size);
	return true;
}

static void
finish_query(struct query *query)
{
	size_t len = query->data.len;
	char *answer = buf_take(&query->data);
	struct json *result = NULL;

	client_cancel(query);
	if (answer[0] == WORKER_CALL_DONE)
		result = json_parse(answer + 1, len - 1, &(struct json_rules){0}, &query->why);
	else
		fail(&query->why, "%s", len > 1 ? answer + 1 : "the supervisor dropped the call");
	if (!result || !(query->kind == QUERY_LIST ? take_list : take_file)(query, result))
		query->error = EIO;
	json_free(result);
	free(answer);
	query->done(query);
}

bool
client_wait(int fd)
{
	struct pollfd polled[1 + MAX_WORKER_CALLS] = {{fd, POLLIN, 0}};
	struct query *query;
	size_t count = 1;

	LIST_FOREACH (query, &waiting, entry)
		polled[count++] = (struct pollfd){query->socket, POLLIN, 0};
	if (TEMP_FAILURE_RETRY(poll(polled, count, -1)) < 0)
		fatal("cannot wait: %m");
	count = 1;
	LIST_FOREACH (query, &waiting, entry)
		if (polled[count++].revents && buf_read(&query->data, query->socket, MIB) <= 0) {
			/* Finishing changes the list. Other ready queries are served next time. */
			finish_query(query);
			break;
		}
	return polled[0].revents;
}
