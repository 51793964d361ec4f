#include "common/file.h"

#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/unit/unit.h"

static struct stat
status_of(const char *path)
{
	struct stat status;

	ck_assert_msg(lstat(path, &status) == 0, "%s: %s", path, strerror(errno));
	return status;
}

static bool
has_content(const char *path, const char *text)
{
	struct buf content = {0};
	bool same = file_read(path, MIB, &content) && holds(&content, text, strlen(text));

	buf_free(&content);
	return same;
}

static size_t
count_entries(void)
{
	glob_t found;

	ck_assert(glob("*", GLOB_PERIOD, NULL, &found) == 0);
	size_t count = found.gl_pathc - 2;
	globfree(&found);
	return count;
}

TEST(reading_stops_past_the_limit)
{
	struct buf out = {0};

	enter_scratch_folder();
	ck_assert(file_replace("f", BYTES("12345")));
	ck_assert(file_read("f", 5, &out) && holds(&out, BYTES("12345")));
	REQUIRE(!file_read("f", 4, &out) && errno == EFBIG);
	REQUIRE(!file_read("/dev/zero", MIB, &out) && errno == EFBIG);
	REQUIRE(!file_read("missing", MIB, &out) && errno == ENOENT);
	REQUIRE(!file_read(".", MIB, &out) && errno == EISDIR);
	buf_free(&out);
}

TEST(a_folder_is_listed_whole_each_time_and_its_descriptor_is_closed)
{
	struct strlist names = {0};

	enter_scratch_folder();
	ck_assert(mkdir("d", 0700) == 0 && file_replace("d/.f", BYTES("")));

	int folder = open("d", O_RDONLY | O_DIRECTORY);

	ck_assert(file_list_and_close(dup(folder), &names) && file_list_and_close(folder, &names));
	ck_assert(names.count == 2 && strcmp(names.items[1], ".f") == 0);
	REQUIRE(fcntl(folder, F_GETFD) < 0 && errno == EBADF);
	REQUIRE(!file_list_and_close(open("missing", O_RDONLY), &names) && errno == ENOENT);
	REQUIRE(!file_list_and_close(open("d/.f", O_RDONLY), &names) && errno == ENOTDIR);
	strlist_free(&names);
}

TEST(a_new_file_follows_the_umask_and_an_old_one_keeps_its_mode)
{
	enter_scratch_folder();
	ck_assert(file_replace("f", BYTES("old and long")));
	ck_assert_int_eq(status_of("f").st_mode, S_IFREG | 0644);
	ck_assert(chmod("f", 0770) == 0 && file_replace("f", BYTES("new")));
	ck_assert_int_eq(status_of("f").st_mode, S_IFREG | 0770);
	ck_assert(has_content("f", "new") && count_entries() == 1);
}

TEST(links_stay_links_whether_or_not_their_file_exists)
{
	enter_scratch_folder();
	ck_assert(mkdir("d", 0755) == 0 && symlink("d/second", "first") == 0);
	ck_assert(symlink("f", "d/second") == 0);
	ck_assert(file_replace("first", BYTES("made")) && has_content("d/f", "made"));
	ck_assert(file_replace("first", BYTES("changed")) && has_content("d/f", "changed"));
	ck_assert(S_ISLNK(status_of("first").st_mode) && S_ISLNK(status_of("d/second").st_mode));
	ck_assert(symlink("loop", "loop") == 0);
	REQUIRE(!file_replace("loop", BYTES("x")) && errno == ELOOP);
}

TEST(a_failed_write_leaves_the_old_file_and_no_draft)
{
	static char large[MIB];

	enter_scratch_folder();
	ck_assert(file_replace("f", BYTES("old")) && signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
	ck_assert(setrlimit(RLIMIT_FSIZE, &(struct rlimit){MIB / 2, MIB / 2}) == 0);
	REQUIRE(!file_replace("f", large, sizeof(large)) && errno == EFBIG);
	ck_assert(has_content("f", "old") && count_entries() == 1);
}

TEST(a_file_that_may_not_be_written_is_not_replaced)
{
	enter_scratch_folder();
	ck_assert(file_replace("f", BYTES("old")) && chmod("f", 0444) == 0);
	REQUIRE(!file_replace("f", BYTES("new")) && errno == EACCES);
	ck_assert(has_content("f", "old"));
}

TEST(a_pipe_is_written_to_and_not_replaced)
{
	char got[8];

	enter_scratch_folder();
	ck_assert(mkfifo("pipe", 0600) == 0);
	int reader = open("pipe", O_RDONLY | O_NONBLOCK);
	ck_assert(reader >= 0 && file_replace("pipe", BYTES("text")));
	ck_assert(read(reader, got, sizeof(got)) == 4 && S_ISFIFO(status_of("pipe").st_mode));
}

TEST(only_new_folders_get_the_mode)
{
	enter_scratch_folder();
	ck_assert(mkdir("a", 0755) == 0);
	ck_assert(file_make_folders("a//b/c/", 0700) && file_make_folders("a/b/c", 0755));
	ck_assert_int_eq(status_of("a").st_mode, S_IFDIR | 0755);
	ck_assert_int_eq(status_of("a/b").st_mode, S_IFDIR | 0700);
	ck_assert_int_eq(status_of("a/b/c").st_mode, S_IFDIR | 0700);
	ck_assert(file_replace("f", BYTES("")));
	REQUIRE(!file_make_folders("f/below", 0700) && errno == ENOTDIR);
}

TEST(removal_follows_no_link)
{
	enter_scratch_folder();
	ck_assert(mkdir("kept", 0755) == 0 && file_replace("kept/f", BYTES("safe")));
	ck_assert(file_make_folders("tree/a", 0700) && symlink("kept", "link") == 0);
	ck_assert(symlink("../kept", "tree/link") == 0 &&
	          symlink("../../kept", "tree/a/link") == 0);
	ck_assert(file_remove_tree("tree") && file_remove_tree("link") && file_remove_tree("gone"));
	ck_assert(has_content("kept/f", "safe") && count_entries() == 1);
	ck_assert_int_eq(status_of("kept").st_mode, S_IFDIR | 0755);
}

TEST(removal_is_not_stopped_by_modes_or_by_its_own_names)
{
	static const char *const folders[] = {"tree/.removing-1/a/b",
	                                      "tree/.removing-1/a",
	                                      "tree/.removing-1",
	                                      "tree/c/d/e",
	                                      "tree/c/d",
	                                      "tree/c",
	                                      "tree"};

	enter_scratch_folder();
	for (size_t i = 0; i < COUNT_OF(folders); i++) {
		char *file = xasprintf("%s/.removing-0", folders[i]);

		ck_assert(file_make_folders(folders[i], 0700) && mkfifo(file, 0) == 0);
		ck_assert(chmod(folders[i], i % 2 ? 0500 : 0) == 0);
		free(file);
	}
	ck_assert(file_remove_tree("tree") && count_entries() == 0);
}

TEST(removal_goes_deeper_than_paths_and_descriptors_do)
{
	enter_scratch_folder();
	int top = open(".", O_RDONLY);

	for (int depth = 0; depth < 500; depth++)
		REQUIRE(mkdir("a-long-name", 0700) == 0 && chdir("a-long-name") == 0);
	ck_assert(fchdir(top) == 0 && setrlimit(RLIMIT_NOFILE, &(struct rlimit){32, 32}) == 0);
	ck_assert(file_remove_tree("a-long-name") && count_entries() == 0);
}
