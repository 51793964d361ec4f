#include "client/run/cell_options.h"

#include <string.h>

#include "client/run/object.h"
#include "client/run/yaml.h"
#include "common/alloc.h"
#include "protocol/json_write.h"

#define BLANKS " \t"
#define KEY_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.@/-"

/* A value ends at a blank that is outside quotes and brackets. */
static size_t
value_length(const char *text)
{
	size_t len = 0, depth = 0;

	for (char quote = 0; text[len] && (quote || depth || !strchr(BLANKS, text[len])); len++) {
		char c = text[len];

		if (quote && c == '\\' && text[len + 1])
			len++;
		else if (quote ? c == quote : c == '"' || c == '\'')
			quote = quote ? '\0' : c;
		else if (!quote && strchr("[{", c))
			depth++;
		else if (!quote && depth && strchr("]}", c))
			depth--;
	}
	return len;
}

/* YAML's flow style takes in Python's single quotes, True and False. */
static struct json *
parse_value(const char *text, size_t len)
{
	struct json *value = json_try(text, len);
	struct buf ignored = {0};

	if (!value && len > 0 && strchr("'[{TF", *text))
		value = yaml_to_json(text, len, 1, &ignored);
	buf_free(&ignored);
	return value;
}

/* A key without a value, such as .noeval, is null. */
static bool
read_pair(struct object *pairs, const char **cursor)
{
	const char *at = *cursor;
	char *key = xstrndup(at, strspn(at, KEY_CHARACTERS));
	struct json *value = NULL;
	bool ok = *key;

	at += strlen(key);
	at += strspn(at, BLANKS);
	if (*at == '=') {
		at += 1 + strspn(at + 1, BLANKS);
		value = parse_value(at, value_length(at));
		at += value_length(at);
		ok = ok && value;
	}
	json_put_value(object_set(pairs, key), NULL, value);
	*cursor = at + strspn(at, BLANKS);
	json_free(value);
	free(key);
	return ok;
}

static struct json *
parse_pairs(const char *text)
{
	struct object pairs = {0};
	struct buf json = {0};
	bool ok = true;

	while (ok && *text)
		ok = read_pair(&pairs, &text);
	object_finish(&pairs, &json, NULL);

	struct json *options = ok ? json_try(json.data, json.len) : NULL;

	buf_free(&json);
	return options;
}

static size_t
trim_end(const char *text, size_t len)
{
	while (len > 0 && strchr(BLANKS, text[len - 1]))
		len--;
	return len;
}

static size_t
last_word(const char *text, size_t len)
{
	for (len = trim_end(text, len); len > 0 && !strchr(BLANKS, text[len - 1]);)
		len--;
	return len;
}

static size_t
title_length(const char *text)
{
	size_t len = strcspn(text, "={");

	if (text[len] == '{')
		return len;
	if (text[len] == '=')
		len = last_word(text, len);
	while (len > 0 && text[last_word(text, len)] == '.')
		len = last_word(text, len);
	return len;
}

struct json *
cell_options_parse(const char *text, char **title)
{
	text += strspn(text, BLANKS);

	const char *rest = text + title_length(text);
	struct json *options = *rest == '{' ? parse_value(rest, strlen(rest)) : parse_pairs(rest);

	if (json_type(options) != JSON_OBJECT) {
		json_free(options);
		options =
		    strstr(rest, "tags=") || strstr(rest, "\"tags\"") ? NULL : parse_pairs("");
		rest += strlen(rest);
	}
	*title = xstrndup(text, trim_end(text, rest - text));
	return options;
}
