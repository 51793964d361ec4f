#include "supervisor/session/attachments.h"

#include "common/alloc.h"
#include "supervisor/session/request_type.h"

struct attachment {
	LIST_ENTRY(attachment) entry;
	const struct connection *connection;
	struct watch gone;
	int64_t epoch; /* 0 until an `open` has been answered */
	bool keeps_alive;
};

static struct attachment *
find(const struct session *session, const struct connection *connection)
{
	struct attachment *attachment;

	LIST_FOREACH (attachment, &session->attachments, entry)
		if (attachment->connection == connection)
			break;
	return attachment;
}

static void
end_attachment(struct watch *watch)
{
	struct attachment *attachment = CONTAINER_OF(watch, struct attachment, gone);

	watch_cancel(watch);
	LIST_REMOVE(attachment, entry);
	free(attachment);
}

/* NULL if the connection has gone. */
static struct attachment *
find_or_add(struct session *session, struct connection *connection)
{
	struct attachment *attachment = find(session, connection);

	if (attachment || connection->gone)
		return attachment;
	attachment = xcalloc(1, sizeof(*attachment));
	attachment->connection = connection;
	LIST_INSERT_HEAD(&session->attachments, attachment, entry);
	connection_watch(connection, CONNECTION_GONE, &attachment->gone, end_attachment);
	return attachment;
}

void
attachments_note(struct session *session, struct connection *connection)
{
	struct attachment *attachment = find_or_add(session, connection);

	if (attachment)
		attachment->epoch = session->epoch;
}

void
attachments_keep_alive(struct session *session, struct connection *connection)
{
	struct attachment *attachment = find_or_add(session, connection);

	if (attachment)
		attachment->keeps_alive = true;
}

bool
attachments_have_keepalive(const struct session *session)
{
	const struct attachment *attachment;

	LIST_FOREACH (attachment, &session->attachments, entry)
		if (attachment->keeps_alive)
			return true;
	return false;
}

void
attachments_expect_open(struct session *session, const struct connection *connection)
{
	struct attachment *attachment = find(session, connection);

	if (attachment)
		attachment->epoch = 0;
}

int64_t
attachments_claimed_epoch(const struct session *session, const struct request *request)
{
	const struct attachment *attachment = find(session, request->connection);
	int64_t opened_at =
	    attachment && !request_is(request, REQUEST_OPENS) ? attachment->epoch : 0;
	int64_t carried = json_integer(request_field(request, "epoch"), opened_at);

	return opened_at ? MIN(opened_at, carried) : carried;
}

bool
attachments_is_stale(const struct session *session, const struct request *request)
{
	int64_t claimed = session->epoch > 1 ? attachments_claimed_epoch(session, request) : 0;

	return claimed && claimed < session->epoch;
}

void
attachments_forget(struct session *session)
{
	for (struct attachment *attachment, *next = LIST_FIRST(&session->attachments);
	     (attachment = next);) {
		next = LIST_NEXT(attachment, entry);
		end_attachment(&attachment->gone);
	}
}
