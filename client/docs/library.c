#include "client/docs/library.h"

#include "client/helper.h"
#include "client/response.h"
#include "common/alloc.h"
#include "common/path.h"
#include "protocol/json_write.h"

void
library_begin(struct buf *request, const char *op)
{
	json_open(request, NULL, '{');
	json_put_string(request, "op", op);
}

struct json *
library_ask(const char *library, struct buf *request)
{
	json_close(request, '}');
	struct json *answer = helper_ask("lib/cellar/library", library, buf_string(request));

	buf_free(request);
	if (!answer || json_bool(json_get(answer, "ok"), false))
		return answer;
	report_error(json_get(answer, "error"));
	json_free(answer);
	return NULL;
}

char *
library_uri_of(const char *path)
{
	char *real = realpath(path, NULL) ?: path_absolute(NULL, path);

	replace_string(&real, xasprintf("file://%s", real));
	return real;
}
