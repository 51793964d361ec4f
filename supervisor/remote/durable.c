#include "supervisor/remote/durable.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/clock.h"
#include "common/fd.h"
#include "common/log.h"
#include "common/path.h"
#include "common/random.h"
#include "common/spawn.h"
#include "protocol/home_lock.h"
#include "supervisor/base/home.h"
#include "supervisor/base/janitor.h"
#include "supervisor/base/store.h"
#include "supervisor/base/subprocess.h"
#include "supervisor/net/socket_file.h"
#include "supervisor/sandbox/confinement.h"

#define ID_LENGTH 8
#define ADOPTION_SECONDS 10
#define SILENCE_SECONDS 15
#define REAP_SECONDS 3600

/*
 * How long a durable supervisor gets to make its socket again. An older durable supervisor never
 * does, and so delays a start by this long.
 */
#define REMAKE_SECONDS 5
#define REMAKE_POLL_MS 10

static const struct options *command_line;
static char *state;

/* The folders where a durable supervisor listens: runtime, and in the home. They may be equal. */
static char *runs[2];

/* The id of the durable supervisor for new sessions, which stays while `keepalive` is open. */
static char *current;
static struct upstream_user keepalive;

static char *
socket_path(const char *run, const char *id)
{
	return xasprintf("%s/held/%s.sock", run, id);
}

char *
durable_socket_in_home(const char *home, const char *id)
{
	struct places in_home;

	places_in_home(&(struct places){.state = (char *)home}, &in_home);
	char *path = socket_path(in_home.run, id);

	places_free(&in_home);
	return path;
}

static int
connect_in(const char *run, const char *id)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	char *path = socket_path(run, id);
	int fd = -1;

	errno = ENAMETOOLONG;
	if (strlen(path) < sizeof(address.sun_path)) {
		memcpy(address.sun_path, path, strlen(path));
		fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	}
	if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
		fd_close(&fd);
	free(path);
	return fd;
}

/* A failure has the errno of the first socket. */
static int
dial_once(const char *id)
{
	int fd = connect_in(runs[0], id), cause = errno;

	if (fd < 0 && (fd = connect_in(runs[1], id)) < 0)
		errno = cause;
	return fd;
}

static bool
is_serving(const char *id)
{
	char *folder = xasprintf("%s/durable/%s", state, id);
	struct home_owner owner;
	int saved_errno = errno;
	bool serves = home_lock_find_owner(folder, &owner) && owner.is_serving;

	free(folder);
	errno = saved_errno;
	return serves;
}

/*
 * If the sockets have just been removed, this blocks the loop rather than lose the sessions. A
 * socket that is being made again refuses connections between its bind() and its listen().
 */
static int
dial(const char *id)
{
	double deadline = clock_now() + REMAKE_SECONDS;
	int fd;

	while ((fd = dial_once(id)) < 0 && (errno == ENOENT || errno == ECONNREFUSED) &&
	       is_serving(id) && clock_now() < deadline)
		(void)poll(NULL, 0, REMAKE_POLL_MS);
	return fd;
}

/* A durable supervisor keeps the `max_output` that it started with, which may exceed ours. */
static struct upstream *
upstream_on(int socket, const char *cause)
{
	return upstream_open(socket, LARGEST_MAX_OUTPUT, cause);
}

static struct upstream *
upstream_to(const char *id)
{
	int fd = dial(id);

	return upstream_on(fd, fd < 0 ? strerror(errno) : NULL);
}

static void
add_flag(struct strlist *argv, const char *flag, const char *value)
{
	if (value)
		strlist_adopt(argv, xasprintf("%s=%s", flag, value));
}

static void
compose_command(const char *id, struct strlist *argv)
{
	strlist_adopt(argv, path_in_prefix("bin/supervisor"));
	add_flag(argv, "--hold", id);
	add_flag(argv, "--home", state);
	add_flag(argv, "--config", settings.file);
	add_flag(argv, "--python", command_line->python);
	add_flag(argv, "--preload", command_line->preload);
	add_flag(argv, "--sandbox", sandbox_mode_names[settings.sandbox]);
	strlist_adopt(argv, xasprintf("--max-output=%lld", (long long)settings.max_output));
}

/* The socket is made here, so that a connection can be made before the process has started. */
static int
make_listener(const char *id, struct buf *why)
{
	int fd = -1;

	for (size_t i = 0; fd < 0 && i < COUNT_OF(runs); i++) {
		char *path = socket_path(runs[i], id);
		struct socket_file file;

		socket_file_init(&file, path, true);
		if (i == COUNT_OF(runs) - 1 || socket_file_has_base(&file)) {
			buf_clear(why);
			fd = socket_file_listen(&file, 0, why);
		}
		socket_file_free(&file);
		free(path);
	}
	return fd;
}

static bool
spawn_durable(const char *id, const char *folder, struct buf *why)
{
	int listener = make_listener(id, why), hidden = -1, log = -1;

	if (listener < 0)
		return false;
	char *log_path = xasprintf("%s/log", folder);
	struct strlist argv = {0};
	struct buf paths = {0};
	struct subprocess process;

	compose_command(id, &argv);
	strlist_pack(confinement_hidden(), &paths);
	bool ok = (hidden = fd_of_memory(paths.data, paths.len)) >= 0 &&
	          (log = open(log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600)) >= 0;
	const int fds[] = {-1, -1,
	                   log, [DURABLE_LISTENER_FD] = listener, [DURABLE_HIDDEN_FD] = hidden};

	subprocess_init(&process, NULL);
	ok = (ok && subprocess_spawn(&process, &(struct spawn){argv.items, NULL, fds, COUNT_OF(fds),
	                                                       .orphan_signal = 0})) ||
	     fail(why, "it cannot be started: %m");
	/* A durable supervisor has the user's sessions, so is never killed, even if stalled. */
	subprocess_clear(&process);
	fd_close(&listener);
	fd_close(&hidden);
	fd_close(&log);
	strlist_free(&argv);
	buf_free(&paths);
	free(log_path);
	return ok;
}

static bool
start_durable(const char *id, struct buf *why)
{
	char *folder = xasprintf("%s/durable/%s", state, id);
	bool ok = home_secure_folder(folder, why) && spawn_durable(id, folder, why);

	if (ok)
		log_info("durable sessions are kept in %s", folder);
	free(folder);
	return ok;
}

void
durable_retire(void)
{
	upstream_leave(&keepalive);
	replace_string(&current, NULL);
}

static void
on_keepalive_lost(struct upstream_user *user UNUSED)
{
	durable_retire();
}

static struct upstream *
upstream_to_current(void)
{
	/* The current supervisor may have died too recently for `keepalive` to show the loss. */
	int socket = current ? dial(current) : -1;
	char id[ID_LENGTH + 1];
	struct buf why = {0};

	if (socket >= 0)
		return upstream_on(socket, NULL);
	if (current && (errno == EMFILE || errno == ENFILE))
		return upstream_on(-1, strerror(errno));
	durable_retire();
	random_hex(id, sizeof(id));
	if (!start_durable(id, &why)) {
		struct upstream *lost = upstream_on(-1, buf_string(&why));

		buf_free(&why);
		return lost;
	}
	current = xstrdup(id);
	keepalive.lost = on_keepalive_lost;
	upstream_join(upstream_to(id), &keepalive);
	return upstream_to(id);
}

static void
on_store_caught_up(void *context, const struct json *reply UNUSED)
{
	struct remote_session *remote = context;

	remote_prepared(remote, ERROR_NONE, NULL);
	session_release(&remote->base);
}

/* A durable supervisor must not resume from checkpoints that we are still deleting, or writing. */
static enum admission
admit(struct remote_session *remote, struct request *request UNUSED, struct buf *why UNUSED)
{
	const char *name = remote->base.name;
	struct buf call;

	if (remote->place || remote->user.upstream || !store_is_busy_with(name))
		return ADMIT_NOW;
	session_retain(&remote->base);
	store_begin(&call, "list", name);
	store_call(name, &call, on_store_caught_up, remote);
	return ADMIT_LATER;
}

static struct upstream *
connect_session(struct remote_session *remote)
{
	if (remote->place)
		return upstream_to(remote->place);
	struct upstream *upstream = upstream_to_current();

	if (!upstream_cause(upstream))
		remote->place = xstrdup(current);

	return upstream;
}

static struct upstream *
connect_fork(const struct remote_session *parent)
{
	int socket = dial(parent->place);

	/* The fork exists by now. A lost upstream would leave the fork running, untracked. */
	return socket < 0 ? NULL : upstream_on(socket, NULL);
}

/*
 * A dying durable supervisor's socket may still accept, and `keepalive` may close last, so retire
 * that supervisor now.
 */
static bool
handle_loss(struct remote_session *remote, struct buf *why UNUSED)
{
	if (remote->place && current && strcmp(remote->place, current) == 0)
		durable_retire();
	return false;
}

const struct remote_kind durable_kind = {
    .admit = admit,
    .connect = connect_session,
    .handle_loss = handle_loss,
    .connect_fork = connect_fork,
    .loss = ERROR_KERNEL_DIED,
    .title = "the durable supervisor, whose log is in the home under durable/,",
    .silence_seconds = SILENCE_SECONDS,
    .shares_our_store = true,
};

struct adoption {
	struct exchange exchange;
	struct upstream_user user;
	struct deadline timeout;
	const char *id;
	bool is_over;
};

static void
warn_not_adopted(const char *id, const char *cause)
{
	log_warning("cannot adopt the durable sessions of %s: %s" SEE_RUNBOOK("not-adopted"), id,
	            cause);
}

static void
on_sessions(struct exchange *exchange, const struct json *response)
{
	struct adoption *adoption = CONTAINER_OF(exchange, struct adoption, exchange);

	if (!response)
		warn_not_adopted(adoption->id, upstream_cause(adoption->user.upstream));
	JSON_FOREACH (row, json_get(response, "sessions")) {
		struct session *session = remote_session_adopt(&durable_kind, adoption->id, row);

		if (session)
			log_info("adopted the session %s", session->name);
	}
	adoption->is_over = true;
	upstream_leave(&adoption->user);
}

static void
on_adoption_timeout(struct deadline *deadline)
{
	upstream_cut(CONTAINER_OF(deadline, struct adoption, timeout)->user.upstream,
	             "it does not answer");
}

static void
adopt(const char *id, int socket)
{
	struct adoption adoption = {
	    .exchange.done = on_sessions, .user.lost = upstream_leave, .id = id};

	upstream_join(upstream_on(socket, NULL), &adoption.user);
	upstream_begin(adoption.user.upstream, "sessions", &adoption.exchange);
	upstream_send(adoption.user.upstream);
	deadline_init(&adoption.timeout, on_adoption_timeout);
	deadline_set(&adoption.timeout, ADOPTION_SECONDS);
	while (!adoption.is_over)
		ev_run(EV_DEFAULT, EVRUN_ONCE);
	deadline_stop(&adoption.timeout);
}

/* Only the lock is conclusive: a live durable supervisor's socket may have been deleted. */
static bool
reap_if_dead(const char *id)
{
	char *folder = xasprintf("%s/durable/%s", state, id),
	     *path = xasprintf("%s/" HOME_LOCK_NAME, folder);
	int lock = open(path, O_RDWR | O_CLOEXEC);
	bool is_dead = lock < 0 ? errno == ENOENT : lockf(lock, F_TLOCK, 0) == 0;

	if (is_dead)
		janitor_remove(folder, NULL, NULL);
	for (size_t i = 0; is_dead && i < COUNT_OF(runs); i++) {
		replace_string(&path, socket_path(runs[i], id));
		janitor_remove(path, NULL, NULL);
	}
	fd_close(&lock);
	free(path);
	free(folder);
	return is_dead;
}

static void
visit_durables(bool adopting)
{
	char *path = xasprintf("%s/durable", state);
	DIR *folder = opendir(path);

	for (const struct dirent *entry; folder && (entry = readdir(folder));) {
		const char *id = entry->d_name;

		if (strlen(id) != ID_LENGTH || strspn(id, "0123456789abcdef") != ID_LENGTH)
			continue;
		int socket = adopting ? dial(id) : dial_once(id);

		if (socket >= 0 && adopting)
			adopt(id, socket);
		else if (socket >= 0)
			fd_close(&socket);
		else if (!reap_if_dead(id) && adopting)
			warn_not_adopted(id, "it is running, but its socket is gone or full");
	}
	if (folder)
		closedir(folder);
	free(path);
}

static void
on_reaping_time(struct ev_loop *loop UNUSED, ev_timer *timer UNUSED, int events UNUSED)
{
	visit_durables(false);
}

void
durable_adopt(const struct options *options, const struct places *places)
{
	static ev_timer reaper;
	struct places in_home;

	command_line = options;
	state = xstrdup(places->state);
	places_in_home(places, &in_home);
	runs[0] = xstrdup(places->run);
	runs[1] = xstrdup(in_home.run);
	places_free(&in_home);
	visit_durables(true);
	ev_timer_init(&reaper, on_reaping_time, REAP_SECONDS, REAP_SECONDS);
	ev_timer_start(EV_DEFAULT, &reaper);
}

bool
durable_is_possible(void)
{
	return state;
}
