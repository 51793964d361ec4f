/*
 * A worker call is something that running code asks of the supervisor, and waits for. Each has a
 * stream socket of its own, passed with a RECORD_WORKER_CALL; so threads and child processes need
 * share nothing, and an answer that comes too late has nowhere to go.
 *
 * The caller writes a kind, then a JSON object, and shuts its side down. The supervisor writes an
 * outcome, then a text, and closes. An answer with no outcome is a failure.
 */
#pragma once

/* The most calls that one worker may have under way. Further calls fail. */
#define MAX_WORKER_CALLS 256

/* In a display's `data` and `metadata`, or in a host call's arguments or result. */
#define MAX_WORKER_CALL_VALUES 2000000

enum worker_call_kind {
	/* The fields of the frame of that name. Earlier output is delivered first. */
	WORKER_CALL_DISPLAY = 'd',
	WORKER_CALL_CLEAR_OUTPUT = 'c',

	/* The same, with the frame's `type`: see supervisor/services/events.c. */
	WORKER_CALL_EVENT = 'e',

	/* Is answered once the output that is in the pipes has been read. */
	WORKER_CALL_DRAIN = 'f',

	/*
	 * With `wait`, is answered with the next `comm` request, or with nothing when another such
	 * call comes. `handled` tells what became of the request before.
	 */
	WORKER_CALL_NEXT_COMM = 'n',

	/* Announces `characters` on the `pipe` with that inode. The answer is how many to omit. */
	WORKER_CALL_OMISSION = 'o',

	WORKER_CALL_HOST_CALL = 'h', /* `name`, `args` and `kwargs` */
	WORKER_CALL_DOCUMENTS = 'l', /* an `op`, which is list, search or read, and its arguments */

	/* `tool` and `arguments`. A failure is "CODE: ...", and then any errno's name after a NUL.
	 */
	WORKER_CALL_TOOL = 't',
};

enum worker_call_outcome {
	WORKER_CALL_DONE = '+',   /* and JSON, or nothing */
	WORKER_CALL_FAILED = '-', /* and a sentence */
};
