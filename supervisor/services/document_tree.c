/* The supervisor's end of library-tree, which serves /documents: see protocol/documents.h. */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>

#include "common/alloc.h"
#include "common/log.h"
#include "common/path.h"
#include "protocol/documents.h"
#include "protocol/json_write.h"
#include "supervisor/base/register.h"
#include "supervisor/base/subprocess.h"
#include "supervisor/config/settings.h"
#include "supervisor/kernel/worker.h"
#include "supervisor/kernel/worker_call.h"
#include "supervisor/local/kernel.h"
#include "supervisor/local/queue.h"
#include "supervisor/local/run.h"
#include "supervisor/local/runs.h"
#include "supervisor/local/session.h"
#include "supervisor/net/call.h"
#include "supervisor/services/document_calls.h"
#include "supervisor/services/host_calls.h"
#include "supervisor/session/documents.h"
#include "supervisor/session/options.h"
#include "supervisor/session/registry.h"

/* A tree serves all sessions that share `folder`, so may outlive the session that started it. */
struct tree {
	char *folder;
	struct subprocess process;
	ev_io reports;
	struct worker_calls worker_calls;

	/* The open call to the opener, while the first kernel's tree is written. One at a time. */
	struct call call;
	struct worker_call *worker_call;
};

/* NULL unless the session is local, and uses the tree. */
static struct local_session *
user_of(struct session *session, const struct tree *tree)
{
	const char *folder = session->options.launch.folder;

	return folder && strcmp(folder, tree->folder) == 0 ? local_session_of(session) : NULL;
}

/* The cell in the reader's process group, or else any cell: a sandbox's cells trust each other. */
static struct run *
find_run(const struct tree *tree, pid_t group)
{
	struct run *run, *found = NULL;
	struct local_session *session;
	struct session *any;

	TAILQ_FOREACH (any, &sessions, entry) {
		if (!(session = user_of(any, tree)))
			continue;
		RUNS_FOREACH (run, session)
			if (run->worker && run->is_cell && !run->process &&
			    (!found || worker_pid(run->worker) == group))
				found = run;
		if ((run = session->run) && run->worker && run->is_cell &&
		    (!found || worker_pid(run->worker) == group))
			found = run;
	}
	return found;
}

static struct request *
find_opening(const struct tree *tree)
{
	struct local_session *session;
	struct session *any;
	struct request *request;

	TAILQ_FOREACH (any, &sessions, entry)
		if ((session = user_of(any, tree)) && !any->established)
			TAILQ_FOREACH (request, &session->queue, entry)
				if (queue_is_opening(request))
					return request;
	return NULL;
}

static void
on_answer(struct call *call, const struct json *answer)
{
	host_answer_worker_call(CONTAINER_OF(call, struct tree, call)->worker_call,
	                        json_get(answer, "result"),
	                        answer ? json_string(json_get(answer, "error"))
	                               : "the client has gone, or its answer was bad or too large");
}

static bool
ask_opener(struct tree *tree, struct worker_call *worker_call, const struct buf *members)
{
	struct request *request = tree->call.number ? NULL : find_opening(tree);

	if (!request || !call_open(&tree->call, request->connection, on_answer))
		return false;
	tree->worker_call = worker_call;

	struct buf *out = frame_begin(request, "host_call");
	json_put_integer(out, "call", tree->call.number);
	json_put_raw(out, NULL, members->data, members->len);
	frame_end(request);
	return true;
}

static void
on_worker_call(struct worker_calls *worker_calls, struct worker_call *worker_call)
{
	struct tree *tree = CONTAINER_OF(worker_calls, struct tree, worker_calls);
	struct buf members = {0}, why = {0};
	struct json *fields = worker_call_parse(worker_call, &why);
	struct run *run = find_run(tree, (pid_t)json_integer(json_get(fields, "group"), 0));

	if (!fields || !documents_compose_call(fields, &members, &why))
		worker_call_fail(worker_call, "%s", buf_string(&why));
	else if (run)
		host_call(run, &members, host_answer_worker_call, worker_call);
	else if (!ask_opener(tree, worker_call, &members))
		worker_call_fail(worker_call, "no cell is running, so there is no client to ask");
	json_free(fields);
	buf_free(&members);
	buf_free(&why);
}

static void
destroy(struct tree *tree)
{
	ev_io_stop(EV_DEFAULT, &tree->reports);
	fd_close(&tree->reports.fd);
	worker_calls_abandon(&tree->worker_calls);
	if (tree->call.number) {
		call_cancel(&tree->call);
		worker_call_fail(tree->worker_call, "the tree has gone");
	}
	subprocess_clear(&tree->process);
	free(tree->folder);
	free(tree);
}

static void
on_report(struct ev_loop *loop UNUSED, ev_io *watcher, int events UNUSED)
{
	struct tree *tree = CONTAINER_OF(watcher, struct tree, reports);
	struct session *session;
	struct fd_parcel parcel;
	char report;
	ssize_t got = fd_receive(watcher->fd, &report, 1, &parcel);

	if (got <= 0) {
		if (got == 0 || errno != EAGAIN)
			destroy(tree);
	} else if (report == TREE_WORKER_CALL && parcel.count == 1) {
		worker_calls_accept(&tree->worker_calls, parcel.fds[0]);
	} else if (report == TREE_MOUNTED) {
		TAILQ_FOREACH (session, &sessions, entry)
			if (user_of(session, tree))
				session->options.documents.is_mounted = true;
	}
}

static void
on_ended(struct subprocess *process)
{
	char *how = subprocess_describe_end(process);

	if (process->fault)
		log_warning("the program \"library-tree\" %s", how);
	free(how);
}

static bool
spawn_program(struct tree *tree, const struct session_options *options, int sandbox, int supervisor,
              struct buf *why)
{
	const int fds[TREE_FDS] = {
	    -1, -1, 2, [TREE_SANDBOX_FD] = sandbox, [TREE_SUPERVISOR_FD] = supervisor};
	char *library = options->documents.filter ? documents_library(why) : NULL;
	struct strlist argv = {0};

	if (options->documents.filter && !library)
		return false;
	strlist_adopt(&argv, path_in_prefix("lib/cellar/library-tree"));
	strlist_add(&argv, options->launch.isolation == ISOLATION_NAMESPACES ? "mount" : "write");
	strlist_add(&argv, options->launch.folder);
	strlist_adopt(&argv, xasprintf("%" PRId64, settings.documents_mb));
	if (library) {
		strlist_adopt(&argv, library);
		strlist_add(&argv, options->documents.filter);
	}
	bool ok = subprocess_spawn(&tree->process, &(struct spawn){argv.items, NULL, fds, TREE_FDS,
	                                                           .orphan_signal = SIGKILL}) ||
	          fail(why, "cannot run %s: %m", argv.items[0]);

	strlist_free(&argv);
	return ok;
}

static struct tree *
create(const char *folder, int socket)
{
	struct tree *tree = xcalloc(1, sizeof(*tree));

	tree->folder = xstrdup(folder);
	tree->worker_calls.arrived = on_worker_call;
	subprocess_init(&tree->process, on_ended);
	ev_io_init(&tree->reports, on_report, socket, EV_READ);
	/* TREE_MOUNTED is sent before the kernel is ready, and must be read in that order too. */
	ev_set_priority(&tree->reports, EV_MAXPRI);
	ev_io_start(EV_DEFAULT, &tree->reports);
	return tree;
}

/*
 * Starts library-tree for a session's next kernel, and returns the socket to send with the launch.
 * If the program cannot start, the socket carries the reason. Gives -1 if no socket can be made.
 * The program ends by itself, when the kernel and its copies have ended.
 */
static int
tree_start(struct session_options *options)
{
	int sandbox[2], reports[2] = {-1, -1};
	struct buf refusal = {0};

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sandbox) < 0)
		return -1;
	options->documents.is_mounted = false;
	buf_add_char(&refusal, ERROR_LIMIT);
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, reports) < 0 ||
	    !fd_set_nonblocking(reports[0])) {
		fail(&refusal, "cannot serve the documents: %m");
	} else {
		struct tree *tree = create(options->launch.folder, reports[0]);

		reports[0] = -1;
		if (!spawn_program(tree, options, sandbox[1], reports[1], &refusal))
			destroy(tree);
	}
	if (refusal.len > 1 && fd_send(sandbox[1], refusal.data, refusal.len, NULL) < 0)
		log_warning("%s", buf_string(&refusal) + 1);
	fd_close(&reports[0]);
	fd_close(&reports[1]);
	fd_close(&sandbox[1]);
	buf_free(&refusal);
	return sandbox[0];
}

REGISTER(documents, kernel_register_documents(tree_start));
