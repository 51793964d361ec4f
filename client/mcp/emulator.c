#include "client/mcp/emulator.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/console.h"
#include "common/alloc.h"
#include "common/fd.h"
#include "common/path.h"
#include "common/spawn.h"

/* The program limits its own CPU time, so this is only for one that was stopped or subverted. */
#define PATIENCE_SECONDS 20

static bool
start(struct emulator *emulator)
{
	const struct timeval patience = {.tv_sec = PATIENCE_SECONDS};
	char *program = path_in_prefix(SCREEN_PROGRAM);
	int ends[2] = {-1, -1};
	pid_t pid = -1;

	/* This process's variables may hold secrets. */
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 &&
	    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) == 0 &&
	    setsockopt(ends[0], SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) == 0)
		pid = spawn(&(struct spawn){(char *[]){program, NULL}, (char *[]){NULL},
		                            (int[]){ends[1], ends[1], -1}, 3,
		                            .orphan_signal = SIGKILL});
	fd_close(&ends[1]);
	if (pid < 0) {
		complain("cannot run %s: %m", program);
		fd_close(&ends[0]);
	}
	emulator->pid = MAX(pid, 0);
	emulator->fd = ends[0];
	free(program);
	return pid > 0;
}

static void
stop(struct emulator *emulator)
{
	if (emulator->pid == 0)
		return;
	fd_close(&emulator->fd);
	if (kill(emulator->pid, SIGKILL) < 0 ||
	    TEMP_FAILURE_RETRY(waitpid(emulator->pid, NULL, 0)) < 0)
		complain("cannot end " SCREEN_PROGRAM ": %m");
	emulator->pid = 0;
	emulator->flags = 0;
}

static bool
take_reply(struct emulator *emulator, struct buf *in)
{
	struct screen_reply reply;

	if (!screen_read(in, emulator->fd, sizeof(reply)))
		return false;
	memcpy(&reply, in->data, sizeof(reply));

	uint64_t len = (uint64_t)sizeof(reply) + reply.answers + reply.scrolled + reply.view;

	if (len > SCREEN_MAX_REPLY_BYTES || !screen_read(in, emulator->fd, len))
		return false;
	const char *parts = in->data + sizeof(reply);

	buf_add(&emulator->answers, parts, reply.answers);
	buf_add(&emulator->scrolled, parts + reply.answers, reply.scrolled);
	buf_clear(&emulator->view);
	buf_add(&emulator->view, parts + reply.answers + reply.scrolled, reply.view);
	emulator->flags = reply.flags;
	return true;
}

bool
emulator_write(struct emulator *emulator, const char *output, size_t len)
{
	struct screen_request request = {len, emulator->was_read};
	struct buf out = {0}, in = {0};

	buf_add(&out, &request, sizeof(request));
	buf_add(&out, output, len);
	emulator->was_read = false;

	bool ok = (emulator->pid > 0 || start(emulator)) &&
	          TEMP_FAILURE_RETRY(send(emulator->fd, out.data, out.len, MSG_NOSIGNAL)) ==
	              (ssize_t)out.len &&
	          take_reply(emulator, &in);

	if (!ok)
		stop(emulator);
	buf_free(&out);
	buf_free(&in);
	return ok;
}

void
emulator_close(struct emulator *emulator)
{
	stop(emulator);
	buf_free(&emulator->answers);
	buf_free(&emulator->scrolled);
	buf_free(&emulator->view);
	*emulator = (struct emulator){0};
}
