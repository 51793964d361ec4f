#include "client/jupyter/output.h"

#include <string.h>

#include "client/cell.h"
#include "client/jupyter/contents.h"
#include "client/jupyter/kernel.h"
#include "common/alloc.h"
#include "protocol/json_write.h"

/*
 * A notebook server discards the output of a kernel that sends 3,000 messages in three seconds. So
 * text is held, and a flood that keeps changing streams is joined by stream, losing its order.
 */
#define HOLD_SECONDS 0.05
#define CHANGES_BURST 2000
#define CHANGES_PER_SECOND 200
#define MAX_HELD_PIECES 4096

struct text_piece {
	char *parent;
	enum std_stream stream;
	struct buf text;
};

struct source {
	struct kernel *kernel;
	const char *parent;
};

static void
publish_text(struct kernel *kernel, const char *parent, enum std_stream stream, struct buf *text)
{
	if (text->len == 0)
		return;
	struct buf *out = channels_begin(kernel->channels);

	json_put_string(out, "name", stream == OUT ? "stdout" : "stderr");
	json_put_text(out, "text", text->data, text->len);
	channels_publish(kernel->channels, parent, "stream");
	buf_clear(text);
}

void
output_release_text(struct kernel *kernel)
{
	struct held_text *held = &kernel->held;

	for (size_t i = 0; i < held->count; i++) {
		struct text_piece *piece = &held->pieces[i];

		publish_text(kernel, piece->parent, piece->stream, &piece->text);
		buf_free(&piece->text);
		free(piece->parent);
	}
	free(held->pieces);
	*held = (struct held_text){.allowance = held->allowance};
}

void
output_show_notices(struct kernel *kernel, const char *parent)
{
	output_release_text(kernel);
	publish_text(kernel, parent, ERR, &kernel->notices);
}

static struct text_piece *
piece_for(struct held_text *held, const char *parent, enum std_stream stream)
{
	size_t end = held->count;

	while (end > 0 && (held->pieces[end - 1].stream != stream ||
	                   strcmp(held->pieces[end - 1].parent, parent) != 0))
		end--;
	if (end > 0 && (end == held->count ||
	                !allowance_take(&held->allowance, CHANGES_BURST, CHANGES_PER_SECOND)))
		return &held->pieces[end - 1];
	if (held->count == 0)
		held->release_at = clock_now() + HOLD_SECONDS;
	held->pieces = xreallocarray(held->pieces, held->count + 1, sizeof(*held->pieces));
	held->pieces[held->count] = (struct text_piece){xstrdup(parent), .stream = stream};
	return &held->pieces[held->count++];
}

static void
hold_text(void *context, enum std_stream stream, const char *text, size_t len)
{
	const struct source *source = context;

	if (source->kernel->held.count == MAX_HELD_PIECES)
		output_release_text(source->kernel);
	buf_add(&piece_for(&source->kernel->held, source->parent, stream)->text, text, len);
}

static void
put_note(struct buf *out, const char *note)
{
	char *text = xasprintf("cellar: %s", note);

	json_open(out, "data", '{');
	json_put_string(out, "text/plain", text);
	json_close(out, '}');
	free(text);
}

/* `loss` is NULL, or a note that replaces the display's data. */
static void
publish_display(struct channels *channels, const char *parent, const struct json *frame,
                const char *loss)
{
	const struct json *id = json_get(frame, "display_id");
	bool is_update = json_string(id) && json_bool(json_get(frame, "update"), false);
	struct buf *out = channels_begin(channels);

	if (loss)
		put_note(out, loss);
	else
		put_object(out, "data", json_get(frame, "data"));
	put_object(out, "metadata", json_get(frame, "metadata"));
	json_open(out, "transient", '{');
	if (json_string(id))
		json_put_value(out, "display_id", id);
	json_close(out, '}');
	channels_publish(channels, parent, is_update ? "update_display_data" : "display_data");
}

void
output_show_progress(struct kernel *kernel, const struct request *request, const char *message,
                     bool is_update)
{
	output_release_text(kernel);

	struct buf *out = channels_begin(kernel->channels);
	char *id = xasprintf("cellar-progress-%s", text_of(request->message.header, "msg_id"));

	if (message)
		put_note(out, message);
	else
		put_object(out, "data", NULL);
	put_object(out, "metadata", NULL);
	json_open(out, "transient", '{');
	json_put_string(out, "display_id", id);
	json_close(out, '}');
	channels_publish(kernel->channels, request->parent,
	                 is_update ? "update_display_data" : "display_data");
	free(id);
}

static void
publish_clearing(struct kernel *kernel, const char *parent, const struct json *frame)
{
	json_put_bool(channels_begin(kernel->channels), "wait",
	              json_bool(json_get(frame, "wait"), false));
	channels_publish(kernel->channels, parent, "clear_output");
}

static void
publish_result(struct kernel *kernel, const char *parent, const struct json *frame)
{
	struct buf *out = channels_begin(kernel->channels);

	json_put_integer(out, "execution_count", kernel->execution_count);
	put_forms(out, json_get(frame, "text"), json_get(frame, "data"),
	          json_get(frame, "metadata"));
	channels_publish(kernel->channels, parent, "execute_result");
}

static void
publish_traceback(struct kernel *kernel, const char *parent, const struct json *frame)
{
	struct buf *out = channels_begin(kernel->channels);

	json_put_string(out, "ename", text_of(frame, "name"));
	json_put_text(out, "evalue", text_of(frame, "message"),
	              json_length(json_get(frame, "message")));
	json_open(out, "traceback", '[');
	put_lines(out, json_get(frame, "text"));
	json_close(out, ']');
	channels_publish(kernel->channels, parent, "error");
}

static const struct {
	const char *type;
	void (*publish)(struct kernel *kernel, const char *parent, const struct json *frame);
} publishers[] = {
    {"clear_output", publish_clearing},
    {"result", publish_result},
    {"traceback", publish_traceback},
    {"comm", comms_publish_frame},
};

void
output_publish_frame(struct kernel *kernel, const char *parent, const struct json *frame)
{
	const struct json *type = json_get(frame, "type");
	bool is_display = json_equals(type, "display");
	char *loss = frame_loss(frame);
	struct buf named = {0};

	if (json_type(json_get(frame, "parent")) == JSON_OBJECT) {
		json_put_value(&named, NULL, json_get(frame, "parent"));
		parent = buf_string(&named);
	}
	if (json_equals(type, "stream"))
		cell_pass_stream(
		    &(struct cell_sink){hold_text, .context = &(struct source){kernel, parent}},
		    frame);
	else
		output_release_text(kernel);
	if (is_display)
		publish_display(kernel->channels, parent, frame, loss);
	for (size_t i = 0; !loss && i < COUNT_OF(publishers); i++)
		if (json_equals(type, publishers[i].type))
			publishers[i].publish(kernel, parent, frame);
	/* What an update replaces may be in another cell, or have been cleared. */
	if (loss && (!is_display || json_bool(json_get(frame, "update"), false))) {
		notify("%s", loss);
		output_show_notices(kernel, parent);
	}
	free(loss);
	buf_free(&named);
}
