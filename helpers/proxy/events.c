#include "helpers/proxy/events.h"

#include <ev.h>

#include "common/clock.h"
#include "protocol/json_write.h"
#include "protocol/proxy.h"

#define MAX_UNREAD_REPORTS MIB

static struct buf unsent;
static int64_t dropped;
static ev_timer counting;

static void flush_events(void);

static void
on_writable(struct ev_loop *loop UNUSED, ev_io *writer UNUSED, int events UNUSED)
{
	flush_events();
}

static void
flush_events(void)
{
	static ev_io writer;

	ev_io_stop(EV_DEFAULT, &writer);
	if (!buf_flush(&unsent, PROXY_SOCKET_FD)) {
		ev_break(EV_DEFAULT, EVBREAK_ALL);
	} else if (unsent.len > 0) {
		ev_io_init(&writer, on_writable, PROXY_SOCKET_FD, EV_WRITE);
		ev_io_start(EV_DEFAULT, &writer);
	}
}

/* Takes over `event`, which is an open object. */
static void
send_event(struct buf *event, const struct endpoint *target)
{
	if (target && *target->host) {
		json_put_string(event, "host", target->host);
		json_put_integer(event, "port", target->port);
	}
	buf_printf(&unsent, "%s}\n", buf_string(event));
	buf_free(event);
	flush_events();
}

void
events_report_dropped(void)
{
	struct buf event = {0};

	if (dropped == 0 || unsent.len > MAX_UNREAD_REPORTS)
		return;
	buf_add_string(&event, "{\"event\":\"dropped\"");
	json_put_integer(&event, "count", dropped);
	dropped = 0;
	ev_timer_stop(EV_DEFAULT, &counting);
	send_event(&event, NULL);
}

static void
on_counted(struct ev_loop *loop UNUSED, ev_timer *timer UNUSED, int events UNUSED)
{
	events_report_dropped();
}

static void
drop(const struct problem *problem)
{
	if (!problem_is_own_refusal(problem) || dropped++ > 0)
		return;
	ev_timer_init(&counting, on_counted, 0, 1.0 / PROXY_REPORTS_PER_SECOND);
	ev_timer_again(EV_DEFAULT, &counting);
}

void
events_report(const struct problem *problem, const struct endpoint *target)
{
	static struct allowance allowance;
	struct buf event = {0};

	if (unsent.len > MAX_UNREAD_REPORTS ||
	    !allowance_take(&allowance, PROXY_REPORT_BURST, PROXY_REPORTS_PER_SECOND)) {
		drop(problem);
		return;
	}
	problem_write_event(problem, &event);
	send_event(&event, target);
}

void
events_ask(int64_t id, const struct endpoint *target)
{
	struct buf event = {0};

	buf_add_string(&event, "{\"event\":\"ask\"");
	json_put_integer(&event, "id", id);
	send_event(&event, target);
}

void
events_confirm(const char *name)
{
	struct buf event = {0};

	json_open(&event, NULL, '{');
	json_put_string(&event, "event", name);
	send_event(&event, NULL);
}
