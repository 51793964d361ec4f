#include "client/jupyter/serve.h"

#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "client/console.h"
#include "client/jupyter/contents.h"
#include "client/jupyter/execute.h"
#include "client/jupyter/queries.h"
#include "client/jupyter/queue.h"
#include "client/remedy.h"
#include "client/response.h"
#include "client/signals.h"
#include "common/alloc.h"
#include "common/fd.h"
#include "common/log.h"
#include "protocol/json_write.h"

/* A front end's sockets connect in any order, and what is published to nobody is lost. */
#define SUBSCRIBER_TIMEOUT_MS 500

static void
serve_interrupt(struct kernel *kernel, struct request *request)
{
	kernel_interrupt(kernel);
	put_status(channels_begin(kernel->channels), NULL);
	channels_reply(kernel->channels, request);
}

/* The reply means that the session has ended, so the reply is sent last. */
static void
serve_shutdown(struct kernel *kernel, struct request *request)
{
	kernel->is_exiting = true;
	kernel->shutdown_request = request;
}

static const struct handler {
	const char *type;
	void (*serve)(struct kernel *, struct request *);
	bool takes_code; /* so it waits for the session, which control requests never do */
} handlers[] = {
    {"execute_request", serve_execute, true},
    {"complete_request", serve_complete, true},
    {"inspect_request", serve_inspect, true},
    {"is_complete_request", serve_is_complete, true},
    {"kernel_info_request", serve_kernel_info, false},
    {"history_request", serve_history, false},
    {"comm_info_request", serve_comm_info, false},
    {"interrupt_request", serve_interrupt, false},
    {"shutdown_request", serve_shutdown, false},
};

/* Takes over `message`. A message that is not a request gets no reply. */
static void
refuse(struct kernel *kernel, const struct request *request, enum error_code code, char *message)
{
	if (ends_with(request->message.type, "_request")) {
		struct json *refusal = kernel_refusal(code, message);
		struct buf *out = channels_begin(kernel->channels);

		put_status(out, response_error(refusal));
		if (strcmp(request->message.type, "execute_request") == 0)
			json_put_integer(out, "execution_count", kernel->execution_count);
		channels_reply(kernel->channels, request);
		json_free(refusal);
	}
	free(message);
}

static void
dispatch(struct kernel *kernel, struct request *request)
{
	const char *type = request->message.type;
	const struct handler *handler = NULL;

	for (size_t i = 0; i < COUNT_OF(handlers); i++)
		if (strcmp(handlers[i].type, type) == 0)
			handler = &handlers[i];
	if (!handler)
		refuse(kernel, request, ERROR_UNKNOWN_TYPE, xasprintf("%s is not supported", type));
	else if (!request->message.content)
		refuse(kernel, request, ERROR_BAD_REQUEST, buf_take(&request->fault));
	else if (handler->takes_code && request->channel != CHANNEL_SHELL)
		refuse(kernel, request, ERROR_UNSUPPORTED,
		       xasprintf("%s belongs on the shell channel", type));
	else if (handler->takes_code && !json_string(json_get(request->message.content, "code")))
		refuse(kernel, request, ERROR_BAD_REQUEST, xasprintf("%s needs \"code\"", type));
	else
		handler->serve(kernel, request);
}

static void
serve_request(struct kernel *kernel, struct request *request)
{
	kernel_publish_state(kernel, request->parent, "busy");
	if (request->channel == CHANNEL_SHELL && comms_serve(kernel, request))
		return;
	dispatch(kernel, request);
	if (request != kernel->shutdown_request)
		kernel_finish(kernel, request);
}

static void
reply_to_shutdown(struct kernel *kernel, struct request *request)
{
	struct buf *out = channels_begin(kernel->channels);

	put_status(out, NULL);
	json_put_bool(out, "restart",
	              json_bool(json_get(request->message.content, "restart"), false));
	channels_reply(kernel->channels, request);
	kernel_finish(kernel, request);
}

/* Jupyter puts its pid in the environment, unless the kernel is meant to outlive Jupyter. */
static int
watch_launcher(void)
{
	const char *pid = getenv("JPY_PARENT_PID");

	if (!pid || !*pid)
		return -1;
	int fd = (int)syscall(SYS_pidfd_open, (pid_t)strtol(pid, NULL, 10), 0);
	if (fd < 0)
		log_warning("cannot watch JPY_PARENT_PID %s, and so may outlive it: %m", pid);
	return fd;
}

bool
serve(const struct options *options, const char *connection_file)
{
	struct kernel kernel = {
	    .options = options,
	    .serve = serve_request,
	    .read_ahead_at = NO_DEADLINE,
	    .history.cells = TAILQ_HEAD_INITIALIZER(kernel.history.cells),
	    .language = language_named(options->flags[FLAG_KERNEL]) ?: LANGUAGE_PYTHON,
	};

	/* Jupyter interrupts by SIGINT, even if Jupyter itself runs with SIGINT ignored. */
	if (signal(SIGINT, SIG_DFL) == SIG_ERR)
		fatal("cannot handle SIGINT: %m");
	signals_survive_interrupts();
	signals_catch_stops();
	if (!(kernel.channels = channels_open(connection_file)))
		return false;
	kernel.launcher = watch_launcher();
	console_divert_notices(&kernel.notices);
	remedy_set_front_end(FRONT_END_JUPYTER, options);

	/*
	 * If this fails, the first cell tries again, and shows the cause where a user will see it.
	 */
	json_free(kernel_open_session(&kernel));
	channels_await_subscriber(kernel.channels, SUBSCRIBER_TIMEOUT_MS);
	kernel_publish_state(&kernel, NO_PARENT, "starting");
	for (struct request *request; (request = queue_next(&kernel));)
		serve_request(&kernel, request);

	kernel_close_session(&kernel);
	if (kernel.shutdown_request)
		reply_to_shutdown(&kernel, kernel.shutdown_request);
	output_release_text(&kernel);
	queue_free(&kernel);
	history_free(&kernel.history);
	free(kernel.last_cell);
	console_divert_notices(NULL);
	buf_free(&kernel.notices);
	fd_close(&kernel.launcher);
	channels_close(kernel.channels);
	return true;
}
