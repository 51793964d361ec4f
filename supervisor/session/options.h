/* A session's options, and how they are read from the fields of an `open`. */
#pragma once

#include "protocol/capture.h"
#include "protocol/launch.h"
#include "supervisor/kernel/template_key.h"
#include "supervisor/net/request.h"
#include "supervisor/session/documents.h"

/* Fixed when the session is opened, unless a comment says otherwise. A fork inherits them. */
struct session_options {
	char *kernel;
	char *stored; /* the fields of `open` that a checkpoint keeps, as a JSON object */
	struct template_key template_key;
	struct launch launch;
	uint64_t memory_mb;
	uint32_t processes;
	struct strlist interpreter_paths; /* of the interpreters that the `open` named */
	struct strlist env;               /* the variables that are not in the template key */
	double timeout, idle_timeout;
	bool idle_timeout_given; /* if not, session_register() sets the default */
	size_t max_output;
	enum truncation truncation;
	struct strlist host_functions;
	struct documents documents;
	bool chooses_code; /* the `open` influenced what code the template runs */
	enum taint taint;  /* these two record what the session has seen, and only ever rise */
	bool untrusted;
	bool protect;
	unsigned undo_steps;
};

/*
 * Reads and checks all but the workspace, which needs a lookup: see path_lookup.h. Call
 * session_options_free() afterwards, even on failure.
 */
enum error_code session_options_read(const struct request *request, struct session_options *options,
                                     struct buf *why);

/* Completes the options with the canonical workspace, which may be NULL, and plans the sandbox. */
enum error_code session_options_plan(struct session_options *options, const struct json *fields,
                                     const char *workspace, struct buf *why);

/* Reads the fields without checking them, which is enough to adopt a session. */
void session_options_read_plain(const struct json *fields, struct session_options *options);

/* Gives a request the stored options that the request does not name itself. */
void session_options_fill_in(struct request *request, const char *stored);

/* Replaces a host workspace with a managed workspace. */
void session_options_make_managed(struct session_options *options);

/* Raises the session's taint to the `taint` and `untrusted` in `seen`, if any. */
void session_options_raise_taint(struct session_options *options, const struct json *seen);

/* These copy all but the launch's `folder` and `managed`. */
void session_launch_copy(struct launch *copy, const struct launch *launch);
void session_options_copy(struct session_options *copy, const struct session_options *options);
void session_options_free(struct session_options *options);

/* The backend of a kernel; NULL for a local kernel. */
const struct backend_settings *backend_of(const char *kernel);
