#include "supervisor/kernel/template.h"

#include <errno.h>
#include <ev.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/log.h"
#include "protocol/errors.h"
#include "protocol/link.h"
#include "protocol/setup.h"
#include "supervisor/base/subprocess.h"
#include "supervisor/sandbox/filter.h"

#define RESPAWN_SECONDS 1.0
#define UNUSED_SECONDS 600.0
#define RETIRE_SECONDS 1.0 /* between checks, since a template is not told of a withdrawn order */
#define RESEND_SECONDS 0.01
#define REAP_SECONDS 1.0

enum template_state {
	COLD,    /* no process; the timer runs until another may be started */
	WARMING, /* the timer is the deadline for becoming warm */
	WARM,    /* the timer retires a template that has long been unused */
	EXITING, /* asked to exit or killed, and not yet reaped */
};

struct template
{
	TAILQ_ENTRY(template) entry; /* the most recently used template is first */
	struct plan *plan;    /* of the first order; later orders' plans have the same template */
	struct launch launch; /* likewise */
	bool is_configured;
	enum template_state state;
	bool retired; /* takes no more orders, and is freed once it has none */
	struct order_queue orders;

	struct builder *builder; /* while WARMING or WARM */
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

static bool
has_orders(const struct template *template)
{
	return order_queue_first(&template->orders, ORDER_WAITING);
}

static const char *
interpreter_of(const struct template *template)
{
	return template->plan->argv.items[0];
}

static void
enter(struct template *template, enum template_state state, double seconds)
{
	template->state = state;
	deadline_set(&template->timer, seconds);
}

/* No other template can enter the sandboxes that this template's builder has made. */
static void
close_control(struct template *template)
{
	for (struct order *order; (order = order_queue_first(&template->orders, ORDER_BUILDING));)
		order_cancel(order);
	builder_release(template->builder);
	template->builder = NULL;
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
	plan_release(template->plan);
	launch_free(&template->launch);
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
	if (template->state == WARMING && !has_orders(template))
		end_process(template);
	else if (template->state == WARM && !has_orders(template))
		ask_to_exit(template);
	else if (template->state == WARM)
		enter(template, WARM, RETIRE_SECONDS);
}

const char *
template_blame_sandbox(enum isolation isolation, const char *output)
{
	static const char *const signs[] = {"No such file", "not found", "No module named",
	                                    "Permission denied"};

	for (size_t i = 0; isolation != ISOLATION_NONE && i < COUNT_OF(signs); i++)
		if (strstr(output, signs[i]))
			return " (it starts in a sandbox, to which `read_only` in cellar.conf adds "
			       "paths)";
	return "";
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
	snprintf(failure->message, sizeof(failure->message), "%s%s%s%s", text,
	         template_blame_sandbox(template->launch.isolation, output), *output ? ":\n" : "",
	         output);
	free(text);
	log_warning("%s%s", failure->message,
	            code == ERROR_NO_KERNEL ? SEE_RUNBOOK("kernel-will-not-start") : "");
	while ((order = order_queue_first(&template->orders, ORDER_WAITING)))
		order_refuse(order, failure->code, failure->message);
}

static bool
is_shortage(int error)
{
	return error == EMFILE || error == ENFILE || error == EAGAIN || error == ENOMEM;
}

static void send_orders(struct template *template);

static void
start(struct template *template)
{
	const char *interpreter = interpreter_of(template);
	int control[2] = {-1, -1};

	template->failure.code = ERROR_NONE;
	template->unconfirmed = 0;
	template->started = ev_now(EV_DEFAULT);
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, control) < 0 ||
	    !fd_set_nonblocking(control[0]) ||
	    fd_send(control[0], &(char){SETUP_VERSION}, 1, NULL) < 0 ||
	    !(template->builder =
	          builder_start(template->plan, &template->launch, control[1], &template->process)))
		record_failure(template, is_shortage(errno) ? ERROR_LIMIT : ERROR_NO_KERNEL,
		               "cannot start %s: %m%s", interpreter,
		               is_shortage(errno) ? SEE_RUNBOOK("out-of-resources") : "");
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
	send_orders(template);
}

static bool
send_to_template(struct template *template, struct order *order)
{
	struct buf message = {0};

	setup_encode(&(struct setup){order->launch, .key = filter_key()}, &message);
	bool ok = fd_send(template->control.fd, message.data, message.len, &order->parcel) >= 0;

	buf_free(&message);
	if (ok) {
		order->sent_to = template->process.pid;
		order_cancel(order);
		template->unconfirmed++;
		subprocess_expect_progress(&template->process, true);
	}
	return ok;
}

/* Sandboxes are built while the template is still warming. */
static void
send_orders(struct template *template)
{
	struct order *order;
	bool ok = true;

	if (!template->builder)
		return;
	while (ok && template->state == WARM &&
	       (order = TAILQ_FIRST(&template->orders.stages[ORDER_BUILT])))
		ok = send_to_template(template, order);
	while (ok && (order = TAILQ_FIRST(&template->orders.stages[ORDER_WAITING])))
		ok = order_send_to_builder(order, template->builder);
	/* A socket is full, or Linux's limit on descriptors in flight is reached. */
	if (!ok && (errno == EAGAIN || errno == ETOOMANYREFS || errno == ENOBUFS))
		ev_timer_again(EV_DEFAULT, &template->resend);
	else if (!ok && template->state == WARM)
		end_process(template);
	if (!ok || template->state != WARM)
		return;
	enter(template, WARM, UNUSED_SECONDS);
	if (template->retired)
		retire(template);
}

void
order_take_sandbox(struct order *order, struct fd_parcel *handles)
{
	if (order->queue && order->stage == ORDER_BUILDING && order_add_sandbox(order, handles))
		send_orders(CONTAINER_OF(order->queue, struct template, orders));
}

static void
on_resend(struct ev_loop *loop, ev_timer *timer, int events UNUSED)
{
	struct template *template = CONTAINER_OF(timer, struct template, resend);

	ev_timer_stop(loop, timer);
	send_orders(template);
}

static void
on_control(struct ev_loop *loop, ev_io *watcher, int events UNUSED)
{
	struct template *template = CONTAINER_OF(watcher, struct template, control);
	static char paths[ORDER_MAX_BYTES];
	ssize_t got = read(watcher->fd, paths, sizeof(paths));

	if (got > 0 && template->state == WARMING) {
		sources_set(builder_sources(template->builder), paths, got,
		            &template->plan->template_view);
		template->state = WARM;
		send_orders(template);
	} else if (got > 0 && template->unconfirmed > 0) {
		/* The watched process only waits for the template, so this is all its progress. */
		subprocess_expect_progress(&template->process, false);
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
	const char *interpreter = interpreter_of(template);
	char *how = subprocess_describe_end(process);

	/* Once a template has been warm, live sessions may be using what its preloads started. */
	if (template->state == WARMING)
		subprocess_kill_orphans(process);
	if (template->state == WARMING && !process->fault)
		record_failure(template, ERROR_NO_KERNEL, "%s %s before it was ready", interpreter,
		               how);
	else if (template->state == WARMING)
		record_failure(template, ERROR_NO_KERNEL, "the template of %s %s", interpreter,
		               how);
	else if (template->state == WARM || process->fault)
		log_warning("the template of %s %s", interpreter, how);
	close_control(template);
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
		               interpreter_of(template), TEMPLATE_WARM_SECONDS);
		end_process(template);
	} else if (template->state == WARM) {
		/* A configured kernel stays warm, so that even a rare session opens at once. */
		if (!template->is_configured || template->retired)
			retire(template);
	} else if (!has_orders(template)) {
		destroy(template);
	} else {
		start(template);
	}
}

static struct template *
create(const struct order *order, bool is_configured)
{
	struct template *template = xcalloc(1, sizeof(*template));

	template->plan = plan_retain(order->plan);
	launch_copy(&template->launch, &order->launch);
	/* A template that can see a project must not outlast its use. */
	template->is_configured = is_configured && !order->plan->is_exposed &&
	                          order->launch.isolation != ISOLATION_LANDLOCK;
	order_queue_init(&template->orders);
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
find_or_create(const struct order *order, bool is_configured)
{
	struct template *template, *least_recent = NULL;
	size_t count = 0;

	TAILQ_FOREACH (template, &templates, entry) {
		if (template->builder && builder_is_stale(template->builder))
			retire(template);
		if (template->retired)
			continue;
		if (strcmp(template->plan->template_id, order->plan->template_id) == 0) {
			TAILQ_REMOVE(&templates, template, entry);
			TAILQ_INSERT_HEAD(&templates, template, entry);
			return template;
		}
		count++;
		if (!has_orders(template))
			least_recent = template;
	}
	if (count >= MAX_TEMPLATES) {
		if (!least_recent)
			return NULL;
		retire(least_recent);
	}
	return create(order, is_configured);
}

void
template_order(struct order *order, bool is_configured)
{
	struct template *template = find_or_create(order, is_configured);

	if (!template) {
		order_refuse(order, ERROR_LIMIT,
		             "too many different interpreters are starting at once");
	} else if (template->failure.code) {
		order_refuse(order, template->failure.code, template->failure.message);
	} else {
		order_enqueue(order, &template->orders);
		send_orders(template);
	}
}

void
order_note_lost(const struct order *order)
{
	struct template *template;

	TAILQ_FOREACH (template, &templates, entry)
		if (template->state == WARM && template->process.pid == order->sent_to) {
			log_warning("the template of %s lost an order, and is replaced",
			            interpreter_of(template));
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
		/* That was the starter. The builder cannot end until the template is reaped. */
		if (template->state != COLD)
			children_await_group(template->process.pid, REAP_SECONDS);
		destroy(template);
	}
}
