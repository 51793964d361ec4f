#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "common/base64.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/utf8.h"
#include "helpers/files/draft.h"
#include "helpers/files/edit.h"
#include "helpers/files/ops.h"
#include "protocol/json_write.h"
#include "protocol/tools.h"

#define MAX_EDITED_BYTES (256 * MIB)

static enum error_code
answer(struct oneshot *call, bool ok, size_t bytes)
{
	json_open(&call->reply, "result", '{');
	json_put_integer(&call->reply, "bytes", bytes);
	json_close(&call->reply, '}');
	return ok ? ERROR_NONE : ERROR_TOOL_FAILED;
}

static bool
require_text(struct oneshot *call, const char *field)
{
	return json_is_text(json_get(call->request, field)) ||
	       fail(&call->why, "\"%s\" holds a lone surrogate, which UTF-8 cannot store", field);
}

static bool
replace(const struct beneath *place, const void *data, size_t len)
{
	struct draft draft;
	bool ok =
	    draft_open(&draft, place) && draft_write(&draft, data, len) && draft_publish(&draft);

	draft_close(&draft);
	return ok;
}

/* In place, since a copy for each piece would take quadratic time. */
static bool
append(const struct beneath *place, const void *data, size_t len)
{
	struct stat status;
	int fd = beneath_open_file(place, O_WRONLY | O_APPEND, &status);

	if (fd < 0 && errno == ENOENT) {
		buf_clear(place->why);
		*place->cause = 0;
		return replace(place, data, len);
	}
	if (fd < 0)
		return false;

	bool ok = (fd_write_all(fd, data, len) && fdatasync(fd) == 0) || beneath_fail(place);

	if (!ok && ftruncate(fd, status.st_size) < 0)
		fail(place->why, "; a part of the piece may remain: %m");
	fd_close(&fd);
	return ok;
}

static bool
set_executable(const struct beneath *place, bool is_executable)
{
	struct stat status;
	int fd = beneath_open_file(place, O_PATH, &status);

	if (fd < 0)
		return false;

	mode_t mode = tool_mode_executable(status.st_mode & ALLPERMS, is_executable);
	bool ok = mode == (status.st_mode & ALLPERMS) || chmod(FD_PATH(fd), mode) == 0 ||
	          beneath_fail(place) || fail(place->why, "; it is written, but keeps its mode");

	fd_close(&fd);
	return ok;
}

enum error_code
op_write_file(struct oneshot *call)
{
	struct beneath place = request_place(call);
	const struct json *content = json_get(call->request, "content");
	const struct json *executable = json_get(call->request, "executable");
	const void *data = json_string(content);
	size_t len = json_length(content);
	struct buf decoded = {0};
	bool is_base64, ok;

	if (!request_encoding(call, &is_base64))
		return ERROR_BAD_REQUEST;
	if (is_base64) {
		ok = base64_decode(&decoded, data, len, BASE64_EXACT_PADDING) ||
		     fail(&call->why, "\"content\" is not base64");
		data = buf_string(&decoded);
		len = decoded.len;
	} else {
		ok = require_text(call, "content");
	}
	if (ok && json_bool(json_get(call->request, "append"), false))
		ok = append(&place, data, len);
	else if (ok)
		ok = replace(&place, data, len);
	if (ok && json_is_given(executable))
		ok = set_executable(&place, json_bool(executable, false));
	buf_free(&decoded);
	return answer(call, ok, len);
}

enum error_code
op_make_dir(struct oneshot *call)
{
	struct beneath place = request_place(call);
	int folder = beneath_make_folder(&place);

	if (folder < 0)
		return ERROR_TOOL_FAILED;
	fd_close(&folder);
	json_put_raw(&call->reply, "result", "{}", 2);
	return ERROR_NONE;
}

static bool
read_text(const struct beneath *place, struct buf *text)
{
	struct stat status;
	int fd = beneath_open_file(place, O_RDONLY, &status);

	if (fd < 0)
		return false;

	bool ok = (size_t)status.st_size <= MAX_EDITED_BYTES
	              ? file_read_fd(fd, MAX_EDITED_BYTES, text) || beneath_fail(place)
	              : fail(place->why, "%s is over %zu MiB, which is too large to edit",
	                     place->path, MAX_EDITED_BYTES / MIB);

	fd_close(&fd);
	return ok && (utf8_valid_prefix(buf_string(text), text->len) == text->len ||
	              fail(place->why, "%s is not UTF-8", place->path));
}

static struct span
text_field(const struct oneshot *call, const char *field)
{
	const struct json *value = json_get(call->request, field);

	return (struct span){json_string(value), json_length(value)};
}

static bool
apply_edit(struct oneshot *call, struct buf *text, struct buf *edited)
{
	struct span old = text_field(call, "old"), whole = {buf_string(text), text->len};
	const char *path = oneshot_string(call, "path");

	if (old.len == 0)
		return fail(&call->why, "\"old\" is empty");

	enum edit_outcome outcome = edit_text(whole, old, text_field(call, "new"), edited);

	if (outcome == EDIT_NOT_FOUND)
		return fail(&call->why, "\"old\" is not in %s", path);
	return outcome == EDIT_DONE ||
	       fail(&call->why, "\"old\" is in %s more than once: give more of the text around it",
	            path);
}

enum error_code
op_edit_file(struct oneshot *call)
{
	struct beneath place = request_place(call);
	struct buf text = {0}, edited = {0};
	bool ok = require_text(call, "old") && require_text(call, "new") &&
	          read_text(&place, &text) && apply_edit(call, &text, &edited) &&
	          replace(&place, edited.data, edited.len);
	enum error_code code = answer(call, ok, edited.len);

	buf_free(&text);
	buf_free(&edited);
	return code;
}
