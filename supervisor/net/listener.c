#include "supervisor/net/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/log.h"
#include "common/path.h"
#include "protocol/errors.h"
#include "supervisor/base/home.h"
#include "supervisor/base/path_watch.h"
#include "supervisor/base/reserve.h"
#include "supervisor/net/peer.h"
#include "supervisor/net/socket_file.h"

/* Descriptors that clients cannot take: for the admin socket, and for replacing a kernel. */
#define RESERVED_FDS 16

/* A killed supervisor's socket lives on for a moment in a child that it had just forked. */
#define LINGERING_MS 1000

#define RETRY_SECONDS 0.1
#define WARNING_INTERVAL_SECONDS 60
#define ACCEPTS_PER_TURN 16

struct listener {
	const char *name;
	enum role role;
	int fd;
	struct socket_file file; /* with no path if this listener is not in use */
	bool is_inherited;
	bool may_be_seen; /* a sandbox may see the file, since it hides only what predates it */
	char *last_error; /* why the socket cannot be made, as last logged */
	struct listener *in_home;
	ev_io watcher;
	ev_timer retry;
};

/* The admin socket is made first, so that it exists by the time a client is served. */
static struct listener listeners[] = {
    {"admin", ROLE_ADMIN, .fd = -1, .in_home = &listeners[2]},
    {"client", ROLE_CLIENT, .fd = -1, .in_home = &listeners[3]},
    {"admin", ROLE_ADMIN, .fd = -1},
    {"client", ROLE_CLIENT, .fd = -1},
};
static struct listener *const admin = &listeners[0], *const client = &listeners[1];
static struct listener *const listeners_end = listeners + COUNT_OF(listeners);
static line_handler *handler;
static bool has_reserve;

static bool
has_spare_descriptors(int any)
{
	int lowest_free = fcntl(any, F_DUPFD_CLOEXEC, 0);
	struct rlimit limit;
	bool enough = lowest_free >= 0 && getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
	              (rlim_t)lowest_free + RESERVED_FDS < limit.rlim_cur;

	fd_close(&lowest_free);
	errno = EMFILE;
	return enough;
}

/* Stops accepting until the retry timer fires. New clients wait in the socket's backlog. */
static void
pause_accepting(struct listener *listener)
{
	static double last_warning;

	if (ev_now(EV_DEFAULT) - last_warning > WARNING_INTERVAL_SECONDS) {
		last_warning = ev_now(EV_DEFAULT);
		log_warning("cannot accept a connection: %m" SEE_RUNBOOK("out-of-resources"));
	}
	ev_io_stop(EV_DEFAULT, &listener->watcher);
	ev_timer_again(EV_DEFAULT, &listener->retry);
}

static void
on_retry(struct ev_loop *loop, ev_timer *timer, int events UNUSED)
{
	ev_timer_stop(loop, timer);
	ev_io_start(loop, &CONTAINER_OF(timer, struct listener, retry)->watcher);
}

#define REFUSAL(message)                                                                           \
	"{\"type\":\"response\",\"id\":null,\"ok\":false,\"error\":{\"code\":\"forbidden\","       \
	"\"message\":\"" message SEE_RUNBOOK("socket-forbidden") "\"}}\n"

static void
admit(const struct listener *listener, int fd)
{
	struct ucred peer = {.uid = (uid_t)-1};
	socklen_t size = sizeof(peer);
	bool is_ours =
	    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();

	if (is_ours && (!listener->may_be_seen || peer_is_outside_sandboxes(peer.pid))) {
		connection_open(fd, fd, listener->role, handler)->peer = peer.pid;
		return;
	}
	const char *refusal = is_ours ? REFUSAL("this supervisor does not serve sandboxed cells")
	                              : REFUSAL("this supervisor serves another user");

	log_warning("refused uid %u (pid %d%s) on the %s socket" SEE_RUNBOOK("socket-forbidden"),
	            peer.uid, peer.pid, is_ours ? ", which is in a sandbox or has gone" : "",
	            listener->name);
	/* Best effort: the peer may have gone. */
	(void)fd_send(fd, refusal, strlen(refusal), NULL);
	fd_close(&fd);
}

static void
on_acceptable(struct ev_loop *loop UNUSED, ev_io *watcher, int events UNUSED)
{
	struct listener *listener = CONTAINER_OF(watcher, struct listener, watcher);

	for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
		int fd = listener->role == ROLE_ADMIN || has_spare_descriptors(listener->fd)
		             ? accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC)
		             : -1;

		if (fd < 0) {
			if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED)
				pause_accepting(listener);
			return;
		}
		admit(listener, fd);
	}
}

/* Without FileDescriptorName=, systemd names a socket after its unit. */
static bool
inherit(int fd, const char *name, struct buf *why)
{
	struct sockaddr_un address = {0};
	socklen_t size = sizeof(address) - 1;

	if (sd_is_socket_unix(fd, SOCK_STREAM, 1, NULL, 0) <= 0)
		return fail(
		    why,
		    "the inherited \"%s\" is not a listening UNIX stream socket" SOCKET_UNUSABLE,
		    name);
	if (getsockname(fd, (struct sockaddr *)&address, &size) < 0 || !fd_set_nonblocking(fd))
		return fail(why, "cannot use the inherited socket \"%s\": %m" SOCKET_UNUSABLE,
		            name);

	bool is_admin =
	    strcmp(name, "admin") == 0 || strstr(name, "-admin") ||
	    (strcmp(name, "client") != 0 && strcmp(address.sun_path, admin->file.path) == 0);
	struct listener *listener = is_admin ? admin : client;

	if (listener->fd >= 0)
		return fail(why,
		            "inherited two %s sockets: name one \"client\" and one "
		            "\"admin\"" SOCKET_UNUSABLE,
		            listener->name);
	listener->fd = fd;
	listener->is_inherited = true;
	replace_string(&listener->file.path, xstrdup(address.sun_path));
	return true;
}

/* The runtime folder is removed at logout, and the next login may have another folder, or none. */
static void
add_socket_in_home(const struct listener *listener, const char *path)
{
	if (!listener->is_inherited && listener->file.run && strcmp(listener->file.path, path) != 0)
		socket_file_init(&listener->in_home->file, path, true);
}

bool
listeners_prepare(const struct places *places, const char *client_socket, struct buf *why)
{
	char **names = NULL;
	int count = sd_listen_fds_with_names(true, &names);
	bool ok = count >= 0 || fail(why, "cannot take sockets from systemd: %s" SOCKET_UNUSABLE,
	                             strerror(-count));
	struct places in_home;

	if (client_socket && places_is_like_network_address(client_socket))
		log_warning("--listen %s" NOT_A_NETWORK_ADDRESS, client_socket);
	client_socket = client_socket ?: places->client_socket;
	socket_file_init(&admin->file, places->admin_socket, true);
	socket_file_init(&client->file, client_socket,
	                 strcmp(client_socket, places->client_socket) == 0);
	for (int i = 0; i < count; i++) {
		ok = ok && inherit(SD_LISTEN_FDS_START + i, names[i], why);
		free(names[i]);
	}
	free(names);
	places_in_home(places, &in_home);
	add_socket_in_home(admin, in_home.admin_socket);
	add_socket_in_home(client, in_home.client_socket);
	places_free(&in_home);
	return ok && socket_file_fits(&admin->file, why) && socket_file_fits(&client->file, why);
}

static void
begin_accepting(struct listener *listener)
{
	ev_io_init(&listener->watcher, on_acceptable, listener->fd, EV_READ);
	ev_timer_init(&listener->retry, on_retry, 0, RETRY_SECONDS);
	ev_io_start(EV_DEFAULT, &listener->watcher);
}

/* Accepts the clients in the backlog, which may have sent requests that deserve an answer. */
static void
admit_waiting(const struct listener *listener)
{
	int fd;

	for (int i = 0; i <= SOMAXCONN &&
	                (fd = accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC)) >= 0;
	     i++)
		admit(listener, fd);
}

static void
close_listener(struct listener *listener)
{
	ev_io_stop(EV_DEFAULT, &listener->watcher);
	ev_timer_stop(EV_DEFAULT, &listener->retry);
	socket_file_remove(&listener->file);
	/* The next supervisor serves the backlog of an inherited socket. */
	if (listener->fd >= 0 && !listener->is_inherited)
		admit_waiting(listener);
	fd_close(&listener->fd);
}

static bool
is_made_here(const struct listener *listener)
{
	return listener->file.path && !listener->is_inherited;
}

static void
log_error_once(struct listener *listener, struct buf *why)
{
	if (!listener->last_error || strcmp(listener->last_error, buf_string(why)) != 0)
		log_warning("not listening on %s: %s", listener->file.path, buf_string(why));
	replace_string(&listener->last_error, buf_take(why));
}

/* Returns whether to check again: see path_watch.h. */
static bool
remake(struct listener *listener, bool has_lock)
{
	struct buf why = {0};
	bool is_shortage = false;

	close_listener(listener);
	if (!socket_file_has_base(&listener->file))
		fail(&why,
		     "%s is gone; the socket is made when that folder is back" SOCKET_UNUSABLE,
		     listener->file.base);
	else if (!has_lock)
		fail(&why, "the home is gone, or another supervisor has its lock" SOCKET_UNUSABLE);
	else if ((listener->fd = socket_file_listen(&listener->file, 0, &why)) < 0)
		is_shortage = file_is_disk_full(errno) || errno == EMFILE || errno == ENFILE ||
		              errno == ENOMEM;
	if (listener->fd < 0) {
		log_error_once(listener, &why);
		return is_shortage;
	}
	log_info("made the socket %s again", listener->file.path);
	replace_string(&listener->last_error, NULL);
	listener->may_be_seen = true;
	begin_accepting(listener);
	return true;
}

static bool
remake_lost(void)
{
	bool has_lock = home_keep_lock(), must_check_again = false;

	for (struct listener *listener = admin; listener < listeners_end; listener++)
		if (is_made_here(listener) && !socket_file_is_intact(&listener->file))
			must_check_again |= remake(listener, has_lock);
	return must_check_again;
}

static void
begin_serving(void)
{
	struct strlist paths = {0};

	strlist_adopt(&paths, home_lock_path());
	for (struct listener *listener = admin; listener < listeners_end; listener++) {
		home_hide(listener->file.path);
		if (is_made_here(listener))
			strlist_adopt(&paths, path_absolute(NULL, listener->file.path));
		if (listener->fd >= 0)
			begin_accepting(listener);
	}
	path_watch_start(&paths, remake_lost);
	strlist_free(&paths);
}

static bool
make_socket(struct listener *listener, struct buf *why)
{
	do {
		buf_clear(why);
		listener->fd = socket_file_listen(&listener->file, LINGERING_MS, why);
	} while (listener->fd < 0 && file_is_disk_full(errno) && has_reserve && reserve_spend());
	return listener->fd >= 0;
}

/* A failure is only logged: this socket is optional, and the home's path may be too long. */
static void
make_socket_in_home(struct listener *listener)
{
	struct buf why = {0};

	if (listener->file.path && !make_socket(listener, &why))
		log_error_once(listener, &why);
	buf_free(&why);
}

bool
listeners_open(line_handler *handle, bool (*is_in_sandbox)(const char *path), struct buf *why)
{
	handler = handle;
	has_reserve = true;
	for (struct listener *listener = admin; listener <= client; listener++) {
		make_socket_in_home(listener->in_home);
		if (listener->is_inherited || make_socket(listener, why))
			continue;
		/* A shell that has outlived its login still names that login's folder. */
		if (listener->in_home->fd < 0 || socket_file_has_base(&listener->file))
			return false;
		log_error_once(listener, why);
	}
	for (struct listener *listener = admin; listener < listeners_end; listener++)
		listener->may_be_seen = listener->file.path && is_in_sandbox(listener->file.path);
	reserve_fill();
	begin_serving();
	return true;
}

bool
listeners_take_over(int fd, const char *path_in_home, line_handler *handle, struct buf *why)
{
	handler = handle;
	if (!inherit(fd, "client", why))
		return false;
	char *path = client->file.path;

	socket_file_init(&client->file, path, true);
	free(path);
	client->is_inherited = false;
	/* A file that has gone already is made again. */
	(void)socket_file_claim(&client->file);
	add_socket_in_home(client, path_in_home);
	make_socket_in_home(client->in_home);
	/* The main supervisor's sandboxes predate these sockets, so cannot hide them. */
	client->may_be_seen = client->in_home->may_be_seen = true;
	begin_serving();
	return true;
}

const char *
listeners_address(void)
{
	return (client->fd >= 0 ? client : client->in_home)->file.path;
}

void
listeners_close(void)
{
	path_watch_stop();
	for (struct listener *listener = admin; listener < listeners_end; listener++)
		close_listener(listener);
	/* The sockets' inodes have just come free. */
	if (has_reserve)
		reserve_fill();
}
