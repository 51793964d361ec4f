#include "worker/floods.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "common/fd.h"
#include "common/utf8.h"
#include "worker/worker_calls.h"

#define PIECE_CHARS MIB

static size_t
advance(struct flood *flood, size_t chars)
{
	size_t len =
	    flood->chars == flood->len ? chars : utf8_offset(flood->text, flood->len, chars);

	flood->text += len;
	flood->len -= len;
	flood->chars -= chars;
	return len;
}

size_t
flood_take(struct flood *flood, const char **piece)
{
	*piece = flood->text;
	return advance(flood, MIN(flood->chars, PIECE_CHARS));
}

void
flood_omit(struct flood *flood, int fd)
{
	struct buf request = {0}, answer = {0};
	struct stat status;

	if (flood->chars <= PIECE_CHARS || fstat(fd, &status) < 0 || !S_ISFIFO(status.st_mode))
		return;
	buf_printf(&request, "{\"pipe\":%ju,\"characters\":%zu}", (uintmax_t)status.st_ino,
	           flood->chars);

	int socket = worker_call_send(WORKER_CALL_OMISSION, request.data, request.len);
	/* Keep waiting after a signal: the supervisor may have counted the omission already. */
	while (socket >= 0 && !worker_call_await(socket, &answer))
		continue;
	if (buf_string(&answer)[0] == WORKER_CALL_DONE)
		advance(flood, MIN(flood->chars, strtoull(answer.data + 1, NULL, 10)));
	fd_close(&socket);
	buf_free(&request);
	buf_free(&answer);
}
