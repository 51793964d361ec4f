#include "worker/jobs.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/log.h"
#include "common/utf8.h"
#include "worker/copy/stale.h"
#include "worker/exits.h"
#include "worker/interrupts.h"
#include "worker/lost_files.h"
#include "worker/piped_input.h"
#include "worker/subprocesses.h"
#include "worker/usage.h"

#define SMALL_READ (2 * KIB)
#define SLOW_MS 5

static int channel = -1;
static pid_t worker;
static struct buf in, out;
static struct fd_parcel passed;
static size_t last_record_size;
static uint32_t undisturbed_since; /* the last job, or 0 if a signal has come since */
static struct job_header current;
static bool in_cell, is_idling;
static uint32_t input_serial;

void
jobs_init(int fd)
{
	channel = fd;
	worker = getpid();
	usage_init(channel + 1);
	if (!survey_note_output(STDOUT_FILENO, STDERR_FILENO))
		fatal("cannot look at the kernel's output: %m");
}

int
jobs_channel(void)
{
	return channel;
}

void
jobs_take_parcel(struct fd_parcel *parcel)
{
	*parcel = passed;
	passed.count = 0;
}

bool
jobs_change_channel(int fd)
{
	return dup3(fd, channel, O_CLOEXEC) >= 0;
}

void
jobs_begin_copy(void)
{
	worker = getpid();
	buf_truncate(&in, last_record_size);
	usage_init(channel + 1);
	interrupts_begin_copy();
	lost_files_begin_copy();
}

bool
jobs_pass_worker_call(int socket)
{
	struct record_header header = {RECORD_WORKER_CALL, 0};

	return fd_send(channel, &header, sizeof(header), &(struct fd_parcel){{socket}, 1}) >= 0;
}

bool
jobs_is_worker(void)
{
	return getpid() == worker;
}

static noreturn void
lost(void)
{
	if (errno == EPIPE || errno == ECONNRESET)
		_exit(1);
	fatal("the kernel has lost descriptor %d, its channel to the supervisor: %m", channel);
}

static void
flush(void)
{
	if (!fd_write_all(channel, out.data, out.len))
		lost();
	buf_clear(&out);
}

/* Writes at once, bypassing the buffer, so that nothing is allocated. */
static void
send_record(enum record_tag tag, const void *head, size_t head_len, const void *rest, size_t len)
{
	struct record_header header = {tag, head_len + len};
	struct iovec parts[] = {
	    {&header, sizeof(header)}, {(void *)head, head_len}, {(void *)rest, len}};
	struct pollfd room = {.fd = channel, .events = POLLOUT};

	/* A record is written whole or not at all: see CHANNEL_MAX_PAYLOAD. */
	while (writev(channel, parts, COUNT_OF(parts)) < 0)
		if (errno != EINTR &&
		    (errno != EAGAIN || TEMP_FAILURE_RETRY(poll(&room, 1, -1)) < 0))
			lost();
}

static void
add_record(enum record_tag tag, const void *head, size_t head_len, const void *rest, size_t len)
{
	if (out.len + head_len + len > 2 * CHANNEL_MAX_PAYLOAD - sizeof(struct record_header))
		flush();
	record_begin(&out, tag, head_len + len);
	buf_add(&out, head, head_len);
	buf_add(&out, rest, len);
}

/*
 * Descriptors come at the start of a record, so the rest of a record needs only read(2). Reading
 * past its end could bring the next record's descriptors before this record's have been taken.
 */
static ssize_t
read_some(size_t missing)
{
	struct fd_parcel parcel;
	char data[SMALL_READ];

	if (missing > 0)
		return buf_read(&in, channel, missing);
	ssize_t got = fd_receive(channel, data, sizeof(data), &parcel);
	if (got > 0)
		buf_add(&in, data, got);
	if (parcel.count > 0) {
		fd_parcel_close(&passed);
		passed = parcel;
	}
	return got;
}

static bool
receive(struct record *record)
{
	struct pollfd readable = {.fd = channel, .events = POLLIN};

	buf_consume(&in, last_record_size);
	last_record_size = 0;
	record->len = 0;
	while (record_peek(&in, SIZE_MAX, record) != RECORD_WHOLE) {
		/* A blocked read() would be woken each time that the supervisor took our bytes. */
		if (poll(&readable, 1, -1) < 0) {
			if (errno == EINTR)
				return false;
			lost();
		}
		ssize_t got = read_some(
		    record->len ? sizeof(struct record_header) + record->len - in.len : 0);
		if (got == 0)
			errno = EPIPE;
		if (got <= 0 && errno != EAGAIN)
			lost();
	}
	last_record_size = sizeof(struct record_header) + record->len;
	return true;
}

void
jobs_ready(void)
{
	send_record(RECORD_READY, NULL, 0, NULL, 0);
}

void
jobs_ready_with(const struct ready_report *report)
{
	send_record(RECORD_READY, report, sizeof(*report), NULL, 0);
}

static void
receive_exactly(void *data, size_t len)
{
	struct fd_parcel parcel;

	for (ssize_t got = 0; len > 0; data = (char *)data + got, len -= got) {
		if ((got = fd_receive(channel, data, len, &parcel)) <= 0)
			_exit(1);
		if (parcel.count > 0)
			passed = parcel;
	}
}

void
jobs_next_while_parked(struct job *job)
{
	static struct copy_order text;
	struct record_header header;

	receive_exactly(&header, sizeof(header));
	if (header.len < sizeof(current) || header.len > sizeof(current) + sizeof(text))
		_exit(1);
	receive_exactly(&current, sizeof(current));
	*job = (struct job){.kind = header.tag,
	                    .flags = current.flags,
	                    .text = (char *)&text,
	                    .len = header.len - sizeof(current)};
	receive_exactly(&text, job->len);
}

void
jobs_finish_while_parked(void)
{
	send_record(RECORD_DONE, &(struct job_report){.number = current.number},
	            sizeof(struct job_report), NULL, 0);
}

bool
jobs_none_arrives_soon(void)
{
	return poll(&(struct pollfd){channel, .events = POLLIN}, 1, SLOW_MS) == 0;
}

static void
report_idling(bool idles)
{
	if (idles != is_idling)
		send_record(RECORD_IDLING, &idles, sizeof(idles), NULL, 0);
	is_idling = idles;
}

void
jobs_begin_idling(void)
{
	interrupts_begin_idling();
	report_idling(true);
}

bool
jobs_one_is_waiting(void)
{
	return in.len > last_record_size ||
	       poll(&(struct pollfd){channel, .events = POLLIN}, 1, 0) != 0;
}

bool
jobs_came_straight_after(uint32_t number)
{
	return number != 0 && number == undisturbed_since;
}

uint32_t
jobs_number(void)
{
	return current.number;
}

static void
take_piped_input(void)
{
	if (passed.count != 1 || !piped_input_begin(passed.fds[--passed.count]))
		jobs_guard("input", "the cell did not get its input, for lack of a descriptor");
}

bool
jobs_next(struct job *job)
{
	static bool was_signalled;
	struct record record;

	do {
		if (!receive(&record)) {
			was_signalled = true;
			return false;
		}
	} while (record.tag == RECORD_INPUT_LINE);
	undisturbed_since = was_signalled ? 0 : current.number;
	was_signalled = false;
	if (!record_take(&record, &current, sizeof(current)) ||
	    (size_t)current.cwd_len + current.context_len > record.len)
		fatal("the kernel's channel to the supervisor is out of step");
	*job = (struct job){
	    .kind = record.tag,
	    .flags = current.flags,
	    .cursor = current.cursor,
	    .cwd = record.payload,
	    .cwd_len = current.cwd_len,
	    .context = record.payload + current.cwd_len,
	    .context_len = current.context_len,
	    .text = record.payload + current.cwd_len + current.context_len,
	    .len = record.len - current.cwd_len - current.context_len,
	};
	report_idling(false);
	interrupts_begin_job(current.number);
	in_cell = job->kind == JOB_EXECUTE;
	if (in_cell && (job->flags & JOB_PIPED))
		take_piped_input();
	if (in_cell) {
		stale_begin_cell();
		lost_files_begin_cell(job->text, job->len);
		usage_begin();
	}
	return true;
}

/* As much of a text as fits in `room`, ending between characters where it is UTF-8. */
static size_t
fitting(const char *text, size_t len, size_t room)
{
	const size_t longest_character = 4;

	if (len <= room)
		return len;
	room -= longest_character;
	return room + utf8_offset(text + room, longest_character, 0);
}

void
jobs_put(enum record_tag field, const char *text, size_t len)
{
	/* An empty text is sent too: an empty result is not the same as none. */
	do {
		size_t part = fitting(text, len, CHANNEL_MAX_PAYLOAD);

		add_record(field, NULL, 0, text, part);
		text += part;
		len -= part;
	} while (len > 0);
}

void
jobs_guard(const char *kind, const char *message)
{
	size_t kind_size = strlen(kind) + 1;

	send_record(RECORD_GUARD, kind, kind_size, message,
	            fitting(message, strlen(message), CHANNEL_MAX_PAYLOAD / 2));
}

void
jobs_report_cold_cache(void)
{
	send_record(RECORD_COLD_CACHE, NULL, 0, NULL, 0);
}

void
jobs_report_awaiting_pipe(bool is_awaiting)
{
	send_record(RECORD_AWAITING_PIPE, &is_awaiting, sizeof(is_awaiting), NULL, 0);
}

void
jobs_finish(enum job_outcome outcome, int exit_code, unsigned lineno)
{
	struct job_report report = {current.number, outcome, exit_code, .lineno = lineno};
	struct buf warning = {0}, unknown = {0}, children = {0}, lost = {0};

	if (in_cell) {
		piped_input_end();

		bool reaped = usage_end(&report);

		subprocesses_find(reaped, &warning, &children);
		exits_end_cell(&unknown);
		lost_files_end_cell(&lost);
		stale_end_cell();
	}
	if (warning.len > 0)
		jobs_guard("processes", buf_string(&warning));
	if (unknown.len > 0)
		jobs_guard("processes", buf_string(&unknown));
	if (lost.len > 0)
		jobs_guard("files", buf_string(&lost));
	add_record(RECORD_DONE, &report, sizeof(report), children.data, children.len);
	flush();
	buf_free(&warning);
	buf_free(&unknown);
	buf_free(&children);
	buf_free(&lost);
}

void
jobs_ask_input(const char *prompt, size_t len, bool password)
{
	struct input_header header = {.serial = ++input_serial, .password = password};

	/* A prompt that cannot be shown is no reason to stop. */
	if (piped_input_is_active()) {
		(void)fd_write_all(STDERR_FILENO, prompt, len);
		return;
	}
	add_record(RECORD_INPUT_REQUEST, &header, sizeof(header), prompt,
	           fitting(prompt, len, CHANNEL_MAX_PAYLOAD - sizeof(header)));
	flush();
}

bool
jobs_await_input(const char **line, size_t *len)
{
	struct input_header header;
	struct record record;

	if (piped_input_is_active())
		return piped_input_read_line(line, len);
	do {
		if (!receive(&record))
			return false;
		if (record.tag != RECORD_INPUT_LINE ||
		    !record_take(&record, &header, sizeof(header)))
			fatal("the kernel's channel to the supervisor is out of step");
	} while (header.serial != input_serial);
	*line = header.end_of_file ? NULL : record.payload;
	*len = record.len;
	return true;
}
