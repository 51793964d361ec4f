#include "worker/forker.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <stdnoreturn.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/landlock.h"
#include "common/log.h"
#include "protocol/link.h"
#include "worker/lost_files.h"
#include "worker/pair.h"
#include "worker/sandbox/entry.h"
#include "worker/sandbox/inherited.h"

/* Above the descriptors that cells usually open or close by number. */
#define LOWEST_CHANNEL_FD 60

bool
forker_prepare(struct buf *why)
{
	char version;

	/* A direct start's socket is closed by now, with nothing unread. */
	if (recv(TEMPLATE_CONTROL_FD, &version, 1, MSG_DONTWAIT) != 1)
		return fail(why, "only the supervisor can start a kernel");
	if (version != SETUP_VERSION)
		return fail(why,
		            "Cellar has been upgraded under this session's supervisor; close "
		            "the session with `keep`, restart the supervisor, and open it again");
	for (int fd = TEMPLATE_CONTROL_FD; fd < TEMPLATE_FDS; fd++)
		if (fcntl(fd, F_SETFD, FD_CLOEXEC) < 0)
			return fail(why, "cannot keep descriptor %d: %m", fd);
	return true;
}

static noreturn void
give_up(const struct fd_parcel *order, enum error_code code, struct buf *why)
{
	link_report_failure(order->fds[LAUNCH_LINK], code, buf_string(why));
	_exit(1);
}

static void
watch_for_lost_files(const struct launch *launch)
{
	if (!launch->workspace || launch->isolation == ISOLATION_NONE)
		return;
	char *home = launch_path(launch, FOLDER_HOME), *tmp = launch_path(launch, FOLDER_TMP);

	lost_files_watch_private(home, tmp);
	if (launch_private_parent(launch))
		lost_files_watch(launch_private_parent(launch));
	free(home);
	free(tmp);
}

/* Runs in a new descendant of the template, and returns in the worker. */
static int
start_session(const struct setup *setup, struct fd_parcel *order, uid_t uid, gid_t gid)
{
	enum isolation isolation = setup->launch.isolation;
	bool has_keeper = isolation == ISOLATION_NAMESPACES || setup->is_direct;
	struct link_message started = {.type = LINK_STARTED, .cutoff.pid = getpid()};
	struct buf why = {0};
	enum error_code code;

	if (close(TEMPLATE_CONTROL_FD) < 0 || signal(SIGCHLD, SIG_DFL) == SIG_ERR ||
	    (has_keeper ? setpgid(0, 0) : setsid()) < 0)
		fatal("cannot set up a kernel: %m");
	if ((code = entry_finish(setup, order, uid, gid, &why)))
		give_up(order, code, &why);
	watch_for_lost_files(&setup->launch);
	if (!has_keeper)
		pair_split(order, NULL, "first", fork);

	int channel = fcntl(order->fds[LAUNCH_CHANNEL], F_DUPFD_CLOEXEC, LOWEST_CHANNEL_FD);

	if (channel < 0 || dup2(order->fds[LAUNCH_STDOUT], STDOUT_FILENO) < 0 ||
	    dup2(order->fds[LAUNCH_STDERR], STDERR_FILENO) < 0 || !pair_pin_keeper(isolation) ||
	    close(TEMPLATE_KEEPER_FD) < 0) {
		fail(&why,
		     "cannot set up the kernel's process: %m" SEE_RUNBOOK("out-of-resources"));
		give_up(order, ERROR_LIMIT, &why);
	}
	/* Under namespaces the keeper is PID 1, which ignores its own namespace's signals. */
	if (isolation == ISOLATION_LANDLOCK && !landlock_scope_signals(&why))
		give_up(order, ERROR_SANDBOX_FAILED, &why);
	if (has_keeper && !link_send(order->fds[LAUNCH_LINK], &started))
		_exit(1);
	fd_parcel_close(order);
	return channel;
}

static bool
fork_for(const struct setup *setup, const struct fd_parcel *order)
{
	if (setup->launch.isolation == ISOLATION_NAMESPACES && !setup->is_direct)
		return entry_fork(order, setup->key);

	pid_t parent = getpid(), child = fork();

	if (child < 0)
		pair_report_no_fork(order);
	if (child == 0 && setup->is_direct)
		pair_await_adoption(parent);
	return child == 0;
}

/* The next worker inherits this memory, and must not learn the key or another session's folder. */
static void
forget(struct setup *setup)
{
	explicit_bzero(&setup->key, sizeof(setup->key));
	setup_free(setup);
}

/* After a direct start nobody listens. */
static bool
announce(const struct strlist *sources)
{
	struct buf message = {0};

	buf_add_char(&message, '\0');
	for (size_t i = 0; i < sources->count; i++)
		if (message.len + strlen(sources->items[i]) < ORDER_MAX_BYTES)
			buf_add(&message, sources->items[i], strlen(sources->items[i]) + 1);

	bool ok =
	    fd_send(TEMPLATE_CONTROL_FD, message.data, message.len, NULL) >= 0 || errno == EPIPE;

	buf_free(&message);
	return ok;
}

/* A close with confirmations unread gives ECONNRESET once, ahead of any orders that are left. */
static ssize_t
receive_order(char *message, size_t size, struct fd_parcel *parcel)
{
	ssize_t len = fd_receive(TEMPLATE_CONTROL_FD, message, size, parcel);

	return len < 0 && errno == ECONNRESET
	           ? fd_receive(TEMPLATE_CONTROL_FD, message, size, parcel)
	           : len;
}

int
forker_serve(const struct strlist *sources)
{
	static char message[ORDER_MAX_BYTES];
	uid_t uid = geteuid();
	gid_t gid = getegid();
	struct fd_parcel order;
	struct setup setup;
	ssize_t len;

	inherited_survey();
	/* Keepers report over their links, so their exit statuses are not needed. */
	if (chdir("/") < 0 || signal(SIGCHLD, SIG_IGN) == SIG_ERR || !announce(sources))
		fatal("cannot become a template: %m");

	while ((len = receive_order(message, sizeof(message), &order)) > 0) {
		if (order.count < LAUNCH_FDS || !setup_decode(message, len, &setup))
			fatal("the supervisor is of another version");
		explicit_bzero(message, len);

		int channel =
		    fork_for(&setup, &order) ? start_session(&setup, &order, uid, gid) : -1;

		forget(&setup);
		if (channel >= 0)
			return channel;
		fd_parcel_close(&order);
		/* A supervisor that has closed its end, or does not read it, wants no confirmation.
		 */
		(void)send(TEMPLATE_CONTROL_FD, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
	}
	if (len < 0)
		fatal("cannot hear the supervisor: %m");
	_exit(0);
}
