#include "supervisor/permissions/audit_queue.h"

#include <sys/queue.h>

#include "common/alloc.h"
#include "common/path.h"
#include "protocol/audit.h"
#include "protocol/json_write.h"
#include "supervisor/base/home.h"

struct queued {
	TAILQ_ENTRY(queued) entry;
	struct buf record;
	reply_callback *done;
	void *context;
};

static TAILQ_HEAD(, queued) queue = TAILQ_HEAD_INITIALIZER(queue);

/* How many at the head of the queue the program has now. */
static size_t in_progress;

/* The helper is given the home, since it keeps the log's head in the store's folder. */
void
audit_queue_bypass(const struct buf *request, reply_callback *done, void *context)
{
	char *log = home_path("audit"), *home = path_parent(log);

	helper_call_start(&(struct helper_call_plan){"audit", home, ERROR_STORAGE_FAILED, done,
	                                             .context = context},
	                  request);
	free(home);
	free(log);
}

static void start_batch(void);

static void
on_appended(void *context UNUSED, const struct json *reply)
{
	/* A callback may append, and must not start a batch before this one is off the queue. */
	for (size_t left = in_progress; left > 0; left--) {
		struct queued *queued = TAILQ_FIRST(&queue);

		TAILQ_REMOVE(&queue, queued, entry);
		queued->done(queued->context, reply);
		buf_free(&queued->record);
		free(queued);
	}
	in_progress = 0;
	if (!TAILQ_EMPTY(&queue))
		start_batch();
}

static void
start_batch(void)
{
	struct buf request = {0};

	json_open(&request, NULL, '{');
	json_put_string(&request, "op", "append");
	json_open(&request, "records", '[');
	for (const struct queued *queued = TAILQ_FIRST(&queue);
	     queued && in_progress < AUDIT_MAX_BATCH; queued = TAILQ_NEXT(queued, entry)) {
		json_put_raw(&request, NULL, queued->record.data, queued->record.len);
		in_progress++;
	}
	buf_add_string(&request, "]}");
	audit_queue_bypass(&request, on_appended, NULL);
	buf_free(&request);
}

void
audit_queue_append(struct buf *record, reply_callback *done, void *context)
{
	struct queued *queued = xcalloc(1, sizeof(*queued));

	*queued = (struct queued){.record = *record, .done = done, .context = context};
	*record = (struct buf){0};
	TAILQ_INSERT_TAIL(&queue, queued, entry);
	if (in_progress == 0)
		start_batch();
}
