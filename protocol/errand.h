/*
 * An errand is something that running code asks of the supervisor, and waits for. Each has a
 * stream socket of its own, passed with a RECORD_ERRAND; so threads and child processes need share
 * nothing, and an answer that comes too late has nowhere to go.
 *
 * The asker writes a kind, then a JSON object, and shuts its side down. The supervisor writes an
 * outcome, then a text, and closes. An answer with no outcome is a failure.
 */
#pragma once

/* For one worker at a time. More than these fail. */
#define MAX_ERRANDS 256

/* In its JSON. */
#define MAX_ERRAND_VALUES 2000000

enum errand_kind {
	/* The fields of the frame of that name. What was written before it is passed on first. */
	ERRAND_DISPLAY = 'd',
	ERRAND_CLEAR_OUTPUT = 'c',

	/* So many `characters` are to come on the `pipe` with that inode. Gives how many to leave
	 * out. */
	ERRAND_OMISSION = 'o',

	ERRAND_HOST_CALL = 'h', /* `name`, `args` and `kwargs` */
	ERRAND_DOCUMENTS = 'l', /* an `op`, which is list, search or read, and its arguments */
	ERRAND_TOOL = 't', /* `tool` and `arguments`. A failure starts with its code and a colon. */
};

enum errand_outcome {
	ERRAND_DONE = '+',   /* and JSON, or nothing */
	ERRAND_FAILED = '-', /* and a sentence */
};
