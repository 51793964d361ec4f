#include "protocol/json.h"

#include <cjson/cJSON.h>
#include <string.h>

#include "common/alloc.h"
#include "common/log.h"
#include "common/utf8.h"
#include "protocol/json_scan.h"
#include "protocol/json_write.h"
#include "protocol/worker_call.h"

/*
 * A struct json is a cJSON node after restore(). A number or an opaque value is then a raw node.
 * Raw nodes and strings have their length in `valuedouble`.
 */
static const cJSON *
node_of(const struct json *value)
{
	return (const cJSON *)value;
}

static void
restore_string(cJSON *node)
{
	char *text = node->valuestring;
	size_t len = strlen(text);
	const char *from = strstr(text, SCAN_NUL);

	if (text[0] == SCAN_NUMBER_MARK) {
		node->type = cJSON_Raw;
		memmove(text, text + 1, len--);
	} else if (from) {
		for (len = from - text; *from; from++) {
			bool nul = *from == SCAN_NUL[0];

			text[len++] = (char)(nul ? '\0' : *from);
			from += nul;
		}
		text[len] = '\0';
	}
	node->valuedouble = (double)len;
}

/* Moves the value's text from the list to the node. */
static void
restore_opaque(cJSON *node, struct strlist *opaque_texts)
{
	char **text = &opaque_texts->items[strtoul(node->valuestring + 1, NULL, 10)];

	replace_string(&node->valuestring, *text);
	*text = NULL;
	node->type = cJSON_Raw;
	node->valuedouble = (double)strlen(node->valuestring);
}

/* Undoes what json_scan() rewrote. */
static void
restore(cJSON *node, struct strlist *opaque_texts)
{
	if (cJSON_IsString(node) && node->valuestring[0] == SCAN_OPAQUE_MARK)
		restore_opaque(node, opaque_texts);
	else if (cJSON_IsString(node))
		restore_string(node);
	for (cJSON *member = node->child; member; member = member->next)
		restore(member, opaque_texts);
}

struct json *
json_parse(const char *text, size_t len, const struct json_rules *rules, struct buf *why)
{
	struct strlist opaque_texts = {0};
	struct buf safe = {0};
	cJSON *root = NULL;

	if (json_scan(text, len, rules, &safe, &opaque_texts, why) &&
	    !(root = cJSON_ParseWithLength(safe.data, safe.len)))
		fatal("out of memory");
	buf_free(&safe);
	if (root)
		restore(root, &opaque_texts);
	strlist_free(&opaque_texts);
	return (struct json *)root;
}

struct json *
json_try(const char *text, size_t len)
{
	struct buf why = {0};
	struct json *value = json_parse(text, len, &(struct json_rules){0}, &why);

	buf_free(&why);
	return value;
}

struct json *
json_parse_opaque(const struct json *value)
{
	if (json_type(value) != JSON_OPAQUE)
		return NULL;
	return json_try(node_of(value)->valuestring, (size_t)node_of(value)->valuedouble);
}

void
json_free(struct json *root)
{
	cJSON_Delete((cJSON *)root);
}

bool
json_check_object(struct buf *text, struct buf *why)
{
	if (text->len == 0 || text->data[0] != '{')
		return fail(why, "not a JSON object");
	if (!json_scan(text->data, text->len,
	               &(struct json_rules){.max_values = MAX_WORKER_CALL_VALUES}, NULL, NULL, why))
		return false;
	for (size_t i = 0; i < text->len; i++)
		if (text->data[i] == '\n' || text->data[i] == '\r')
			text->data[i] = ' ';
	return true;
}

enum json_type
json_type(const struct json *value)
{
	switch (value ? node_of(value)->type : cJSON_Invalid) {
	case cJSON_NULL:
		return JSON_NULL;
	case cJSON_False:
	case cJSON_True:
		return JSON_BOOL;
	case cJSON_Raw:
		return strchr("{[", node_of(value)->valuestring[0]) ? JSON_OPAQUE : JSON_NUMBER;
	case cJSON_String:
		return JSON_STRING;
	case cJSON_Array:
		return JSON_ARRAY;
	case cJSON_Object:
		return JSON_OBJECT;
	default:
		return JSON_ABSENT;
	}
}

enum json_type
json_written_type(const struct json *value)
{
	if (json_type(value) != JSON_OPAQUE)
		return json_type(value);
	return node_of(value)->valuestring[0] == '{' ? JSON_OBJECT : JSON_ARRAY;
}

bool
json_is_given(const struct json *value)
{
	return json_type(value) > JSON_NULL;
}

const struct json *
json_get(const struct json *object, const char *key)
{
	if (json_type(object) != JSON_OBJECT)
		return NULL;
	return (const struct json *)cJSON_GetObjectItemCaseSensitive(node_of(object), key);
}

const struct json *
json_first(const struct json *container)
{
	return container ? (const struct json *)node_of(container)->child : NULL;
}

const struct json *
json_next(const struct json *member)
{
	return member ? (const struct json *)node_of(member)->next : NULL;
}

const char *
json_key(const struct json *member)
{
	return member ? node_of(member)->string : NULL;
}

const char *
json_string(const struct json *value)
{
	return json_type(value) == JSON_STRING ? node_of(value)->valuestring : NULL;
}

size_t
json_length(const struct json *value)
{
	return json_type(value) == JSON_STRING ? (size_t)node_of(value)->valuedouble : 0;
}

bool
json_equals(const struct json *value, const char *text)
{
	const char *string = json_string(value);

	return string && json_length(value) == strlen(text) && strcmp(string, text) == 0;
}

void
json_read_strings(const struct json *array, struct strlist *list)
{
	JSON_FOREACH (member, array)
		strlist_add(list, json_string(member) ?: "");
}

bool
json_is_text(const struct json *value)
{
	const char *string = json_string(value);

	return string && utf8_valid_prefix(string, json_length(value)) == json_length(value);
}

bool
json_is_integer(const struct json *value)
{
	return json_type(value) == JSON_NUMBER && !strpbrk(node_of(value)->valuestring, ".eENI");
}

int64_t
json_integer(const struct json *value, int64_t otherwise)
{
	return json_is_integer(value) ? strtoll(node_of(value)->valuestring, NULL, 10) : otherwise;
}

double
json_number(const struct json *value, double otherwise)
{
	return json_type(value) == JSON_NUMBER ? strtod(node_of(value)->valuestring, NULL)
	                                       : otherwise;
}

bool
json_bool(const struct json *value, bool otherwise)
{
	return json_type(value) == JSON_BOOL ? cJSON_IsTrue(node_of(value)) : otherwise;
}

/* Writes a parsed string or key. Any bytes that are not UTF-8 come from json_scan()'s rewriting. */
static void
put_parsed_text(struct buf *out, const char *key, const char *text, size_t len)
{
	json_open(out, key, '"');
	for (size_t at = 0; at < len;) {
		size_t valid = utf8_valid_prefix(text + at, len - at);

		json_add_escaped(out, text + at, valid);
		at += valid;
		if (at < len && text[at] == SCAN_NUL[0]) {
			buf_add_string(out, "\\u0000");
			at += 2;
		} else if (at < len) {
			buf_printf(out, "\\ud%03x",
			           (text[at + 1] & 0x3f) << 6 | (text[at + 2] & 0x3f));
			at += 3;
		}
	}
	json_close(out, '"');
}

void
json_put_member(struct buf *out, const struct json *member)
{
	put_parsed_text(out, NULL, json_key(member), strlen(json_key(member)));
	buf_add_char(out, ':');
	json_put_value(out, NULL, member);
}

static void
put_container(struct buf *out, const char *key, const struct json *container)
{
	bool object = json_type(container) == JSON_OBJECT;

	json_open(out, key, object ? '{' : '[');
	JSON_FOREACH (member, container) {
		if (object)
			json_put_member(out, member);
		else
			json_put_value(out, NULL, member);
	}
	json_close(out, object ? '}' : ']');
}

void
json_put_value(struct buf *out, const char *key, const struct json *value)
{
	const cJSON *node = node_of(value);

	switch (json_type(value)) {
	case JSON_ABSENT:
	case JSON_NULL:
		json_put_null(out, key);
		break;
	case JSON_BOOL:
		json_put_bool(out, key, cJSON_IsTrue(node));
		break;
	case JSON_NUMBER:
	case JSON_OPAQUE:
		json_put_raw(out, key, node->valuestring, (size_t)node->valuedouble);
		break;
	case JSON_STRING:
		put_parsed_text(out, key, node->valuestring, json_length(value));
		break;
	case JSON_ARRAY:
	case JSON_OBJECT:
		put_container(out, key, value);
		break;
	}
}
