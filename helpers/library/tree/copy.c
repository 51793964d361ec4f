#include "helpers/library/tree/copy.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/log.h"
#include "helpers/library/tree/source.h"
#include "protocol/documents.h"
#include "protocol/launch.h"

/* Each file and folder is counted in whole blocks, so that their number is limited too. */
#define BLOCK_BYTES (4 * KIB)

struct copy {
	char *draft;
	size_t megabytes, used;
	enum error_code code;
	struct buf *why;
};

static void
note_answer(struct query *query)
{
	query->done = NULL;
}

/* False if the source has failed. ENOENT is no failure: a removed document is left out. */
static bool
ask(struct copy *copy, struct query *query)
{
	struct pollfd sandbox = {TREE_SANDBOX_FD, POLLIN, 0};
	bool is_unwanted = poll(&sandbox, 1, 0) > 0;

	query->done = note_answer;
	source_ask(query);
	while (query->done && !is_unwanted)
		is_unwanted = source_wait(TREE_SANDBOX_FD);
	if (is_unwanted)
		return fail(copy->why, "the kernel has gone");
	return query->error != EIO ||
	       fail(copy->why, "cannot read the documents: %s", buf_string(&query->why));
}

static bool
take_room(struct copy *copy, size_t bytes)
{
	copy->used += (bytes / BLOCK_BYTES + 1) * BLOCK_BYTES;
	if (copy->used <= copy->megabytes * MIB)
		return true;
	copy->code = ERROR_LIMIT;
	return fail(copy->why,
	            "FUSE cannot be used here, and the documents are too large to write out, with "
	            "documents_mb at %zu: narrow the filter, or raise that",
	            copy->megabytes);
}

static bool
write_file(struct copy *copy, const char *folder, const struct query *file)
{
	char *path = xasprintf("%s/%s", folder, document_file_names[file->file]);
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444);
	const struct timespec times[] = {{.tv_sec = file->time}, {.tv_sec = file->time}};
	bool ok = (fd >= 0 && fd_write_all(fd, file->data.data, file->data.len) &&
	           futimens(fd, times) == 0) ||
	          fail(copy->why, "cannot write %s: %m", path);

	fd_close(&fd);
	free(path);
	return ok;
}

static bool
make_read_only(struct copy *copy, const char *folder)
{
	return chmod(folder, 0555) == 0 || fail(copy->why, "cannot protect %s: %m", folder);
}

static bool
write_document(struct copy *copy, const char *id)
{
	char *folder = xasprintf("%s/%s", copy->draft, id);
	bool ok = take_room(copy, 0) &&
	          (mkdir(folder, 0700) == 0 || fail(copy->why, "cannot make %s: %m", folder));

	for (enum document_file file = 0; ok && file < DOCUMENT_FILES; file++) {
		struct query query = {QUERY_READ, xstrdup(id), .file = file};

		ok = ask(copy, &query) && (query.error || (take_room(copy, query.size) &&
		                                           write_file(copy, folder, &query)));
		query_free(&query);
	}
	ok = ok && make_read_only(copy, folder);
	free(folder);
	return ok;
}

static bool
write_all(struct copy *copy, const char *path)
{
	struct query list = {.kind = QUERY_LIST};

	if (!mkdtemp(copy->draft))
		return fail(copy->why, "cannot make %s: %m", copy->draft);
	source_begin_snapshot();
	bool ok = ask(copy, &list);

	for (size_t i = 0; ok && i < list.ids.count; i++)
		ok = write_document(copy, list.ids.items[i]);
	query_free(&list);
	if (ok && make_read_only(copy, copy->draft) &&
	    (rename(copy->draft, path) == 0 || fail(copy->why, "cannot make %s: %m", path)))
		return true;
	if (!file_remove_tree(copy->draft) && errno != ENOENT)
		log_warning("cannot remove %s: %m", copy->draft);
	return false;
}

enum error_code
copy_write(const char *folder, size_t megabytes, struct buf *why)
{
	char *path = xasprintf("%s/" FOLDER_DOCUMENTS, folder);
	struct copy copy = {xasprintf("%s-XXXXXX", path), megabytes, 0, ERROR_STORAGE_FAILED, why};
	bool ok = access(path, F_OK) == 0 || write_all(&copy, path);

	free(copy.draft);
	free(path);
	return ok ? ERROR_NONE : copy.code;
}
