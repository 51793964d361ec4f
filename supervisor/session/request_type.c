#include "supervisor/session/request_type.h"

#include "common/log.h"
#include "protocol/json_write.h"
#include "protocol/requests.h"

#define MAX_REQUEST_TYPES 128

static const struct request_type *types[MAX_REQUEST_TYPES];
static size_t count;

void
request_type_register(const struct request_type *type)
{
	if (count == COUNT_OF(types) || !request_schema_find(type->name))
		fatal("the request %s has no schema, or there are too many types", type->name);
	types[count++] = type;
}

const struct request_type *
request_type_find(const char *name)
{
	for (size_t i = 0; i < count; i++)
		if (strcmp(types[i]->name, name) == 0)
			return types[i];
	fatal("the request %s has no file in requests/", name);
}

bool
request_is(const struct request *request, enum request_flag flag)
{
	return request->type->flags & flag;
}

bool
request_is_immediate(const struct request *request)
{
	return request_is(request, REQUEST_SPAWNS) || request_flag(request, "immediate");
}

bool
request_is_ordered(const struct request *request)
{
	return request_is(request, REQUEST_ORDERED) && !request_is_immediate(request);
}

/* Frees `text`. */
static struct request *
make_internal(const char *type, struct buf *text)
{
	struct request *request =
	    request_new(connection_nobody(), "null", json_try(text->data, text->len), 0);

	request->type = request_type_find(type);
	buf_free(text);
	return request;
}

struct request *
request_internal(const char *type, const char *session, const char *flag, bool value)
{
	struct buf text = {0};

	json_open(&text, NULL, '{');
	json_put_string(&text, "session", session);
	if (flag)
		json_put_bool(&text, flag, value);
	json_close(&text, '}');

	return make_internal(type, &text);
}

struct request *
request_internal_copy(const char *type, const struct json *fields)
{
	struct buf text = {0};

	json_put_value(&text, NULL, fields);
	return make_internal(type, &text);
}

bool
request_is_internal(const struct request *request)
{
	return request->connection == connection_nobody();
}

bool
request_always(const struct request *request UNUSED)
{
	return true;
}

bool
request_names_checkpoint(const struct request *request)
{
	return request_string(request, "checkpoint");
}
