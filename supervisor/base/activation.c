#include "supervisor/base/activation.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/fd.h"
#include "common/log.h"
#include "common/path.h"
#include "common/relay.h"
#include "protocol/errors.h"

#define START_BURST 5
#define STARTS_PER_SECOND 0.5

/* After turning clients away, so that a flood or a lack of descriptors does not spin the loop. */
#define REST_SECONDS 0.02
#define MOST_TURNED_AWAY 64

#define FIRST_LISTENER_FD 3

static void
watch_listeners(struct activation *activation, bool is_wanted)
{
	for (size_t i = 0; i < activation->count; i++)
		(is_wanted ? ev_io_start : ev_io_stop)(EV_DEFAULT, &activation->listeners[i]);
}

static void
turn_away(int listener)
{
	for (int i = 0; i < MOST_TURNED_AWAY; i++) {
		int client = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

		if (client >= 0)
			relay_reset_socket(&client);
		else if (errno != EOPNOTSUPP || recv(listener, NULL, 0, 0) < 0)
			return;
	}
}

static void
on_client(struct ev_loop *loop, ev_io *watcher, int events UNUSED)
{
	struct activation *activation = watcher->data;

	watch_listeners(activation, false);
	if (activation->last_end &&
	    !allowance_take(&activation->starts, START_BURST, STARTS_PER_SECOND))
		activation->ops->failed(activation, activation->last_end);
	else if (activation->ops->start(activation))
		return;
	for (size_t i = 0; i < activation->count; i++)
		turn_away(activation->listeners[i].fd);
	ev_timer_again(loop, &activation->rest);
}

static void
on_rested(struct ev_loop *loop, ev_timer *timer, int events UNUSED)
{
	ev_timer_stop(loop, timer);
	watch_listeners(CONTAINER_OF(timer, struct activation, rest), true);
}

static void
on_ended(struct subprocess *process)
{
	struct activation *activation = CONTAINER_OF(process, struct activation, process);
	char *how = subprocess_describe_end(process);

	replace_string(&activation->last_end,
	               xasprintf("the program \"%s\" %s" SEE_RUNBOOK("network-helper"),
	                         activation->ops->program, how));
	log_warning("%s", activation->last_end);
	free(how);
	subprocess_clear(process);
	watch_listeners(activation, true);
	if (activation->ops->ended)
		activation->ops->ended(activation);
}

void
activation_init(struct activation *activation, const struct activation_ops *ops)
{
	*activation = (struct activation){.ops = ops};
	subprocess_init(&activation->process, on_ended);
	ev_timer_init(&activation->rest, on_rested, 0, REST_SECONDS);
}

void
activation_add(struct activation *activation, int listener)
{
	watch_listeners(activation, false);
	activation->listeners = xgrow(activation->listeners, activation->count, sizeof(ev_io));

	ev_io *watcher = &activation->listeners[activation->count++];

	ev_io_init(watcher, on_client, listener, EV_READ);
	watcher->data = activation;
	watch_listeners(activation, true);
}

void
activation_spawn(struct activation *activation, const char *argument, int input)
{
	char *name = xasprintf("lib/cellar/%s", activation->ops->program);
	char *path = path_in_prefix(name);
	size_t count = FIRST_LISTENER_FD + activation->count;
	int *fds = xcalloc(count, sizeof(*fds));

	fds[STDIN_FILENO] = input;
	fds[STDOUT_FILENO] = -1;
	fds[STDERR_FILENO] = STDERR_FILENO;
	for (size_t i = 0; i < activation->count; i++)
		fds[FIRST_LISTENER_FD + i] = activation->listeners[i].fd;
	(void)subprocess_spawn(&activation->process,
	                       &(struct spawn){(char *[]){path, (char *)argument, NULL},
	                                       (char *[]){NULL}, fds, count,
	                                       .orphan_signal = SIGKILL});
	free(fds);
	free(path);
	free(name);
}

void
activation_stop(struct activation *activation)
{
	subprocess_kill(&activation->process);
	subprocess_clear(&activation->process);
	replace_string(&activation->last_end, NULL);
	ev_timer_stop(EV_DEFAULT, &activation->rest);
	watch_listeners(activation, true);
}

void
activation_free(struct activation *activation)
{
	activation_stop(activation);
	watch_listeners(activation, false);
	for (size_t i = 0; i < activation->count; i++) {
		/* The dying program still has the socket. Only a stream's can be shut down. */
		(void)shutdown(activation->listeners[i].fd, SHUT_RDWR);
		fd_close(&activation->listeners[i].fd);
	}
	free(activation->listeners);
}
