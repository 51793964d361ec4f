/* cellar audit verify and show. They read the home, and need no supervisor. */
#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "client/commands.h"
#include "client/console.h"
#include "client/helper.h"
#include "client/home.h"
#include "common/alloc.h"
#include "common/path.h"
#include "common/utf8.h"
#include "protocol/json.h"

#define WRITE_SIZE (64 * KIB)

bool
check_audit(const struct options *options, char *const *operands, struct buf *why)
{
	if (strcmp(operands[0], "verify") != 0 && strcmp(operands[0], "show") != 0)
		return fail(why, "audit needs verify or show, not \"%s\"", operands[0]);
	return !options->flags[FLAG_SOCKET] ||
	       fail(why, "audit reads files, so it takes --home and not --socket");
}

static bool
verify(const char *home)
{
	struct json *reply =
	    helper_ask("lib/cellar/audit", home, "{\"op\":\"check\",\"read_only\":true}");
	const char *torn = json_string(json_get(reply, "recovered"));
	const char *fault = json_string(json_get(json_get(reply, "error"), "message"));
	long long records = json_integer(json_get(reply, "records"), 0);
	bool ok = json_bool(json_get(reply, "ok"), false);

	if (fault)
		complain("%s", fault);
	if (torn)
		notify("%s", torn);
	if (ok) {
		char *summary =
		    xasprintf("%lld record%s, and no break\n", records, records == 1 ? "" : "s");

		console_write(OUT, summary, strlen(summary));
		free(summary);
	}
	json_free(reply);
	return ok;
}

static bool
show_day(const char *path)
{
	FILE *file = fopen(path, "re");
	struct buf shown = {0};
	char *line = NULL;
	size_t size = 0;

	if (!file)
		return complain("cannot read %s: %m", path);
	for (ssize_t len; (len = getline(&line, &size, file)) > 0;) {
		utf8_add_escaped(&shown, line, len - (line[len - 1] == '\n'));
		buf_add_char(&shown, '\n');
		if (shown.len >= WRITE_SIZE) {
			console_write(OUT, shown.data, shown.len);
			buf_clear(&shown);
		}
	}
	bool ok = feof(file) || complain("cannot read %s: %m", path);

	console_write(OUT, buf_string(&shown), shown.len);
	fclose(file);
	free(line);
	buf_free(&shown);
	return ok;
}

static int
is_day(const struct dirent *entry)
{
	return fnmatch(AUDIT_DAY_PATTERN, entry->d_name, 0) == 0;
}

static bool
show(const char *home)
{
	char *folder = path_absolute(home, "audit");
	struct dirent **days = NULL;
	int count = scandir(folder, &days, is_day, alphasort);
	bool ok = count >= 0 || errno == ENOENT || complain("cannot read %s: %m", folder);

	for (int i = 0; i < count; i++) {
		char *path = path_absolute(folder, days[i]->d_name);

		ok &= show_day(path);
		free(path);
		free(days[i]);
	}
	free(days);
	free(folder);
	return ok;
}

int
command_audit(const struct options *options, char *const *operands)
{
	struct places places;
	bool ok;

	if (!home_require_places(options, &places))
		return STATUS_FAILED;
	/* A mistyped home must not pass for a sound log. */
	if (access(places.state, F_OK) < 0)
		ok = complain("there is no audit log in %s: %m", places.state);
	else
		ok = strcmp(operands[0], "show") == 0 ? show(places.state) : verify(places.state);
	places_free(&places);
	return ok ? STATUS_OK : STATUS_FAILED;
}
