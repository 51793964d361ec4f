#include "helpers/tracker/journal.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/checksum.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/log.h"
#include "common/random.h"

#define COMMITTED ".committed"
#define MAX_JOURNAL_BYTES (1024 * MIB)

void
journal_add(struct journal *journal, struct step step)
{
	journal->steps = xgrow(journal->steps, journal->count, sizeof(step));
	journal->steps[journal->count++] = step;
}

/* For free(3). */
static char *
name_prefix(const char *workspace)
{
	return xasprintf("%016" PRIx64 "-", checksum(workspace, strlen(workspace)));
}

static void
encode(const struct journal *journal, const char *workspace, struct buf *out)
{
	buf_add(out, workspace, strlen(workspace) + 1);
	for (const struct step *step = journal->steps; step < journal->steps + journal->count;
	     step++) {
		buf_add(out, step->path, strlen(step->path) + 1);
		buf_add(out, step->staged, strlen(step->staged) + 1);
		buf_printf(out, "%u %d %d %u %jd %jd %ld", step->mode, step->keeps_inode,
		           step->is_move, step->old_mode, (intmax_t)step->old_size,
		           (intmax_t)step->old_mtime.tv_sec, step->old_mtime.tv_nsec);
		buf_add_char(out, '\0');
	}
}

/* NULL if the text ends first, as that of a tracker that was killed while writing it may. */
static const char *
take_string(struct buf *text)
{
	const char *start = text->data, *end = text->len ? memchr(start, '\0', text->len) : NULL;

	if (!end)
		return NULL;
	text->data += end + 1 - start;
	text->len -= end + 1 - start;
	return start;
}

static bool
decode(struct buf text, const char *workspace, struct journal *journal)
{
	const char *owner = take_string(&text), *path, *staged, *numbers;

	if (owner && strcmp(owner, workspace) != 0)
		return false;
	while ((path = take_string(&text)) && (staged = take_string(&text)) &&
	       (numbers = take_string(&text))) {
		long long values[7];

		for (size_t i = 0; i < COUNT_OF(values); i++)
			values[i] = strtoll(numbers, (char **)&numbers, 10);
		journal_add(journal, (struct step){xstrdup(path), xstrdup(staged), values[0],
		                                   values[1], values[2], values[3], values[4],
		                                   (struct timespec){values[5], values[6]}});
	}
	return true;
}

/* The lock tells other trackers that the journal's owner lives. */
bool
journal_begin(struct journal *journal, const char *folder, const char *workspace, struct buf *why)
{
	char *prefix = name_prefix(workspace), id[17];
	struct buf text = {0};

	random_hex(id, sizeof(id));
	encode(journal, workspace, &text);
	journal->file = xasprintf("%s/%s%s", folder, prefix, id);
	journal->lock = file_make_folders(folder, 0700)
	                    ? open(journal->file, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)
	                    : -1;

	bool ok = (journal->lock >= 0 && TEMP_FAILURE_RETRY(flock(journal->lock, LOCK_EX)) == 0 &&
	           fd_write_all(journal->lock, text.data, text.len)) ||
	          fail(why, "cannot write a journal in %s: %m", folder);

	buf_free(&text);
	free(prefix);
	return ok;
}

bool
journal_commit(struct journal *journal, struct strlist *left, struct buf *why)
{
	char *committed = xasprintf("%s" COMMITTED, journal->file);

	if (rename(journal->file, committed) < 0) {
		free(committed);
		return fail(why, "cannot rename the journal %s: %m", journal->file);
	}
	replace_string(&journal->file, committed);
	steps_take(journal->root, journal->steps, journal->count, left);
	return true;
}

void
journal_end(struct journal *journal)
{
	if (journal->file)
		steps_clean_up(journal->root, journal->steps, journal->count);
	if (journal->file && journal->lock >= 0 && unlink(journal->file) < 0)
		log_warning("cannot remove %s: %m", journal->file);
	if (journal->file)
		fd_close(&journal->lock);
	for (size_t i = 0; i < journal->count; i++) {
		free(journal->steps[i].path);
		free(journal->steps[i].staged);
	}
	free(journal->steps);
	free(journal->file);
}

/* Frees `file`. A journal with no name left was finished by its owner since it was listed. */
static bool
recover(int root, char *file, const char *workspace, struct strlist *left)
{
	struct journal journal = {root, .lock = open(file, O_RDONLY | O_CLOEXEC)};
	struct buf text = {0};
	bool is_ours = journal.lock >= 0 && flock(journal.lock, LOCK_EX | LOCK_NB) == 0 &&
	               access(file, F_OK) == 0 &&
	               file_read_fd(journal.lock, MAX_JOURNAL_BYTES, &text) &&
	               decode(text, workspace, &journal);
	bool is_committed = is_ours && ends_with(file, COMMITTED);

	if (is_committed)
		steps_take(root, journal.steps, journal.count, left);
	if (is_ours) {
		journal.file = file;
	} else {
		fd_close(&journal.lock);
		free(file);
	}
	journal_end(&journal);
	buf_free(&text);
	return is_committed;
}

bool
journals_recover(int root, const char *folder, const char *workspace, struct strlist *left)
{
	char *prefix = name_prefix(workspace);
	DIR *listing = opendir(folder);
	bool has_finished = false;

	if (!listing && errno != ENOENT)
		log_warning("cannot list %s: %m", folder);
	for (const struct dirent *entry; listing && (entry = readdir(listing));)
		if (starts_with(entry->d_name, prefix))
			has_finished |= recover(root, xasprintf("%s/%s", folder, entry->d_name),
			                        workspace, left);
	if (listing)
		closedir(listing);
	free(prefix);
	return has_finished;
}
