/* When the sandbox is the likely cause of a cell's failure, says what would allow it. */
#pragma once

#include "client/open_request.h"

struct hint_context {
	const struct open_request *asked;
	const struct json *opened; /* the response to that */

	/*
	 * The reader wrote the cell, and must not learn which paths and variables this process has.
	 * Hints then depend on neither, and say "if".
	 */
	bool is_discreet;

	const char *notebook; /* the absolute path of the file that the cell is from; or NULL */
};

/* An array of hints in the form of guards, for json_free(); or NULL if there are none. */
struct json *hints_find(const struct hint_context *context, const struct json *response);
