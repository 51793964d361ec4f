#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/fd.h"
#include "common/strlist.h"
#include "common/utf8.h"
#include "helpers/files/ops.h"
#include "protocol/json_write.h"

/* Opens `result`, and returns where its value starts in the reply. */
static size_t
open_result(struct oneshot *call)
{
	json_open(&call->reply, "result", '{');
	return call->reply.len - 1;
}

static bool
read_piece(int fd, int64_t offset, size_t length, struct buf *out)
{
	ssize_t got = 1;

	if (lseek(fd, offset, SEEK_SET) < 0)
		return false;
	while (out->len < length && got > 0)
		got = buf_read(out, fd, MIN(length - out->len, MIB));
	return got >= 0;
}

static enum error_code
put_content(struct oneshot *call, struct buf *piece, int64_t offset, bool is_base64)
{
	if (is_base64) {
		json_put_base64(&call->reply, "content", piece->data, piece->len);
		return ERROR_NONE;
	}
	size_t valid = utf8_valid_prefix(buf_string(piece), piece->len);

	if (valid < piece->len)
		return oneshot_refuse(
		    call, ERROR_TOOL_FAILED,
		    "%s is not UTF-8 at byte %lld, or this piece cuts a character "
		    "there: use the encoding base64",
		    oneshot_string(call, "path"), (long long)offset + (long long)valid);
	json_put_text(&call->reply, "content", piece->data, piece->len);
	return ERROR_NONE;
}

static enum error_code
refuse_size(struct oneshot *call, const struct stat *status, int64_t max_bytes)
{
	return oneshot_refuse(call, ERROR_LIMIT,
	                      "%s has %lld bytes, and an answer holds at most %lld bytes of JSON: "
	                      "use offset and length to read it in pieces",
	                      oneshot_string(call, "path"), (long long)status->st_size,
	                      (long long)max_bytes);
}

enum error_code
op_read_file(struct oneshot *call)
{
	struct beneath place = request_place(call);
	int64_t offset = 0, length = INT64_MAX, max_bytes = 0;
	struct buf piece = {0};
	struct stat status;
	bool is_base64;

	if (!request_encoding(call, &is_base64) || !request_count(call, "offset", &offset) ||
	    !request_count(call, "length", &length) ||
	    !request_count(call, "max_bytes", &max_bytes))
		return ERROR_BAD_REQUEST;

	int fd = beneath_open_file(&place, O_RDONLY, &status);
	size_t start = open_result(call);
	enum error_code code = ERROR_TOOL_FAILED;

	if (fd < 0)
		return code;
	offset = MIN(offset, status.st_size);
	length = MIN(length, status.st_size - offset);
	if (length > max_bytes)
		code = refuse_size(call, &status, max_bytes);
	else if (read_piece(fd, offset, length, &piece) || beneath_fail(&place))
		code = put_content(call, &piece, offset, is_base64);
	json_put_integer(&call->reply, "size", status.st_size);
	json_close(&call->reply, '}');
	if (code == ERROR_NONE && call->reply.len - start > (uint64_t)max_bytes)
		code = refuse_size(call, &status, max_bytes);
	buf_free(&piece);
	fd_close(&fd);
	return code;
}

/* Stops early once the names alone take more than `max_bytes`. */
static bool
read_names(DIR *folder, uint64_t max_bytes, struct strlist *names)
{
	const struct dirent *entry;

	for (uint64_t total = 0; total <= max_bytes && (errno = 0, entry = readdir(folder));) {
		if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
			continue;
		strlist_add(names, entry->d_name);
		total += strlen(entry->d_name);
	}
	return errno == 0;
}

static const char *
type_name(mode_t mode)
{
	return S_ISREG(mode)   ? "file"
	       : S_ISDIR(mode) ? "directory"
	       : S_ISLNK(mode) ? "symlink"
	                       : "other";
}

static bool
put_entry(struct buf *out, DIR *folder, const char *name)
{
	struct stat status;

	if (fstatat(dirfd(folder), name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT;
	json_open(out, NULL, '{');
	json_put_string(out, "name", name);
	json_put_string(out, "type", type_name(status.st_mode));
	json_put_integer(out, "size", status.st_size);
	json_put_integer(out, "mtime", status.st_mtime);
	json_put_if_true(out, "executable", S_ISREG(status.st_mode) && (status.st_mode & S_IXUSR));
	json_put_if_true(out, "name_altered", !utf8_is_valid(name));
	json_close(out, '}');
	return true;
}

enum error_code
op_list_dir(struct oneshot *call)
{
	struct beneath place = request_place(call);
	struct strlist names = {0};
	int64_t max_bytes = 0;

	if (!request_count(call, "max_bytes", &max_bytes))
		return ERROR_BAD_REQUEST;

	int fd = beneath_open_folder(&place);

	if (fd < 0)
		return ERROR_TOOL_FAILED;

	DIR *folder = fdopendir(fd);
	bool ok = folder && read_names(folder, max_bytes, &names);
	size_t start = open_result(call);

	strlist_sort(&names);
	json_open(&call->reply, "entries", '[');
	for (size_t i = 0; ok && i < names.count; i++)
		ok = put_entry(&call->reply, folder, names.items[i]);
	if (!ok)
		beneath_fail(&place);
	json_close(&call->reply, ']');
	json_close(&call->reply, '}');
	strlist_free(&names);
	if (folder)
		closedir(folder);
	else
		fd_close(&fd);
	if (ok && call->reply.len - start > (uint64_t)max_bytes)
		return oneshot_refuse(
		    call, ERROR_LIMIT,
		    "the folder has too many entries for an answer of %lld bytes: "
		    "list it from a cell",
		    (long long)max_bytes);
	return ok ? ERROR_NONE : ERROR_TOOL_FAILED;
}
