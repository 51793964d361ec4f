/* A cell while it runs: its output goes to IOPub, and its reads to the front end that sent it. */
#pragma once

#include "client/jupyter/kernel.h"

/* Sends the `execute` that the caller began, and returns a response as kernel_ask() does. */
struct json *follow_cell(struct kernel *kernel, const struct request *request);

/* Shows the notices that have gathered, as that request's stderr. */
void show_notices(struct kernel *kernel, const struct request *request);
