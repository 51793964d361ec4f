/* cellar docs add, ls and rm. */
#include <string.h>

#include "client/commands.h"
#include "client/console.h"
#include "client/docs/add.h"
#include "client/docs/library.h"
#include "client/home.h"
#include "client/report.h"
#include "common/alloc.h"
#include "common/path.h"
#include "protocol/documents.h"
#include "protocol/json_write.h"

#define NAMING_FLAGS (FLAG_BIT(FLAG_URI) | FLAG_BIT(FLAG_TITLE))

/* Appends the documents of all pages, as the elements of an array. */
static bool
fetch_list(const char *library, const char *filter, struct buf *out)
{
	char *after = NULL;
	bool ok;

	do {
		struct buf request = {0};

		library_begin(&request, "list");
		json_put_string(&request, "filter", filter);
		json_put_string(&request, "after", after);

		struct json *answer = library_ask(library, &request);
		const struct json *page = json_get(answer, "result");

		JSON_FOREACH (document, json_get(page, "documents"))
			json_put_value(out, NULL, document);
		replace_string(&after, xstrdup(json_string(json_get(page, "next"))));
		ok = answer;
		json_free(answer);
	} while (after);
	return ok;
}

static bool
list(const char *library, const struct options *options, char *const *operands)
{
	struct buf text = {0}, why = {0};
	struct json *all = NULL;

	buf_add_string(&text, "{\"documents\":[");
	if (fetch_list(library, operands[0] ?: "*", &text)) {
		buf_add_string(&text, "]}");
		if (!(all = json_parse(buf_string(&text), text.len, &(struct json_rules){0}, &why)))
			complain("cannot read the list: %s", buf_string(&why));
		else if (options->flags[FLAG_JSON])
			report_json(all);
		else
			report_documents(all);
	}
	bool ok = all;

	json_free(all);
	buf_free(&text);
	buf_free(&why);
	return ok;
}

/* A name is tried as it is, and then as the path of a file that was added without --uri. */
static bool
remove_documents(const char *library, const struct options *options UNUSED, char *const *names)
{
	struct buf request = {0};

	library_begin(&request, "remove");
	json_open(&request, "documents", '[');
	for (char *const *name = names; *name; name++) {
		char *uri = library_uri_of(*name);

		json_open(&request, NULL, '[');
		json_put_string(&request, NULL, *name);
		json_put_string(&request, NULL, uri);
		json_close(&request, ']');
		free(uri);
	}
	json_close(&request, ']');

	struct json *answer = library_ask(library, &request);
	bool ok = answer;

	JSON_FOREACH (removed, json_get(answer, "removed")) {
		if (!json_bool(removed, false))
			ok = complain("the library has no document %s", *names);
		names++;
	}
	json_free(answer);
	return ok;
}

static const struct action {
	const char *name;
	bool (*run)(const char *library, const struct options *options, char *const *operands);
	flag_set flags;
	const char *needs; /* NULL if the action takes at most one operand */
} actions[] = {
    {"add", docs_add, NAMING_FLAGS, "a file or a folder"},
    {"ls", list, FLAG_BIT(FLAG_JSON), NULL},
    {"rm", remove_documents, 0, "an id, a URI or a file"},
};

static const struct action *
find_action(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(actions); i++)
		if (strcmp(actions[i].name, name) == 0)
			return &actions[i];
	return NULL;
}

bool
check_docs(const struct options *options, char *const *operands, struct buf *why)
{
	const struct action *action = find_action(operands[0]);

	if (!action)
		return fail(why, "docs takes add, ls or rm, not \"%s\"", operands[0]);
	char *name = xasprintf("docs %s", action->name);
	bool ok = options_check(options, FLAG_BIT(FLAG_HOME) | action->flags, name, why);

	free(name);
	if (!ok)
		return false;
	if (!operands[1])
		return !action->needs || fail(why, "docs %s needs %s", action->name, action->needs);
	if (operands[2] && !action->needs)
		return fail(why, "\"%s\" is one word too many", operands[2]);
	if (operands[2] && (options->flags[FLAG_URI] || options->flags[FLAG_TITLE]))
		return fail(why, "--uri and --title are for one file at a time");
	return true;
}

int
command_docs(const struct options *options, char *const *operands)
{
	struct places places;

	if (!home_require_places(options, &places))
		return STATUS_FAILED;
	char *library = path_absolute(places.state, LIBRARY_IN_HOME);
	bool ok = find_action(operands[0])->run(library, options, operands + 1);

	free(library);
	places_free(&places);
	return ok ? STATUS_OK : STATUS_FAILED;
}
