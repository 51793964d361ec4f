#include "client/feeder.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "client/console.h"
#include "common/fd.h"
#include "protocol/json_write.h"

#define FIRST_BYTES (4 * KIB)
#define SEND_BYTES (128 * KIB)

/* Keys come a few bytes at a time, and must get through while the answers wait behind output. */
#define MAX_UNANSWERED_OF_DATA 8

#define DEV_NULL makedev(1, 3)

enum source_kind
feeder_source_kind(void)
{
	int flags = fcntl(STDIN_FILENO, F_GETFL);
	struct stat status;

	if (flags < 0 || (flags & O_ACCMODE) == O_WRONLY || fstat(STDIN_FILENO, &status) < 0 ||
	    S_ISDIR(status.st_mode) || (S_ISCHR(status.st_mode) && status.st_rdev == DEV_NULL))
		return SOURCE_NONE;
	if (S_ISFIFO(status.st_mode))
		return SOURCE_PIPE;
	if (S_ISSOCK(status.st_mode))
		return SOURCE_SOCKET;
	if (S_ISREG(status.st_mode) && lseek(STDIN_FILENO, 0, SEEK_CUR) >= 0)
		return SOURCE_FILE;
	return isatty(STDIN_FILENO) ? SOURCE_TERMINAL : SOURCE_DEVICE;
}

void
feeder_start(struct feeder *feeder, struct connection *connection, const char *session,
             const char *run, bool to_terminal)
{
	enum source_kind kind = feeder_source_kind();

	if (to_terminal && kind != SOURCE_NONE && kind != SOURCE_TERMINAL)
		kind = SOURCE_DEVICE;
	*feeder = (struct feeder){
	    connection,
	    session,
	    run,
	    kind,
	    .start = kind == SOURCE_FILE ? lseek(STDIN_FILENO, 0, SEEK_CUR) : 0,
	    .is_cautious = kind == SOURCE_FILE || kind == SOURCE_PIPE || kind == SOURCE_SOCKET};
}

bool
feeder_is_ready(const struct feeder *feeder)
{
	size_t most = feeder->is_cautious               ? 1
	              : feeder->kind == SOURCE_TERMINAL ? MAX_UNANSWERED_SENDS
	                                                : MAX_UNANSWERED_OF_DATA;

	return feeder->kind != SOURCE_NONE && !feeder->has_ended && feeder->unanswered_count < most;
}

static struct buf *
begin_send(struct feeder *feeder)
{
	struct buf *request = connection_begin(feeder->connection, "send");

	json_put_string(request, "session", feeder->session);
	json_put_string(request, "run", feeder->run);
	return request;
}

void
feeder_send(struct feeder *feeder, const char *data, size_t len)
{
	struct buf *request = begin_send(feeder);

	json_put_base64(request, "data", data, len);
	json_put_if_true(request, "drain", feeder->is_cautious);
	feeder->unanswered[feeder->unanswered_count++] = connection_send(feeder->connection);
	feeder->sent += (int64_t)len;
}

static void
send_end(struct feeder *feeder)
{
	json_put_bool(begin_send(feeder), "eof", true);
	connection_send(feeder->connection);
	feeder->has_ended = true;
}

static ssize_t
peek_at_pipe(char *data, size_t len)
{
	int copy[2];

	if (pipe2(copy, O_CLOEXEC) < 0)
		return -1;
	ssize_t got = tee(STDIN_FILENO, copy[1], len, SPLICE_F_NONBLOCK);

	if (got > 0)
		got = read(copy[0], data, got);
	fd_close(&copy[0]);
	fd_close(&copy[1]);
	return got;
}

static ssize_t
fetch(struct feeder *feeder, char data[SEND_BYTES])
{
	size_t len = feeder->is_cautious ? FIRST_BYTES : SEND_BYTES;

	if (feeder->kind == SOURCE_FILE)
		return pread(STDIN_FILENO, data, len, feeder->start + feeder->sent);
	if (!feeder->is_cautious)
		return read(STDIN_FILENO, data, len);

	ssize_t got = feeder->kind == SOURCE_PIPE
	                  ? peek_at_pipe(data, len)
	                  : recv(STDIN_FILENO, data, len, MSG_PEEK | MSG_DONTWAIT);

	feeder->peeked = MAX(got, 0);
	return got;
}

void
feeder_read(struct feeder *feeder)
{
	char data[SEND_BYTES];
	ssize_t got = fetch(feeder, data);

	if (got < 0 && (errno == EAGAIN || errno == EINTR))
		return;
	if (got < 0)
		feeder->has_failed = !complain("cannot read standard input: %m");
	if (got > 0)
		feeder_send(feeder, data, got);
	else
		send_end(feeder);
}

/* Takes up to `len` of the peeked bytes out of the input, unless another reader was first. */
static void
consume(struct feeder *feeder, size_t len)
{
	struct pollfd input = {STDIN_FILENO, POLLIN, 0};
	char data[FIRST_BYTES];

	len = MIN(len, feeder->peeked);
	feeder->peeked = 0;
	if (len > 0 && TEMP_FAILURE_RETRY(poll(&input, 1, 0)) > 0 &&
	    read(STDIN_FILENO, data, len) < 0 && errno != EAGAIN) {
		feeder->has_failed = !complain("cannot read standard input: %m");
		send_end(feeder);
	}
}

static bool
take_answer(struct feeder *feeder, const struct json *frame)
{
	int64_t id = json_integer(json_get(frame, "id"), 0);

	for (size_t i = 0; i < feeder->unanswered_count; i++) {
		if (feeder->unanswered[i] == id &&
		    json_equals(json_get(frame, "type"), "response")) {
			feeder->unanswered[i] = feeder->unanswered[--feeder->unanswered_count];
			return true;
		}
	}
	return false;
}

void
feeder_observe(struct feeder *feeder, const struct json *frame)
{
	if (!take_answer(feeder, frame) || feeder->has_ended)
		return;
	if (json_bool(json_get(frame, "ok"), false)) {
		feeder->is_cautious = false;
		consume(feeder, FIRST_BYTES);
	} else if (has_error_code(frame, ERROR_ABORTED) || has_error_code(frame, ERROR_NOT_FOUND) ||
	           has_error_code(frame, ERROR_NO_SESSION)) {
		/* The run takes no more input, and its own response says why. */
		feeder->has_ended = true;
	} else {
		feeder->has_failed = !complain("cannot pass on standard input: %s",
		                               text_of(json_get(frame, "error"), "message"));
		send_end(feeder);
	}
}

bool
feeder_finish(struct feeder *feeder, const struct json *response)
{
	/* Without a count, all is taken as read once the run has begun to read. */
	int64_t count =
	    json_integer(json_get(response, "input_read"), feeder->is_cautious ? 0 : feeder->sent);

	count = MIN(MAX(count, 0), feeder->sent);
	consume(feeder, count);
	if (feeder->kind == SOURCE_FILE && count > 0 &&
	    lseek(STDIN_FILENO, feeder->start + count, SEEK_SET) < 0)
		return complain("cannot move on in standard input: %m");
	return !feeder->has_failed;
}
