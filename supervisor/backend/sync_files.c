#include "supervisor/backend/sync_files.h"

#include <errno.h>
#include <fts.h>
#include <search.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>

#include "common/alloc.h"
#include "common/log.h"
#include "common/path.h"
#include "protocol/secrets.h"

static void
add_file(const FTSENT *file, size_t base, struct buf *out)
{
	const struct stat *status = file->fts_statp;

	buf_printf(out, "%ju %jd %jd.%ld", (uintmax_t)status->st_ino, (intmax_t)status->st_size,
	           (intmax_t)status->st_ctim.tv_sec, status->st_ctim.tv_nsec);
	buf_add_char(out, '\0');
	buf_add(out, file->fts_path, file->fts_pathlen + 1);
	buf_add(out, file->fts_path + base, file->fts_pathlen + 1 - base);
}

static bool
add_tree(char *root, size_t *count, struct buf *out, struct buf *why)
{
	FTS *tree =
	    fts_open((char *[]){root, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
	size_t base = strrchr(root, '/') + 1 - root;
	bool ok = tree || fail(why, "cannot look at %s: %m", root);

	for (FTSENT *file; ok && (errno = 0, file = fts_read(tree));) {
		errno = file->fts_errno;
		if ((file->fts_info == FTS_DNR || file->fts_info == FTS_ERR ||
		     file->fts_info == FTS_NS) &&
		    errno != ENOENT)
			ok = fail(why, "cannot look at %s: %m", file->fts_path);
		else if (file->fts_info != FTS_F ||
		         (file->fts_level > 0 && is_secret_path(file->fts_path)))
			continue;
		else if (++*count > MAX_SYNCED_FILES)
			ok = fail(why, "sync has over %d files", MAX_SYNCED_FILES);
		else
			add_file(file, base, out);
	}
	ok = ok && (errno == 0 || fail(why, "cannot look at %s: %m", root));
	if (tree)
		fts_close(tree);
	return ok;
}

bool
sync_files_list(const struct strlist *paths, struct buf *out, struct buf *why)
{
	size_t count = 0;
	bool ok = true;

	for (size_t i = 0; ok && i < paths->count; i++) {
		char *root = path_normalize(paths->items[i]);

		ok = add_tree(root, &count, out, why);
		free(root);
	}
	return ok;
}

static const char *
after(const char *text)
{
	return text + strlen(text) + 1;
}

static int
compare(const void *a, const void *b)
{
	return strcmp(a, b) ?: strcmp(after(a), after(b));
}

static void
keep(void *record UNUSED)
{
}

void
sync_files_compare(const struct buf *before, const struct buf *now, struct buf *pairs)
{
	void *known = NULL;

	if (before->len == now->len &&
	    (now->len == 0 || memcmp(before->data, now->data, now->len) == 0))
		return;
	for (size_t at = 0; at < before->len;
	     at = after(after(after(before->data + at))) - before->data)
		if (!tsearch(before->data + at, &known, compare))
			fatal("out of memory");
	for (size_t at = 0, next; at < now->len; at = next) {
		const char *record = now->data + at, *paths = after(record);

		next = after(after(paths)) - now->data;
		if (!tfind(record, &known, compare))
			buf_add(pairs, paths, now->data + next - paths);
	}
	tdestroy(known, keep);
}
