/*
 * Runs a helper program for one JSON request and one JSON reply: see protocol/oneshot.h. These
 * programs link the libraries, and do the waiting, that the supervisor must not. A program that
 * stalls is killed: see subprocess.h.
 */
#pragma once

#include "protocol/errors.h"
#include "protocol/json.h"

#define HELPER_FD 3

/* `reply` is never NULL. If the program gives none, it is an error with the code `failure`. */
typedef void reply_callback(void *context, const struct json *reply);

struct helper_call_plan {
	const char *program;  /* in lib/cellar */
	const char *argument; /* or NULL */
	enum error_code failure;
	reply_callback *done; /* called from the loop */
	void *context;
	int fd;     /* if positive, the program has a copy as HELPER_FD */
	int mounts; /* as in struct spawn */
};

struct helper_call *helper_call_start(const struct helper_call_plan *plan,
                                      const struct buf *request);

/* Kills the program. `done` is still called. */
void helper_call_cancel(struct helper_call *call);
void helper_calls_cancel_all(void);
bool helper_calls_are_over(void);

/* A reply's error: ERROR_NONE if it has none. */
enum error_code reply_code(const struct json *reply);
const char *reply_message(const struct json *reply);
