#include "supervisor/kernel/template.h"

#include <errno.h>
#include <ev.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/log.h"
#include "common/path.h"
#include "protocol/errors.h"
#include "protocol/link.h"
#include "supervisor/base/subprocess.h"
#include "supervisor/kernel/environment.h"
#include "supervisor/sandbox/confinement.h"

#define RESPAWN_SECONDS 1.0
#define UNUSED_SECONDS 600.0
#define RESEND_SECONDS 0.01

enum template_state {
	COLD,    /* no process; the timer runs until another may be started */
	WARMING, /* the timer is the deadline for becoming warm */
	WARM,    /* the timer retires a template that has long been unused */
	EXITING, /* asked to exit or killed, and not yet reaped */
};

struct template
{
	TAILQ_ENTRY(template) entry; /* the most recently used template is first */
	struct template_key key;
	enum template_state state;
	bool retired; /* takes no more orders, and is freed once it has none */
	TAILQ_HEAD(, order) orders;

	struct subprocess process;
	unsigned
	    unconfirmed; /* orders that were sent, and that the template has not yet forked for */
	ev_io control;
	struct deadline timer;
	ev_timer resend;
	double started;
	struct link_failure failure; /* of the last start; code 0 for none */
};

static TAILQ_HEAD(template_list, template) templates = TAILQ_HEAD_INITIALIZER(templates);

static void
refuse(struct order *order, const struct link_failure *failure)
{
	link_report_failure(order->parcel.fds[LAUNCH_LINK], failure->code, failure->message);
	order_cancel(order);
}

void
order_cancel(struct order *order)
{
	if (order->template)
		TAILQ_REMOVE(&order->template->orders, order, entry);
	order->template = NULL;
	fd_parcel_close(&order->parcel);
	buf_free(&order->message);
}

static void
enter(struct template *template, enum template_state state, double seconds)
{
	template->state = state;
	deadline_set(&template->timer, seconds);
}

static void
close_control(struct template *template)
{
	ev_io_stop(EV_DEFAULT, &template->control);
	fd_close(&template->control.fd);
}

static void
destroy(struct template *template)
{
	TAILQ_REMOVE(&templates, template, entry);
	subprocess_clear(&template->process);
	deadline_stop(&template->timer);
	ev_timer_stop(EV_DEFAULT, &template->resend);
	close_control(template);
	template_key_free(&template->key);
	free(template);
}

/* The template serves the orders that it has been sent, and then exits. */
static void
ask_to_exit(struct template *template)
{
	close_control(template);
	subprocess_expect_progress(&template->process, true);
	enter(template, EXITING, 0);
}

/* Keepers lead sessions of their own, so the group has only what the preloads started. */
static void
end_process(struct template *template)
{
	template->process.kills_group = true;
	subprocess_kill(&template->process);
	ask_to_exit(template);
}

/* Has the template exit as soon as no order waits for it. */
static void
retire(struct template *template)
{
	template->retired = true;
	if (!TAILQ_EMPTY(&template->orders))
		return;
	if (template->state == WARMING)
		end_process(template);
	else if (template->state == WARM)
		ask_to_exit(template);
}

PRINTF_LIKE(3)
static void
record_failure(struct template *template, enum error_code code, const char *format, ...)
{
	struct link_failure *failure = &template->failure;
	struct order *order;
	va_list args;

	va_start(args, format);
	char *text = xvasprintf(format, args);
	va_end(args);
	const char *output = subprocess_output(&template->process);
	failure->code = code;
	snprintf(failure->message, sizeof(failure->message), "%s%s%s", text, *output ? ":\n" : "",
	         output);
	free(text);
	log_warning("%s%s", failure->message,
	            code == ERROR_NO_KERNEL ? SEE_RUNBOOK("kernel-will-not-start") : "");
	while ((order = TAILQ_FIRST(&template->orders)))
		refuse(order, failure);
}

static bool
spawn_process(struct template *template, int control, int keeper)
{
	struct strlist argv = {0}, env = {0};
	const int fds[] = {-1,
	                   SUBPROCESS_OUTPUT,
	                   SUBPROCESS_OUTPUT,
	                   [TEMPLATE_CONTROL_FD] = control,
	                   [TEMPLATE_KEEPER_FD] = keeper,
	                   [TEMPLATE_MOUNT_FD] = -1};

	template_key_command(&template->key, &argv);
	environment_for_template(&template->key.env, &env);

	bool ok = subprocess_spawn(&template->process, &(struct spawn){argv.items, env.items, fds,
	                                                               COUNT_OF(fds), SIGKILL});

	strlist_free(&argv);
	strlist_free(&env);
	return ok;
}

static void
record_spawn_failure(struct template *template, const char *program)
{
	if (errno == EMFILE || errno == ENFILE || errno == EAGAIN || errno == ENOMEM)
		record_failure(template, ERROR_LIMIT,
		               "cannot start %s: %m" SEE_RUNBOOK("out-of-resources"), program);
	else
		record_failure(template, ERROR_NO_KERNEL, "cannot run %s: %m", program);
}

static void
start(struct template *template)
{
	const char *interpreter = template->key.interpreter;
	char *keeper_path = path_in_prefix("lib/cellar/keeper");
	int control[2] = {-1, -1}, keeper = -1;

	template->failure.code = ERROR_NONE;
	template->unconfirmed = 0;
	template->started = ev_now(EV_DEFAULT);
	if (interpreter[0] != '/')
		record_failure(template, ERROR_NO_KERNEL,
		               "there is no %s on PATH; install it (on Debian, the package %s)",
		               interpreter, template_key_package(&template->key));
	else if ((keeper = open(keeper_path, O_PATH | O_CLOEXEC)) < 0)
		record_spawn_failure(template, keeper_path);
	else if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, control) < 0 ||
	         !fd_set_nonblocking(control[0]) ||
	         fd_send(control[0], &(char){(char)confinement_isolation()}, 1, NULL) < 0 ||
	         !spawn_process(template, control[1], keeper))
		record_spawn_failure(template, interpreter);
	free(keeper_path);
	fd_close(&keeper);
	fd_close(&control[1]);
	if (template->failure.code) {
		subprocess_clear(&template->process);
		fd_close(&control[0]);
		enter(template, COLD, RESPAWN_SECONDS);
		return;
	}
	ev_io_set(&template->control, control[0], EV_READ);
	ev_io_start(EV_DEFAULT, &template->control);
	enter(template, WARMING, TEMPLATE_WARM_SECONDS);
}

static void
send_orders(struct template *template)
{
	struct order *order;

	while ((order = TAILQ_FIRST(&template->orders))) {
		if (fd_send(template->control.fd, order->message.data, order->message.len,
		            &order->parcel) < 0) {
			/* The socket is full, or Linux's limit on descriptors in flight is reached.
			 */
			if (errno == EAGAIN || errno == ETOOMANYREFS || errno == ENOBUFS)
				ev_timer_again(EV_DEFAULT, &template->resend);
			else
				end_process(template);
			return;
		}
		order->sent_to = template->process.pid;
		order_cancel(order);
		template->unconfirmed++;
		subprocess_expect_progress(&template->process, true);
	}
	enter(template, WARM, UNUSED_SECONDS);
	if (template->retired)
		retire(template);
}

static void
on_resend(struct ev_loop *loop, ev_timer *timer, int events UNUSED)
{
	struct template *template = CONTAINER_OF(timer, struct template, resend);

	ev_timer_stop(loop, timer);
	if (template->state == WARM)
		send_orders(template);
}

static void
on_control(struct ev_loop *loop, ev_io *watcher, int events UNUSED)
{
	struct template *template = CONTAINER_OF(watcher, struct template, control);
	static char paths[LAUNCH_MAX_BYTES];
	ssize_t got = read(watcher->fd, paths, sizeof(paths));

	if (got > 0 && template->state == WARMING) {
		confinement_note_interpreter(paths, got);
		template->state = WARM;
		send_orders(template);
	} else if (got > 0 && template->unconfirmed > 0) {
		subprocess_expect_progress(&template->process, --template->unconfirmed > 0);
	} else if (got == 0 || (got < 0 && errno != EAGAIN)) {
		/* Nothing is left to do but wait for the template to exit. */
		ev_io_stop(loop, watcher);
	}
}

static void
on_ended(struct subprocess *process)
{
	struct template *template = CONTAINER_OF(process, struct template, process);
	const char *interpreter = template->key.interpreter;
	char *how = subprocess_describe_end(process);

	/* Once a template has been warm, live sessions may be using what its preloads started. */
	if (template->state == WARMING)
		subprocess_kill_orphans(process);
	close_control(template);
	if (template->state == WARMING && !process->fault)
		record_failure(template, ERROR_NO_KERNEL, "%s %s before it was ready", interpreter,
		               how);
	else if (template->state == WARMING)
		record_failure(template, ERROR_NO_KERNEL, "the template of %s %s", interpreter,
		               how);
	else if (template->state == WARM || process->fault)
		log_warning("the template of %s %s", interpreter, how);
	subprocess_clear(process);
	free(how);

	double lived = template->failure.code ? 0 : ev_now(EV_DEFAULT) - template->started;
	enter(template, COLD, MAX(RESPAWN_SECONDS - lived, RESEND_SECONDS));
}

static void
on_timer(struct deadline *deadline)
{
	struct template *template = CONTAINER_OF(deadline, struct template, timer);

	if (template->state == WARMING) {
		record_failure(template, ERROR_NO_KERNEL, "%s was not ready after %d seconds",
		               template->key.interpreter, TEMPLATE_WARM_SECONDS);
		end_process(template);
	} else if (template->state == WARM) {
		/* A configured kernel stays warm, so that even a rare session opens at once. */
		if (!template_key_is_configured(&template->key))
			retire(template);
	} else if (TAILQ_EMPTY(&template->orders)) {
		destroy(template);
	} else {
		start(template);
	}
}

static struct template *
create(const struct template_key *key)
{
	struct template *template = xcalloc(1, sizeof(*template));

	template_key_copy(&template->key, key);
	TAILQ_INIT(&template->orders);
	subprocess_init(&template->process, on_ended);
	ev_io_init(&template->control, on_control, -1, EV_READ);
	deadline_init(&template->timer, on_timer);
	ev_timer_init(&template->resend, on_resend, 0, RESEND_SECONDS);
	TAILQ_INSERT_HEAD(&templates, template, entry);
	start(template);
	return template;
}

/* NULL if there is no room, because all the templates have orders waiting. */
static struct template *
find_or_create(const struct template_key *key)
{
	struct template *template, *least_recent = NULL;
	size_t count = 0;

	TAILQ_FOREACH (template, &templates, entry) {
		if (template->retired)
			continue;
		if (template_key_equal(&template->key, key)) {
			TAILQ_REMOVE(&templates, template, entry);
			TAILQ_INSERT_HEAD(&templates, template, entry);
			return template;
		}
		count++;
		if (TAILQ_EMPTY(&template->orders))
			least_recent = template;
	}
	if (count >= MAX_TEMPLATES) {
		if (!least_recent)
			return NULL;
		retire(least_recent);
	}
	return create(key);
}

void
template_order(const struct template_key *key, const struct launch *launch, struct order *order)
{
	static const struct link_failure too_many_templates = {
	    ERROR_LIMIT, "too many different interpreters are starting at once"};
	static const struct link_failure unconfinable = {
	    ERROR_SANDBOX_FAILED,
	    "the seccomp filter cannot be compiled, or read_only is too long"};
	struct template *template = find_or_create(key);

	if (!template || template->failure.code) {
		refuse(order, template ? &template->failure : &too_many_templates);
		return;
	}
	if (!confinement_encode(launch, &order->message) || order->message.len > LAUNCH_MAX_BYTES) {
		refuse(order, &unconfinable);
		return;
	}
	order->template = template;
	TAILQ_INSERT_TAIL(&template->orders, order, entry);
	if (template->state == WARM)
		send_orders(template);
}

void
order_note_lost(const struct order *order)
{
	struct template *template;

	TAILQ_FOREACH (template, &templates, entry)
		if (template->state == WARM && template->process.pid == order->sent_to) {
			log_warning("the template of %s lost an order, and is replaced",
			            template->key.interpreter);
			ask_to_exit(template);
		}
}

void
templates_retire(void)
{
	struct template *template;

	TAILQ_FOREACH (template, &templates, entry)
		retire(template);
}

void
templates_stop(void)
{
	struct template *template;

	TAILQ_FOREACH (template, &templates, entry)
		if (template->state != COLD)
			end_process(template);
	for (struct template *next = TAILQ_FIRST(&templates); (template = next);) {
		next = TAILQ_NEXT(template, entry);
		subprocess_wait(&template->process);
		destroy(template);
	}
}
