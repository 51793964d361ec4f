#include "helpers/proxy/dial.h"

#include <errno.h>
#include <ev.h>
#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/base64.h"
#include "common/fd.h"
#include "common/log.h"
#include "helpers/download/address.h"
#include "helpers/download/upstream.h"
#include "helpers/proxy/config.h"

struct dial {
	/* The loop's. */
	LIST_ENTRY(dial) entry;
	pthread_t thread;
	dial_callback *done;
	void *context;

	atomic_bool is_cancelled, is_finished;

	/* The thread's, until it has finished. */
	struct endpoint target;
	bool is_plain, has_socket;
	struct strlist named;
	struct upstream upstream;
	char refused[INET6_ADDRSTRLEN];
	char error[CURL_ERROR_SIZE];
	struct dial_result result;
};

static LIST_HEAD(, dial) dials;
static size_t dial_count;
static struct ev_loop *main_loop;
static ev_async wakeup;

static curl_socket_t
open_judged_socket(void *context, curlsocktype purpose UNUSED, struct curl_sockaddr *peer)
{
	struct dial *dial = context;
	struct in6_addr address;

	if (dial->is_cancelled || !address_of_socket(&peer->addr, peer->addrlen, &address))
		return CURL_SOCKET_BAD;
	if (dial->upstream.url || address_is_allowed(&address, &dial->named)) {
		dial->has_socket = true;
		return socket(peer->family, peer->socktype | SOCK_CLOEXEC, peer->protocol);
	}
	if (!*dial->refused || IN6_IS_ADDR_V4MAPPED(&address))
		address_format(&address, dial->refused);
	return CURL_SOCKET_BAD;
}

static int
check_cancelled(void *context, curl_off_t a UNUSED, curl_off_t b UNUSED, curl_off_t c UNUSED,
                curl_off_t d UNUSED)
{
	return ((struct dial *)context)->is_cancelled;
}

static bool
configure_dial(struct dial *dial, CURL *curl)
{
	char *url = xasprintf("http://%s/", ENDPOINT_TEXT(&dial->target));
	bool is_proxy = dial->result.is_proxy;
	bool ok = upstream_apply(is_proxy ? &(struct upstream){0} : &dial->upstream, curl) &&
	          !(curl_easy_setopt(curl, CURLOPT_URL, is_proxy ? dial->upstream.url : url) ||
	            curl_easy_setopt(curl, CURLOPT_CONNECT_ONLY, 1L) ||
	            curl_easy_setopt(curl, CURLOPT_HTTPPROXYTUNNEL, 1L) ||
	            curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L) ||
	            curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L) ||
	            curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS,
	                             lround(ceil(proxy_config.connect_seconds * 1000))) ||
	            curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, dial->error) ||
	            curl_easy_setopt(curl, CURLOPT_OPENSOCKETFUNCTION, open_judged_socket) ||
	            curl_easy_setopt(curl, CURLOPT_OPENSOCKETDATA, dial) ||
	            curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, check_cancelled) ||
	            curl_easy_setopt(curl, CURLOPT_XFERINFODATA, dial) ||
	            curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L));

	free(url);
	return ok;
}

/* libcurl may read from a socket as it closes it, so it is left another in that socket's place. */
static int
take_socket(CURL *curl)
{
	curl_socket_t connected;

	if (curl_easy_getinfo(curl, CURLINFO_ACTIVESOCKET, &connected) || connected < 0)
		return -1;
	int fd = fcntl(connected, F_DUPFD_CLOEXEC, 0);
	int blank = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (fd >= 0 &&
	    (blank < 0 || dup3(blank, connected, O_CLOEXEC) < 0 || !fd_set_nonblocking(fd)))
		fd_close(&fd);
	fd_close(&blank);
	return fd;
}

static void
connect_with_curl(struct dial *dial, struct buf *why)
{
	CURL *curl = curl_easy_init();
	CURLcode outcome =
	    curl && configure_dial(dial, curl) ? curl_easy_perform(curl) : CURLE_FAILED_INIT;
	long number;

	if (outcome == CURLE_OK && (dial->result.fd = take_socket(curl)) < 0)
		fail(why, "%m");
	else if (outcome == CURLE_COULDNT_CONNECT &&
	         !curl_easy_getinfo(curl, CURLINFO_OS_ERRNO, &number) && number != 0)
		fail(why, "%s", strerror((int)number));
	else if (outcome != CURLE_OK)
		fail(why, "%s", *dial->error ? dial->error : curl_easy_strerror(outcome));
	curl_easy_cleanup(curl);
}

static char *
encode_credentials(const struct upstream *upstream)
{
	char *plain = xasprintf("%s:%s", upstream->user, upstream->password ?: "");
	struct buf encoded = {0};

	base64_encode(&encoded, plain, strlen(plain));
	free(plain);
	return buf_take(&encoded);
}

static void
find_way(struct dial *dial, struct buf *why)
{
	struct upstream *upstream = &dial->upstream;

	if (!upstream_choose(upstream, &proxy_config.variables, dial->target.host,
	                     dial->target.port, dial->is_plain, why))
		return;
	if (upstream->url && starts_with(upstream->url, "https:")) {
		fail(why, "a proxy that itself needs TLS is not supported; give its http:// or "
		          "socks5h:// URL");
		return;
	}
	if (upstream->url && !upstream_may_reach(dial->target.host, &dial->named, dial->refused))
		return;
	dial->result.is_proxy =
	    dial->is_plain && upstream->url && starts_with(upstream->url, "http:");
	if (dial->result.is_proxy && upstream->user)
		dial->result.proxy_credentials = encode_credentials(upstream);
	connect_with_curl(dial, why);
}

static void *
run_dial(void *context)
{
	struct dial *dial = context;
	struct endpoint address = {.port = dial->target.port};
	struct buf why = {0};

	find_way(dial, &why);
	memcpy(address.host, dial->refused, sizeof(dial->refused));
	if (*dial->refused && !dial->has_socket)
		problem_set(
		    &dial->result.problem, PROBLEM_PRIVATE,
		    "%s has the address %s, which is not public; it needs --allow-host %s too",
		    ENDPOINT_TEXT(&dial->target), dial->refused, ENDPOINT_RULE(&address));
	else
		problem_set(&dial->result.problem, PROBLEM_UNREACHABLE, "cannot reach %s%s%s: %s",
		            ENDPOINT_TEXT(&dial->target),
		            dial->upstream.url ? " through the upstream proxy " : "",
		            dial->upstream.url ?: "", buf_string(&why));
	buf_free(&why);
	dial->is_finished = true;
	ev_async_send(main_loop, &wakeup);
	return NULL;
}

static void
free_dial(struct dial *dial)
{
	strlist_free(&dial->named);
	upstream_free(&dial->upstream);
	free(dial);
}

static void
on_wakeup(struct ev_loop *loop UNUSED, ev_async *watcher UNUSED, int events UNUSED)
{
	for (struct dial *dial = LIST_FIRST(&dials), *next; dial; dial = next) {
		next = LIST_NEXT(dial, entry);
		if (!dial->is_finished)
			continue;
		if (pthread_join(dial->thread, NULL) != 0)
			fatal("cannot join a thread");
		LIST_REMOVE(dial, entry);
		dial_count--;
		if (dial->is_cancelled) {
			fd_close(&dial->result.fd);
			free(dial->result.proxy_credentials);
		} else {
			dial->done(dial->context, &dial->result);
		}
		free_dial(dial);
	}
}

static void
name_addresses(struct dial *dial, const struct strlist *addresses)
{
	struct endpoint rule, named = dial->target;

	strlist_add_all(&dial->named, addresses);
	strlist_add(&dial->named, dial->target.host);
	for (size_t i = 0; i < proxy_config.hosts.count; i++) {
		if (!host_rule_parse(proxy_config.hosts.items[i], &rule) ||
		    !host_is_address(rule.host))
			continue;
		memcpy(named.host, rule.host, sizeof(named.host));
		if (host_rule_matches(&rule, &named))
			strlist_add(&dial->named, rule.host);
	}
}

struct dial *
dial_start(const struct endpoint *target, bool is_plain, const struct strlist *addresses,
           dial_callback *done, void *context, struct problem *problem)
{
	struct dial *dial = xcalloc(1, sizeof(*dial));

	if (!main_loop) {
		main_loop = EV_DEFAULT;
		ev_async_init(&wakeup, on_wakeup);
		ev_async_start(main_loop, &wakeup);
	}
	*dial = (struct dial){.done = done,
	                      .context = context,
	                      .target = *target,
	                      .is_plain = is_plain,
	                      .result.fd = -1};
	name_addresses(dial, addresses);
	/* A cancelled dial outlasts its connection, for as long as its lookup takes. */
	int error = dial_count >= 2 * proxy_config.max_connections
	                ? EAGAIN
	                : pthread_create(&dial->thread, NULL, run_dial, dial);

	if (error != 0) {
		problem_set(problem, PROBLEM_TOO_MANY,
		            "cannot begin a connection to %s beside %zu others: %s",
		            ENDPOINT_TEXT(target), dial_count, strerror(error));
		free_dial(dial);
		return NULL;
	}
	LIST_INSERT_HEAD(&dials, dial, entry);
	dial_count++;
	return dial;
}

void
dial_cancel(struct dial *dial)
{
	dial->is_cancelled = true;
}

bool
dials_are_running(void)
{
	return dial_count > 0;
}
