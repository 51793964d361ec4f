/*
 * Words a remedy for whoever reads this process's messages. A remedy is an object with the fields
 * of `open` that would remove a cause, as guards, errors and hints have. A hint may also have an
 * `alternative`: a remedy that allows more.
 */
#pragma once

#include "client/options.h"
#include "protocol/json.h"

enum front_end {
	FRONT_END_COMMAND,
	FRONT_END_MCP,
	FRONT_END_JUPYTER
};

/* `options` are the present flags, and must last. Until this is called, there are none. */
void remedy_set_front_end(enum front_end front_end, const struct options *options);

/* The `message` of a guard, an error or a hint, followed by its `remedy` if any. For free(3). */
char *remedy_explain(const struct json *finding);

/* notify() for a cause whose remedy is one field with one value. */
void remedy_notify(const char *field, const char *value, const char *format, ...) PRINTF_LIKE(3);
