#include "supervisor/backend/records.h"

#include <string.h>

#include "common/alloc.h"
#include "common/log.h"
#include "supervisor/backend/helper.h"
#include "supervisor/base/register.h"
#include "supervisor/base/store.h"
#include "supervisor/config/backends.h"
#include "supervisor/config/settings.h"
#include "supervisor/session/deletion.h"

/* The prefix of sandboxes' keys. A session's name has no slash, so cannot clash. */
#define LIVE "live/"

static void
call_with_key(const char *op, const char *key, reply_callback *done, void *context)
{
	struct buf call;

	store_begin(&call, op, NULL);
	json_put_string(&call, "key", key);
	store_call(key, &call, done, context);
}

static void
put(const char *key, const struct sandbox_record *sandbox, const char *snapshot,
    reply_callback *done, void *context)
{
	struct buf call;

	store_begin(&call, "instance_put", NULL);
	json_put_string(&call, "key", key);
	json_put_string(&call, "provider", sandbox->backend);
	json_put_string(&call, "sandbox_id", sandbox->sandbox_id ?: "");
	json_put_string(&call, "thread_id", sandbox->session);
	json_put_string(&call, "snapshot_id", snapshot);
	store_call(key, &call, done, context);
}

void
records_put_sandbox(const char *instance, const struct sandbox_record *sandbox,
                    reply_callback *done, void *context)
{
	char *key = xasprintf(LIVE "%s", instance);

	put(key, sandbox, NULL, done, context);
	free(key);
}

void
records_delete_sandbox(const char *instance)
{
	char *key = xasprintf(LIVE "%s", instance);

	call_with_key("instance_delete", key, NULL, NULL);
	free(key);
}

const char *
records_instance(const struct json *record)
{
	const char *key = json_string(json_get(record, "key"));

	return key && starts_with(key, LIVE) ? key + strlen(LIVE) : NULL;
}

void
records_put_snapshot(const char *snapshot, const struct sandbox_record *source,
                     reply_callback *done, void *context)
{
	put(source->session, source, snapshot, done, context);
}

void
records_delete_snapshot(const char *session)
{
	call_with_key("instance_delete", session, NULL, NULL);
}

void
records_get_snapshot(const char *session, reply_callback *done, void *context)
{
	call_with_key("instance_get", session, done, context);
}

const char *
records_snapshot_in(const struct json *reply, const char *backend)
{
	const struct json *record = json_get(reply, "instance");

	if (!json_equals(json_get(record, "provider"), backend))
		return NULL;
	return json_string(json_get(record, "snapshot_id"));
}

static void
on_dropped(void *context UNUSED, const struct helper_result *result)
{
	if (result->code == ERROR_BACKEND_FAILED)
		log_warning("%s" SEE_RUNBOOK("backend-failed"), result->message);
}

void
records_drop(const char *backend, const char *snapshot)
{
	const struct backend_settings *found = settings_find_backend(&settings, backend);
	struct helper helper;

	if (!found || !snapshot)
		return;
	helper_init(&helper, found);
	helper_set(&helper, "CELLAR_SNAPSHOT", snapshot);
	helper_run(&helper, "drop", NULL, on_dropped, NULL);
	helper_free(&helper);
}

static void
on_found_to_forget(void *context UNUSED, const struct json *reply)
{
	const char *backend = json_string(json_get(json_get(reply, "instance"), "provider"));

	if (backend)
		records_drop(backend, records_snapshot_in(reply, backend));
}

void
records_forget(const char *session)
{
	records_get_snapshot(session, on_found_to_forget, NULL);
	records_delete_snapshot(session);
}

REGISTER(records, deletion_register(records_forget));
