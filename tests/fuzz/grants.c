/* A grant that loads is canonical, reaches no further than it says, and loses to a denial. */
#include "supervisor/config/grants.h"

#include "common/alloc.h"
#include "common/path.h"
#include "tests/fuzz/support/fuzz.h"

static void
check_form(const struct grant *grant)
{
	REQUIRE(grant->tool && grant->mode < GRANT_NONE && grant->max_taint <= TAINT_SECRET);
	for (size_t i = 0; i < grant->paths.count; i++) {
		char *between_slashes = xasprintf("/%s/", grant->paths.items[i]);

		REQUIRE(!strstr(between_slashes, "/../") && !strstr(between_slashes, "/./"));
		free(between_slashes);
	}
	for (size_t i = 0; i < grant->hosts.count; i++)
		REQUIRE(grant->hosts.items[i][0] && !strpbrk(grant->hosts.items[i], "/@ ABCXYZ"));
}

static void
check_rulings(const struct grant *grant)
{
	struct grant both[] = {*grant, {.tool = grant->tool, .mode = GRANT_DENY}};
	struct grants alone = {both, .count = 1}, denied = {both, .count = 2};
	const char *path = grant->paths.count > 0 ? grant->paths.items[0] : "file";
	struct claim named = {
	    .tool = grant->tool,
	    .writes_or_sends = true,
	    .path = path[0] == '/' ? path : "/workspace",
	    .in_workspace = path[0] == '/' ? NULL : path,
	    .host = grant->hosts.count > 0 ? grant->hosts.items[0] : NULL,
	};
	struct claim other_tool = named, no_host = named, no_path = named, misled = named;

	REQUIRE(grants_rule(&alone, &named).mode == grant->mode);
	REQUIRE(grants_rule(&denied, &named).mode == GRANT_DENY);
	other_tool.tool = "other";
	REQUIRE(grants_rule(&alone, &other_tool).mode == GRANT_NONE);
	no_host.host = "!";
	REQUIRE(grant->hosts.count == 0 || grants_rule(&alone, &no_host).mode == GRANT_NONE);
	no_path.path = no_path.in_workspace = NULL;
	REQUIRE(grant->paths.count == 0 || grants_rule(&alone, &no_path).mode == GRANT_NONE);
	misled.has_seen_untrusted = true;
	REQUIRE(grants_rule(&alone, &misled).mode != GRANT_AUTO);
}

void
fuzz(const char *data, size_t len)
{
	struct grants grants;
	struct buf why = {0};

	scratch_write("grant.conf", data, len);
	if (grants_load(scratch_folder(), &grants, &why)) {
		REQUIRE(why.len == 0 && grants.count == 1);
		check_form(grants.items);
		check_rulings(grants.items);
		grants_free(&grants);
	} else {
		REQUIRE(grants.count == 0 && strstr(buf_string(&why), "/grant.conf:"));
		REQUIRE(grants_rule(&grants, &(struct claim){.tool = "read_file"}).mode ==
		        GRANT_NONE);
	}
	buf_free(&why);
}
