/* The supervisor's end of a worker's channel: see protocol/channel.h. */
#include <errno.h>
#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/log.h"
#include "common/proctree.h"
#include "protocol/caps.h"
#include "supervisor/kernel/busy_poll.h"
#include "supervisor/kernel/spawned.h"
#include "supervisor/kernel/worker_state.h"

#define READ_SIZE (64 * KIB)
#define RELEASE_SECONDS 10

static bool
accepts_records(const struct worker *worker)
{
	return !worker->killed && !worker->finishing && !worker->is_process;
}

/* False, with errno, if the worker will take no more. */
static bool
send_some(struct worker *worker)
{
	struct buf *out = &worker->out;

	while (worker->parcel.count > 0) {
		size_t before = worker->parcel_at;
		ssize_t sent = fd_send(worker->writer.fd, out->data, before ?: out->len,
		                       before ? NULL : &worker->parcel);

		if (sent < 0 && errno != ETOOMANYREFS)
			return errno == EAGAIN;
		buf_consume(out, MAX(sent, 0));
		if (before)
			worker->parcel_at -= sent;
		else
			fd_parcel_close(&worker->parcel);
	}
	return buf_flush(out, worker->writer.fd);
}

static void
flush(struct worker *worker)
{
	if (worker->killed) {
		buf_free(&worker->out);
		fd_parcel_close(&worker->parcel);
	} else if (!send_some(worker)) {
		/* The worker is probably dying, and its keeper will report why. */
		worker_kill(worker);
	} else if (worker->out.len == 0) {
		ev_io_stop(EV_DEFAULT, &worker->writer);
	} else {
		ev_io_start(EV_DEFAULT, &worker->writer);
	}
}

static void
on_writable(struct ev_loop *loop UNUSED, ev_io *watcher, int events UNUSED)
{
	flush(CONTAINER_OF(watcher, struct worker, writer));
}

static void
begin_record(struct worker *worker, enum record_tag tag, size_t len)
{
	if (worker->out.len > max_frame_bytes(settings.max_output) + 2 * MIB)
		worker_reject(worker, "stopped reading its channel");
	record_begin(&worker->out, tag, len);
}

void
worker_send_job(struct worker *worker, enum record_tag kind, struct job_header header,
                const char *cwd, const char *text, size_t len)
{
	if (++worker->last_job == 0)
		worker->last_job = 1;
	header.number = worker->last_job;
	header.cwd_len = cwd ? strlen(cwd) : 0;
	worker->job = kind == JOB_ENVIRONMENT || kind == JOB_COPY || kind == JOB_RELEASE ? 0 : kind;
	worker->has_run_cell |= kind == JOB_EXECUTE;
	worker->checked = false;

	begin_record(worker, kind, sizeof(header) + header.cwd_len + len);
	buf_add(&worker->out, &header, sizeof(header));
	buf_add(&worker->out, cwd, header.cwd_len);
	buf_add(&worker->out, text, len);
	flush(worker);
	if (worker->job) {
		limit_monitor_add(worker);
		busy_poll_begin();
	}
}

static void
attach_parcel(struct worker *worker, struct fd_parcel *parcel)
{
	fd_parcel_close(&worker->parcel);
	worker->parcel = *parcel;
	worker->parcel_at = worker->out.len;
	parcel->count = 0;
}

void
worker_pass_descriptor(struct worker *worker, int fd)
{
	attach_parcel(worker, &(struct fd_parcel){{fd}, 1});
}

void
channel_order_copy(struct worker *source, uint32_t flags, const struct copy_order *order,
                   struct fd_parcel *parcel)
{
	attach_parcel(source, parcel);
	worker_send_job(source, JOB_COPY, (struct job_header){.flags = flags}, NULL,
	                (const char *)order, sizeof(*order));
}

void
worker_send_input(struct worker *worker, uint32_t serial, const char *line, size_t len)
{
	struct input_header header = {.serial = serial, .end_of_file = !line};

	begin_record(worker, RECORD_INPUT_LINE, sizeof(header) + len);
	buf_add(&worker->out, &header, sizeof(header));
	buf_add(&worker->out, line, len);
	flush(worker);
}

/* Sends the keeper a message, and holds the worker's records until channel_resume(). */
static void
hold_records(struct worker *worker, struct link_message *message)
{
	if (!accepts_records(worker) || worker->held)
		return;
	if ((worker->held = worker_tell_keeper(worker, message)))
		ev_io_stop(EV_DEFAULT, &worker->reader);
}

/* Has the limits checked first, so that a breach fails the cell that caused it, not the next. */
static void
hold_if_near_limit(struct worker *worker, struct record done)
{
	struct link_message message = {.type = LINK_CHECK};
	struct job_report report;

	if (worker->checked || !worker->job || !worker->limits ||
	    !record_take(&done, &report, sizeof(report)))
		return;
	worker->checked = true;

	size_t children = done.len / sizeof(int32_t);
	uint64_t memory_kb = worker->limits->memory_mb * KIB;

	limit_monitor_describe(worker, &message.limits);
	if ((memory_kb &&
	     (report.peak_rss_kb > memory_kb || children > 0 || message.limits.peer_count > 0)) ||
	    (worker->limits->processes && children >= worker->limits->processes))
		hold_records(worker, &message);
}

static bool
take_done(struct worker *worker, struct record *record)
{
	struct job_report report;

	if (worker->is_releasing && !worker->job) {
		worker->is_releasing = false;
		deadline_stop(&worker->deadline);
		return true;
	}
	if (!worker->job || !record_take(record, &report, sizeof(report)) ||
	    report.number != worker->last_job || report.outcome >= OUTCOMES ||
	    !isfinite(report.cpu_s) || !isfinite(report.total_cpu_s) ||
	    record->len > CHANNEL_MAX_SPARED * sizeof(int32_t))
		return false;
	if (worker->job == JOB_EXECUTE) {
		buf_clear(&worker->spared);
		buf_add(&worker->spared, record->payload, record->len);
		worker->total_cpu_s = report.total_cpu_s;
		worker->cutoff = (struct link_cutoff){0};
		worker_end_output(worker);
		survivors_drain(worker->limits);
	} else if (worker->job == JOB_COMM) {
		worker_drain(worker);
	}
	worker->job = 0;
	busy_poll_end();
	worker->events->done(worker->owner, &report);
	return true;
}

static bool
take_record(struct worker *worker, struct record *record)
{
	if (record->tag == RECORD_READY && !worker->said_ready) {
		worker->is_holding = record_take(record, &worker->report, sizeof(worker->report)) &&
		                     worker->report.is_holding;
		worker->said_ready = true;
		worker_announce_if_ready(worker);
		return true;
	}
	if (record->tag == RECORD_IDLING) {
		worker->is_idling = record->len > 0 && record->payload[0];
		return true;
	}
	if (!worker_is_ready(worker) && record->tag != RECORD_GUARD)
		return false;
	if (record->tag == RECORD_WORKER_CALL)
		return true;
	if (record->tag == RECORD_DONE)
		return take_done(worker, record);
	return worker->events->record && worker->events->record(worker->owner, record);
}

static void
take_records(struct worker *worker)
{
	enum record_status status;
	struct record record;

	while (accepts_records(worker) && !worker->held &&
	       (status = record_peek(&worker->in, CHANNEL_MAX_PAYLOAD, &record)) !=
	           RECORD_PARTIAL) {
		size_t size = sizeof(struct record_header) + record.len;

		if (status == RECORD_WHOLE && record.tag == RECORD_DONE)
			hold_if_near_limit(worker, record);
		if (worker->held)
			return;
		if (status == RECORD_OVERSIZED || !take_record(worker, &record))
			worker_reject(worker, "wrote nonsense to its channel");
		else
			buf_consume(&worker->in, size);
	}
}

void
channel_resume(struct worker *worker)
{
	worker->held = false;
	if (accepts_records(worker))
		ev_io_start(EV_DEFAULT, &worker->reader);
	take_records(worker);
}

static void
learn_pid(struct worker *worker)
{
	int fd = worker->reader.fd;
	struct process process;

	worker->pid = fd_peek_sender(fd);
	if (worker->pid > 0 && process_read(worker->pid, &process))
		worker->start_time = process.start_time;
	if (worker->pid > 0 && setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &(int){0}, sizeof(int)) < 0)
		log_warning("cannot set up a kernel's channel: %m");
}

static void
read_some(struct worker *worker)
{
	static char data[READ_SIZE];

	if (!worker->pid)
		learn_pid(worker);
	struct fd_parcel parcel;
	ssize_t got = fd_receive(worker->reader.fd, data, sizeof(data), &parcel);
	if (got > 0) {
		buf_add(&worker->in, data, got);
		take_records(worker);
		if (parcel.count == 1 && accepts_records(worker) && worker_is_ready(worker))
			worker_calls_accept(&worker->worker_calls, parcel.fds[--parcel.count]);
		fd_parcel_close(&parcel);
	} else if (got == 0 || (errno != EAGAIN && errno != EINTR)) {
		/* The keeper reports a death. A worker that lives on, as after exec, times out. */
		ev_io_stop(EV_DEFAULT, &worker->reader);
	}
}

static void
on_readable(struct ev_loop *loop UNUSED, ev_io *watcher, int events UNUSED)
{
	read_some(CONTAINER_OF(watcher, struct worker, reader));
}

void
channel_read_last(struct worker *worker)
{
	worker->held = false;
	worker->checked = true;
	if (accepts_records(worker) && worker_is_ready(worker)) {
		read_some(worker);
		take_records(worker);
	}
}

static void
on_worker_call(struct worker_calls *worker_calls, struct worker_call *worker_call)
{
	struct worker *worker = CONTAINER_OF(worker_calls, struct worker, worker_calls);

	busy_poll_end();
	if (worker->events->worker_call)
		worker->events->worker_call(worker->owner, worker_call);
	else
		worker_call_fail(worker_call, "no cell is running");
}

void
channel_open(struct worker *worker, int fd)
{
	worker->worker_calls.arrived = on_worker_call;
	ev_io_init(&worker->reader, on_readable, fd, EV_READ);
	ev_io_init(&worker->writer, on_writable, fd, EV_WRITE);
	if (fd >= 0)
		ev_io_start(EV_DEFAULT, &worker->reader);
}

void
channel_stop(struct worker *worker)
{
	ev_io_stop(EV_DEFAULT, &worker->reader);
	ev_io_stop(EV_DEFAULT, &worker->writer);
}

void
channel_close(struct worker *worker)
{
	channel_stop(worker);
	worker_calls_abandon(&worker->worker_calls);
	fd_parcel_close(&worker->parcel);
	fd_close(&worker->reader.fd);
	buf_free(&worker->in);
	buf_free(&worker->out);
	buf_free(&worker->spared);
}

bool
worker_is_idling(const struct worker *worker)
{
	return worker->is_idling;
}

bool
worker_is_holding(const struct worker *worker)
{
	return worker->is_holding;
}

void
workers_release(struct worker_limits *limits)
{
	struct worker *worker;

	LIST_FOREACH (worker, &limits->workers, limits_entry)
		if (worker->is_holding && !worker->killed) {
			deadline_set(&worker->deadline, RELEASE_SECONDS);
			worker->is_holding = false;
			worker->is_releasing = true;
			worker_send_job(worker, JOB_RELEASE, (struct job_header){0}, NULL, NULL, 0);
		}
}

bool
workers_have_released(const struct worker_limits *limits)
{
	const struct worker *worker;

	LIST_FOREACH (worker, &limits->workers, limits_entry)
		if (worker->killed || worker->is_releasing)
			return false;
	return true;
}

void
worker_interrupt(struct worker *worker)
{
	struct link_message message = {.type = LINK_INTERRUPT, .interrupt.job = worker->last_job};

	if (worker->is_process) {
		(void)spawned_signal(worker, SIGINT);
		return;
	}
	message.interrupt.spared_count = worker->spared.len / sizeof(int32_t);
	if (worker->spared.len > 0)
		memcpy(message.interrupt.spared, worker->spared.data, worker->spared.len);
	/* Keep the job open until the keeper is done, or the next job's children might be hit. */
	hold_records(worker, &message);
}
