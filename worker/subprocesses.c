#include "worker/subprocesses.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/alloc.h"
#include "protocol/link.h"
#include "worker/copy/pipes.h"
#include "worker/exits.h"
#include "worker/jobs.h"

#define MAX_NAMED 8

struct subprocess {
	struct process process;
	bool is_child;
	bool is_helper, has_helpers; /* a library's own process; so are its descendants */
	bool is_job;                 /* has no parent among the user's subprocesses */
	bool is_old;                 /* an earlier cell started this process, or its ancestor */
	bool is_awaited;             /* the interpreter has just seen it running */
	bool has_ended;              /* before the copy */
	ino_t outputs[2];            /* a job's stdout and stderr at the copy, if they are pipes */
	bool is_inherited;           /* from an earlier kernel, and under that kernel's keeper */
	bool is_lost;                /* this copy has said that it lacks the process */
};

struct subprocesses {
	struct subprocess *items;
	size_t count;
};

struct names {
	size_t count;
	char text[MAX_NAMED * 40];
};

static struct subprocesses known, noted_helpers;

static void
add(struct subprocesses *list, const struct subprocess *subprocess)
{
	list->items = xgrow(list->items, list->count, sizeof(*subprocess));
	list->items[list->count++] = *subprocess;
}

static const struct subprocess *
find(const struct subprocesses *list, pid_t pid)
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

	if (++names->count <= MAX_NAMED)
		snprintf(names->text + len, room, "%s%s (pid %d)", len > 0 ? ", " : "",
		         process->name, process->pid);
	else if (names->count == MAX_NAMED + 1)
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
subprocesses_note_helper(pid_t pid, bool with_descendants)
{
	add(&noted_helpers,
	    &(struct subprocess){.process.pid = pid, .has_helpers = with_descendants});
}

static void
search(struct subprocesses *found, struct names *new, struct buf *children)
{
	static struct proctree_filter not_copies = {.name = KEEPER_NAME};
	static pid_t filter_owner;
	struct proctree tree = {0};
	pid_t worker = getpid();

	/* A copy inherits the filter, but has another keeper. */
	if (filter_owner != worker)
		proctree_free(&not_copies.cache);
	filter_owner = worker;
	/*
	 * The keeper adopts orphans, so start there. Without a free descriptor, the list is empty.
	 */
	(void)proctree_add(&tree, getppid(), &not_copies);
	for (size_t i = 0; i < tree.count; i++) {
		const struct process *process = &tree.items[i];
		const struct subprocess *before = find(&known, process->pid),
		                        *noted = find(&noted_helpers, process->pid),
		                        *parent = find(found, process->parent);
		bool is_below_helper = parent && parent->has_helpers;
		bool is_job = !parent || parent->is_helper;
		bool is_old = (before && before->process.start_time == process->start_time) ||
		              (!is_job && parent->is_old);
		int32_t pid = process->pid;

		if (pid == worker || process->state == 'Z')
			continue;
		add(found, &(struct subprocess){.process = *process,
		                                .is_child = process->parent == worker,
		                                .is_helper = noted || is_below_helper,
		                                .has_helpers = (noted && noted->has_helpers) ||
		                                               is_below_helper,
		                                .is_job = is_job,
		                                .is_old = is_old});
		if (process->parent == worker && children->len < CHANNEL_MAX_SPARED * sizeof(pid))
			buf_add(children, &pid, sizeof(pid));
		if (!noted && !is_below_helper && !is_old)
			add_name(new, process);
	}
	proctree_free(&tree);
}

void
subprocesses_find(bool reaped, struct buf *warning, struct buf *children)
{
	bool must_search = reaped || has_children();
	struct subprocesses found = {0};
	struct names new = {0};

	if (must_search)
		search(&found, &new, children);
	for (size_t i = 0; i < known.count; i++) {
		const struct subprocess *old = &known.items[i];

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
	noted_helpers = (struct subprocesses){0};
}

void
subprocesses_note_child(pid_t pid)
{
	struct subprocess child = {.is_child = true, .is_job = true};

	if (!find(&known, pid) && process_read(pid, &child.process))
		add(&known, &child);
	for (size_t i = 0; i < known.count; i++)
		known.items[i].is_awaited |= known.items[i].process.pid == pid;
}

static ino_t
pipe_at(pid_t pid, int fd)
{
	struct stat status;
	char path[48];

	snprintf(path, sizeof(path), "/proc/%d/fd/%d", pid, fd);
	return stat(path, &status) == 0 && S_ISFIFO(status.st_mode) ? status.st_ino : 0;
}

void
subprocesses_prepare_copy(void)
{
	for (size_t i = 0; i < known.count; i++) {
		struct subprocess *subprocess = &known.items[i];
		pid_t pid = subprocess->process.pid;
		siginfo_t info;

		if (subprocess->is_lost || subprocess->is_helper)
			continue;
		subprocess->has_ended = !process_is_running(&subprocess->process);
		if (subprocess->has_ended &&
		    waitid(P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT) < 0) {
			subprocess->is_child = false;
		} else if (subprocess->is_job) {
			exits_watch(&subprocess->process);
			subprocess->outputs[0] = pipe_at(pid, STDOUT_FILENO);
			subprocess->outputs[1] = pipe_at(pid, STDERR_FILENO);
			subprocess->has_ended &= !subprocess->is_awaited;
		}
		subprocess->is_awaited = false;
	}
}

/* Whether the dead kernel has read from the job's pipes, as far as can be told. */
static bool
has_lost_output(const struct subprocess *job)
{
	enum pipe_state out = pipes_state(job->outputs[0]), error = pipes_state(job->outputs[1]);

	return out == PIPE_READ || error == PIPE_READ ||
	       (job->is_lost && MAX(out, error) == PIPE_EMPTY);
}

static void
warn(const struct names *names, const char *before, const char *between, const char *after)
{
	char text[sizeof(names->text) + 256];

	if (names->count == 0)
		return;
	snprintf(text, sizeof(text), "%s %zu process%s%s: %s; %s", before, names->count,
	         plural(names), between, names->text, after);
	jobs_guard("processes", text);
}

static void
report_takeover(void)
{
	struct names ended = {0}, skipped = {0};

	for (size_t i = 0; i < known.count; i++) {
		struct subprocess *subprocess = &known.items[i];

		if (subprocess->is_lost)
			continue;
		subprocess->is_inherited = process_is_running(&subprocess->process);
		subprocess->is_lost = !subprocess->is_inherited;
		if (subprocess->is_helper || !subprocess->is_job || subprocess->has_ended)
			continue;
		if (subprocess->is_lost && !exits_has_succeeded(subprocess->process.pid))
			add_name(&ended, &subprocess->process);
		else if (has_lost_output(subprocess))
			add_name(&skipped, &subprocess->process);
	}
	warn(&ended, "the restored kernel lacks", " that ended meanwhile",
	     "start again any that you need");
	warn(&skipped, "the restored kernel may lack output from", "",
	     "what the old kernel read from a pipe cannot be read twice, so start again any whose "
	     "output you need");
}

/* For a copy that does not take its source's place, or not yet. */
static void
report_absent(bool is_parked)
{
	struct names names = {0};

	for (size_t i = 0; i < known.count; i++) {
		struct subprocess *subprocess = &known.items[i];

		if (!subprocess->is_lost && !subprocess->is_helper && !subprocess->has_ended)
			add_name(&names, &subprocess->process);
		if (!is_parked) {
			subprocess->is_lost = true;
			subprocess->is_inherited = subprocess->is_child = false;
		}
	}
	if (is_parked)
		warn(&names, "the snapshot does not include", "",
		     "a restore leaves a process running as it is by then");
	else
		warn(&names, "the copy lacks", "",
		     "a process stays with the original kernel and counts as ended here, so start "
		     "again any that you need");
}

void
subprocesses_report_copy(uint32_t flags)
{
	if (!(flags & JOB_PARK))
		exits_begin_copy(flags & JOB_TAKE_OVER);
	if ((flags & (JOB_PARK | JOB_TAKE_OVER)) == JOB_TAKE_OVER)
		report_takeover();
	else
		report_absent(flags & JOB_PARK);
}

bool
subprocesses_exist(bool must_search)
{
	struct subprocesses found = {0};
	struct buf children = {0};

	for (size_t i = 0; i < known.count; i++)
		if (!known.items[i].is_lost)
			return true;
	if (must_search)
		search(&found, &(struct names){0}, &children);
	buf_free(&children);
	free(found.items);
	return found.count > 0;
}

bool
subprocesses_take_child(struct process *child)
{
	for (size_t i = 0; i < known.count; i++) {
		struct subprocess *subprocess = &known.items[i];

		if (!subprocess->is_child)
			continue;
		subprocess->is_child = false;
		*child = subprocess->process;
		return true;
	}
	return false;
}
