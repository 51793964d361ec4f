/* One request of protocol/tracker.h, and the parts that its replies have in common. */
#pragma once

#include "common/fd.h"
#include "helpers/tracker/tree.h"
#include "protocol/errors.h"
#include "protocol/json_write.h"

struct call {
	const struct json *request;
	struct fd_parcel given; /* closed after the call */

	struct buf reply; /* an open object; dropped on failure, as are the descriptors */
	struct fd_parcel returned;
	struct buf guards;
	struct buf why;
};

typedef enum error_code operation(struct call *call);

int64_t call_integer(const struct call *call, const char *field);
bool call_flag(const struct call *call, const char *field);

/* The descriptor whose position in the parcel a field of `object` gives, or -1. */
int call_descriptor(const struct call *call, const struct json *object, const char *field);

void call_guard(struct call *call, const char *kind, const char *format, ...) PRINTF_LIKE(3);

/* Appends as many paths as a guard has room for, sources first, and says how many more there are.
 */
void add_paths(struct buf *out, const struct tree *tree, const struct strlist *paths);

/* Unless there are no paths, adds a guard of kind `files`: the subject, and then the paths. */
void call_name_paths(struct call *call, const struct tree *tree, const char *subject,
                     const struct strlist *paths);

/* Adds `changed`, and `changed_omitted` if there are too many. Sources are the last to be omitted.
 */
void call_put_changed(struct call *call, const struct tree *tree, const struct changes *changes);
