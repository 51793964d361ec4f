/* The supervisor: see supervisor(1). Start-up reads from top to bottom. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/log.h"
#include "common/path.h"
#include "common/spawn.h"
#include "supervisor/backend/remote_sandbox.h"
#include "supervisor/base/home.h"
#include "supervisor/config/options.h"
#include "supervisor/config/remote_settings.h"
#include "supervisor/config/settings.h"
#include "supervisor/daemon/daemon.h"
#include "supervisor/daemon/dispatch.h"
#include "supervisor/kernel/spare.h"
#include "supervisor/net/listener.h"
#include "supervisor/permissions/approvals.h"
#include "supervisor/permissions/authority.h"
#include "supervisor/remote/durable.h"
#include "supervisor/sandbox/confinement.h"
#include "supervisor/session/catalog.h"
#include "supervisor/session/registry.h"

static int failure_status = EXIT_FAILURE;

static bool
prepare_process(const struct options *options, struct buf *why)
{
	/* As a subreaper, so that the keepers of a template that has gone are still reaped. */
	if (!spawn_reset_signals() || signal(SIGPIPE, SIG_IGN) == SIG_ERR ||
	    !spawn_raise_file_limit() || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 ||
	    !ev_default_loop(EVFLAG_NOENV))
		return fail(why, "cannot set up the process: %m" SEE_RUNBOOK("out-of-resources"));
	daemon_catch_signals(options);
	return true;
}

static bool
check_audit(const struct options *options, struct buf *why)
{
	int status = authority_check_audit(options->accept_break, why);

	failure_status = status ?: failure_status;
	return status == EXIT_SUCCESS;
}

/* Loads what an earlier supervisor on this home has left: durable and stored sessions. */
static bool
load_home_state(const struct options *options, const struct places *places, struct buf *why)
{
	if (!check_audit(options, why))
		return false;
	/* In this order, one step or the other finds a session that is closing with `keep`. */
	durable_adopt(options, places);
	return catalog_load(remote_sandboxes_reap, why);
}

static bool
serve_durable(const struct options *options, struct buf *why)
{
	struct strlist hidden = {0};
	struct buf packed = {0};

	if (!file_read_fd(DURABLE_HIDDEN_FD, MIB, &packed) || close(DURABLE_HIDDEN_FD) < 0)
		return fail(why, "--hold is for the supervisor's own use");
	strlist_split(&hidden, packed.data, packed.len, '\0');
	for (size_t i = 0; i < hidden.count; i++)
		home_hide(hidden.items[i]);
	strlist_free(&hidden);
	buf_free(&packed);

	char *socket = durable_socket_in_home(settings.home, options->durable);
	bool ok = prepare_process(options, why) &&
	          home_open_durable(settings.home, options->durable, why) &&
	          listeners_take_over(DURABLE_LISTENER_FD, socket, dispatch_line, why);

	free(socket);
	if (!ok)
		return false;
	confinement_configure();
	daemon_run();
	return true;
}

/* An adopted session's sandbox may predate the sockets' folder, and so not hide that folder. */
static bool
is_in_adopted_sandbox(const char *path)
{
	char *absolute = path_absolute(NULL, path), *real = path_resolve_existing(absolute);
	const struct session *session;
	bool is_shown = false;

	TAILQ_FOREACH (session, &sessions, entry)
		is_shown |= session->options.launch.workspace &&
		            path_is_within(real, session->options.launch.workspace);
	for (size_t i = 0; registry_count() > 0 && i < settings.read_only.count; i++) {
		char *shown = path_resolve_existing(settings.read_only.items[i]);

		is_shown |= path_is_within(real, shown);
		free(shown);
	}
	free(real);
	free(absolute);
	return is_shown;
}

static bool
serve_sockets(const struct options *options, struct buf *why)
{
	struct places places;

	if (!places_find(settings.home, &places, why))
		return false;
	bool ok = listeners_prepare(&places, options->socket, why) &&
	          prepare_process(options, why) && home_open(&places, why) &&
	          load_home_state(options, &places, why) &&
	          listeners_open(dispatch_line, is_in_adopted_sandbox, why);

	places_free(&places);
	if (ok) {
		confinement_configure();
		spares_start();
		daemon_run();
	}
	listeners_close();
	return ok;
}

static void
on_owner_gone(struct watch *watch UNUSED)
{
	daemon_stop("its client has gone");
}

static bool
open_stdio_home(const struct options *options, struct buf *why)
{
	struct places places;

	/* Ignore a configuration file's home: the daemon uses that home, and has its lock. */
	if (!options->home || options->is_guest)
		return home_open_private(why) && check_audit(options, why);
	if (!places_find(settings.home, &places, why))
		return false;
	bool ok = home_open(&places, why) && load_home_state(options, &places, why);
	places_free(&places);
	return ok;
}

static bool
serve_stdio(const struct options *options, struct buf *why)
{
	static struct watch owner_gone;

	if (!prepare_process(options, why) || !open_stdio_home(options, why))
		return false;

	int flags = fcntl(STDOUT_FILENO, F_GETFL);
	int in = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0),
	    out = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	if (flags < 0 || in < 0 || out < 0 || !fd_set_nonblocking(out))
		return fail(why, "cannot use standard input and output: %m");

	struct connection *owner = connection_open(in, out, ROLE_OWNER, dispatch_line);
	approvals_set_sole_approver(owner);
	/* On a backend's link, the end of input means that nobody reads answers either. */
	connection_watch(owner, options->relay ? CONNECTION_INPUT_ENDED : CONNECTION_GONE,
	                 &owner_gone, on_owner_gone);
	confinement_configure();
	daemon_run();

	/* A terminal, or a shell's pipe, is shared with other processes, so restore its flags. */
	return fcntl(STDOUT_FILENO, F_SETFL, flags) == 0 ||
	       fail(why, "cannot restore standard output: %m");
}

int
main(int argc, char **argv)
{
	static struct options options;
	struct buf why = {0};
	bool ok;

	if (!fd_ensure_standard())
		return 1;
	options_parse(argc, argv, &options);
	if (options.relay && !(options.config = remote_settings_receive(&why)))
		fatal("%s", buf_string(&why));
	if (!settings_load(&options, &settings, &why))
		fatal("%s" SEE_RUNBOOK("bad-configuration"), buf_string(&why));
	if (options.mode == MODE_CHECK_CONFIG)
		return 0;

	if (options.mode == MODE_HOLD)
		ok = serve_durable(&options, &why);
	else if (options.mode == MODE_LISTEN)
		ok = serve_sockets(&options, &why);
	else
		ok = serve_stdio(&options, &why);
	home_close();
	if (!ok)
		log_warning("%s", buf_string(&why));
	buf_free(&why);
	return ok ? EXIT_SUCCESS : failure_status;
}
