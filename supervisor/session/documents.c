#include "supervisor/session/documents.h"

#include <string.h>

#include "common/alloc.h"
#include "common/path.h"
#include "protocol/documents.h"
#include "protocol/json_write.h"
#include "protocol/places.h"
#include "supervisor/config/settings.h"

static const char *
filter_of(const struct json *field)
{
	if (json_equals(json_get(field, "source"), "host"))
		return NULL;
	return json_string(json_get(field, "filter")) ?: "*";
}

void
documents_read(const struct json *field, struct documents *documents, struct launch *launch)
{
	launch->has_documents = json_is_given(field);
	documents->filter = launch->has_documents ? xstrdup(filter_of(field)) : NULL;
}

/*
 * Not home_path(): a private supervisor has no library, and reads the library in the user's home.
 */
char *
documents_library(struct buf *why)
{
	struct places places;

	if (!places_find(settings.home, &places, why))
		return NULL;
	char *path = path_absolute(places.state, LIBRARY_IN_HOME);

	places_free(&places);
	return path;
}

enum error_code
documents_check(const struct documents *documents, const struct launch *launch, struct buf *why)
{
	if (!launch->has_documents)
		return ERROR_NONE;
	if (launch->isolation == ISOLATION_NAMESPACES && launch->workspace &&
	    path_is_within(launch->workspace, DOCUMENTS_PATH)) {
		fail(why, "the documents would hide the workspace %s", launch->workspace);
		return ERROR_BAD_REQUEST;
	}
	if (documents->filter)
		free(documents_library(why));
	return why->len > 0 ? ERROR_NOT_FOUND : ERROR_NONE;
}

bool
documents_agree(const struct json *field, const struct documents *documents,
                const struct launch *launch, struct buf *why)
{
	const char *wanted = filter_of(field), *actual = documents->filter;

	if (!json_is_given(field))
		return true;
	if (!launch->has_documents)
		return fail(why, "it has no documents");
	if (!actual)
		return !wanted || fail(why, "its documents are its client's");
	return (wanted && strcmp(wanted, actual) == 0) ||
	       fail(why, "its documents are those of the library that match %s", actual);
}

void
documents_put(struct buf *out, const struct documents *documents, const struct launch *launch)
{
	if (!launch->has_documents)
		return;
	char *path = launch_path(launch, FOLDER_DOCUMENTS);

	json_open(out, "documents", '{');
	json_put_string(out, "path", path);
	json_put_string(out, "mode", documents->is_mounted ? "fuse" : "copy");
	json_close(out, '}');
	free(path);
}
