#include "helpers/tracker/keeping.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "common/clock.h"
#include "common/fd.h"
#include "helpers/tracker/progress.h"

#define FEW_FILES 100
#define SLICE_SECONDS 0.002

struct job {
	const struct tree *tree; /* NULL once cancelled */
	char *path;
	struct node *node;
	bool is_edit;
};

static struct queue {
	struct job *jobs;
	size_t count, next;
} queues[BUDGETS];

static enum budget
budget_of(const struct tree *tree, const struct change *change)
{
	if (node_role(tree->state, change->path) >= ROLE_BUILD)
		return BUDGET_BUILD;
	return change->after->version->size > SMALL_FILE_BYTES ? BUDGET_LARGE : BUDGET_SMALL;
}

static bool
needs_keeping(const struct change *change)
{
	const struct node *node = change->after;

	return node_is_file(node) && !node->is_hidden && !node_is_kept(node) &&
	       node->version->size <= pack_largest();
}

/* Edits come first, and then the smallest files: those are the likeliest to be sources. */
static int
compare_jobs(const void *left, const void *right)
{
	const struct job *a = left, *b = right;
	off_t one = a->node->version->size, other = b->node->version->size;

	return (int)b->is_edit - (int)a->is_edit ?: (one > other) - (one < other);
}

/* The order of paths is the quickest to read, and is kept if all will fit. */
static void
prioritize(enum budget budget)
{
	struct queue *queue = &queues[budget];
	off_t total = 0;

	for (size_t i = queue->next; i < queue->count; i++)
		total += queue->jobs[i].node->version->size;
	if (queue->next < queue->count && total > pack_room(budget, false))
		qsort(queue->jobs + queue->next, queue->count - queue->next, sizeof(struct job),
		      compare_jobs);
}

void
keeping_queue(struct tree *tree, const struct changes *changes)
{
	bool has_new[BUDGETS] = {false};

	pack_begin_round();
	CHANGES_FOREACH (change, changes) {
		const struct node *before = change->before, *after = change->after;
		bool replaces_kept = node_is_file(before) && node_is_kept(before);

		if (node_is_file(before) && (!after || after->version != before->version))
			pack_supersede(before->version);
		if (!needs_keeping(change))
			continue;

		enum budget budget = budget_of(tree, change);
		struct queue *queue = &queues[budget];

		queue->jobs = xgrow(queue->jobs, queue->count, sizeof(struct job));
		queue->jobs[queue->count++] =
		    (struct job){tree, xstrdup(change->path), node_retain(change->after),
		                 replaces_kept || changes->count <= FEW_FILES};
		has_new[budget] = true;
	}
	for (enum budget budget = 0; budget < BUDGETS; budget++)
		if (has_new[budget])
			prioritize(budget);
}

void
keeping_cancel(const struct tree *tree)
{
	for (struct queue *queue = queues; queue < queues + BUDGETS; queue++)
		for (size_t i = queue->next; i < queue->count; i++)
			if (queue->jobs[i].tree == tree)
				queue->jobs[i].tree = NULL;
}

/* A file that has changed since its node was made is left: the next scan finds its new version. */
static void
store(const struct job *job, enum budget budget)
{
	const struct node *current = job->tree ? node_find(job->tree->state, job->path) : NULL;
	struct version *version = job->node->version;
	struct stat status;

	if (!current || current->version != version || version->offset >= 0 ||
	    (!job->is_edit && version->size > pack_room(budget, false)))
		return;

	int fd = tree_open_file(job->tree, job->path);

	if (fd >= 0 && pack_add(version, fd, budget, job->is_edit) &&
	    (fstat(fd, &status) < 0 || !node_matches(current, &status)))
		pack_remove(version);
	fd_close(&fd);
}

void
keeping_store(enum budget budget, double seconds)
{
	struct queue *queue = &queues[budget];
	double deadline = clock_now() + seconds;

	while (queue->next < queue->count && clock_now() < deadline) {
		struct job *job = &queue->jobs[queue->next++];

		store(job, budget);
		free(job->path);
		node_release(job->node);
		progress_report("keeping the workspace's files for undo", queue->next,
		                queue->count);
	}
	if (queue->next == queue->count) {
		free(queue->jobs);
		*queue = (struct queue){0};
	}
}

void
keeping_prepare_for_cell(void)
{
	keeping_store(BUDGET_SMALL, INFINITY);
	keeping_store(BUDGET_LARGE, INFINITY);
	if (queues[BUDGET_BUILD].count <= FEW_FILES)
		keeping_store(BUDGET_BUILD, INFINITY);
}

bool
keeping_is_due(void)
{
	return queues[BUDGET_SMALL].count + queues[BUDGET_LARGE].count + queues[BUDGET_BUILD].count;
}

void
keeping_continue(void)
{
	enum budget budget = 0;

	while (budget < BUDGET_BUILD && queues[budget].count == 0)
		budget++;
	keeping_store(budget, SLICE_SECONDS);
}
