#include "client/run/outputs.h"

#include <search.h>
#include <string.h>

#include "client/response.h"
#include "common/alloc.h"
#include "common/log.h"
#include "common/strlist.h"
#include "protocol/json_write.h"

/* What all the outputs with one `display_id` show. */
struct shared_display {
	const char *id;
	size_t id_len;
	struct buf content;
	size_t references;
	struct display_index *index;
};

struct output {
	struct output *next;
	enum std_stream stream;        /* of a stream; otherwise 0 */
	struct buf content;            /* a stream's text; otherwise JSON */
	struct shared_display *shared; /* stands in for `content`; or NULL */
};

static int
compare_ids(const void *first, const void *second)
{
	const struct shared_display *a = first, *b = second;

	if (a->id_len != b->id_len)
		return a->id_len < b->id_len ? -1 : 1;
	return memcmp(a->id, b->id, a->id_len);
}

static struct shared_display *
find_shared(const struct display_index *index, const struct json *id)
{
	struct shared_display key = {.id = json_string(id), .id_len = json_length(id)};
	struct shared_display **node = key.id ? tfind(&key, &index->tree, compare_ids) : NULL;

	return node ? *node : NULL;
}

/* Gives a new reference. */
static struct shared_display *
acquire_shared(struct display_index *index, const struct json *id)
{
	struct shared_display *shared = find_shared(index, id);

	if (!shared) {
		shared = xcalloc(1, sizeof(*shared) + json_length(id));
		shared->id = memcpy(shared + 1, json_string(id), json_length(id));
		shared->id_len = json_length(id);
		shared->index = index;
		if (!tsearch(shared, &index->tree, compare_ids))
			fatal("out of memory");
	}
	shared->references++;
	return shared;
}

static void
release_shared(struct shared_display *shared)
{
	if (!shared || --shared->references > 0)
		return;
	tdelete(shared, &shared->index->tree, compare_ids);
	buf_free(&shared->content);
	free(shared);
}

void
outputs_free(struct outputs *outputs)
{
	for (struct output *output, *next = outputs->first; (output = next);) {
		next = output->next;
		buf_free(&output->content);
		release_shared(output->shared);
		free(output);
	}
	*outputs = (struct outputs){0};
}

static struct output *
add(struct outputs *outputs, enum std_stream stream)
{
	if (outputs->clear_at_next)
		outputs_free(outputs);
	if (stream && outputs->last && outputs->last->stream == stream)
		return outputs->last;

	struct output *output = xcalloc(1, sizeof(*output));
	output->stream = stream;
	*(outputs->last ? &outputs->last->next : &outputs->first) = output;
	return outputs->last = output;
}

void
outputs_add_text(struct outputs *outputs, enum std_stream stream, const char *text, size_t len)
{
	buf_add(&add(outputs, stream)->content, text, len);
}

void
outputs_add_note(struct outputs *outputs, const char *note)
{
	struct buf *text = &add(outputs, ERR)->content;

	if (text->len > 0 && text->data[text->len - 1] != '\n')
		buf_add_char(text, '\n');
	buf_printf(text, "cellar: %s\n", note);
}

void
notebook_put_lines(struct buf *out, const char *key, const char *text, size_t len,
                   bool keep_newlines)
{
	json_open(out, key, '[');
	for (size_t at = 0, size; at < len; at += size) {
		const char *end = memchr(text + at, '\n', len - at);

		size = end ? (size_t)(end - text) - at + 1 : len - at;
		json_put_text(out, NULL, text + at, size - (end && !keep_newlines));
	}
	json_close(out, ']');
}

static bool
is_json_type(const char *type)
{
	return strcmp(type, "application/json") == 0 ||
	       (starts_with(type, "application/") && ends_with(type, "+json"));
}

/* For the other MIME types, nbformat allows only text, which may be a list of lines. */
static void
put_as_text(struct buf *out, const struct json *form)
{
	struct buf text = {0};
	bool is_lines = json_type(form) == JSON_ARRAY;

	JSON_FOREACH (line, form)
		is_lines &= json_type(line) == JSON_STRING;
	json_put_value(&text, NULL, form);
	if (is_lines)
		json_put_member(out, form);
	else
		json_put_text(out, json_key(form), text.data, text.len);
	buf_free(&text);
}

static void
put_forms(struct buf *out, const struct json *bundle)
{
	JSON_FOREACH (form, bundle) {
		const char *type = json_key(form);

		if (json_is_text(form) && (starts_with(type, "text/") || ends_with(type, "+xml")))
			notebook_put_lines(out, type, json_string(form), json_length(form), true);
		else if (json_string(form) || is_json_type(type))
			json_put_member(out, form);
		else
			put_as_text(out, form);
	}
}

static void
put_metadata(struct buf *out, const struct json *metadata)
{
	json_open(out, "metadata", '{');
	JSON_FOREACH (member, metadata)
		json_put_member(out, member);
	json_close(out, '}');
}

static void
write_display(struct buf *out, const struct json *frame)
{
	char *loss = frame_loss(frame);

	buf_clear(out);
	json_open(out, NULL, '{');
	json_open(out, "data", '{');
	if (loss) {
		replace_string(&loss, xasprintf("cellar: %s", loss));
		json_put_string(out, "text/plain", loss);
		free(loss);
	} else {
		put_forms(out, json_get(frame, "data"));
	}
	json_close(out, '}');
	put_metadata(out, json_get(frame, "metadata"));
	json_put_string(out, "output_type", "display_data");
	json_close(out, '}');
}

/* Takes over `loss`, which may be NULL. */
static void
add_loss(struct outputs *outputs, char *loss)
{
	if (loss)
		outputs_add_note(outputs, loss);
	free(loss);
}

void
outputs_add_display(struct outputs *outputs, struct display_index *index,
                    const struct json *display)
{
	const struct json *id = json_get(display, "display_id");

	if (json_bool(json_get(display, "update"), false)) {
		struct shared_display *shared = find_shared(index, id);

		if (shared)
			write_display(&shared->content, display);
		add_loss(outputs, frame_loss(display));
		return;
	}
	struct output *output = add(outputs, 0);

	output->shared = json_string(id) ? acquire_shared(index, id) : NULL;
	write_display(output->shared ? &output->shared->content : &output->content, display);
}

static void
write_result(struct buf *out, const struct json *text, const struct json *others,
             const struct json *metadata, int64_t execution_count)
{
	json_open(out, NULL, '{');
	json_open(out, "data", '{');
	put_forms(out, others);
	if (json_string(text))
		notebook_put_lines(out, "text/plain", json_string(text), json_length(text), true);
	json_close(out, '}');
	json_put_integer(out, "execution_count", execution_count);
	put_metadata(out, metadata);
	json_put_string(out, "output_type", "execute_result");
	json_close(out, '}');
}

static void
write_failure(struct buf *out, const char *name, const char *message, size_t message_len,
              const char *traceback, size_t traceback_len)
{
	json_open(out, NULL, '{');
	json_put_string(out, "ename", name);
	json_put_text(out, "evalue", message, message_len);
	json_put_string(out, "output_type", "error");
	notebook_put_lines(out, "traceback", traceback, traceback_len, false);
	json_close(out, '}');
}

static void
write_error(struct buf *out, const struct json *error)
{
	const struct json *message = json_get(error, "message");
	const struct json *traceback = json_get(error, "traceback");

	if (json_length(traceback) == 0)
		traceback = message;
	write_failure(out, json_string(json_get(error, "name")) ?: text_of(error, "code"),
	              json_string(message), json_length(message), json_string(traceback),
	              json_length(traceback));
}

void
outputs_add_frame(struct outputs *outputs, struct display_index *index, const struct json *frame,
                  int64_t execution_count)
{
	const struct json *type = json_get(frame, "type"), *text = json_get(frame, "text");
	const struct json *message = json_get(frame, "message");

	if (json_equals(type, "display"))
		outputs_add_display(outputs, index, frame);
	else if (json_is_given(json_get(frame, "error")))
		add_loss(outputs, frame_loss(frame));
	else if (json_equals(type, "result"))
		write_result(&add(outputs, 0)->content, text, json_get(frame, "data"),
		             json_get(frame, "metadata"), execution_count);
	else if (json_equals(type, "traceback"))
		write_failure(&add(outputs, 0)->content, text_of(frame, "name"),
		              json_string(message), json_length(message), json_string(text),
		              json_length(text));
	else if (json_bool(json_get(frame, "wait"), false))
		outputs->clear_at_next = true;
	else
		outputs_free(outputs);
}

void
outputs_add_unfinished(struct outputs *outputs, const char *cause)
{
	write_failure(&add(outputs, 0)->content, "unfinished", cause, strlen(cause), cause,
	              strlen(cause));
}

void
outputs_add_outcome(struct outputs *outputs, const struct json *response, int64_t execution_count)
{
	if (json_string(json_get(response, "result")))
		write_result(&add(outputs, 0)->content, json_get(response, "result"),
		             json_get(response, "result_data"),
		             json_get(response, "result_metadata"), execution_count);
	add_loss(outputs, result_loss(response));
	if (response_error(response) &&
	    !json_bool(json_get(response_error(response), "shown"), false))
		write_error(&add(outputs, 0)->content, response_error(response));
}

void
outputs_put(const struct outputs *outputs, struct buf *out, const char *key)
{
	json_open(out, key, '[');
	for (const struct output *output = outputs->first; output; output = output->next) {
		const struct buf *content =
		    output->shared ? &output->shared->content : &output->content;

		if (!output->stream) {
			json_put_raw(out, NULL, content->data, content->len);
			continue;
		}
		json_open(out, NULL, '{');
		json_put_string(out, "name", output->stream == OUT ? "stdout" : "stderr");
		json_put_string(out, "output_type", "stream");
		notebook_put_lines(out, "text", content->data, content->len, true);
		json_close(out, '}');
	}
	json_close(out, ']');
}
