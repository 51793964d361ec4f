#include "helpers/tracker/patch.h"

#include <errno.h>
#include <sha1.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <zlib.h>

#include "common/alloc.h"
#include "common/exit_status.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/path.h"
#include "common/spawn.h"
#include "common/utf8.h"

#define BYTES_PER_LINE 52
#define SHORT_NAME_DIGITS 12
#define MAX_DIFF_BYTES (1024 * MIB)

static const struct side no_file;

static bool
is_text(const struct buf *contents)
{
	return contents->len == 0 ||
	       (!memchr(contents->data, '\0', contents->len) &&
	        utf8_valid_prefix(contents->data, contents->len) == contents->len);
}

bool
patch_is_binary(const struct side *before, const struct side *after)
{
	return !is_text(&before->contents) || !is_text(&after->contents);
}

/* Git knows only these three. */
static unsigned
git_mode(const struct side *side)
{
	return !side->mode            ? 0
	       : S_ISLNK(side->mode)  ? 0120000
	       : side->mode & S_IXUSR ? 0100755
	                              : 0100644;
}

static void
add_path(struct buf *out, const char *prefix, const char *path)
{
	bool is_utf8 = utf8_is_valid(path);
	struct buf escaped = {0};

	for (const unsigned char *c = (const unsigned char *)path; *c; c++)
		buf_printf(&escaped,
		           *c == '"' || *c == '\\'                             ? "\\%c"
		           : *c < ' ' || *c == 0x7f || (*c > 0x7f && !is_utf8) ? "\\%03o"
		                                                               : "%c",
		           *c);

	const char *quote = escaped.len > strlen(path) || strchr(path, ' ') ? "\"" : "";

	buf_printf(out, "%s%s%s%s", quote, prefix, buf_string(&escaped), quote);
	buf_free(&escaped);
}

static void
add_object_name(struct buf *out, const struct side *side, size_t digit_count)
{
	char digits[SHA1_DIGEST_STRING_LENGTH], heading[32];
	int len = snprintf(heading, sizeof(heading), "blob %zu", side->contents.len);
	SHA1_CTX hash;

	SHA1Init(&hash);
	SHA1Update(&hash, (const uint8_t *)heading, len + 1);
	SHA1Update(&hash, (const uint8_t *)(side->contents.data ?: ""), side->contents.len);
	SHA1End(&hash, digits);
	if (!side->mode)
		memset(digits, '0', strlen(digits));
	buf_add(out, digits, digit_count);
}

/* Git's own base 85, after a letter that gives the number of bytes. */
static void
add_binary_line(struct buf *out, const unsigned char *bytes, size_t len)
{
	static const char digits[] =
	    "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	    "!#$%&()*+-;<=>?@^_`{|}~";

	buf_add_char(out, digits[9 + len]);
	for (size_t at = 0; at < len; at += 4) {
		uint32_t value = 0;
		char group[5];

		for (size_t i = at; i < at + 4; i++)
			value = value << 8 | (i < len ? bytes[i] : 0);
		for (size_t i = sizeof(group); i-- > 0; value /= 85)
			group[i] = digits[value % 85];
		buf_add(out, group, sizeof(group));
	}
	buf_add_char(out, '\n');
}

static bool
add_literal(struct buf *out, const struct buf *contents, struct buf *why)
{
	uLongf len = compressBound(contents->len);
	unsigned char *packed = xcalloc(len, 1);
	int result = compress(packed, &len, (const Bytef *)(contents->data ?: ""), contents->len);

	buf_printf(out, "literal %zu\n", contents->len);
	for (size_t at = 0; result == Z_OK && at < len; at += BYTES_PER_LINE)
		add_binary_line(out, packed + at, MIN(len - at, BYTES_PER_LINE));
	buf_add_char(out, '\n');
	free(packed);
	return result == Z_OK || fail(why, "cannot compress a file: %s", zError(result));
}

/* A whole file that comes or goes needs no diff(1), which would take a millisecond for each. */
static void
add_whole(struct buf *out, const struct buf *contents, char sign)
{
	const char *end = contents->data + contents->len;
	size_t lines = end[-1] != '\n';

	for (const char *at = contents->data; at < end; at++)
		lines += *at == '\n';
	buf_printf(out, sign == '+' ? "@@ -0,0 +1,%zu @@\n" : "@@ -1,%zu +0,0 @@\n", lines);
	for (const char *at = contents->data, *next; at < end; at = next) {
		next = (const char *)(memchr(at, '\n', end - at) ?: end - 1) + 1;
		buf_add_char(out, sign);
		buf_add(out, at, next - at);
	}
	if (end[-1] != '\n')
		buf_add_string(out, "\n\\ No newline at end of file\n");
}

/* Never one from PATH, which may lead into a workspace. */
static bool
run_diff(const struct buf *before, const struct buf *after, struct buf *out, struct buf *why)
{
	char *program = path_find_program_in("diff", "/usr/bin:/bin:/run/current-system/sw/bin");
	struct fd_parcel files = {{fd_of_memory(before->data, before->len), fd_of_memory(NULL, 0),
	                           -1, fd_of_memory(after->data, after->len)},
	                          4};
	char *argv[] = {program, "-a", "-u", "-", "/proc/self/fd/3", NULL};
	pid_t child = program && files.fds[0] >= 0 && files.fds[1] >= 0 && files.fds[3] >= 0
	                  ? spawn(&(struct spawn){.argv = argv,
	                                          .env = (char *[]){"LC_ALL=C", NULL},
	                                          .fds = files.fds,
	                                          .fd_count = files.count,
	                                          .orphan_signal = SIGKILL})
	                  : -1;
	int status = 0;
	bool ok = child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child &&
	          lseek(files.fds[1], 0, SEEK_SET) == 0 &&
	          file_read_fd(files.fds[1], MAX_DIFF_BYTES, out);

	if (!program) {
		fail(why, "a patch needs the program diff; install it (on Debian, diffutils)");
	} else if (!ok) {
		fail(why, "cannot run diff: %m");
	} else if (!WIFEXITED(status) || WEXITSTATUS(status) != 1) {
		char *how = exit_status_describe(status);

		ok = fail(why, "diff %s", how);
		free(how);
	}
	fd_parcel_close(&files);
	free(program);
	return ok;
}

static bool
add_hunks(struct buf *out, const struct buf *before, const struct buf *after, struct buf *why)
{
	struct buf text = {0};

	if (before->len == 0 || after->len == 0) {
		add_whole(out, after->len ? after : before, after->len ? '+' : '-');
		return true;
	}

	const char *hunks =
	    run_diff(before, after, &text, why) ? strstr(buf_string(&text), "\n@@ ") : NULL;

	if (hunks)
		buf_add_string(out, hunks + 1);
	buf_free(&text);
	return hunks;
}

static void
add_side(struct buf *out, const char *mark, const char *prefix, const char *path,
         const struct side *side)
{
	buf_add_string(out, mark);
	if (side->mode)
		add_path(out, prefix, path);
	else
		buf_add_string(out, "/dev/null");
	buf_add_char(out, '\n');
}

bool
patch_add(struct buf *out, const char *path, const struct side *before, const struct side *after,
          struct buf *why)
{
	const struct buf *old = &before->contents, *new = &after->contents;
	bool is_same =
	    old->len == new->len && (old->len == 0 || !memcmp(old->data, new->data, old->len));

	if (before->mode && after->mode && S_ISLNK(before->mode) != S_ISLNK(after->mode))
		return patch_add(out, path, before, &no_file, why) &&
		       patch_add(out, path, &no_file, after, why);
	if (is_same && git_mode(before) == git_mode(after))
		return true;
	buf_add_string(out, "diff --git ");
	add_path(out, "a/", path);
	buf_add_char(out, ' ');
	add_path(out, "b/", path);
	if (!before->mode || !after->mode)
		buf_printf(out, "\n%s file mode %o", after->mode ? "new" : "deleted",
		           git_mode(before) | git_mode(after));
	else if (git_mode(before) != git_mode(after))
		buf_printf(out, "\nold mode %o\nnew mode %o", git_mode(before), git_mode(after));
	buf_add_char(out, '\n');
	if (is_same)
		return true;

	/* With the objects' names, `git apply -3` can merge lines. */
	bool is_binary = patch_is_binary(before, after);
	size_t digit_count = is_binary ? 2 * SHA1_DIGEST_LENGTH : SHORT_NAME_DIGITS;

	buf_add_string(out, "index ");
	add_object_name(out, before, digit_count);
	buf_add_string(out, "..");
	add_object_name(out, after, digit_count);
	buf_add_char(out, '\n');
	if (!is_binary) {
		add_side(out, "--- ", "a/", path, before);
		add_side(out, "+++ ", "b/", path, after);
		return add_hunks(out, old, new, why);
	}
	buf_add_string(out, "GIT binary patch\n");
	return add_literal(out, new, why) && add_literal(out, old, why);
}
