/*
 * A worker's end of the channel, whatever its language: see protocol/channel.h. One thread may send
 * while another waits. If the supervisor has gone, or a cell has closed the channel, these
 * functions end the process.
 */
#pragma once

#include "common/fd.h"
#include "protocol/channel.h"

/* The texts are valid until the channel is next read. */
struct job {
	enum record_tag kind;
	uint32_t flags;
	uint32_t cursor;
	const char *cwd;
	size_t cwd_len;
	const char *context;
	size_t context_len;
	const char *text;
	size_t len;
};

void jobs_init(int fd);

/*
 * For copies: take the descriptors that came with a job, switch to the copy's own channel, and
 * prepare a live copy for jobs. None of these allocates, nor does jobs_guard().
 */
int jobs_channel(void);
void jobs_take_parcel(struct fd_parcel *parcel);
bool jobs_change_channel(int fd);
void jobs_begin_copy(void);

/* For worker_calls.c. Any thread or child may call it at any time. False with errno. */
bool jobs_pass_worker_call(int socket);

/* False in a process that a cell forked. */
bool jobs_is_worker(void);

void jobs_ready(void);

/* jobs_ready(), jobs_next() and jobs_finish() for a parked copy, which must not allocate. */
void jobs_ready_with(const struct ready_report *report);
void jobs_next_while_parked(struct job *job);
void jobs_finish_while_parked(void);

/* Waits a moment for the first job. If none comes, this worker is probably a spare. */
bool jobs_none_arrives_soon(void);

/* Call before running users' code between jobs. That code gets the next job's interrupts. */
void jobs_begin_idling(void);

/* Whether jobs_next() would find anything to read. */
bool jobs_one_is_waiting(void);

/* Waits for a job. False if a signal came first. */
bool jobs_next(struct job *job);

/* Whether the current job is the first job or signal to come since the job `number`. */
bool jobs_came_straight_after(uint32_t number);
uint32_t jobs_number(void);

/* Appends to a field of the answer. */
void jobs_put(enum record_tag field, const char *text, size_t len);
void jobs_guard(const char *kind, const char *message);
void jobs_report_cold_cache(void);
void jobs_report_awaiting_pipe(bool is_awaiting);
void jobs_finish(enum job_outcome outcome, int exit_code, unsigned lineno);

/*
 * Ask for a line, and wait for it. False if a signal came first. At end of file *line is NULL. With
 * JOB_PIPED the prompt goes to standard error, and the line comes from the pipe.
 */
void jobs_ask_input(const char *prompt, size_t len, bool password);
bool jobs_await_input(const char **line, size_t *len);
