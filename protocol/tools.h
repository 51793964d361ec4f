/* The one table of tools. Every call is checked against its row, so no tool can skip a check. */
#pragma once

#include <sys/types.h>

#include "protocol/json.h"

enum parameter_kind {
	PARAMETER_TEXT,
	PARAMETER_NAME, /* not empty, and without NUL */
	PARAMETER_ENCODING,
	PARAMETER_FLAG,
	PARAMETER_COUNT,
};

struct parameter {
	const char *name;
	enum parameter_kind kind;
	bool required;
};

enum target_kind {
	TARGET_PATH,
	TARGET_URL, /* the argument `url` */
};

struct tool {
	const char *name;
	const struct parameter *parameters; /* ends in a parameter without a name */
	enum target_kind target;
	bool writes;

	/* A tool that writes has exactly one of the next two. */
	bool derives_path;
	const char *destination; /* the argument that names the file to write */

	const char *source; /* the argument that names the file to read */
};

extern const struct tool tools[];
extern const size_t tool_count;

/* NULL, and the cause in `why`, if there is no such tool. */
const struct tool *tool_find(const char *name, struct buf *why);

bool tool_check_arguments(const struct tool *tool, const struct json *arguments, struct buf *why);

/* The file that a call reads or writes, whether named or derived. For free(3). */
char *tool_path(const struct tool *tool, const struct json *arguments);

/* A file's mode after `executable`. One that becomes executable is so for all who can read it. */
mode_t tool_mode_executable(mode_t mode, bool is_executable);
