/* The keys of each type of backend, beyond `type` and `sync`. A key of "*" stands for any. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum backend_value {
	BACKEND_TEXT,
	BACKEND_PATH,
	BACKEND_PROGRAM, /* a path, or a name on PATH */
	BACKEND_LIST,
};

struct backend_key {
	const char *type, *name;
	enum backend_value kind;
	bool required;
	const char *const *choices; /* or NULL */
};

extern const char *const backend_types[];
extern const struct backend_key backend_keys[];
extern const size_t backend_key_count;
