/* cellar put and get: files of any size, in pieces, through a session's file tools. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/commands.h"
#include "client/connect.h"
#include "client/console.h"
#include "client/signals.h"
#include "common/alloc.h"
#include "common/base64.h"
#include "common/fd.h"
#include "common/random.h"
#include "protocol/json_write.h"

#define LARGEST_PIECE (8 * MIB)

struct transfer {
	struct connection connection;
	const char *session, *session_path;
	size_t piece;
	int64_t done, size; /* `size` is -1 if it is not known */
};

static bool
ask(struct transfer *transfer, struct json **response)
{
	*response = connection_ask(&transfer->connection);
	return connection_succeeded(&transfer->connection, *response);
}

/* `open` resumes a stored session, and `hello` gives the largest size of a piece. */
static bool
begin(struct transfer *transfer, const struct options *options)
{
	struct json *opened = NULL, *hello = NULL;

	if (!connect_for_existing(&transfer->connection, options, transfer->session))
		return false;
	transfer->connection.options = options;
	signals_catch_stops();

	struct buf *request = connection_begin(&transfer->connection, "open");
	json_put_string(request, "session", transfer->session);
	json_put_bool(request, "create", false);

	bool ok = ask(transfer, &opened) && connection_begin(&transfer->connection, "hello") &&
	          ask(transfer, &hello);
	transfer->piece =
	    MIN((size_t)json_integer(json_get(hello, "max_frame_bytes"), 0) / 2, LARGEST_PIECE);
	json_free(opened);
	json_free(hello);
	if (!ok)
		connection_close(&transfer->connection);
	return ok;
}

/* Returns the request, with its `arguments` object still open. */
static struct buf *
begin_piece(struct transfer *transfer, const char *tool)
{
	struct buf *request = connection_begin(&transfer->connection, "tool");
	char *progress =
	    transfer->size > 0
	        ? xasprintf("%" PRId64 " of %" PRId64 " MiB", transfer->done / (int64_t)MIB,
	                    transfer->size / (int64_t)MIB)
	        : xasprintf("%" PRId64 " MiB", transfer->done / (int64_t)MIB);

	if (transfer->done > 0)
		console_progress(progress);
	free(progress);
	json_put_string(request, "session", transfer->session);
	json_put_string(request, "tool", tool);
	json_open(request, "arguments", '{');
	json_put_string(request, "path", transfer->session_path);
	json_put_string(request, "encoding", "base64");
	return request;
}

/* A pipe may stay silent for ever, so a signal ends the wait, with false and EINTR. */
static bool
await_input(int fd)
{
	struct pollfd events[] = {{fd, POLLIN, 0}, {signals_fd(), POLLIN, 0}};

	if (TEMP_FAILURE_RETRY(poll(events, COUNT_OF(events), -1)) < 0)
		return false;
	errno = EINTR;
	return !events[1].revents;
}

static bool
read_piece(int fd, size_t size, struct buf *piece)
{
	ssize_t got = 1;

	buf_truncate(piece, 0);
	while (piece->len < size && got > 0)
		got = await_input(fd) ? buf_read(piece, fd, size - piece->len) : -1;
	return got >= 0;
}

static bool
send_file(struct transfer *transfer, int fd, const char *path)
{
	struct buf piece = {0};
	struct json *response = NULL;
	bool ok;

	while ((ok = read_piece(fd, transfer->piece, &piece) ||
	             complain("cannot read %s: %m", path)) &&
	       (piece.len > 0 || !response)) {
		struct buf *arguments = begin_piece(transfer, "write_file");

		json_put_bool(arguments, "append", transfer->done > 0);
		json_open(arguments, "content", '"');
		base64_encode(arguments, piece.data, piece.len);
		buf_add_string(arguments, "\"}");
		json_free(response);
		if (!(ok = ask(transfer, &response)))
			break;
		transfer->done += (int64_t)piece.len;
	}
	if (!ok && transfer->done > 0)
		complain("%s has only its first %" PRId64 " bytes", transfer->session_path,
		         transfer->done);
	json_free(response);
	buf_free(&piece);
	return ok;
}

bool
check_put(const struct options *options UNUSED, char *const *operands, struct buf *why)
{
	return strcmp(operands[1], "-") != 0 || operands[2] ||
	       fail(why, "standard input needs a PATH to be put at");
}

/* For free(3). As with cp(1), a folder gets the file under its own name. */
static char *
choose_session_path(const char *path, const char *given)
{
	if (!given || strcmp(given, ".") == 0)
		return xstrdup(basename(path));
	return xasprintf("%s%s", given, ends_with(given, "/") ? basename(path) : "");
}

int
command_put(const struct options *options, char *const *operands)
{
	const char *path = operands[1];
	char *session_path = choose_session_path(path, operands[2]);
	struct transfer transfer = {.session = operands[0], .session_path = session_path};
	int fd = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
	struct stat status = {0};
	bool ok = ((fd >= 0 && fstat(fd, &status) == 0) || complain("cannot read %s: %m", path)) &&
	          begin(&transfer, options);

	if (ok) {
		transfer.size = S_ISREG(status.st_mode) ? status.st_size : -1;
		ok = send_file(&transfer, fd, path);
		console_progress(NULL);
		connection_close(&transfer.connection);
	}
	fd_close(&fd);
	free(session_path);
	return ok ? STATUS_OK : STATUS_FAILED;
}

static bool
receive_piece(struct transfer *transfer, struct buf *piece)
{
	struct buf *arguments = begin_piece(transfer, "read_file");
	struct json *response;

	json_put_integer(arguments, "offset", transfer->done);
	json_put_integer(arguments, "length", (int64_t)transfer->piece);
	json_close(arguments, '}');
	buf_truncate(piece, 0);

	bool ok = ask(transfer, &response);
	const struct json *result = json_get(response, "result"),
	                  *content = json_get(result, "content");
	int64_t size = json_integer(json_get(result, "size"), -1);

	ok = ok &&
	     (base64_decode(piece, json_string(content), json_length(content),
	                    BASE64_EXACT_PADDING) ||
	      complain("the supervisor sent something that is not base64")) &&
	     (transfer->done == 0 || size == transfer->size ||
	      complain("%s changed while it was being read", transfer->session_path));
	transfer->size = size;
	transfer->done += (int64_t)piece->len;
	json_free(response);
	return ok;
}

static bool
receive_file(struct transfer *transfer, int fd, const char *path)
{
	struct buf piece = {0};
	bool ok;

	do
		ok = receive_piece(transfer, &piece) && (fd_write_all(fd, piece.data, piece.len) ||
		                                         complain("cannot write %s: %m", path));
	while (ok && piece.len > 0 && transfer->done < transfer->size);
	buf_free(&piece);
	return ok;
}

/* The file appears whole or not at all, unless it is a device or a pipe. */
static bool
receive_into(struct transfer *transfer, const char *path)
{
	struct stat status;
	bool exists = stat(path, &status) == 0, in_place = exists && !S_ISREG(status.st_mode);
	char suffix[9], *real = exists ? realpath(path, NULL) : NULL;
	const char *target = real ?: path;

	random_hex(suffix, sizeof(suffix));
	char *draft = in_place ? xstrdup(path)
	                       : xasprintf("%.*s.cellar-%s", (int)(basename(target) - target),
	                                   target, suffix);
	int fd = open(draft, O_WRONLY | O_CLOEXEC | (in_place ? 0 : O_CREAT | O_EXCL),
	              exists ? 0600 : 0666);
	bool is_ready =
	    fd >= 0 && (in_place || !exists || fchmod(fd, status.st_mode & ACCESSPERMS) == 0);
	bool ok = (is_ready || complain("cannot write %s: %m", path)) &&
	          receive_file(transfer, fd, path) &&
	          (in_place || (fsync(fd) == 0 && rename(draft, target) == 0) ||
	           complain("cannot write %s: %m", path));

	if (!ok && fd >= 0 && !in_place && unlink(draft) < 0)
		complain("cannot remove %s: %m", draft);
	fd_close(&fd);
	free(draft);
	free(real);
	return ok;
}

int
command_get(const struct options *options, char *const *operands)
{
	struct transfer transfer = {.session = operands[0], .session_path = operands[1]};
	const char *given = operands[2] ?: ".";
	struct stat status;

	if (!begin(&transfer, options))
		return STATUS_FAILED;
	char *path = stat(given, &status) == 0 && S_ISDIR(status.st_mode)
	                 ? xasprintf("%s/%s", given, basename(operands[1]))
	                 : xstrdup(given);
	bool ok = strcmp(given, "-") == 0
	              ? receive_file(&transfer, STDOUT_FILENO, "standard output")
	              : receive_into(&transfer, path);

	console_progress(NULL);
	connection_close(&transfer.connection);
	free(path);
	return ok ? STATUS_OK : STATUS_FAILED;
}
