#include "client/run/widgets.h"

#include <search.h>
#include <string.h>

#include "client/response.h"
#include "client/run/object.h"
#include "common/alloc.h"
#include "common/log.h"
#include "protocol/json_write.h"

#define STATE_TYPE "application/vnd.jupyter.widget-state+json"

struct widget {
	char *id; /* first, so that a pointer to an id can be a search key */
	struct widget *next;
	struct widget *outer;   /* while capturing: the widget that was capturing before */
	struct object state;    /* by attribute */
	struct object buffers;  /* by attribute: a list, as the notebook has them */
	struct outputs outputs; /* that were captured */
	int64_t captured;       /* the count of the cell, which is its `msg_id` */
	bool is_output, is_closed;
};

static struct widget *
find(const struct widgets *widgets, const char *id)
{
	struct widget **found = tfind(&id, &widgets->by_id, compare_string_keys);

	return found ? *found : NULL;
}

static struct widget *
add(struct widgets *widgets, const char *id)
{
	struct widget *widget = xcalloc(1, sizeof(*widget));

	widget->id = xstrdup(id);
	if (!tsearch(widget, &widgets->by_id, compare_string_keys))
		fatal("out of memory");
	*(widgets->last ? &widgets->last->next : &widgets->first) = widget;
	return widgets->last = widget;
}

static void
set_capturing(struct widgets *widgets, struct widget *widget, bool captures)
{
	struct widget **link = &widgets->capturing;

	while (*link && *link != widget)
		link = &(*link)->outer;
	if (*link)
		*link = widget->outer;
	if (captures) {
		widget->outer = widgets->capturing;
		widgets->capturing = widget;
	}
}

/* A buffer's path begins with its attribute. The paths of one attribute come together. */
static void
update_buffers(struct widget *widget, const struct json *data, const struct json *buffer)
{
	const char *attribute = NULL;
	struct buf *out = NULL;

	JSON_FOREACH (member, json_get(data, "state"))
		if (json_key(member))
			object_remove(&widget->buffers, json_key(member));
	JSON_FOREACH (path, json_get(data, "buffer_paths")) {
		if (attribute && json_equals(json_first(path), attribute)) {
			buf_truncate(out, out->len - 1);
		} else {
			attribute = json_string(json_first(path)) ?: "";
			json_open(out = object_set(&widget->buffers, attribute), NULL, '[');
		}
		json_open(out, NULL, '{');
		json_put_value(out, "data", buffer);
		json_put_string(out, "encoding", "base64");
		json_put_value(out, "path", path);
		json_close(out, '}');
		json_close(out, ']');
		buffer = buffer ? json_next(buffer) : NULL;
	}
}

static void
update(struct widgets *widgets, struct widget *widget, const struct json *frame)
{
	const struct json *data = json_get(frame, "data"), *state = json_get(data, "state");

	widget->is_output |= json_equals(json_get(state, "_model_name"), "OutputModel");
	object_update(&widget->state, state);
	update_buffers(widget, data, json_first(json_get(frame, "buffers")));
	if (!widget->is_output)
		return;
	if (json_get(state, "msg_id")) {
		widget->captured = strtoll(text_of(state, "msg_id"), NULL, 10);
		set_capturing(widgets, widget, widget->captured > 0);
	}
	if (json_get(state, "outputs") && !json_first(json_get(state, "outputs")))
		outputs_free(&widget->outputs);
}

static void
clear(struct widget *widget)
{
	object_free(&widget->state);
	object_free(&widget->buffers);
	outputs_free(&widget->outputs);
}

void
widgets_take_frame(struct widgets *widgets, const struct json *frame)
{
	const struct json *action = json_get(frame, "action");
	const char *id = text_of(frame, "comm_id");
	struct widget *widget = find(widgets, id);

	if (json_equals(action, "open") &&
	    json_equals(json_get(frame, "target_name"), "jupyter.widget")) {
		widget = widget ?: add(widgets, id);
		widget->is_closed = false;
		update(widgets, widget, frame);
	} else if (widget && json_equals(action, "close")) {
		set_capturing(widgets, widget, false);
		clear(widget);
		widget->is_closed = true;
	} else if (widget && json_equals(json_get(json_get(frame, "data"), "method"), "update")) {
		update(widgets, widget, frame);
	}
}

struct outputs *
widgets_outputs(struct widgets *widgets, int64_t count)
{
	for (struct widget *widget = widgets->capturing; widget; widget = widget->outer)
		if (widget->captured == count)
			return &widget->outputs;
	return NULL;
}

/* What was captured comes before what the kernel has appended, of which the kernel alone knows. */
static void
put_outputs(struct buf *out, const struct widget *widget, const struct json *appended)
{
	outputs_put(&widget->outputs, out, "outputs");
	buf_truncate(out, out->len - 1);
	JSON_FOREACH (output, appended)
		json_put_value(out, NULL, output);
	json_close(out, ']');
}

/* For json_free(). */
static struct json *
parse(const struct object *object)
{
	struct buf text = {0};

	object_put(object, &text, NULL);

	struct json *parsed = json_try(text.data, text.len);

	buf_free(&text);
	return parsed;
}

static void
put_widget(struct buf *out, const struct widget *widget)
{
	struct json *state = parse(&widget->state), *buffers = parse(&widget->buffers);

	json_open(out, widget->id, '{');
	if (json_first(buffers)) {
		json_open(out, "buffers", '[');
		JSON_FOREACH (list, buffers)
			JSON_FOREACH (buffer, list)
				json_put_value(out, NULL, buffer);
		json_close(out, ']');
	}
	json_put_value(out, "model_module", json_get(state, "_model_module"));
	json_put_value(out, "model_module_version", json_get(state, "_model_module_version"));
	json_put_value(out, "model_name", json_get(state, "_model_name"));
	json_open(out, "state", '{');
	JSON_FOREACH (member, state) {
		if (widget->is_output && strcmp(json_key(member), "outputs") == 0)
			put_outputs(out, widget, member);
		else
			json_put_member(out, member);
	}
	json_close(out, '}');
	json_close(out, '}');
	json_free(state);
	json_free(buffers);
}

void
widgets_put(const struct widgets *widgets, struct buf *out, const char *key)
{
	json_open(out, key, '{');
	json_open(out, STATE_TYPE, '{');
	json_open(out, "state", '{');
	for (const struct widget *widget = widgets->first; widget; widget = widget->next)
		if (!widget->is_closed)
			put_widget(out, widget);
	json_close(out, '}');
	json_put_integer(out, "version_major", 2);
	json_put_integer(out, "version_minor", 0);
	json_close(out, '}');
	json_close(out, '}');
}

static void
free_widget(void *node)
{
	struct widget *widget = node;

	clear(widget);
	free(widget->id);
	free(widget);
}

void
widgets_free(struct widgets *widgets)
{
	tdestroy(widgets->by_id, free_widget);
	*widgets = (struct widgets){0};
}
