#include "supervisor/kernel/spare.h"

#include <ev.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/path.h"
#include "supervisor/base/home.h"
#include "supervisor/base/janitor.h"
#include "supervisor/sandbox/confinement.h"

/* So that making the next spare does not compete with the new session's first cell. */
#define REFILL_SECONDS 0.001

struct spare {
	LIST_ENTRY(spare) entry;
	struct template_key key;
	struct launch launch;
	struct worker *worker; /* NULL until the refill */
	bool discarded;
	ev_timer refill;
};

static LIST_HEAD(, spare) spares;
static bool wanted;

static void
destroy(struct spare *spare)
{
	LIST_REMOVE(spare, entry);
	ev_timer_stop(EV_DEFAULT, &spare->refill);
	template_key_free(&spare->key);
	launch_free(&spare->launch);
	free(spare);
}

/* A dead spare is replaced only at the next claim, so that a broken kernel causes no loop. */
static void
on_ended(void *owner, const struct worker_end *end UNUSED)
{
	struct spare *spare = owner;

	janitor_remove(spare->launch.folder, NULL, NULL);
	destroy(spare);
}

static void
on_refill(struct ev_loop *loop, ev_timer *timer, int revents UNUSED)
{
	static const struct worker_events events = {.ended = on_ended};
	struct spare *spare = CONTAINER_OF(timer, struct spare, refill);

	ev_timer_stop(loop, timer);
	spare->launch.folder = home_session_folder();
	spare->worker = worker_start(&spare->key, &spare->launch, -1, &events, spare);
}

static void
add(const struct template_key *key)
{
	struct launch launch = {0};
	struct buf why = {0};

	if (confinement_plan(&launch, settings.memory_mb, &why) != ERROR_NONE) {
		buf_free(&why);
		return;
	}
	struct spare *spare = xcalloc(1, sizeof(*spare));
	spare->launch = launch;
	template_key_copy(&spare->key, key);
	ev_timer_init(&spare->refill, on_refill, 0, REFILL_SECONDS);
	ev_timer_again(EV_DEFAULT, &spare->refill);
	LIST_INSERT_HEAD(&spares, spare, entry);
}

void
spares_start(void)
{
	struct template_key key;

	wanted = true;
	if (settings_find_kernel(&settings, DEFAULT_KERNEL)->backend)
		return;
	template_key_init(&key, settings_find_kernel(&settings, DEFAULT_KERNEL), NULL);
	add(&key);
	template_key_free(&key);
}

/* The spare's sandbox would keep the removed folders, in which nothing can be made. */
static bool
has_lost_folders(const struct spare *spare)
{
	if (!spare->worker)
		return false;
	/* A spare that is still starting may not have made its own folder yet. */
	char *path = worker_is_ready(spare->worker)
	                 ? launch_host_path(&spare->launch, FOLDER_WORKSPACE)
	                 : path_parent(spare->launch.folder);
	bool is_lost = access(path, F_OK) < 0;

	free(path);
	return is_lost;
}

struct worker *
spare_claim(const struct template_key *key, struct launch *launch)
{
	struct spare *spare;

	if (launch->workspace || launch->network || launch->has_documents)
		return NULL;
	LIST_FOREACH (spare, &spares, entry) {
		if (spare->discarded || !template_key_equal(&spare->key, key))
			continue;
		if (has_lost_folders(spare)) {
			spare->discarded = true;
			worker_kill(spare->worker);
			continue;
		}
		if (spare->launch.isolation != launch->isolation ||
		    spare->launch.tmp_bytes != launch->tmp_bytes)
			return NULL;
		struct worker *worker = spare->worker;

		launch->folder = spare->launch.folder;
		spare->launch.folder = NULL;
		spare->worker = NULL;
		ev_timer_again(EV_DEFAULT, &spare->refill);
		return worker;
	}
	if (wanted && template_key_is_configured(key))
		add(key);
	wanted = true;
	return NULL;
}

void
spares_discard(void)
{
	for (struct spare *spare, *next = LIST_FIRST(&spares); (spare = next);) {
		next = LIST_NEXT(spare, entry);
		spare->discarded = true;
		if (spare->worker)
			worker_kill(spare->worker);
		else
			destroy(spare);
	}
}
