#include "client/run/yaml.h"

#include <string.h>
#include <yaml.h>

#include "client/run/object.h"
#include "client/run/scalars.h"
#include "common/alloc.h"
#include "common/log.h"
#include "protocol/json_write.h"

#define STANDARD_TAGS "tag:yaml.org,2002:"

struct reader {
	yaml_parser_t parser;
	yaml_event_t event; /* the present one */
	const char *text;
	size_t line; /* of the event or the fault, from 0 */
	struct buf *why;
	int depth;
	struct strlist anchors, anchored; /* names, and their values' JSON */
	size_t expansion;
};

static bool read_node(struct reader *reader, struct buf *out);

static struct json *
parse(struct reader *reader, const struct buf *json)
{
	return json_parse(json->data, json->len, &(struct json_rules){.allow_nan = true},
	                  reader->why);
}

static bool
advance(struct reader *reader)
{
	const yaml_parser_t *parser = &reader->parser;

	yaml_event_delete(&reader->event);
	if (yaml_parser_parse(&reader->parser, &reader->event)) {
		reader->line = reader->event.start_mark.line;
		return true;
	}
	if (parser->error == YAML_MEMORY_ERROR)
		fatal("out of memory");
	reader->line = parser->problem_mark.line;
	for (size_t i = 0; parser->error == YAML_READER_ERROR && i < parser->problem_offset; i++)
		reader->line += reader->text[i] == '\n';
	return fail(reader->why, "not valid YAML: %s%s%s", parser->problem,
	            parser->context ? " " : "", parser->context ?: "");
}

static bool
count_expansion(struct reader *reader, size_t len)
{
	return (reader->expansion += len) <= YAML_MAX_EXPANSION ||
	       fail(reader->why, "its aliases expand to over %zu bytes", YAML_MAX_EXPANSION);
}

static bool
read_alias(struct reader *reader, struct buf *out)
{
	const char *name = (const char *)reader->event.data.alias.anchor;

	for (size_t i = reader->anchors.count; i-- > 0;) {
		if (strcmp(reader->anchors.items[i], name) != 0)
			continue;
		buf_add_string(out, reader->anchored.items[i]);
		return count_expansion(reader, out->len);
	}
	return fail(reader->why, "no value before *%s has that anchor; if it is text, quote it",
	            name);
}

static bool
is_tag(const yaml_char_t *tag, const char *name)
{
	return tag && starts_with((const char *)tag, STANDARD_TAGS) &&
	       strcmp((const char *)tag + strlen(STANDARD_TAGS), name) == 0;
}

static bool
refuse_tag(struct reader *reader, const yaml_char_t *tag)
{
	return fail(reader->why,
	            "a value with the tag %s cannot be read; give text, a number, a truth value, a "
	            "list or a mapping",
	            tag);
}

static bool
read_tagged(struct reader *reader, const yaml_char_t *tag, const char *word, struct buf *out)
{
	bool is_float = is_tag(tag, "float");

	if (!is_float && !is_tag(tag, "int") && !is_tag(tag, "bool") && !is_tag(tag, "null"))
		return refuse_tag(reader, tag);
	if (!(is_float && scalar_put_number(out, word)) && !scalar_put_yaml(out, word, reader->why))
		return false;

	const char *json = buf_string(out);
	bool is_integer = !json[strspn(json, "-0123456789")];

	if (is_float && is_integer)
		buf_add_string(out, ".0");
	return strchr(is_float              ? "-0123456789N"
	              : is_tag(tag, "bool") ? "tf"
	              : is_tag(tag, "null") ? "n"
	              : is_integer          ? "-0123456789"
	                                    : "",
	              *out->data) ||
	       fail(reader->why, "\"%s\" is not a %s", word, tag);
}

static bool
is_plain(const yaml_event_t *event)
{
	return event->type == YAML_SCALAR_EVENT && event->data.scalar.plain_implicit;
}

static bool
read_scalar(struct reader *reader, struct buf *out)
{
	const yaml_char_t *tag = reader->event.data.scalar.tag;
	const char *text = (const char *)reader->event.data.scalar.value;

	if (is_plain(&reader->event))
		return scalar_put_yaml(out, text, reader->why);
	if (tag && !is_tag(tag, "str"))
		return read_tagged(reader, tag, text, out);
	json_put_text(out, NULL, text, reader->event.data.scalar.length);
	return true;
}

static bool
read_sequence(struct reader *reader, struct buf *out)
{
	struct buf item = {0};
	bool ok;

	json_open(out, NULL, '[');
	while ((ok = advance(reader)) && reader->event.type != YAML_SEQUENCE_END_EVENT &&
	       (ok = read_node(reader, &item))) {
		json_put_raw(out, NULL, item.data, item.len);
		buf_clear(&item);
	}
	json_close(out, ']');
	buf_free(&item);
	return ok;
}

/*
 * Returns the key as Python's str() gives it, for free(3); or NULL. The outermost keys are
 * names, so there `on` and `no` stay as they are written.
 */
static char *
read_key(struct reader *reader)
{
	struct buf json = {0};
	struct json *value = read_node(reader, &json) ? parse(reader, &json) : NULL;
	enum json_type type = json_type(value);
	const char *key = NULL;

	if (value && reader->depth == 1 && is_plain(&reader->event))
		key = (const char *)reader->event.data.scalar.value;
	else if (type == JSON_STRING && strlen(json_string(value)) == json_length(value))
		key = json_string(value);
	else if (type == JSON_NUMBER)
		key = buf_string(&json);
	else if (type == JSON_BOOL || type == JSON_NULL)
		key = type == JSON_NULL ? "None" : json_bool(value, false) ? "True" : "False";
	else if (value)
		fail(reader->why, "a key holds a list, a mapping or a NUL; quote what is text");

	char *copy = xstrdup(key);

	json_free(value);
	buf_free(&json);
	return copy;
}

/* A mapping's own keys win over merged ones, and so do those that were merged earlier. */
static bool
merge_mapping(struct reader *reader, struct object *mapping, const struct json *other)
{
	if (json_type(other) != JSON_OBJECT)
		return fail(reader->why, "<< takes a mapping, or a list of mappings");
	JSON_FOREACH (member, other)
		if (!object_has(mapping, json_key(member)))
			json_put_value(object_set(mapping, json_key(member)), NULL, member);
	return true;
}

static bool
merge(struct reader *reader, struct object *mapping, const struct buf *json)
{
	struct json *value = parse(reader, json);
	bool is_list = json_type(value) == JSON_ARRAY;
	bool ok = is_list || (value && merge_mapping(reader, mapping, value));

	JSON_FOREACH (item, is_list ? value : NULL)
		ok = ok && merge_mapping(reader, mapping, item);
	json_free(value);
	return ok;
}

static bool
read_pair(struct reader *reader, struct object *mapping)
{
	bool may_merge = is_plain(&reader->event);
	char *key = read_key(reader);
	struct buf value = {0};
	bool ok = key && advance(reader) && read_node(reader, &value);

	if (ok && may_merge && strcmp(key, "<<") == 0)
		ok = merge(reader, mapping, &value);
	else if (ok)
		buf_add(object_set(mapping, key), value.data, value.len);
	buf_free(&value);
	free(key);
	return ok;
}

static bool
read_mapping(struct reader *reader, struct buf *out)
{
	struct object mapping = {0};
	bool ok;

	do
		ok = advance(reader);
	while (ok && reader->event.type != YAML_MAPPING_END_EVENT &&
	       (ok = read_pair(reader, &mapping)));
	object_finish(&mapping, out, NULL);
	return ok;
}

static bool
read_collection(struct reader *reader, struct buf *out)
{
	const yaml_event_t *event = &reader->event;
	bool is_list = event->type == YAML_SEQUENCE_START_EVENT;
	const yaml_char_t *tag =
	    is_list ? event->data.sequence_start.tag : event->data.mapping_start.tag;

	if (tag && !is_tag(tag, is_list ? "seq" : "map"))
		return refuse_tag(reader, tag);
	if (reader->depth == YAML_MAX_DEPTH)
		return fail(reader->why, "values nest over %d deep", YAML_MAX_DEPTH);
	reader->depth++;
	bool ok = (is_list ? read_sequence : read_mapping)(reader, out);

	reader->depth--;
	return ok;
}

static bool
remember(struct reader *reader, const char *anchor, struct buf *json)
{
	if (reader->anchors.count == YAML_MAX_ANCHORS)
		return fail(reader->why, "there are over %d anchors", YAML_MAX_ANCHORS);
	strlist_add(&reader->anchors, anchor);
	strlist_add(&reader->anchored, buf_string(json));
	return count_expansion(reader, json->len);
}

/* Reads the node that starts with the present event, into an empty buffer. */
static bool
read_node(struct reader *reader, struct buf *out)
{
	const yaml_event_t *event = &reader->event;

	if (event->type == YAML_ALIAS_EVENT)
		return read_alias(reader, out);
	bool is_scalar = event->type == YAML_SCALAR_EVENT;
	char *anchor = xstrdup((const char *)(is_scalar ? event->data.scalar.anchor
	                                      : event->type == YAML_SEQUENCE_START_EVENT
	                                          ? event->data.sequence_start.anchor
	                                          : event->data.mapping_start.anchor));
	bool ok = (is_scalar ? read_scalar : read_collection)(reader, out) &&
	          (!anchor || remember(reader, anchor, out));

	free(anchor);
	return ok;
}

/* Passes the event that starts the stream, or that ends a document. */
static bool
skip_event(struct reader *reader)
{
	return advance(reader) ? advance(reader) : false;
}

static bool
read_stream(struct reader *reader, struct buf *out)
{
	if (!skip_event(reader))
		return false;
	if (reader->event.type == YAML_STREAM_END_EVENT) {
		json_put_null(out, NULL);
		return true;
	}
	return advance(reader) && read_node(reader, out) && skip_event(reader) &&
	       (reader->event.type == YAML_STREAM_END_EVENT ||
	        fail(reader->why, "a second YAML document starts here; remove the ---"));
}

struct json *
yaml_to_json(const char *text, size_t len, size_t first_line, struct buf *why)
{
	struct buf json = {0}, cause = {0};
	struct reader reader = {.text = len > 0 ? text : "", .why = &cause};

	if (!yaml_parser_initialize(&reader.parser))
		fatal("out of memory");
	yaml_parser_set_input_string(&reader.parser, (const unsigned char *)reader.text, len);

	struct json *value = read_stream(&reader, &json) ? parse(&reader, &json) : NULL;

	if (!value)
		fail(why, "%zu: %s", first_line + reader.line, buf_string(&cause));
	yaml_event_delete(&reader.event);
	yaml_parser_delete(&reader.parser);
	strlist_free(&reader.anchors);
	strlist_free(&reader.anchored);
	buf_free(&json);
	buf_free(&cause);
	return value;
}
