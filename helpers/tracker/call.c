#include "helpers/tracker/call.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "common/utf8.h"
#include "protocol/tracker.h"

#define MAX_NAMED_BYTES 700
#define MAX_NAME_BYTES 200

/* Of an element of `changed`, beside its path. */
#define ELEMENT_BYTES sizeof("{\"path\":\"\",\"change\":\"modified\"}")

int64_t
call_integer(const struct call *call, const char *field)
{
	return json_integer(json_get(call->request, field), 0);
}

bool
call_flag(const struct call *call, const char *field)
{
	return json_bool(json_get(call->request, field), false);
}

int
call_descriptor(const struct call *call, const struct json *object, const char *field)
{
	uint64_t position = json_integer(json_get(object, field), -1);

	return position < call->given.count ? call->given.fds[position] : -1;
}

void
call_guard(struct call *call, const char *kind, const char *format, ...)
{
	va_list args;

	va_start(args, format);

	char *message = xvasprintf(format, args);

	va_end(args);
	json_open(&call->guards, NULL, '{');
	json_put_string(&call->guards, "kind", kind);
	json_put_string(&call->guards, "message", message);
	json_close(&call->guards, '}');
	free(message);
}

static bool
is_source(const struct tree *tree, const char *path)
{
	return node_role(tree->state, path) == ROLE_SOURCE;
}

void
add_paths(struct buf *out, const struct tree *tree, const struct strlist *paths)
{
	size_t named = 0, start = out->len;

	for (int sources = 1; sources >= 0; sources--) {
		for (size_t i = 0; i < paths->count && out->len - start < MAX_NAMED_BYTES; i++) {
			const char *path = paths->items[i];

			if (is_source(tree, path) != sources)
				continue;
			buf_add_string(out, named++ > 0 ? ", " : "");
			utf8_add_escaped(out, path, strnlen(path, MAX_NAME_BYTES));
			buf_add_string(out, strlen(path) > MAX_NAME_BYTES ? "..." : "");
		}
	}
	if (named < paths->count)
		buf_printf(out, " and %zu more", paths->count - named);
}

void
call_name_paths(struct call *call, const struct tree *tree, const char *subject,
                const struct strlist *paths)
{
	struct buf names = {0};

	add_paths(&names, tree, paths);
	if (paths->count > 0)
		call_guard(call, "files", "%s: %s", subject, buf_string(&names));
	buf_free(&names);
}

static size_t
size_in_json(const char *path, struct buf *scratch)
{
	buf_clear(scratch);
	json_add_escaped(scratch, path, strlen(path));
	return scratch->len + ELEMENT_BYTES;
}

void
call_put_changed(struct call *call, const struct tree *tree, const struct changes *changes)
{
	bool *is_listed = xcalloc(changes->count + 1, sizeof(bool));
	size_t bytes = 0, omitted = 0;
	struct buf scratch = {0};

	for (int sources = 1; sources >= 0; sources--) {
		CHANGES_FOREACH (change, changes) {
			if (!change_name(change) || is_source(tree, change->path) != sources)
				continue;
			bytes += size_in_json(change->path, &scratch);
			is_listed[change - changes->items] = bytes <= MAX_CHANGED_BYTES;
			omitted += bytes > MAX_CHANGED_BYTES;
		}
	}
	json_open(&call->reply, "changed", '[');
	CHANGES_FOREACH (change, changes) {
		if (!is_listed[change - changes->items])
			continue;
		json_open(&call->reply, NULL, '{');
		json_put_string(&call->reply, "path", change->path);
		json_put_string(&call->reply, "change", change_name(change));
		json_close(&call->reply, '}');
	}
	json_close(&call->reply, ']');
	if (omitted > 0)
		json_put_integer(&call->reply, "changed_omitted", (int64_t)omitted);
	buf_free(&scratch);
	free(is_listed);
}
