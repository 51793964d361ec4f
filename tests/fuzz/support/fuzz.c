#include "tests/fuzz/support/fuzz.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/utf8.h"

static int report_fd = STDERR_FILENO;
static uint64_t choices;
static char *folder;

/* libFuzzer is told to discard standard error, where some parsers complain. */
__attribute__((constructor)) static void
keep_standard_error(void)
{
	REQUIRE((report_fd = dup(STDERR_FILENO)) >= 0);
}

void
report_broken(const char *file, int line, const char *property)
{
	dprintf(report_fd, "%s:%d: this does not hold: %s\n", file, line, property);
	abort();
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	choices = len;
	for (size_t i = 0; i < len; i++)
		choices = choices * 31 + data[i];
	fuzz((const char *)data, len);
	return 0;
}

size_t
choose_below(size_t bound)
{
	choices = choices * 6364136223846793005U + 1442695040888963407U;
	return (choices >> 33) % bound;
}

size_t
choose_piece(size_t left)
{
	size_t most = (size_t)1 << choose_below(8);

	return 1 + choose_below(MIN(left, most));
}

bool
same_bytes(const struct buf *a, const struct buf *b)
{
	return a->len == b->len && (a->len == 0 || memcmp(a->data, b->data, a->len) == 0);
}

bool
is_utf8(const struct buf *text)
{
	return text->len == 0 || utf8_valid_prefix(text->data, text->len) == text->len;
}

bool
same_json(const struct json *a, const struct json *b)
{
	if (json_type(a) != json_type(b) || json_bool(a, false) != json_bool(b, false))
		return false;
	if (json_type(a) == JSON_STRING)
		return json_length(a) == json_length(b) &&
		       memcmp(json_string(a), json_string(b), json_length(a)) == 0;
	if (json_type(a) == JSON_NUMBER) {
		double x = json_number(a, 0), y = json_number(b, 0);

		return json_integer(a, 0) == json_integer(b, 0) && memcmp(&x, &y, sizeof(x)) == 0;
	}
	bool has_keys = json_type(a) == JSON_OBJECT;

	for (a = json_first(a), b = json_first(b); a && b; a = json_next(a), b = json_next(b))
		if (!same_json(a, b) || (has_keys && strcmp(json_key(a), json_key(b)) != 0))
			return false;
	return !a && !b;
}

struct json *
require_json(const struct buf *text)
{
	struct buf why = {0};
	struct json *value =
	    json_parse(text->data, text->len, &(struct json_rules){.allow_nan = true}, &why);

	if (!value)
		report_broken(__FILE__, __LINE__, buf_string(&why));
	return value;
}

static void
remove_scratch(void)
{
	REQUIRE(file_remove_tree(folder));
}

const char *
scratch_folder(void)
{
	if (!folder) {
		folder = xasprintf("%s/cellar-fuzz-XXXXXX", getenv("TMPDIR") ?: "/tmp");
		REQUIRE(mkdtemp(folder) && atexit(remove_scratch) == 0);
	}
	return folder;
}

const char *
scratch_write(const char *name, const char *data, size_t len)
{
	static char *path;

	replace_string(&path, xasprintf("%s/%s", scratch_folder(), name));
	/* ext4 would write a truncated file to the disk as it is closed. */
	REQUIRE(unlink(path) == 0 || errno == ENOENT);

	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	REQUIRE(fd >= 0 && fd_write_all(fd, data, len) && close(fd) == 0);
	return path;
}
