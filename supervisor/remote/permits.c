#include "supervisor/remote/permits.h"

#include "common/alloc.h"
#include "protocol/json_write.h"
#include "supervisor/permissions/authority.h"

struct permit {
	LIST_ENTRY(permit) entry;
	char *call;
	struct buf abort_result; /* the result to submit if none comes */
};

static void
destroy(struct permit *permit)
{
	LIST_REMOVE(permit, entry);
	buf_free(&permit->abort_result);
	free(permit->call);
	free(permit);
}

void
permits_add(struct permits *permits, const struct json *decision)
{
	static const char *const kept[] = {"call", "tool", "target", "path", "session_path"};
	struct permit *permit = xcalloc(1, sizeof(*permit));
	struct buf *out = &permit->abort_result;

	permit->call = xstrdup(json_string(json_get(decision, "call")) ?: "");
	json_open(out, NULL, '{');
	json_put_string(out, "event", "result");
	for (size_t i = 0; i < COUNT_OF(kept); i++)
		json_put_value(out, kept[i], json_get(decision, kept[i]));
	json_open(out, "error", '{');
	json_put_string(out, "code", error_name(ERROR_ABORTED));
	buf_add_string(out, "}}");
	LIST_INSERT_HEAD(permits, permit, entry);
}

void
permits_settle(struct permits *permits, const struct json *result)
{
	struct permit *permit;

	LIST_FOREACH (permit, permits, entry)
		if (json_equals(json_get(result, "call"), permit->call)) {
			destroy(permit);
			return;
		}
}

void
permits_abandon(struct permits *permits, struct session *session)
{
	for (struct permit *permit, *next = LIST_FIRST(permits); (permit = next);) {
		next = LIST_NEXT(permit, entry);
		authority_withdraw(
		    authority_submit(session, &permit->abort_result, NULL, NULL, NULL));
		destroy(permit);
	}
}
