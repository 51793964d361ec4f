#include "supervisor/backend/backend.h"

#include <inttypes.h>
#include <string.h>

#include "common/alloc.h"
#include "supervisor/backend/records.h"
#include "supervisor/backend/remote_sandbox.h"
#include "supervisor/backend/sync_files.h"
#include "supervisor/base/forked_job.h"
#include "supervisor/base/store.h"
#include "supervisor/session/catalog.h"
#include "supervisor/session/deletion.h"
#include "supervisor/session/request_type.h"

#define SILENCE_SECONDS 90

/* A remote session's `state`. Outlasts the session while `job` is running. */
struct backend_session {
	struct remote_session *remote; /* NULL once the session has ended */
	struct remote_sandbox *sandbox;
	bool is_fork;
	struct buf remote_settings;
	size_t max_output; /* the value in `remote_settings` */
	struct strlist sync;
	struct forked_job *job;
	struct buf synced, syncing;
};

/* INI strings are quoted as JSON strings are. */
static void
add_text(struct buf *ini, const char *before, const char *text)
{
	struct buf quoted = {0};

	json_put_string(&quoted, NULL, text);
	buf_printf(ini, "%s%s", before, buf_string(&quoted));
	buf_free(&quoted);
}

static void
add_list(struct buf *ini, const char *key, const struct strlist *items)
{
	if (items->count == 0)
		return;
	buf_printf(ini, "\n%s = ", key);
	for (size_t i = 0; i < items->count; i++)
		add_text(ini, i ? ", " : "[", items->items[i]);
	buf_add_char(ini, ']');
}

/* Ends in the [sandbox] section, so that the caller can append the protected paths. */
static void
compose_settings(const struct kernel_settings *kernel, struct buf *ini)
{
	buf_printf(ini,
	           "[limits]\nmax_output = %" PRId64
	           "\ntimeout = %f\ngrace = %f\nmemory_mb = %" PRId64 "\nprocesses = %" PRId64
	           "\ntmp_mb = %" PRId64 "\ndownload_mb = %" PRId64 "\ndownload_timeout = %f",
	           settings.max_output, settings.timeout, settings.grace, settings.memory_mb,
	           settings.processes, settings.tmp_mb, settings.download_mb,
	           settings.download_timeout);
	/* An older Cellar on the backend would refuse the key. */
	if (settings.kept_files_mb != DEFAULT_KEPT_FILES_MB)
		buf_printf(ini, "\nkept_files_mb = %" PRId64, settings.kept_files_mb);
	buf_printf(ini, "\n[kernel.%s]\nlanguage = %s", kernel->name, kernel->language->name);
	if (kernel->interpreter)
		add_text(ini, "\ninterpreter = ", kernel->interpreter);
	add_list(ini, "preload", &kernel->preload);
	buf_printf(ini, "\n[sandbox]\nhide_secrets = %s", settings.hide_secrets ? "true" : "false");
}

static void
free_if_unused(struct backend_session *own)
{
	if (own->remote || own->job)
		return;
	buf_free(&own->remote_settings);
	strlist_free(&own->sync);
	buf_free(&own->synced);
	buf_free(&own->syncing);
	free(own);
}

static void
on_prepared(void *context, enum error_code code, const char *message)
{
	remote_prepared(((struct backend_session *)context)->remote, code, message);
}

/* False if the session has ended meanwhile. */
static bool
end_job(struct backend_session *own)
{
	bool is_live = own->remote;

	own->job = NULL;
	free_if_unused(own);
	return is_live;
}

static void
find_protection(void *context, struct forked_job_result *result)
{
	const struct session_options *options =
	    &((struct backend_session *)context)->remote->base.options;

	protection_find(options->launch.workspace, &options->access, result);
}

static void
on_protection_found(void *context, struct forked_job_result *result)
{
	struct backend_session *own = context;

	if (!end_job(own))
		return;

	struct remote_sandbox *sandbox = own->sandbox;
	struct buf why = {0};

	if (result->code)
		buf_add_string(&why, buf_string(&result->text));
	else
		protection_read(&result->text, &sandbox->protection);
	if (!result->code &&
	    protection_set_variables(&sandbox->protection, &sandbox->helper, &why)) {
		add_list(&own->remote_settings, "read_only", &sandbox->protection.read_only);
		add_list(&own->remote_settings, "hidden", &sandbox->protection.hidden);
		remote_sandbox_create(sandbox, on_prepared, own);
	} else {
		char *message =
		    xasprintf("cannot access host workspace path: %s", buf_string(&why));

		on_prepared(own, result->code ?: ERROR_UNSUPPORTED, message);
		free(message);
	}
	buf_free(&why);
}

static enum admission
begin(struct remote_session *remote)
{
	const char *kernel = remote->base.options.kernel;
	const struct backend_settings *backend = backend_of(kernel);
	struct backend_session *own = remote->state = xcalloc(1, sizeof(*own));

	*own = (struct backend_session){remote, remote_sandbox_new(&remote->base, backend),
	                                .max_output = settings.max_output};
	compose_settings(settings_find_kernel(&settings, kernel), &own->remote_settings);
	strlist_add_all(&own->sync, &backend->sync);
	if (remote->base.options.launch.workspace)
		own->job = forked_job_start(find_protection, on_protection_found, own);
	else
		remote_sandbox_create(own->sandbox, on_prepared, own);
	return ADMIT_LATER;
}

static void
list_files(void *context, struct forked_job_result *result)
{
	struct buf why = {0};

	if (!sync_files_list(&((struct backend_session *)context)->sync, &result->text, &why))
		*result = (struct forked_job_result){ERROR_BACKEND_FAILED, why, .fd = -1};
}

static void
on_synced(void *context, enum error_code code, const char *message)
{
	struct backend_session *own = context;

	if (!code) {
		buf_free(&own->synced);
		own->synced = own->syncing;
		own->syncing = (struct buf){0};
	}
	on_prepared(own, code, message);
}

static void
on_listed(void *context, struct forked_job_result *result)
{
	struct backend_session *own = context;
	struct buf pairs = {0};

	if (!end_job(own))
		return;
	if (!result->code)
		sync_files_compare(&own->synced, &result->text, &pairs);
	if (pairs.len == 0) {
		on_prepared(own, result->code, buf_string(&result->text));
		return;
	}
	buf_clear(&own->syncing);
	buf_add(&own->syncing, result->text.data, result->text.len);
	remote_sandbox_sync(own->sandbox, &pairs, on_synced, own);
	buf_free(&pairs);
}

/* Stores the options, so that the session is listed, and can be reopened by name alone. */
static void
on_kept(void *context, enum error_code code, const char *message)
{
	struct remote_session *remote = ((struct backend_session *)context)->remote;
	const struct session *session = &remote->base;
	bool is_expiry = request_is_internal(session->prepared);
	struct buf call;

	if (!code) {
		store_begin(&call, "checkpoint", session->name);
		json_put_raw(&call, "options", session->options.stored,
		             strlen(session->options.stored));
		json_put_bool(&call, "temporary", false);
		json_put_integer(&call, "epoch", session->epoch);
		json_put_integer(&call, "generation", session->generation);
		json_put_string(&call, "history", "");
		json_put_null(&call, "folder");
		store_call(session->name, &call, NULL, NULL);
		catalog_note(session->name, session->options.stored);
	}
	/* A session must expire even if its backend has no snapshots. */
	remote_prepared(remote, is_expiry && code == ERROR_UNSUPPORTED ? ERROR_NONE : code,
	                message);
}

static enum admission
admit(struct remote_session *remote, struct request *request, struct buf *why)
{
	struct backend_session *own = remote->state;
	const struct remote_handler *handler = remote_handler_of(request);
	bool keeps = request_is(request, REQUEST_CLOSES) && request_flag(request, "keep");

	if (handler->needs_store && handler->needs_store(request)) {
		buf_add_string(
		    why, "on a backend there are no checkpoints, documents or durable sessions");
		return ADMIT_NEVER;
	}
	/* A later `open` would take its secrets' values there. */
	if (network_is_named(request->frame)) {
		buf_add_string(why, "on a backend there are no \"allow_hosts\" or \"secrets\"");
		return ADMIT_NEVER;
	}
	if (!own)
		return begin(remote);
	if (keeps && own->is_fork && !request_is_internal(request)) {
		buf_add_string(why, "on a backend a fork cannot be kept");
		return ADMIT_NEVER;
	}
	if (keeps && !own->is_fork) {
		remote_sandbox_snapshot(own->sandbox, on_kept, own);
		return ADMIT_LATER;
	}
	if (request_is(request, REQUEST_CELL) && own->sync.count > 0) {
		own->job = forked_job_start(list_files, on_listed, own);
		return ADMIT_LATER;
	}
	return ADMIT_NOW;
}

static struct upstream *
connect_sandbox(struct remote_session *remote)
{
	struct backend_session *own = remote->state;
	struct upstream *upstream = upstream_open(remote_sandbox_connect(own->sandbox),
	                                          own->max_output, "its helper cannot be run");

	json_put_text(upstream_begin(upstream, "settings", NULL), "settings",
	              own->remote_settings.data, own->remote_settings.len);
	upstream_send(upstream);
	return upstream;
}

static void
inherit(struct remote_session *child, const struct remote_session *parent)
{
	struct backend_session *own = child->state = xcalloc(1, sizeof(*own));

	*own = (struct backend_session){child, ((struct backend_session *)parent->state)->sandbox,
	                                .is_fork = true};
	own->sandbox->users++;
}

static bool
handle_loss(struct remote_session *remote, struct buf *why)
{
	struct backend_session *own = remote->state;
	const char *errors = remote_sandbox_link_errors(own->sandbox);

	if (*errors)
		buf_printf(why, ":\n%s", errors);
	if (!own->is_fork)
		remote_sandbox_disconnect(own->sandbox);
	return !own->is_fork;
}

static void
describe(const struct remote_session *remote, const char **origin)
{
	if (((struct backend_session *)remote->state)->sandbox->was_resumed &&
	    strcmp(*origin, "new") == 0)
		*origin = "checkpoint";
}

static void
leave(struct remote_session *remote, struct request *closer)
{
	struct backend_session *own = remote->state;
	const char *name = remote->base.name;

	if (closer && !request_flag(closer, "keep")) {
		/* A snapshot is recorded a moment before its session's name enters the catalog. */
		if (own && !own->is_fork && own->sandbox->successor && !catalog_may_have(name))
			records_forget(name);
		deletion_start(name, false, NULL, NULL);
	}
	if (!own) {
		if (closer)
			request_succeed(closer);
		return;
	}
	own->remote = NULL;
	if (own->job)
		forked_job_cancel(own->job);
	if (!own->is_fork)
		remote_sandbox_cancel(own->sandbox);
	remote_sandbox_leave(own->sandbox, closer);
	free_if_unused(own);
}

const struct remote_kind backend_kind = {
    .connect = connect_sandbox,
    .admit = admit,
    .inherit = inherit,
    .handle_loss = handle_loss,
    .describe = describe,
    .put_guards = remote_sandboxes_put_undeleted,
    .leave = leave,
    .loss = ERROR_BACKEND_FAILED,
    .title = "the link to the backend",
    .silence_seconds = SILENCE_SECONDS,
    .is_distrusted = true,
};
