/*
 * The processes that the model has started. Each is attached to for its whole life, so that it
 * never waits for the model, and a terminal's queries are answered between calls too.
 */
#pragma once

#include <sys/queue.h>

#include "client/mcp/session_table.h"
#include "client/mcp/transcript.h"

/* Past this many, the oldest that has ended is left to the supervisor, as a background run is. */
#define MAX_ENDED_PROCESSES 256

struct process {
	TAILQ_ENTRY(process) link;
	struct table_entry *entry;
	char *run;
	bool has_terminal;
	unsigned calls; /* that are under way, and so keep it */

	int64_t attach_id;
	int64_t answers_id; /* of a `send` of the terminal's answers that is not yet done; or 0 */
	struct transcript transcript;
	double last_output;

	bool has_ended, has_failed;
	bool end_is_known; /* to the model */
	int64_t exit_code; /* -1 if there is none */

	/* Its guards, hints and changes, each once. The model has had the first `told`. */
	struct strlist notes;
	size_t told;
	struct strlist network_notes; /* those that the supervisor gives to all that is running */
};

/* Set it up with TAILQ_INIT(). */
TAILQ_HEAD(processes, process);

/* Attaches to a run whose `spawn` has been sent. */
struct process *processes_add(struct processes *processes, struct table_entry *entry,
                              const char *run, bool has_terminal, size_t max_chars);
void processes_remove(struct processes *processes, struct process *process);
struct process *processes_find(const struct processes *processes, const char *run);

/* Gives the process whose frame that was, or NULL. */
struct process *processes_take_frame(struct processes *processes, const struct json *frame);

/*
 * Appends the guards and ends that the model has not had, of processes that no call is about.
 * `response` is that of the cell whose result this is for, or NULL.
 */
void processes_tell_news(struct processes *processes, const struct json *response,
                         struct buf *notes);

/* Appends a note on each of the session's processes that is running. */
void processes_tell_running(const struct processes *processes, const struct table_entry *entry,
                            struct buf *notes);

/* session_table_begin(), for a request about this process. */
struct buf *process_begin(const struct process *process, const char *type);

/* For a process that is running, and so has no response yet: keeps the hints on this output. */
void process_take_hints(struct process *process, const struct buf *output);

/* Appends, each in brackets, the notes that the model has not had. */
void process_tell(struct processes *processes, struct process *process, struct buf *notes);
