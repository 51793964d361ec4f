#include "supervisor/kernel/spare.h"

#include <ev.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/path.h"
#include "supervisor/base/deadline.h"
#include "supervisor/base/home.h"
#include "supervisor/base/janitor.h"
#include "supervisor/kernel/caches.h"
#include "supervisor/plan/planning.h"
#include "supervisor/sandbox/confinement.h"

/* So that making the next spare does not compete with the new session's first cell. */
#define REFILL_SECONDS 0.001

#define MAX_SPARES 16
#define UNUSED_SECONDS 600

struct spare {
	TAILQ_ENTRY(spare) entry; /* the most recently used is first */
	struct kept_request kept;
	struct worker *worker; /* NULL until the refill */
	bool keeps_template, discarded;
	ev_timer refill;
	struct deadline expiry;
};

static TAILQ_HEAD(, spare) spares = TAILQ_HEAD_INITIALIZER(spares);

static void
destroy(struct spare *spare)
{
	TAILQ_REMOVE(&spares, spare, entry);
	ev_timer_stop(EV_DEFAULT, &spare->refill);
	deadline_stop(&spare->expiry);
	kept_request_free(&spare->kept);
	free(spare);
}

static void
discard(struct spare *spare)
{
	spare->discarded = true;
	if (spare->worker)
		worker_kill(spare->worker);
	else
		destroy(spare);
}

static void
on_ready(void *owner)
{
	const struct spare *spare = owner;

	worker_set_environment(spare->worker, &(struct strlist){0});
}

static bool
on_record(void *owner, struct record *record)
{
	const struct spare *spare = owner;

	if (record->tag == RECORD_COLD_CACHE)
		caches_warm(worker_plan(spare->worker), spare->kept.key.language,
		            spare->kept.launch.isolation);
	return record->tag == RECORD_COLD_CACHE;
}

/* A dead spare is replaced only at the next claim, so that a broken kernel causes no loop. */
static void
on_ended(void *owner, const struct worker_end *end UNUSED)
{
	struct spare *spare = owner;

	janitor_remove(spare->kept.launch.folder, NULL, NULL);
	destroy(spare);
}

static void
on_refill(struct ev_loop *loop, ev_timer *timer, int revents UNUSED)
{
	static const struct worker_events events = {
	    .ready = on_ready, .record = on_record, .ended = on_ended};
	struct spare *spare = CONTAINER_OF(timer, struct spare, refill);

	ev_timer_stop(loop, timer);
	spare->kept.launch.folder = home_session_folder();
	spare->worker =
	    worker_start(&spare->kept.request,
	                 &(struct start_options){
	                     .tree = -1, .keeps_template = spare->keeps_template, .mounts = -1},
	                 &events, spare);
}

static void
on_expiry(struct deadline *deadline)
{
	discard(CONTAINER_OF(deadline, struct spare, expiry));
}

/* A spare in a host folder keeps that folder's mount busy. */
static void
schedule(struct spare *spare)
{
	const struct kept_request *kept = &spare->kept;
	bool lasts = spare->keeps_template && !kept->launch.workspace &&
	             kept->access.read.count + kept->access.write.count == 0;

	TAILQ_INSERT_HEAD(&spares, spare, entry);
	ev_timer_again(EV_DEFAULT, &spare->refill);
	deadline_set(&spare->expiry, lasts ? 0 : UNUSED_SECONDS);
}

static void
add(const struct plan_request *request, bool keeps_template)
{
	struct spare *spare, *least_recent = NULL;
	size_t count = 0;

	TAILQ_FOREACH (spare, &spares, entry) {
		count += !spare->discarded;
		least_recent = spare->discarded ? least_recent : spare;
	}
	if (count >= MAX_SPARES)
		discard(least_recent);
	spare = xcalloc(1, sizeof(*spare));
	kept_request_init(&spare->kept, request);
	spare->keeps_template = keeps_template;
	ev_timer_init(&spare->refill, on_refill, 0, REFILL_SECONDS);
	deadline_init(&spare->expiry, on_expiry);
	schedule(spare);
}

void
spares_start(void)
{
	const struct kernel_settings *kernel = settings_find_kernel(&settings, DEFAULT_KERNEL);
	struct template_key key;
	struct launch launch = {0};
	struct buf why = {0};

	if (!kernel->backend && !confinement_plan(&launch, settings.memory_mb, false, &why)) {
		template_key_init(&key, kernel, NULL);
		add(&(struct plan_request){&key, &launch, &(struct access){.python = NULL}}, true);
		template_key_free(&key);
	}
	buf_free(&why);
}

/* The spare's sandbox would keep the removed folders, in which nothing can be made. */
static bool
has_lost_folders(const struct spare *spare)
{
	const struct launch *launch = &spare->kept.launch;
	/* A spare that is still starting may not have made its own folder yet. */
	char *path = !worker_is_ready(spare->worker) ? path_parent(launch->folder)
	             : !launch->workspace            ? launch_host_path(launch, FOLDER_WORKSPACE)
	                                             : xstrdup(launch->folder);
	bool is_lost = access(path, F_OK) < 0;

	free(path);
	return is_lost;
}

static struct spare *
find(const struct plan_request *request)
{
	struct spare *spare;
	struct buf name = {0};

	plan_request_name(request, &name);
	TAILQ_FOREACH (spare, &spares, entry)
		if (!spare->discarded && kept_request_has_name(&spare->kept, &name) &&
		    spare->kept.launch.tmp_bytes == request->launch->tmp_bytes)
			break;
	buf_free(&name);
	return spare;
}

struct worker *
spare_claim(const struct plan_request *request, bool keeps_template, char **folder)
{
	/* A session's documents and its certificates are built into its sandbox. */
	bool is_unique = request->launch->has_documents || request->launch->certificates;
	struct spare *spare = is_unique ? NULL : find(request);
	struct worker *worker = spare ? spare->worker : NULL;

	if (spare && (!worker || !worker_plan(worker)))
		return NULL;
	if (!spare || has_lost_folders(spare) || !worker_verify(worker, request)) {
		if (spare)
			discard(spare);
		if (!is_unique && planning_has_template(request))
			add(request, keeps_template);
		return NULL;
	}
	*folder = spare->kept.launch.folder;
	spare->kept.launch.folder = NULL;
	spare->worker = NULL;
	TAILQ_REMOVE(&spares, spare, entry);
	schedule(spare);
	return worker;
}

void
spares_discard(void)
{
	for (struct spare *spare, *next = TAILQ_FIRST(&spares); (spare = next);) {
		next = TAILQ_NEXT(spare, entry);
		discard(spare);
	}
}
