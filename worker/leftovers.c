#include "worker/leftovers.h"

#include <sys/wait.h>
#include <unistd.h>

#include "common/proctree.h"
#include "protocol/link.h"

#define MOST_NAMED 8

static struct proctree known;

bool
leftovers_has_children(void)
{
	siginfo_t info;

	return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

static bool
is_known(const struct process *process)
{
	for (size_t i = 0; i < known.count; i++)
		if (known.items[i].pid == process->pid &&
		    known.items[i].start_time == process->start_time)
			return true;
	return false;
}

void
leftovers_find(bool reaped, struct buf *warning, struct buf *children)
{
	struct proctree all, tree = {0};
	struct buf names = {0};
	size_t count = 0;

	if ((!reaped && !leftovers_has_children()) || !proctree_read_all(&all))
		return;
	/* Orphans go to the keeper, so the search starts there. */
	proctree_select(&all, getppid(), KEEPER_NAME, &tree);
	proctree_free(&all);

	pid_t worker = getpid();
	for (size_t i = 0; i < tree.count; i++) {
		const struct process *process = &tree.items[i];
		int32_t pid = process->pid;

		if (pid == worker || process->state == 'Z')
			continue;
		if (process->parent == worker && children->len < CHANNEL_MAX_SPARED * sizeof(pid))
			buf_add(children, &pid, sizeof(pid));
		if (!is_known(process) && ++count <= MOST_NAMED)
			buf_printf(&names, "%s%s (pid %d)", count > 1 ? ", " : "", process->name,
			           pid);
	}
	if (count > 0)
		buf_printf(warning, "the cell left %zu process%s running: %s%s", count,
		           count > 1 ? "es" : "", buf_string(&names),
		           count > MOST_NAMED ? ", ..." : "");
	buf_free(&names);
	proctree_free(&known);
	known = tree;
}

void
leftovers_forget(void)
{
	proctree_free(&known);
}
