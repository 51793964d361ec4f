#include "supervisor/net/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/log.h"
#include "common/path.h"
#include "protocol/errors.h"
#include "supervisor/home.h"
#include "supervisor/kernel/confinement.h"

#define UNUSABLE SEE_RUNBOOK("socket-unusable")

/* Descriptors that clients cannot take: for the admin socket, and for replacing a kernel. */
#define RESERVED_FDS 16

#define LINGERING_MS 1000
#define RETRY_SECONDS 0.1
#define COMPLAINT_INTERVAL_SECONDS 60
#define ACCEPTS_PER_TURN 16

struct listener {
	const char *name;
	enum role role;
	int fd;
	char *path;
	bool in_own_folder;
	ino_t made; /* the socket file, if it was made here */
	ev_io watcher;
	ev_timer retry;
};

/* The admin socket is first, so that it is there once a client has been served. */
static struct listener listeners[] = {{"admin", ROLE_ADMIN, .fd = -1},
                                      {"client", ROLE_CLIENT, .fd = -1}};
static struct listener *const admin = &listeners[0], *const client = &listeners[1];
static line_handler *handler;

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

/* New clients wait in the socket's backlog meanwhile. */
static void
rest(struct listener *listener)
{
	static double last_complaint;

	if (ev_now(EV_DEFAULT) - last_complaint > COMPLAINT_INTERVAL_SECONDS) {
		last_complaint = ev_now(EV_DEFAULT);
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

static void
admit(const struct listener *listener, int fd)
{
	static const char refusal[] =
	    "{\"type\":\"response\",\"id\":null,\"ok\":false,\"error\":{\"code\":\"forbidden\","
	    "\"message\":\"this supervisor serves another user" SEE_RUNBOOK(
	        "socket-forbidden") "\"}}\n";
	struct ucred peer = {.uid = (uid_t)-1};
	socklen_t size = sizeof(peer);

	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid()) {
		connection_open(fd, fd, listener->role, handler)->peer = peer.pid;
		return;
	}
	log_warning("refused uid %u (pid %d) on the %s socket" SEE_RUNBOOK("socket-forbidden"),
	            peer.uid, peer.pid, listener->name);
	/* A courtesy: the peer may have gone. */
	(void)fd_send(fd, refusal, sizeof(refusal) - 1, NULL);
	fd_close(&fd);
}

static void
on_caller(struct ev_loop *loop UNUSED, ev_io *watcher, int events UNUSED)
{
	struct listener *listener = CONTAINER_OF(watcher, struct listener, watcher);

	for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
		int fd = listener == admin || has_spare_descriptors(listener->fd)
		             ? accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC)
		             : -1;

		if (fd < 0) {
			if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED)
				rest(listener);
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
		return fail(why,
		            "the inherited \"%s\" is not a listening UNIX stream socket" UNUSABLE,
		            name);
	if (getsockname(fd, (struct sockaddr *)&address, &size) < 0 || !fd_set_nonblocking(fd))
		return fail(why, "cannot use the inherited socket \"%s\": %m" UNUSABLE, name);

	bool is_admin = strcmp(name, "admin") == 0 || strstr(name, "-admin") ||
	                (strcmp(name, "client") != 0 && strcmp(address.sun_path, admin->path) == 0);
	struct listener *listener = is_admin ? admin : client;

	if (listener->fd >= 0)
		return fail(
		    why, "inherited two %s sockets: name one \"client\" and one \"admin\"" UNUSABLE,
		    listener->name);
	listener->fd = fd;
	replace_string(&listener->path, xstrdup(address.sun_path));
	return true;
}

bool
listeners_prepare(const struct places *places, const char *client_socket, struct buf *why)
{
	const size_t longest = sizeof(((struct sockaddr_un *)0)->sun_path) - 1;
	char **names = NULL;
	int count = sd_listen_fds_with_names(true, &names);
	bool ok = count >= 0 ||
	          fail(why, "cannot take sockets from systemd: %s" UNUSABLE, strerror(-count));

	admin->path = xstrdup(places->admin_socket);
	admin->in_own_folder = true;
	client->path = xstrdup(client_socket ? client_socket : places->client_socket);
	client->in_own_folder = strcmp(client->path, places->client_socket) == 0;
	for (int i = 0; i < count; i++) {
		ok = ok && inherit(SD_LISTEN_FDS_START + i, names[i], why);
		free(names[i]);
	}
	free(names);
	for (size_t i = 0; ok && i < COUNT_OF(listeners); i++)
		if (strlen(listeners[i].path) > longest)
			ok = fail(
			    why,
			    "the socket path %s is too long: %zu bytes, of at most %zu" UNUSABLE,
			    listeners[i].path, strlen(listeners[i].path), longest);
	return ok;
}

static bool
make_folder(const struct listener *listener, const struct places *places, struct buf *why)
{
	char *path = path_absolute(NULL, listener->path), *folder = path_parent(path);
	bool ok = listener->in_own_folder
	              ? home_secure_folder(places->run, why) && home_secure_folder(folder, why)
	              : file_make_folders(folder, 0700) ||
	                    fail(why, "cannot make the folder %s: %m" UNUSABLE, folder);

	free(path);
	free(folder);
	return ok;
}

/* If so, waits that long for it to hang up. If not, errno says why. */
static bool
is_listening(const struct sockaddr_un *address, int wait_ms)
{
	int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	bool is_connected =
	    probe >= 0 && connect(probe, (const struct sockaddr *)address, sizeof(*address)) == 0;
	bool is_full = !is_connected && errno == EAGAIN;

	if (is_connected && poll(&(struct pollfd){.fd = probe}, 1, wait_ms) < 0)
		log_warning("cannot wait on %s: %m", address->sun_path);
	fd_close(&probe);
	return is_connected || is_full;
}

/* Only a socket of ours that nobody listens on is removed. */
static bool
clear_path(const struct sockaddr_un *address, struct buf *why)
{
	const char *path = address->sun_path;
	struct stat status;

	if (lstat(path, &status) < 0)
		return errno == ENOENT || fail(why, "cannot look at %s: %m" UNUSABLE, path);
	if (!S_ISSOCK(status.st_mode))
		return fail(why, "%s exists and is not a socket" UNUSABLE, path);
	if (status.st_uid != geteuid())
		return fail(why, "the socket %s belongs to another user" UNUSABLE, path);

	/* A killed supervisor's socket lives on for a moment in a child that it had just forked. */
	if (is_listening(address, LINGERING_MS) && is_listening(address, 0))
		return fail(why, "already running: %s is in use" SEE_RUNBOOK("already-running"),
		            path);
	return (errno == ECONNREFUSED && unlink(path) == 0) ||
	       fail(why, "cannot replace the socket %s: %m" UNUSABLE, path);
}

static bool
make_socket(struct listener *listener, struct buf *why)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	struct stat status;

	memcpy(address.sun_path, listener->path, strlen(listener->path));
	if (!clear_path(&address, why))
		return false;
	listener->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	/* The file takes the socket's mode, so it is never more open than this. */
	if (listener->fd < 0 || fchmod(listener->fd, 0600) < 0 ||
	    bind(listener->fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    lstat(listener->path, &status) < 0)
		return fail(why, "cannot make the socket %s: %m" UNUSABLE, listener->path);
	listener->made = status.st_ino;
	return listen(listener->fd, SOMAXCONN) == 0 ||
	       fail(why, "cannot listen on %s: %m" UNUSABLE, listener->path);
}

static void
begin_accepting(struct listener *listener)
{
	confinement_hide(listener->path);
	ev_io_init(&listener->watcher, on_caller, listener->fd, EV_READ);
	ev_timer_init(&listener->retry, on_retry, 0, RETRY_SECONDS);
	ev_io_start(EV_DEFAULT, &listener->watcher);
}

bool
listeners_open(const struct places *places, line_handler *handle, struct buf *why)
{
	handler = handle;
	for (struct listener *listener = admin; listener <= client; listener++) {
		if (listener->fd < 0 &&
		    !(make_folder(listener, places, why) && make_socket(listener, why)))
			return false;
		begin_accepting(listener);
	}
	return true;
}

bool
listeners_take_over(int fd, line_handler *handle, struct buf *why)
{
	struct stat status;

	handler = handle;
	if (!inherit(fd, "client", why))
		return false;
	if (lstat(client->path, &status) == 0)
		client->made = status.st_ino;
	begin_accepting(client);
	return true;
}

const char *
listeners_address(void)
{
	return client->path;
}

/* To a client in the backlog, what it has sent is an open request like any other. */
static void
admit_waiting(const struct listener *listener)
{
	int fd;

	for (int i = 0; i <= SOMAXCONN &&
	                (fd = accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC)) >= 0;
	     i++)
		admit(listener, fd);
}

void
listeners_close(void)
{
	struct stat status;

	for (struct listener *listener = admin; listener <= client; listener++) {
		ev_io_stop(EV_DEFAULT, &listener->watcher);
		ev_timer_stop(EV_DEFAULT, &listener->retry);
		if (listener->made && lstat(listener->path, &status) == 0 &&
		    status.st_ino == listener->made && unlink(listener->path) < 0)
			log_warning("cannot remove %s: %m", listener->path);
		/* Those who wait on an inherited socket are served by the next supervisor. */
		if (listener->made)
			admit_waiting(listener);
		listener->made = 0;
		fd_close(&listener->fd);
	}
}
