#include "common/path.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/unit/unit.h"

static bool
gives(char *result, const char *expected)
{
	bool same = result && strcmp(result, expected) == 0;

	free(result);
	return same;
}

TEST(paths_are_joined_with_one_slash)
{
	ck_assert(gives(path_absolute("/a", "b"), "/a/b"));
	ck_assert(gives(path_absolute("/a/", "b"), "/a/b"));
	ck_assert(gives(path_absolute("/a", "/b"), "/b"));
	ck_assert(chdir("/") == 0 && gives(path_absolute(NULL, "b"), "/b"));
}

TEST(the_root_is_its_own_parent)
{
	ck_assert(gives(path_parent("/a/b"), "/a"));
	ck_assert(gives(path_parent("/a"), "/"));
	ck_assert(gives(path_parent("/"), "/"));
}

TEST(containment_goes_by_whole_components)
{
	ck_assert(path_is_within("/a", "/a") && path_is_within("/a/b", "/a"));
	ck_assert(path_is_within("/", "/") && path_is_within("/a", "/"));
	ck_assert(!path_is_within("/ab", "/a") && !path_is_within("/a", "/a/b"));
}

TEST(a_search_passes_over_what_cannot_be_run)
{
	enter_scratch_folder();
	ck_assert(mkdir("a", 0755) == 0 && mkdir("b", 0755) == 0 && mkdir("c", 0755) == 0);
	ck_assert(mkdir("a/tool", 0755) == 0);
	ck_assert(creat("b/tool", 0644) >= 0 && creat("c/tool", 0755) >= 0);
	ck_assert(setenv("PATH", "missing:a:b:c", 1) == 0);

	char *expected = realpath("c/tool", NULL);
	ck_assert(gives(path_find_program("tool"), expected));
	ck_assert(gives(path_find_program("c/tool"), expected));
	ck_assert(!path_find_program("b/tool") && !path_find_program("") &&
	          !path_find_program("x"));
	free(expected);
}
