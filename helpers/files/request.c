#include "helpers/files/ops.h"

#include "common/capabilities.h"
#include "common/log.h"

struct beneath
request_place(struct oneshot *call)
{
	if (!json_bool(json_get(call->request, "unconfined"), false) && !capabilities_drop())
		fatal("cannot drop capabilities: %m");
	return (struct beneath){oneshot_string(call, "root"), oneshot_string(call, "path"),
	                        &call->why, &call->cause,
	                        json_bool(json_get(call->request, "needs_top"), false)};
}

bool
request_encoding(struct oneshot *call, bool *is_base64)
{
	const struct json *encoding = json_get(call->request, "encoding");

	*is_base64 = json_equals(encoding, "base64");
	return *is_base64 || !json_is_given(encoding) || json_equals(encoding, "utf-8") ||
	       fail(&call->why, "\"encoding\" must be utf-8 or base64");
}

bool
request_count(struct oneshot *call, const char *field, int64_t *count)
{
	const struct json *value = json_get(call->request, field);

	if (!json_is_given(value))
		return true;
	return (json_is_integer(value) && (*count = json_integer(value, -1)) >= 0) ||
	       fail(&call->why, "\"%s\" must be a whole number, 0 or more", field);
}
