/*
 * The operations of the files program. Each takes `root`, a folder of the host, and `path`, which
 * is relative to it. All but the first two take a path that those gave, and answer with `result`.
 * They act with a cell's permissions: with no capability, unless `unconfined` is true.
 */
#pragma once

#include "helpers/files/beneath.h"
#include "protocol/oneshot.h"

/*
 * Gives `resolved`: the path without links and "..", or "." for the root. It need not exist.
 *
 * secret_path comes first: for a secret name anywhere on the way, or for what a secret link at the
 * top of `workspace` points to. Then forbidden: for what is outside the root, in `hidden`, /proc,
 * /sys or /dev, or with `writes` in `read_only`. A read-only folder above the root counts only with
 * `system`. `alias` is where cells see the root. No path may enter `copied`, the host's folder of
 * which the session has an isolated copy.
 */
enum error_code op_resolve(struct oneshot *call);

/*
 * The same for a session's private folder, which cells see at `alias`. `path` is absolute, and as
 * cells see it. What is outside the folder, or in one of its `mounts`, is forbidden.
 */
enum error_code op_resolve_private(struct oneshot *call);

/* A `result` of more than `max_bytes` of JSON is `limit`. `size` is that of the whole file. */
enum error_code op_read_file(struct oneshot *call);
enum error_code op_list_dir(struct oneshot *call);

/* `bytes` is the size of `content`, or that of the edited file. */
enum error_code op_write_file(struct oneshot *call);
enum error_code op_edit_file(struct oneshot *call);

/* Like mkdir -p. */
enum error_code op_make_dir(struct oneshot *call);

/* Shared by the operations. request_place() also drops the capabilities that a cell lacks. */
struct beneath request_place(struct oneshot *call);
bool request_encoding(struct oneshot *call, bool *is_base64);

/* Leaves *count alone if the field is not given. */
bool request_count(struct oneshot *call, const char *field, int64_t *count);
