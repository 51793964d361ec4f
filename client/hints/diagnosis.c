#include "client/hints/diagnosis.h"

#include <string.h>

#include "client/hints/view.h"
#include "common/alloc.h"
#include "common/path.h"
#include "protocol/json_write.h"

static void
put_remedy(struct buf *out, const char *field, const char *value)
{
	static const char *const lists[] = {"read", "write", "env", "allow_hosts", NULL};

	json_open(out, "remedy", '{');
	if (equals_any(field, lists)) {
		json_open(out, field, '[');
		json_put_string(out, NULL, value);
		json_close(out, ']');
	} else if (value) {
		json_put_string(out, field, value);
	} else {
		json_put_bool(out, field, true);
	}
	json_close(out, '}');
	if (strcmp(field, "allow_hosts") == 0) {
		json_open(out, "alternative", '{');
		json_put_string(out, "network", "host");
		json_close(out, '}');
	}
}

void
diagnosis_add(struct diagnosis *diagnosis, const char *field, const char *value, const char *format,
              ...)
{
	struct buf *out = &diagnosis->hints;
	char *remedy = xasprintf("%s=%s", field ?: format, value ?: "");
	va_list args;

	if (diagnosis->remedies.count == MAX_HINTS ||
	    strlist_contains(&diagnosis->remedies, remedy)) {
		free(remedy);
		return;
	}
	va_start(args, format);
	char *message = xvasprintf(format, args);
	va_end(args);
	if (diagnosis->remedies.count == 0)
		json_open(out, NULL, '[');
	strlist_adopt(&diagnosis->remedies, remedy);
	json_open(out, NULL, '{');
	json_put_string(out, "kind", "hint");
	json_put_string(out, "message", message);
	if (field)
		put_remedy(out, field, value);
	json_close(out, '}');
	free(message);
}

const char *
diagnosis_cwd(const struct diagnosis *diagnosis)
{
	return diagnosis->asked->cwd ?: text_of(diagnosis->opened, "workspace");
}

/* Parts of a read-only folder, such as /etc, may be hidden. */
char *
diagnosis_follow(const struct diagnosis *diagnosis, const char *path)
{
	char *plain = xasprintf("/%s", path);

	replace_string(&plain, path_normalize(plain));
	replace_string(&plain, view_follow(diagnosis->opened, plain,
	                                   diagnosis->is_discreet ? SIGHT_WRITE : SIGHT_READ));
	return plain;
}

bool
diagnosis_is_isolated(const struct diagnosis *diagnosis)
{
	return json_bool(json_get(diagnosis->opened, "isolated"), false);
}

bool
diagnosis_is_managed(const struct diagnosis *diagnosis)
{
	const struct json *opened = diagnosis->opened;

	return !diagnosis->asked->workspace &&
	       (json_equals(json_get(opened, "workspace"), "/workspace") ||
	        (!diagnosis->asked->share && json_equals(json_get(opened, "origin"), "new")));
}
