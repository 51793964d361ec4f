/*
 * download: reads a URL, or fetches it.
 *
 * `parse` gives `url`, which is fit to be shown and logged, and `host`. `fetch` gives `result`, or
 * else `redirect`: it follows none, so that each can be judged. A redirect is as the server gave
 * it, made absolute. It may hold credentials or have any scheme, so it too goes through `parse`.
 * `fetch` takes the user's proxy from `variables`, or without that field from the environment.
 */
#include <curl/curl.h>
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/fd.h"
#include "common/log.h"
#include "helpers/download/fetch.h"
#include "helpers/files/ops.h"
#include "protocol/json_write.h"
#include "protocol/oneshot.h"

static enum error_code
op_parse(struct oneshot *call)
{
	struct url url;
	bool ok = url_parse(oneshot_string(call, "url"), &url, &call->why);

	json_put_string(&call->reply, "url", url.shown);
	json_put_string(&call->reply, "host", url.host);
	url_free(&url);
	return ok ? ERROR_NONE : ERROR_TOOL_FAILED;
}

static enum error_code
op_fetch(struct oneshot *call)
{
	struct url url;
	struct fetch fetch = {
	    .url = &url,
	    .place = request_place(call),
	    .max_bytes = json_integer(json_get(call->request, "max_bytes"), -1),
	    .seconds = json_number(json_get(call->request, "seconds"), 0),
	};

	if (fetch.max_bytes < 0 || fetch.seconds <= 0)
		return oneshot_refuse(
		    call, ERROR_BAD_REQUEST,
		    "\"max_bytes\" must be 0 or more, and \"seconds\" more than 0");
	const struct json *variables = json_get(call->request, "variables");

	json_read_strings(json_get(call->request, "addresses"), &fetch.addresses);
	json_read_strings(variables, &fetch.variables);
	for (char **entry = environ; !json_is_given(variables) && *entry; entry++)
		strlist_add(&fetch.variables, *entry);

	enum error_code code = url_parse(oneshot_string(call, "url"), &url, &call->why)
	                           ? fetch_run(&fetch)
	                           : ERROR_TOOL_FAILED;

	if (fetch.redirect) {
		json_put_string(&call->reply, "redirect", fetch.redirect);
	} else {
		json_open(&call->reply, "result", '{');
		json_put_integer(&call->reply, "bytes", fetch.bytes);
		json_close(&call->reply, '}');
	}
	free(fetch.redirect);
	strlist_free(&fetch.addresses);
	strlist_free(&fetch.variables);
	url_free(&url);
	return code;
}

/* clang-format off */
static const struct oneshot_op ops[] = {
	{"parse", op_parse, FIELDS(NEEDS("url", STRING))},
	{"fetch", op_fetch,
	 FIELDS(NEEDS("url", STRING), NEEDS("root", STRING), NEEDS("path", STRING),
	        NEEDS("addresses", ARRAY), NEEDS("max_bytes", NUMBER), NEEDS("seconds", NUMBER),
	        TAKES("unconfined", BOOL), TAKES("needs_top", BOOL),
	        TAKES("variables", ARRAY))},
};
/* clang-format on */

int
main(int argc, char **argv UNUSED)
{
	if (argc != 1) {
		fputs("usage: download <REQUEST\n", stderr);
		return 2;
	}
	if (!fd_ensure_standard() || signal(SIGXFSZ, SIG_IGN) == SIG_ERR)
		fatal("cannot start: %m");
	/* libcurl reads names in the locale's encoding. Without this one, it takes only ASCII. */
	(void)setlocale(LC_CTYPE, "C.UTF-8");
	if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
		fatal("cannot start libcurl");

	int status = oneshot_serve(ops, COUNT_OF(ops), NULL);

	curl_global_cleanup();
	return status;
}
