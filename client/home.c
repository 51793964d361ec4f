#include "client/home.h"

#include <string.h>

#include "client/console.h"
#include "common/alloc.h"
#include "protocol/ini_file.h"

static bool
note_home(void *context, const struct ini_entry *entry, struct buf *why)
{
	char *text = NULL;

	if (entry->key && strcasecmp(entry->section, "paths") == 0 &&
	    strcmp(entry->key, "home") == 0 && ini_text(entry, &text, why) && *text)
		replace_string(context, ini_resolve_path(entry, text));
	free(text);
	return true;
}

bool
home_find_places(const struct options *options, struct places *places, struct buf *why)
{
	char *home = xstrdup(options->flags[FLAG_HOME]),
	     *config = home ? NULL : places_config(NULL);
	struct buf fault = {0};

	/* A missing file names no home, and the supervisor reports a faulty file. */
	if (config)
		(void)ini_file_read(config, note_home, &home, &fault);
	bool ok = places_find(home, places, why);

	buf_free(&fault);
	free(config);
	free(home);
	return ok;
}

bool
home_require_places(const struct options *options, struct places *places)
{
	struct buf why = {0};
	bool ok = home_find_places(options, places, &why) || complain("%s", buf_string(&why));

	buf_free(&why);
	return ok;
}
