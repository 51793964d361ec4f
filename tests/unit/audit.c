#include "helpers/audit/audit.h"

#include <stdio.h>
#include <unistd.h>

#include "common/file.h"
#include "tests/unit/unit.h"

#define DAY 86400
#define MIDNIGHT 1893456000 /* the start of 2030 */

static time_t now;

static int
read_clock(clockid_t id UNUSED, struct timespec *time)
{
	*time = (struct timespec){now, 999999999};
	return 0;
}

static struct audit audit = {.clock = read_clock};
static struct buf why, text;

static void
start(void)
{
	enter_scratch_folder();
	audit.home = getcwd(NULL, 0);
	/* The days are UTC's, wherever the user is. */
	setenv("TZ", "EAST-12", 1);
}

static enum error_code
append_at(time_t time)
{
	struct json *record = json_parse(BYTES("{\"event\":\"x\"}"), &(struct json_rules){0}, &why);

	now = time;
	buf_clear(&why);

	enum error_code code = audit_append(&audit, record, &why);

	json_free(record);
	return code;
}

/* The number of records, or -1. */
static int64_t
check(enum check_mode mode)
{
	struct findings findings;

	buf_clear(&why);
	return audit_check(&audit, mode, &findings, &why) == ERROR_NONE ? findings.records : -1;
}

static const char *
contents(const char *path)
{
	buf_clear(&text);
	ck_assert(file_read(path, MIB, &text));
	return buf_string(&text);
}

TEST(the_chain_runs_on_over_midnight)
{
	start();
	ck_assert(!append_at(MIDNIGHT - 1) && !append_at(MIDNIGHT));
	REQUIRE_CONTAINS(contents("audit/2029-12-31.jsonl"), "2029-12-31T23:59:59.999Z");
	REQUIRE_CONTAINS(contents("audit/2030-01-01.jsonl"), "2030-01-01T00:00:00.999Z");
	ck_assert_int_eq(check(CHECK_ONLY), 2);
}

TEST(a_clock_set_back_keeps_to_the_newest_file)
{
	start();
	ck_assert(!append_at(MIDNIGHT) && !append_at(MIDNIGHT - DAY) && !append_at(MIDNIGHT + DAY));
	REQUIRE_CONTAINS(contents("audit/2030-01-01.jsonl"), "2029-12-31T00:00:00");
	ck_assert_int_eq(access("audit/2029-12-31.jsonl", F_OK), -1);
	ck_assert_int_eq(check(CHECK_ONLY), 3);
}

TEST(a_date_that_no_file_can_be_named_after_is_refused)
{
	start();
	ck_assert_int_eq(append_at((time_t)MIDNIGHT * 1000), ERROR_STORAGE_FAILED);
	ck_assert_int_eq(check(CHECK_ONLY), 0);
}

static const struct {
	const char *removed, *reported;
} gaps[] = {
    {"audit/2030-01-01.jsonl", "2030-01-02.jsonl:1: "},
    {"audit/2030-01-02.jsonl", "2030-01-03.jsonl:1: "},
    {"audit/2030-01-03.jsonl", "2030-01-03.jsonl:1: "},
};

TEST_EACH(a_missing_day_is_a_break, COUNT_OF(gaps))
{
	start();
	for (int day = 0; day < 3; day++)
		ck_assert(!append_at(MIDNIGHT + day * DAY));
	ck_assert_int_eq(unlink(gaps[_i].removed), 0);
	ck_assert_int_eq(check(CHECK_RECOVER), -1);
	REQUIRE_CONTAINS(buf_string(&why), gaps[_i].reported);
	now = MIDNIGHT;
	ck_assert_int_eq(check(CHECK_ACCEPT), 3);
	ck_assert_int_eq(check(CHECK_ONLY), 3);
}

TEST(only_the_last_line_of_the_last_day_can_be_torn)
{
	start();
	ck_assert(!append_at(MIDNIGHT) && !append_at(MIDNIGHT + DAY));
	contents("audit/2030-01-01.jsonl");
	ck_assert(file_replace("audit/2030-01-01.jsonl", text.data, text.len - 1));
	ck_assert_int_eq(check(CHECK_RECOVER), -1);
	REQUIRE_CONTAINS(buf_string(&why), "2030-01-01.jsonl:1: this line has been cut short");
}

TEST(a_change_to_any_byte_is_a_break)
{
	start();
	ck_assert(!append_at(MIDNIGHT) && !append_at(MIDNIGHT));
	contents("audit/2030-01-01.jsonl");

	FILE *file = fopen("audit/2030-01-01.jsonl", "r+");

	for (size_t at = 0; at < text.len; at++) {
		REQUIRE(pwrite(fileno(file), &(char){text.data[at] ^ 1}, 1, at) == 1);
		REQUIRE(check(CHECK_ONLY) == -1);
		REQUIRE(pwrite(fileno(file), &text.data[at], 1, at) == 1);
	}
	fclose(file);
	ck_assert_int_eq(check(CHECK_ONLY), 2);
}
