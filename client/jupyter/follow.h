/* Follows a running cell: publishes its output, and passes its questions to the front end. */
#pragma once

#include "client/jupyter/kernel.h"

/*
 * Sends what session_begin() began, and returns the response as kernel_ask() does. The data of
 * `payload` frames is added to `payloads`, a JSON array that is open, unless that is NULL.
 */
struct json *follow_cell(struct kernel *kernel, const struct request *request,
                         struct buf *payloads);
