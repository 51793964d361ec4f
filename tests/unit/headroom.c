#include "supervisor/base/headroom.h"

#include "common/file.h"
#include "tests/unit/unit.h"

#define V2 "sys/fs/cgroup"
#define V1 "sys/fs/cgroup/memory"

static void
put(const char *folder, const char *name, const char *text)
{
	char *path = xasprintf("%s/%s", folder, name);

	ck_assert(file_make_folders(folder, 0700) && file_replace(path, text, strlen(text)));
	free(path);
}

static void
make_machine(const char *memberships)
{
	enter_scratch_folder();
	put("proc", "meminfo", "MemTotal:  8000 kB\nMemFree: 10 kB\nMemAvailable:   6000 kB\n");
	put("proc/self", "cgroup", memberships);
}

TEST(what_cannot_be_read_sets_no_bound)
{
	enter_scratch_folder();
	ck_assert_uint_gt(headroom_kb("."), UINT32_MAX);
}

TEST(the_reserve_is_an_eighth_up_to_two_gibibytes)
{
	make_machine("0::/\n");
	ck_assert_uint_eq(headroom_kb("."), 5000);
	put("proc", "meminfo", "MemTotal: 8000 kB\nMemAvailable: 999 kB\n");
	ck_assert_uint_eq(headroom_kb("."), 0);
	put("proc", "meminfo", "MemTotal: 999999999 kB\nMemAvailable: 2097153 kB\n");
	ck_assert_uint_eq(headroom_kb("."), 1);
}

TEST(an_ancestor_can_have_the_limit_and_its_cache_is_free)
{
	make_machine("0::/a/b\n");
	put(V2 "/a/b", "memory.max", "max\n");
	put(V2 "/a", "memory.max", "819200\n");
	put(V2 "/a", "memory.current", "614400\n");
	put(V2 "/a", "memory.stat", "anon 1\ninactive_file 102400\nactive_file 51200\n");
	put(V2 "/other", "memory.max", "0\n");
	ck_assert_uint_eq(headroom_kb("."), 800 - (600 - 150) - 100);
}

TEST(a_container_shows_only_its_own_cgroup_of_version_one)
{
	make_machine("5:devices:/\n4:memory:/docker/abc\n0::/\n");
	put(V1, "memory.limit_in_bytes", "819200\n");
	put(V1, "memory.usage_in_bytes", "614400\n");
	put(V1, "memory.stat", "cache 1\ninactive_file 1\ntotal_inactive_file 102400\n");
	ck_assert_uint_eq(headroom_kb("."), 800 - (600 - 100) - 100);
}
