#include "client/run/parameters.h"

#include <ctype.h>
#include <string.h>

#include "client/console.h"
#include "client/run/object.h"
#include "client/run/scalars.h"
#include "client/run/yaml.h"
#include "client/source.h"
#include "common/alloc.h"
#include "common/base64.h"
#include "common/utf8.h"
#include "protocol/json_write.h"

#define NOT_A_NAME "%s: \"%s\" is not a variable's name"

static const struct json_rules with_nan = {.allow_nan = true};

/* One use of -p or -r. All zeros is before the first. */
struct pair {
	char *name;
	const char *value;
	bool is_one_word;
	size_t next;
};

static bool
next_pair(const struct strlist *words, struct pair *pair)
{
	replace_string(&pair->name, NULL);
	if (pair->next == words->count)
		return false;
	const char *word = words->items[pair->next++], *sign = strchrnul(word, '=');

	pair->name = xstrndup(word, sign - word);
	pair->is_one_word = *sign;
	pair->value = *sign ? sign + 1 : words->items[pair->next++];
	return true;
}

/* Dots, which R allows, and characters beyond ASCII are left for the kernel to check. */
static bool
is_name(const char *name)
{
	for (size_t i = 0; name[i]; i++) {
		unsigned char c = name[i];

		if (!isalpha(c) && c != '_' && c < 0x80 && !(i > 0 && (isdigit(c) || c == '.')))
			return false;
	}
	return *name && utf8_is_valid(name);
}

bool
parameters_are_given(const struct options *options)
{
	for (enum flag flag = FLAG_PARAMETER; flag <= FLAG_INJECT_PATHS; flag++)
		if (options->flags[flag])
			return true;
	return false;
}

/* papermill lets a later NAME VALUE win, and its users append flags to override defaults. */
static bool
check_pairs(const struct options *options, enum flag flag, struct buf *why)
{
	struct strlist seen = {0};
	struct pair pair = {0};
	bool ok = true;

	while (ok && next_pair(&options->repeated[flag], &pair)) {
		if (!is_name(pair.name))
			ok = fail(why, NOT_A_NAME, options_name(flag), pair.name);
		else if (!utf8_is_valid(pair.value))
			ok = fail(why, "%s %s is not UTF-8", options_name(flag), pair.name);
		else if (pair.is_one_word && strlist_contains(&seen, pair.name))
			ok = fail(why, "%s %s is given twice", options_name(flag), pair.name);
		else if (pair.is_one_word)
			strlist_add(&seen, pair.name);
	}
	free(pair.name);
	strlist_free(&seen);
	return ok;
}

bool
parameters_check(const struct options *options, struct buf *why)
{
	return check_pairs(options, FLAG_PARAMETER, why) &&
	       check_pairs(options, FLAG_RAW_PARAMETER, why);
}

static bool
add_mapping(struct object *values, const char *origin, const struct json *mapping)
{
	if (json_type(mapping) == JSON_NULL)
		return true;
	if (json_type(mapping) != JSON_OBJECT)
		return complain("%s is not a mapping of parameters; write each as \"NAME: VALUE\", "
		                "with a space after the colon",
		                origin);
	JSON_FOREACH (member, mapping)
		if (!is_name(json_key(member)))
			return complain(NOT_A_NAME, origin, json_key(member));
	object_update(values, mapping);
	return true;
}

/* JSON is not quite YAML 1.1, where 1e-05 is text and an escaped surrogate pair is an error. */
static bool
add_document(struct object *values, const char *origin, const char *text, size_t len)
{
	bool is_json = ends_with(origin, ".json");
	struct buf why = {0};
	struct json *mapping =
	    is_json ? json_parse(text, len, &with_nan, &why) : yaml_to_json(text, len, 1, &why);
	bool ok = mapping ? add_mapping(values, origin, mapping)
	                  : complain("%s:%s%s", origin, is_json ? " " : "", buf_string(&why));

	json_free(mapping);
	buf_free(&why);
	return ok;
}

static bool
add_documents(struct object *values, const struct options *options, enum flag flag)
{
	bool ok = true;

	for (size_t i = 0; ok && i < options->repeated[flag].count; i++) {
		const char *word = options->repeated[flag].items[i], *origin = options_name(flag);
		struct buf text = {0};

		if (flag == FLAG_PARAMETERS_FILE)
			ok = source_read_text(origin = word, &text);
		else if (flag == FLAG_PARAMETERS_BASE64)
			ok = base64_decode(&text, word, strlen(word), BASE64_ANY_PADDING) ||
			     complain("%s is not base64; give plain YAML with -y", origin);
		else
			buf_add_string(&text, word);
		ok = ok && add_document(values, origin, buf_string(&text), text.len);
		buf_free(&text);
	}
	return ok;
}

static void
forget(struct strlist *names, const char *name)
{
	struct strlist kept = {0};

	for (size_t i = 0; i < names->count; i++)
		if (strcmp(names->items[i], name) != 0)
			strlist_add(&kept, names->items[i]);
	strlist_free(names);
	*names = kept;
}

static void
add_pairs(struct object *values, const struct options *options, enum flag flag,
          struct strlist *untyped)
{
	for (struct pair pair = {0}; next_pair(&options->repeated[flag], &pair);) {
		struct buf *out = object_set(values, pair.name);

		forget(untyped, pair.name);
		if (flag == FLAG_PARAMETER && !pair.is_one_word)
			scalar_put_argument(out, pair.value);
		else
			json_put_string(out, NULL, pair.value);
		if (flag == FLAG_PARAMETER && pair.is_one_word)
			strlist_add(untyped, pair.name);
	}
}

bool
parameters_read(struct parameters *parameters, const struct options *options, const char *input,
                const char *output)
{
	struct object values = {0};
	struct buf json = {0}, why = {0};

	*parameters = (struct parameters){0};
	if (options->flags[FLAG_INJECT_PATHS] || options->flags[FLAG_INJECT_INPUT_PATH])
		json_put_string(object_set(&values, "PAPERMILL_INPUT_PATH"), NULL, input);
	if (options->flags[FLAG_INJECT_PATHS] || options->flags[FLAG_INJECT_OUTPUT_PATH])
		json_put_string(object_set(&values, "PAPERMILL_OUTPUT_PATH"), NULL, output);

	bool ok = add_documents(&values, options, FLAG_PARAMETERS_BASE64) &&
	          add_documents(&values, options, FLAG_PARAMETERS_FILE) &&
	          add_documents(&values, options, FLAG_PARAMETERS_YAML);

	add_pairs(&values, options, FLAG_PARAMETER, &parameters->untyped);
	add_pairs(&values, options, FLAG_RAW_PARAMETER, &parameters->untyped);
	if (ok && values.first) {
		object_finish(&values, &json, NULL);
		parameters->values = json_parse(json.data, json.len, &with_nan, &why);
		ok = parameters->values || complain("bad parameters: %s", buf_string(&why));
	}
	object_free(&values);
	buf_free(&json);
	buf_free(&why);
	return ok;
}

void
parameters_free(struct parameters *parameters)
{
	json_free(parameters->values);
	strlist_free(&parameters->untyped);
}

/* Appends the value as Python's str() gives it. */
static bool
add_to_path(struct buf *path, const struct json *value)
{
	enum json_type type = json_type(value);
	struct buf digits = {0};

	if (type == JSON_NUMBER)
		json_put_value(&digits, NULL, value);
	const char *text = type == JSON_NUMBER ? buf_string(&digits)
	                   : type == JSON_NULL ? "None"
	                   : type == JSON_BOOL ? (json_bool(value, false) ? "True" : "False")
	                                       : json_string(value);
	bool ok = text;

	buf_add_string(path, text ?: "");
	buf_free(&digits);
	return ok;
}

char *
parameters_fill_path(const struct parameters *parameters, const char *path)
{
	struct buf filled = {0};
	bool ok = true;

	for (const char *at = path; ok && *at; at++) {
		if (starts_with(at, "{{") || starts_with(at, "}}")) {
			buf_add_char(&filled, *at++);
		} else if (*at == '{' && strchr(at, '}')) {
			char *name = xstrndup(at + 1, strcspn(at + 1, "}"));

			ok = add_to_path(&filled, json_get(parameters->values, name)) ||
			     complain(
			         "%s: no parameter gives a word for {%s}; write {NAME} alone, or "
			         "give the path with -o, which takes it as it is",
			         path, name);
			at = strchr(at, '}');
			free(name);
		} else {
			buf_add_char(&filled, *at);
		}
	}
	if (!ok)
		buf_free(&filled);
	return ok ? buf_take(&filled) : NULL;
}
