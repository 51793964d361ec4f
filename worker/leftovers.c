#include "worker/leftovers.h"

#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/alloc.h"
#include "protocol/link.h"
#include "worker/jobs.h"

#define MOST_NAMED 8

struct leftover {
	struct process process;
	bool is_child;
	bool is_helper, has_helpers; /* the second is about its descendants */
	bool is_inherited;           /* from an earlier kernel, whose keeper has it */
	bool is_lost;                /* this copy has said that it lacks the process */
};

struct leftovers {
	struct leftover *items;
	size_t count;
};

struct names {
	size_t count;
	char text[MOST_NAMED * 40];
};

static struct leftovers known, noted_helpers;

static void
add(struct leftovers *list, const struct leftover *leftover)
{
	if ((list->count & (list->count - 1)) == 0)
		list->items = xreallocarray(list->items, 2 * list->count + 1, sizeof(*leftover));
	list->items[list->count++] = *leftover;
}

static const struct leftover *
find(const struct leftovers *list, pid_t pid)
{
	for (size_t i = 0; i < list->count; i++)
		if (list->items[i].process.pid == pid)
			return &list->items[i];
	return NULL;
}

static void
add_name(struct names *names, const struct process *process)
{
	size_t len = strlen(names->text), room = sizeof(names->text) - len;

	if (++names->count <= MOST_NAMED)
		snprintf(names->text + len, room, "%s%s (pid %d)", len > 0 ? ", " : "",
		         process->name, process->pid);
	else if (names->count == MOST_NAMED + 1)
		snprintf(names->text + len, room, ", ...");
}

static const char *
plural(const struct names *names)
{
	return names->count > 1 ? "es" : "";
}

static bool
has_children(void)
{
	siginfo_t info;

	return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

void
leftovers_note_helper(pid_t pid, bool with_descendants)
{
	add(&noted_helpers,
	    &(struct leftover){.process.pid = pid, .has_helpers = with_descendants});
}

static void
search(struct leftovers *found, struct names *new, struct buf *children)
{
	struct proctree all, tree = {0};
	pid_t worker = getpid();

	if (!proctree_read_all(&all))
		return;
	/* Orphans go to the keeper, so the search starts there. */
	proctree_select(&all, getppid(), KEEPER_NAME, &tree);
	proctree_free(&all);
	for (size_t i = 0; i < tree.count; i++) {
		const struct process *process = &tree.items[i];
		const struct leftover *before = find(&known, process->pid),
		                      *noted = find(&noted_helpers, process->pid),
		                      *parent = find(found, process->parent);
		bool is_below_helper = parent && parent->has_helpers;
		int32_t pid = process->pid;

		if (pid == worker || process->state == 'Z')
			continue;
		add(found, &(struct leftover){.process = *process,
		                              .is_child = process->parent == worker,
		                              .is_helper = noted || is_below_helper,
		                              .has_helpers = (noted && noted->has_helpers) ||
		                                             is_below_helper});
		if (process->parent == worker && children->len < CHANNEL_MAX_SPARED * sizeof(pid))
			buf_add(children, &pid, sizeof(pid));
		if (!noted && !is_below_helper &&
		    (!before || before->process.start_time != process->start_time))
			add_name(new, process);
	}
	proctree_free(&tree);
}

void
leftovers_find(bool reaped, struct buf *warning, struct buf *children)
{
	bool must_search = reaped || has_children();
	struct leftovers found = {0};
	struct names new = {0};

	if (must_search)
		search(&found, &new, children);
	for (size_t i = 0; i < known.count; i++) {
		const struct leftover *old = &known.items[i];

		if (!old->is_lost && (old->is_inherited || !must_search) &&
		    process_is_running(&old->process))
			add(&found, old);
	}
	if (new.count > 0)
		buf_printf(warning, "the cell left %zu process%s running: %s", new.count,
		           plural(&new), new.text);
	free(known.items);
	known = found;
	free(noted_helpers.items);
	noted_helpers = (struct leftovers){0};
}

void
leftovers_report_copy(uint32_t flags)
{
	struct names names = {0};
	char text[sizeof(names.text) + 256];

	for (size_t i = 0; i < known.count; i++) {
		struct leftover *leftover = &known.items[i];

		if (leftover->is_lost)
			continue;
		if (!(flags & JOB_PARK)) {
			leftover->is_inherited =
			    (flags & JOB_TAKE_OVER) && process_is_running(&leftover->process);
			leftover->is_lost = !leftover->is_inherited;
			leftover->is_child &= (flags & JOB_TAKE_OVER) != 0;
		}
		if (!leftover->is_helper && (leftover->is_lost || (flags & JOB_PARK)))
			add_name(&names, &leftover->process);
	}
	if (names.count == 0)
		return;
	if (flags & JOB_PARK)
		snprintf(text, sizeof(text),
		         "the snapshot does not include %zu process%s: %s; a restore leaves a "
		         "process running as it is by then",
		         names.count, plural(&names), names.text);
	else if (flags & JOB_TAKE_OVER)
		snprintf(
		    text, sizeof(text),
		    "the restored kernel lacks %zu process%s that ended meanwhile: %s; start again "
		    "any that you need",
		    names.count, plural(&names), names.text);
	else
		snprintf(text, sizeof(text),
		         "the copy lacks %zu process%s: %s; a process stays with the original "
		         "kernel and counts as ended here, so start again any that you need",
		         names.count, plural(&names), names.text);
	jobs_guard("processes", text);
}

bool
leftovers_take_child(struct process *child)
{
	for (size_t i = 0; i < known.count; i++) {
		struct leftover *leftover = &known.items[i];

		if (!leftover->is_child)
			continue;
		leftover->is_child = false;
		*child = leftover->process;
		return true;
	}
	return false;
}
