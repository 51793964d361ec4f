#include "supervisor/backend/backend.h"

#include <inttypes.h>
#include <string.h>

#include "common/alloc.h"
#include "supervisor/backend/records.h"
#include "supervisor/backend/remote_sandbox.h"
#include "supervisor/backend/sync_files.h"
#include "supervisor/base/forked_job.h"
#include "supervisor/base/store.h"
#include "supervisor/services/checkpoints.h"
#include "supervisor/session/catalog.h"
#include "supervisor/session/deletion.h"

/* A relay's `state`. It outlasts the relay while a forked job of its own is running. */
struct tenancy {
	struct relay *relay; /* NULL once that has ended */
	struct remote_sandbox *sandbox;
	bool is_fork;
	struct buf remote_settings;
	size_t max_output; /* as those have it */
	struct strlist sync;
	struct forked_job *survey;
	struct buf synced, syncing;
};

const struct backend_settings *
backend_of(const char *kernel)
{
	const struct kernel_settings *found = settings_find_kernel(&settings, kernel);
	const struct backend_settings *backend =
	    found && found->backend ? settings_find_backend(&settings, found->backend) : NULL;

	return backend && strcmp(backend->type, LOCAL_BACKEND) != 0 ? backend : NULL;
}

/* A string in an INI file is read as one in JSON is. */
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

static void
compose_settings(const struct kernel_settings *kernel, const struct remote_sandbox *sandbox,
                 struct buf *ini)
{
	buf_printf(ini,
	           "[limits]\nmax_output = %" PRId64
	           "\ntimeout = %f\ngrace = %f\nmemory_mb = %" PRId64 "\nprocesses = %" PRId64
	           "\ntmp_mb = %" PRId64 "\ndownload_mb = %" PRId64
	           "\ndownload_timeout = %f\n[sandbox]\nhide_secrets = %s",
	           settings.max_output, settings.timeout, settings.grace, settings.memory_mb,
	           settings.processes, settings.tmp_mb, settings.download_mb,
	           settings.download_timeout, settings.hide_secrets ? "true" : "false");
	add_list(ini, "read_only", &sandbox->protection.read_only);
	add_list(ini, "hidden", &sandbox->protection.hidden);
	buf_printf(ini, "\n[kernel.%s]\nlanguage = %s", kernel->name, kernel->language->name);
	if (kernel->interpreter)
		add_text(ini, "\ninterpreter = ", kernel->interpreter);
	add_list(ini, "preload", &kernel->preload);
	buf_add_char(ini, '\n');
}

static void
free_if_unused(struct tenancy *tenancy)
{
	if (tenancy->relay || tenancy->survey)
		return;
	buf_free(&tenancy->remote_settings);
	strlist_free(&tenancy->sync);
	buf_free(&tenancy->synced);
	buf_free(&tenancy->syncing);
	free(tenancy);
}

static void
on_prepared(void *context, enum error_code code, const char *message)
{
	relay_resume(((struct tenancy *)context)->relay, code, message);
}

static enum admission
begin(struct relay *relay, struct buf *why)
{
	const char *kernel = relay->session->options.kernel;
	const struct backend_settings *backend = backend_of(kernel);
	struct buf cause = {0};
	struct remote_sandbox *sandbox = remote_sandbox_new(relay->session, backend, &cause);

	if (!sandbox) {
		buf_printf(why, "cannot access host workspace path: %s", buf_string(&cause));
		buf_free(&cause);
		return ADMIT_NEVER;
	}
	struct tenancy *tenancy = relay->state = xcalloc(1, sizeof(*tenancy));

	*tenancy = (struct tenancy){relay, sandbox, .max_output = settings.max_output};
	compose_settings(settings_find_kernel(&settings, kernel), sandbox,
	                 &tenancy->remote_settings);
	strlist_add_all(&tenancy->sync, &backend->sync);
	remote_sandbox_create(sandbox, on_prepared, tenancy);
	return ADMIT_LATER;
}

static void
take_survey(void *context, struct forked_job_result *result)
{
	struct buf why = {0};

	if (!survey_take(&((struct tenancy *)context)->sync, &result->text, &why))
		*result = (struct forked_job_result){ERROR_BACKEND_FAILED, why, .fd = -1};
}

static void
on_synced(void *context, enum error_code code, const char *message)
{
	struct tenancy *tenancy = context;

	if (!code) {
		buf_free(&tenancy->synced);
		tenancy->synced = tenancy->syncing;
		tenancy->syncing = (struct buf){0};
	}
	on_prepared(tenancy, code, message);
}

static void
on_surveyed(void *context, struct forked_job_result *result)
{
	struct tenancy *tenancy = context;
	struct buf pairs = {0};

	tenancy->survey = NULL;
	if (!tenancy->relay) {
		free_if_unused(tenancy);
		return;
	}
	if (!result->code)
		survey_compare(&tenancy->synced, &result->text, &pairs);
	if (pairs.len == 0) {
		on_prepared(tenancy, result->code, buf_string(&result->text));
		return;
	}
	buf_clear(&tenancy->syncing);
	buf_add(&tenancy->syncing, result->text.data, result->text.len);
	remote_sandbox_sync(tenancy->sandbox, &pairs, on_synced, tenancy);
	buf_free(&pairs);
}

/* The store has its options, so that it is listed, and opens again by its name alone. */
static void
on_kept(void *context, enum error_code code, const char *message)
{
	struct relay *relay = ((struct tenancy *)context)->relay;
	const struct session *session = relay->session;
	bool is_expiry = request_is_internal(TAILQ_FIRST(&session->latecomers));
	struct buf call;

	if (!code) {
		store_begin(&call, "checkpoint", session->name);
		json_put_raw(&call, "options", session->options.opening,
		             strlen(session->options.opening));
		json_put_bool(&call, "temporary", false);
		json_put_integer(&call, "epoch", session->epoch);
		json_put_integer(&call, "generation", session->generation);
		json_put_string(&call, "history", "");
		json_put_null(&call, "folder");
		store_call(session->name, &call, NULL, NULL);
		catalog_note(session->name, session->options.opening);
	}
	/* Where nothing can be kept, a session still has to expire. */
	relay_resume(relay, is_expiry && code == ERROR_UNSUPPORTED ? ERROR_NONE : code, message);
}

static bool
needs_our_store(const struct request *request)
{
	return request->type == REQUEST_CHECKPOINT || request->type == REQUEST_CHECKPOINTS ||
	       request_string(request, "checkpoint") || request_flag(request, "durable") ||
	       (request->type == REQUEST_SNAPSHOT && request_flag(request, "files")) ||
	       json_is_given(request_field(request, "documents"));
}

static enum admission
admit(struct relay *relay, struct request *request, struct buf *why)
{
	struct tenancy *tenancy = relay->state;
	bool keeps = request->type == REQUEST_CLOSE && request_flag(request, "keep");

	if (needs_our_store(request)) {
		buf_add_string(
		    why, "on a backend there are no checkpoints, documents or durable sessions");
		return ADMIT_NEVER;
	}
	if (!tenancy)
		return begin(relay, why);
	if (keeps && tenancy->is_fork && !request_is_internal(request)) {
		buf_add_string(why, "on a backend a fork cannot be kept");
		return ADMIT_NEVER;
	}
	if (keeps && !tenancy->is_fork) {
		remote_sandbox_snapshot(tenancy->sandbox, on_kept, tenancy);
		return ADMIT_LATER;
	}
	if (request->type == REQUEST_EXECUTE && tenancy->sync.count > 0) {
		tenancy->survey = forked_job_start(take_survey, on_surveyed, tenancy);
		return ADMIT_LATER;
	}
	return ADMIT_NOW;
}

static struct upstream *
connect_sandbox(struct relay *relay)
{
	struct tenancy *tenancy = relay->state;
	struct upstream *upstream = upstream_open(remote_sandbox_connect(tenancy->sandbox),
	                                          tenancy->max_output, "its helper cannot be run");

	json_put_text(upstream_begin(upstream, "settings", NULL), "settings",
	              tenancy->remote_settings.data, tenancy->remote_settings.len);
	upstream_send(upstream);
	return upstream;
}

static void
inherit(struct relay *child, const struct relay *parent)
{
	struct tenancy *tenancy = child->state = xcalloc(1, sizeof(*tenancy));

	*tenancy =
	    (struct tenancy){child, ((struct tenancy *)parent->state)->sandbox, .is_fork = true};
	tenancy->sandbox->users++;
}

static bool
handle_loss(struct relay *relay, struct buf *why)
{
	struct tenancy *tenancy = relay->state;
	const char *words = remote_sandbox_last_words(tenancy->sandbox);

	if (*words)
		buf_printf(why, ":\n%s", words);
	if (!tenancy->is_fork)
		remote_sandbox_disconnect(tenancy->sandbox);
	return !tenancy->is_fork;
}

static void
describe(const struct relay *relay, const char **origin)
{
	if (((struct tenancy *)relay->state)->sandbox->was_resumed && strcmp(*origin, "new") == 0)
		*origin = "checkpoint";
}

static void
leave(struct relay *relay, struct request *closer)
{
	struct tenancy *tenancy = relay->state;
	const char *name = relay->session->name;

	if (closer && !request_flag(closer, "keep")) {
		/* A snapshot is on record a moment before its name is in the catalog. */
		if (tenancy && !tenancy->is_fork && tenancy->sandbox->successor &&
		    !checkpoints_may_exist(name))
			records_forget(name);
		deletion_start(name, NULL, NULL);
	}
	if (!tenancy) {
		if (closer)
			request_succeed(closer);
		return;
	}
	tenancy->relay = NULL;
	if (tenancy->survey)
		forked_job_cancel(tenancy->survey);
	if (!tenancy->is_fork)
		remote_sandbox_cancel(tenancy->sandbox);
	remote_sandbox_leave(tenancy->sandbox, closer);
	free_if_unused(tenancy);
}

const struct relay_kind backend_kind = {
    .connect = connect_sandbox,
    .admit = admit,
    .inherit = inherit,
    .handle_loss = handle_loss,
    .describe = describe,
    .put_guards = remote_sandboxes_put_undeleted,
    .leave = leave,
    .loss = ERROR_BACKEND_FAILED,
    .remote = "the link to the backend",
    .is_distrusted = true,
};
