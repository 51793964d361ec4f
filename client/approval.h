/* Handles `pending_approval` frames, for every connection of this process. */
#pragma once

#include "client/connection.h"

/*
 * At a terminal, asks the user and waits. Otherwise denies a private supervisor's call, since
 * nobody else could answer, and announces a shared supervisor's call.
 */
void approval_request(struct connection *connection, const struct json *frame);

/* Turns the prompt off, for a program whose standard input carries a protocol. */
void approval_never_ask(void);

/* The tool and target of a frame or a response, with controls escaped. For free(3). */
char *approval_describe(const struct json *frame);

/* Like approval_request(), but never prompts, and reports by notify(). For servers. */
void approval_announce(struct connection *connection, const struct json *frame);
