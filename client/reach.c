#include "client/reach.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "client/console.h"
#include "client/home.h"
#include "client/launch.h"
#include "client/response.h"
#include "common/alloc.h"
#include "common/clock.h"
#include "common/fd.h"
#include "common/path.h"
#include "common/strlist.h"
#include "protocol/json_write.h"

/* For a home whose supervisor is just starting, or just leaving. */
#define START_PATIENCE_SECONDS 30
#define FIRST_PAUSE_MS 5
#define LONGEST_PAUSE_MS 500

#define GREETING_PATIENCE_SECONDS 30

#define CLIENT_SOCKET_SUFFIX "client/supervisor.sock"
#define ADMIN_SOCKET_SUFFIX "admin/admin.sock"

/* What we need of the response to `hello`. */
struct greeting {
	int64_t pid;
	char sandbox[16];
};

static int
connect_to(const char *path)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};

	if (strlen(path) >= sizeof(address.sun_path)) {
		errno = ENAMETOOLONG;
		return -1;
	}
	memcpy(address.sun_path, path, strlen(path));
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
		fd_close(&fd);
	return fd;
}

static bool
read_greeting(const struct json *hello, struct greeting *greeting)
{
	int64_t protocol = json_integer(json_get(hello, "protocol"), 0);

	greeting->pid = json_integer(json_get(hello, "pid"), 0);
	*stpncpy(greeting->sandbox, text_of(hello, "sandbox"), sizeof(greeting->sandbox) - 1) =
	    '\0';
	return protocol == PROTOCOL_VERSION ||
	       complain("the supervisor speaks protocol %" PRId64 ", and this command speaks %d",
	                protocol, PROTOCOL_VERSION);
}

/* NOT_RUNNING comes with errno. */
static enum reach
greet(struct connection *connection, const char *path, struct greeting *greeting)
{
	int fd = connect_to(path);

	if (fd < 0 && (errno == ENOENT || errno == ECONNREFUSED || errno == ENAMETOOLONG))
		return NOT_RUNNING;
	if (fd < 0) {
		complain("cannot connect to %s: %m", path);
		return UNREACHABLE;
	}
	connection_init(connection, fd);
	connection->patience_ms = GREETING_PATIENCE_SECONDS * 1000;
	connection_begin(connection, REQUEST_HELLO);

	struct json *hello = connection_ask(connection);
	enum reach result = UNREACHABLE;

	connection->patience_ms = 0;
	if (connection->timed_out)
		complain("the supervisor at %s has not answered in %d s; is it suspended?", path,
		         GREETING_PATIENCE_SECONDS);
	else if (!hello || has_error_code(hello, ERROR_SHUTTING_DOWN))
		result = NOT_RUNNING;
	else if (connection_succeeded(connection, hello) && read_greeting(hello, greeting))
		result = REACHED;
	json_free(hello);
	if (result != REACHED)
		connection_close(connection);
	errno = ECONNRESET;
	return result;
}

static bool
greet_required(struct connection *connection, const char *path, struct greeting *greeting)
{
	enum reach result = greet(connection, path, greeting);

	if (result == NOT_RUNNING && errno == ENOENT)
		return complain("no supervisor is running at %s", path);
	if (result == NOT_RUNNING)
		return complain("no supervisor answers at %s: %m", path);
	return result == REACHED;
}

/* With `start`, NOT_RUNNING is not an answer. */
static enum reach
greet_per_user(struct connection *connection, const struct options *options, bool start,
               struct greeting *greeting)
{
	double deadline = clock_now() + START_PATIENCE_SECONDS;
	struct places places;
	enum reach result;

	if (!home_require_places(options, &places))
		return UNREACHABLE;
	for (int pause_ms = 0;
	     (result = greet(connection, places.client_socket, greeting)) == NOT_RUNNING && start;
	     pause_ms = MIN(MAX(2 * pause_ms, FIRST_PAUSE_MS), LONGEST_PAUSE_MS)) {
		result = UNREACHABLE;
		if (clock_now() > deadline) {
			complain("a supervisor holds %s, but does not answer at %s", places.state,
			         places.client_socket);
			break;
		}
		/* Whoever holds the home tells us nothing, so there is no event to wait for. */
		if (poll(NULL, 0, pause_ms) < 0 || !launch_per_user(options, &places))
			break;
	}
	places_free(&places);
	return result;
}

static enum reach
greet_shared(struct connection *connection, const struct options *options, bool start,
             struct greeting *greeting)
{
	const char *path = options->flags[FLAG_SOCKET];

	if (!path)
		return greet_per_user(connection, options, start, greeting);
	return greet_required(connection, path, greeting) ? REACHED : UNREACHABLE;
}

enum reach
reach_running(struct connection *connection, const struct options *options)
{
	return greet_shared(connection, options, false, &(struct greeting){0});
}

static bool
has_match(const char *folder, const char *name, const char *suffix)
{
	char *path = path_absolute(folder, name);
	DIR *listing = opendir(path);
	bool found = false;

	for (const struct dirent *entry; !found && listing && (entry = readdir(listing));)
		found = ends_with(entry->d_name, suffix);
	if (listing)
		closedir(listing);
	free(path);
	return found;
}

enum reach
reach_sessions(struct connection *connection, const struct options *options)
{
	enum reach reach = reach_running(connection, options);
	struct places places;

	if (reach != NOT_RUNNING)
		return reach;
	if (!home_require_places(options, &places))
		return UNREACHABLE;
	if (has_match(places.state, "store", ".db") || has_match(places.run, "held", ".sock"))
		reach = greet_per_user(connection, options, true, &(struct greeting){0});
	places_free(&places);
	return reach;
}

bool
reach_resumed(struct connection *connection, const char *name)
{
	/* Not `open` at once, which would wait for a running cell. */
	json_put_string(connection_begin(connection, REQUEST_RUNS), "session", name);
	struct json *response = connection_ask(connection);

	if (has_error_code(response, ERROR_NO_SESSION)) {
		struct buf *request = connection_begin(connection, REQUEST_OPEN);

		json_put_string(request, "session", name);
		json_put_bool(request, "create", false);
		json_free(response);
		response = connection_ask(connection);
		response_warn(response);
	}
	bool ok = connection_succeeded(connection, response);

	json_free(response);
	return ok;
}

bool
reach_existing(struct connection *connection, const struct options *options, const char *name)
{
	enum reach reach = reach_sessions(connection, options);

	if (reach == NOT_RUNNING)
		complain("there is no session \"%s\": no supervisor is running", name);
	return reach == REACHED;
}

/* --socket alone is the admin socket, or the client socket beside it. */
static char *
admin_socket_path(const struct options *options)
{
	const char *given = options->flags[FLAG_SOCKET];
	struct places places;

	if (given && !options->flags[FLAG_HOME]) {
		if (!ends_with(given, CLIENT_SOCKET_SUFFIX))
			return xstrdup(given);
		return xasprintf("%.*s" ADMIN_SOCKET_SUFFIX,
		                 (int)(strlen(given) - strlen(CLIENT_SOCKET_SUFFIX)), given);
	}
	if (!home_require_places(options, &places))
		return NULL;
	char *path = xstrdup(places.admin_socket);
	places_free(&places);
	return path;
}

static bool
is_listening_at(const char *path, const struct greeting *supervisor)
{
	struct connection connection;
	struct greeting other = {0};

	if (!greet_required(&connection, path, &other))
		return false;
	connection_close(&connection);
	return other.pid == supervisor->pid ||
	       complain("--socket and --home name two different supervisors");
}

bool
reach_admin(struct connection *connection, const struct options *options)
{
	const char *given = options->flags[FLAG_SOCKET];
	char *path = admin_socket_path(options);
	struct greeting greeting = {0};
	bool ok = path && greet_required(connection, path, &greeting);

	if (ok && given && options->flags[FLAG_HOME] && !(ok = is_listening_at(given, &greeting)))
		connection_close(connection);
	free(path);
	return ok;
}

static bool
reach_private(struct connection *connection, const struct options *options, const char *python)
{
	struct private_supervisor started;

	if (!launch_private(options, python, &started))
		return false;
	connection_init(connection, started.socket);
	connection->child = started.pid;
	connection->child_log = started.log;
	return true;
}

/* One with another sandbox mode than the flags ask for is as good as none. */
static enum reach
greet_suitable(struct connection *connection, const struct options *options, bool must_last)
{
	const char *sandbox = options->flags[FLAG_SANDBOX];
	struct greeting greeting = {0};
	enum reach result = greet_shared(connection, options, must_last, &greeting);

	if (result != REACHED || !sandbox || strcmp(sandbox, greeting.sandbox) == 0)
		return result;
	connection_close(connection);
	if (!must_last && !options->flags[FLAG_SOCKET])
		return NOT_RUNNING;
	complain("--sandbox %s cannot be had: the running supervisor has --sandbox %s; stop it "
	         "with `cellar shutdown`, or start another with --home",
	         sandbox, greeting.sandbox);
	return UNREACHABLE;
}

bool
reach_lasting(struct connection *connection, const struct options *options)
{
	return greet_suitable(connection, options, true) == REACHED;
}

bool
reach_for_session(struct connection *connection, const struct options *options, const char *python)
{
	enum reach result = greet_suitable(connection, options, options->flags[FLAG_SESSION]);

	return result == NOT_RUNNING ? reach_private(connection, options, python)
	                             : result == REACHED;
}
