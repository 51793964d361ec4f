/* A session's options, and how they are read from the fields of an `open`. */
#pragma once

#include "protocol/capture.h"
#include "protocol/launch.h"
#include "supervisor/net/request.h"
#include "supervisor/plan/plan.h"
#include "supervisor/session/documents.h"
#include "supervisor/session/network.h"

/* Fixed when the session is opened, unless a comment says otherwise. A fork inherits them. */
struct session_options {
	char *kernel;
	char *stored; /* the fields of `open` that a checkpoint keeps, as a JSON object */
	struct template_key template_key;
	struct launch launch;
	struct access access;
	uint64_t memory_mb;
	uint32_t processes;
	struct strlist env; /* the variables that are not in the template key */
	double timeout, idle_timeout;
	bool idle_timeout_given; /* if not, session_register() sets the default */
	size_t max_output;
	enum truncation truncation;
	struct strlist host_functions;
	struct documents documents;
	struct network network;
	bool chooses_code;            /* the `open` influenced what code the template runs */
	bool has_default_interpreter; /* neither the `open` nor the settings named one */
	bool is_configured;           /* the template key is a kernel's, unchanged */
	enum taint taint; /* these two record what the session has seen, and only ever rise */
	bool untrusted;
	bool protect, tracks_files;
	unsigned undo_steps;
};

/*
 * Reads and checks all but the host paths, which need a lookup: see path_lookup.h. Call
 * session_options_free() afterwards, even on failure.
 */
enum error_code session_options_read(const struct request *request, struct session_options *options,
                                     struct buf *why);

/* Completes the options with the canonical paths, and chooses the isolation. */
struct path_lookup;
enum error_code session_options_plan(struct session_options *options, const struct json *fields,
                                     const struct path_lookup *lookup, struct buf *why);

/* Gives cells their secrets' placeholders. Call once the options have their `network`. */
enum error_code session_options_add_placeholders(struct session_options *options, struct buf *why);

/* Sets `stored`, from the fields of the `open` and the paths that the options have by now. */
void session_options_describe(struct session_options *options, const struct json *fields);

/*
 * Whether a live session's sandbox is what an `open` names, but for `read` and `write`. `workspace`
 * is that field's canonical path, or NULL. `why` continues a sentence about the session.
 */
bool session_options_agree(const struct session_options *options, const struct json *fields,
                           const char *workspace, struct buf *why);

/* Whether a field, unless it is NULL, has the session's value. */
bool session_field_agrees(const char *key, const char *wanted, const char *actual, struct buf *why);

/* The same for a field that is true or false. */
bool session_flag_agrees(const struct json *fields, const char *key, bool actual, struct buf *why);

/* Reads the fields without checking them, which is enough to adopt a session. */
void session_options_read_plain(const struct json *fields, struct session_options *options);

/* Gives a request the stored options that the request does not name itself. */
void session_options_fill_in(struct request *request, const char *stored);

/*
 * For an isolated fork. Its checkpoints name no host workspace, so that resuming one gives the
 * fork's files in a managed workspace, and never the host's folder.
 */
void session_options_isolate(struct session_options *options);

/* Replaces a host workspace with a managed workspace. */
void session_options_make_managed(struct session_options *options);

/* Raises the session's taint to the `taint` and `untrusted` in `seen`, and tells whether it rose.
 */
bool session_options_raise_taint(struct session_options *options, const struct json *seen);

/* Copies all but the launch's `folder` and `managed`. */
void session_options_copy(struct session_options *copy, const struct session_options *options);
void session_options_free(struct session_options *options);

/* The backend of a kernel; NULL for a local kernel. */
const struct backend_settings *backend_of(const char *kernel);
