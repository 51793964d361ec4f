#include "common/relay.h"

#include <netinet/in.h>
#include <signal.h>
#include <unistd.h>

#include "common/fd.h"
#include "tests/unit/unit.h"

static struct relay relay;
static int client, server;
static bool has_ended;

static void
on_ended(struct relay *ended UNUSED)
{
	has_ended = true;
}

/* Gives the two ends of a TCP connection. */
static int
connect_pair(int *other)
{
	struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
	struct sockaddr *generic = (struct sockaddr *)&address;
	int listener = socket(AF_INET, SOCK_STREAM, 0), fd = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t len = sizeof(address);

	ck_assert(bind(listener, generic, len) == 0 && listen(listener, 1) == 0);
	ck_assert(getsockname(listener, generic, &len) == 0 && connect(fd, generic, len) == 0);
	*other = accept4(listener, NULL, NULL, SOCK_NONBLOCK);
	ck_assert(*other >= 0 && fd_set_nonblocking(fd) && close(listener) == 0);
	return fd;
}

static void
start(void)
{
	ck_assert(signal(SIGPIPE, SIG_IGN) != SIG_ERR);
	relay.ended = on_ended;
	relay_start(&relay, connect_pair(&client), connect_pair(&server));
}

/* Returns 0 at an end, or else the errno. */
static int
read_all(int fd, struct buf *out)
{
	for (ssize_t got;; ev_run(EV_DEFAULT, EVRUN_NOWAIT))
		if ((got = buf_read(out, fd, 64 * KIB)) == 0 || (got < 0 && errno != EAGAIN))
			return got == 0 ? 0 : errno;
}

TEST(a_slow_reader_holds_up_the_writer_and_loses_nothing)
{
	struct buf sent = {0}, unsent = {0}, got = {0};

	buf_add_string(&relay.sides[1].unsent, "first");
	buf_add_string(&sent, "first");
	start();
	for (unsigned n = 0; relay.sides[1].unsent.len == 0 || unsent.len < 4 * MIB;) {
		for (unsigned end = n + 10000; n < end; n++) {
			buf_add(&sent, &n, sizeof(n));
			buf_add(&unsent, &n, sizeof(n));
		}
		REQUIRE(buf_flush(&unsent, client) && relay.sides[1].unsent.len <= MIB);
		ev_run(EV_DEFAULT, EVRUN_NOWAIT);
	}
	for (; unsent.len > 0; ev_run(EV_DEFAULT, EVRUN_NOWAIT))
		REQUIRE(buf_flush(&unsent, client) && buf_read(&got, server, 64 * KIB) != 0);
	ck_assert(shutdown(client, SHUT_WR) == 0 && read_all(server, &got) == 0);
	ck_assert(holds(&got, sent.data, sent.len) && !has_ended);

	buf_clear(&got);
	ck_assert(fd_write_all(server, BYTES("answer")) && close(server) == 0);
	ck_assert(read_all(client, &got) == 0 && holds(&got, BYTES("answer")) && has_ended);
	buf_free(&sent);
	buf_free(&unsent);
	buf_free(&got);
}

TEST(a_reset_is_passed_on_after_what_came_before_it)
{
	struct buf got = {0};

	start();
	ck_assert(fd_write_all(server, BYTES("part")));
	relay_reset_socket(&server);
	ck_assert(read_all(client, &got) == ECONNRESET && holds(&got, BYTES("part")) && has_ended);
	buf_free(&got);
}

TEST(a_paused_relay_passes_nothing_until_it_is_too_idle)
{
	struct buf got = {0};

	relay.idle_seconds = 0.01;
	start();
	relay_pause(&relay, true);
	ck_assert(fd_write_all(client, BYTES("held")));
	ck_assert(read_all(server, &got) == ECONNRESET && got.len == 0 && relay.was_idle);
	buf_free(&got);
}
