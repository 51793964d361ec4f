#include "helpers/store/database.h"

#include <sys/stat.h>

#include "common/file.h"
#include "tests/unit/unit.h"

#define PATH "folder/notes.db"

static const char *const steps[] = {
    "CREATE TABLE notes (text TEXT)",
    "ALTER TABLE notes ADD COLUMN size INTEGER; UPDATE notes SET size = length(text)",
    "DELETE FROM notes; this is no SQL",
};

static struct database db;

static bool
reopen(int32_t application_id, size_t version)
{
	database_close(&db);
	return database_open(
	    &db, PATH, &(struct database_format){"a notebook", application_id, steps, version});
}

static int64_t
number(const char *sql)
{
	sqlite3_stmt *row = database_row(&db, sql, "");

	ck_assert_msg(row, "%s", buf_string(&db.why));
	return sqlite3_column_int64(row, 0);
}

static void
make_first_version(void)
{
	enter_scratch_folder();
	ck_assert(reopen(7, 1));
	ck_assert(database_run(&db, "INSERT INTO notes VALUES (?)", "t", "it's"));
}

static void
expect_refusal(int32_t application_id, size_t version, const char *saying)
{
	struct buf before = {0}, after = {0};

	database_close(&db);
	ck_assert(file_read(PATH, MIB, &before));
	ck_assert(!reopen(application_id, version));
	REQUIRE_CONTAINS(buf_string(&db.why), PATH);
	REQUIRE_CONTAINS(buf_string(&db.why), saying);
	REQUIRE_CONTAINS(buf_string(&db.why), "#store-unusable");
	database_close(&db);
	ck_assert(file_read(PATH, MIB, &after) && holds(&after, before.data, before.len));
	buf_free(&before);
	buf_free(&after);
}

TEST(a_new_file_is_private_and_durable)
{
	struct stat status;

	make_first_version();
	ck_assert(stat("folder", &status) == 0 && (status.st_mode & 0777) == 0700);
	ck_assert(stat(PATH, &status) == 0 && (status.st_mode & 0777) == 0600);
	ck_assert(stat(PATH "-wal", &status) == 0 && (status.st_mode & 0777) == 0600);
	ck_assert_int_eq(number("PRAGMA synchronous"), 2);
	database_close(&db);
}

TEST(an_older_file_is_migrated_once_with_its_rows)
{
	make_first_version();
	ck_assert(reopen(7, 2) && reopen(7, 2));
	ck_assert_int_eq(number("SELECT size FROM notes"), 4);
	ck_assert_int_eq(number("PRAGMA user_version"), 2);
	database_close(&db);
}

TEST(a_migration_that_fails_leaves_the_old_version_whole)
{
	make_first_version();
	ck_assert(!reopen(7, 3));
	ck_assert(reopen(7, 1));
	ck_assert_int_eq(number("SELECT count(*) FROM notes"), 1);
	ck_assert_int_eq(number("SELECT count(*) FROM pragma_table_info('notes')"), 1);
	database_close(&db);
}

TEST(a_newer_file_is_refused_untouched)
{
	make_first_version();
	ck_assert(reopen(7, 2));
	expect_refusal(7, 1, "newer");
}

TEST(another_programs_file_is_refused_untouched)
{
	make_first_version();
	expect_refusal(8, 2, "is not a notebook");
}

TEST(a_failure_sticks_and_undoes_its_transaction)
{
	make_first_version();
	ck_assert(database_begin_writing(&db) && database_run(&db, "DELETE FROM notes", ""));
	ck_assert(!database_run(&db, "DELETE FROM missing", ""));
	ck_assert(!database_row(&db, "SELECT 1", "") && !database_commit(&db));
	REQUIRE_CONTAINS(buf_string(&db.why), "missing");
	database_reset(&db);
	ck_assert_int_eq(number("SELECT count(*) FROM notes"), 1);
	database_close(&db);
}
