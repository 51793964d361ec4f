#include <grp.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/file.h"
#include "common/log.h"
#include "tests/unit/dice.h"
#include "tests/unit/unit.h"

/* Only ever used up by a test that hangs. */
#define PATIENCE_SECONDS 120
#define NOBODY 65534

unsigned unit_seed;

static SRunner *runner;
static char scratch[] = "/tmp/cellar-unit-XXXXXX";

void
unit_register(const char *file, const TTest *test, int count)
{
	static const char *current_file;
	static TCase *tests;
	static char names[256][64];
	static size_t suites;

	if (!runner)
		runner = srunner_create(NULL);
	if (!current_file || strcmp(current_file, file) != 0) {
		if (suites == COUNT_OF(names))
			fatal("more than %zu files of tests", suites);
		const char *base = basename(file);
		char *name = names[suites++];

		snprintf(name, sizeof(names[0]), "%.*s", (int)strcspn(base, "."), base);
		Suite *suite = suite_create(name);
		tests = tcase_create(name);
		tcase_set_timeout(tests, PATIENCE_SECONDS);
		suite_add_tcase(suite, tests);
		srunner_add_suite(runner, suite);
		current_file = file;
	}
	tcase_add_loop_test(tests, test, 0, count);
}

void
unit_repeat(void (*round)(void), unsigned rounds)
{
	for (unit_seed = 1; unit_seed <= rounds; unit_seed++) {
		dice_seed(unit_seed);
		round();
	}
}

bool
holds(const struct buf *buf, const char *data, size_t len)
{
	return buf->len == len && (len == 0 || memcmp(buf->data, data, len) == 0);
}

void
add_repeated(struct buf *out, const char *text, size_t times)
{
	while (times-- > 0)
		buf_add_string(out, text);
}

void
enter_scratch_folder(void)
{
	char name[] = "XXXXXX";

	ck_assert(chdir(scratch) == 0 && mkdtemp(name) && chdir(name) == 0);
	umask(022);
	if (geteuid() != 0)
		return;
	/* Root would pass every check of permission. */
	ck_assert(chmod(scratch, 0711) == 0 && chown(".", NOBODY, NOBODY) == 0);
	ck_assert(setgroups(0, NULL) == 0 && setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
	/* LeakSanitizer has to trace the process, which a change of user forbids. */
	ck_assert(prctl(PR_SET_DUMPABLE, 1) == 0);
}

int
main(void)
{
	if (!mkdtemp(scratch))
		fatal("cannot make %s: %m", scratch);
	srunner_run_all(runner, CK_ENV);

	bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;

	srunner_free(runner);
	if (!file_remove_tree(scratch))
		fatal("cannot remove %s: %m", scratch);
	return passed ? 0 : 1;
}
