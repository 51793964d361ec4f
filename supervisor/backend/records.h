/*
 * What backends keep in the instance store: each sandbox that may exist, under its instance's name,
 * and each session's snapshot, under the session's name.
 */
#pragma once

#include "supervisor/base/helper_call.h"

struct sandbox_record {
	const char *backend, *session;
	const char *sandbox_id; /* NULL until the sandbox has been made */
};

/* `done` is as for store_call(). */
void records_put_sandbox(const char *instance, const struct sandbox_record *sandbox,
                         reply_callback *done, void *context);
void records_delete_sandbox(const char *instance);

/* The instance that a record is about; NULL for a snapshot's record. */
const char *records_instance(const struct json *record);

void records_put_snapshot(const char *snapshot, const struct sandbox_record *source,
                          reply_callback *done, void *context);
void records_delete_snapshot(const char *session);

/*
 * records_snapshot_in() reads the reply to records_get_snapshot(), and gives NULL unless the
 * snapshot belongs to `backend`.
 */
void records_get_snapshot(const char *session, reply_callback *done, void *context);
const char *records_snapshot_in(const struct json *reply, const char *backend);

/* Has a backend delete a snapshot, which may be NULL. A failure is logged. */
void records_drop(const char *backend, const char *snapshot);

/* Deletes a session's snapshot, if any, and the snapshot's record. */
void records_forget(const char *session);
