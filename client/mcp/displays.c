#include "client/mcp/displays.h"

#include <string.h>

#include "client/bundle.h"
#include "client/connection.h"
#include "client/mcp/reply.h"
#include "client/render.h"
#include "common/alloc.h"
#include "common/base64.h"
#include "common/utf8.h"

#define HEADING "[display]\n"

static bool
has_at(const struct buf *bytes, size_t offset, const char *mark)
{
	return bytes->len >= offset + strlen(mark) &&
	       memcmp(bytes->data + offset, mark, strlen(mark)) == 0;
}

const char *
image_type(const struct buf *bytes)
{
	if (has_at(bytes, 0, "\x89PNG\r\n\x1a\n"))
		return "image/png";
	if (has_at(bytes, 0, "\xff\xd8\xff"))
		return "image/jpeg";
	if (has_at(bytes, 0, "GIF87a") || has_at(bytes, 0, "GIF89a"))
		return "image/gif";
	return has_at(bytes, 0, "RIFF") && has_at(bytes, 8, "WEBPVP8") ? "image/webp" : NULL;
}

static const struct json *
find_image(const struct json *data)
{
	static const char *const types[] = {"image/png", "image/jpeg", "image/gif", "image/webp"};

	for (size_t i = 0; i < COUNT_OF(types); i++)
		if (json_get(data, types[i]))
			return json_get(data, types[i]);
	return NULL;
}

static void
set_image(struct display *display, const struct json *base64)
{
	struct buf bytes = {0};

	if (json_length(base64) > MAX_IMAGE_CHARS)
		buf_printf(
		    &display->content,
		    "(an image of %zu bytes in base64 is over the cap of %zu; show a smaller one, "
		    "as with a lower dpi)",
		    json_length(base64), MAX_IMAGE_CHARS);
	else if (base64_decode(&bytes, json_string(base64), json_length(base64),
	                       BASE64_ANY_PADDING) &&
	         (display->image_type = image_type(&bytes)))
		base64_encode(&display->content, bytes.data, bytes.len); /* Hosts need padding. */
	else
		buf_add_string(&display->content, "(an image that is damaged)");
	buf_free(&bytes);
}

/* Appends a line about what only a browser can show. False if the bundle has none of that. */
static bool
add_note(struct buf *content, const struct json *data, const struct json *text)
{
	struct buf note = {0};
	bool has_note = bundle_explain(&note, data, text);

	if (has_note) {
		buf_add_string(content, content->len > 0 ? "\n(" : "(");
		utf8_add_escaped(content, note.data, note.len);
		buf_add_char(content, ')');
	}
	buf_free(&note);
	return has_note;
}

static void
set_content(const struct displays *displays, struct display *display, const struct json *frame)
{
	const struct json *data = json_get(frame, "data"), *image = find_image(data);
	const struct json *text = json_get(data, "text/markdown") ?: json_get(data, "text/plain");
	char *loss = frame_loss(frame);

	display->image_type = NULL;
	display->omitted = 0;
	buf_clear(&display->content);
	if (loss) {
		buf_printf(&display->content, "(%.1000s)", loss);
	} else if (image) {
		set_image(display, image);
	} else if (json_is_text(text)) {
		render_text(&display->content, text);
		display->omitted = utf8_count(buf_string(&display->content), display->content.len);
		display->omitted -= reply_shorten(&display->content, displays->max_chars);
		add_note(&display->content, data, text);
	} else if (!add_note(&display->content, data, NULL)) {
		buf_add_string(&display->content, "(it has no text and no image)");
	}
	free(loss);
}

static void
remove_at(struct displays *displays, size_t index)
{
	struct display *display = &displays->items[index];

	free(display->display_id);
	buf_free(&display->content);
	memmove(display, display + 1, (--displays->count - index) * sizeof(*display));
}

static void
clear(struct displays *displays)
{
	while (displays->count > 0)
		remove_at(displays, displays->count - 1);
	displays->dropped = 0;
	displays->clears_next = false;
}

static struct display *
add(struct displays *displays, const char *display_id)
{
	if (displays->clears_next)
		clear(displays);
	if (!displays->items)
		displays->items = xcalloc(MAX_DISPLAYS, sizeof(*displays->items));
	if (displays->count == MAX_DISPLAYS) {
		remove_at(displays, 0);
		displays->dropped++;
	}
	displays->items[displays->count] = (struct display){.display_id = xstrdup(display_id)};
	return &displays->items[displays->count++];
}

static void
limit_images(struct displays *displays)
{
	size_t kept = 0;

	for (size_t i = displays->count; i-- > 0;) {
		if (displays->items[i].image_type && ++kept > MAX_IMAGES) {
			remove_at(displays, i);
			displays->dropped++;
		}
	}
}

/* False if the display to update was shown by an earlier cell, or is gone. */
static bool
update(struct displays *displays, const char *display_id, const struct json *frame)
{
	bool found = false;

	for (size_t i = 0; i < displays->count; i++) {
		struct display *display = &displays->items[i];

		if (display->display_id && strcmp(display->display_id, display_id) == 0) {
			set_content(displays, display, frame);
			limit_images(displays);
			found = true;
		}
	}
	return found;
}

void
displays_take(struct displays *displays, const struct json *frame)
{
	const char *display_id = json_string(json_get(frame, "display_id"));

	if (json_equals(json_get(frame, "type"), "clear_output")) {
		if (!(displays->clears_next = json_bool(json_get(frame, "wait"), false)))
			clear(displays);
	} else if (!display_id || !json_bool(json_get(frame, "update"), false) ||
	           !update(displays, display_id, frame)) {
		set_content(displays, add(displays, display_id), frame);
		limit_images(displays);
	}
}

void
displays_take_image(struct displays *displays, const struct json *base64)
{
	set_image(add(displays, NULL), base64);
	limit_images(displays);
}

void
displays_take_result(struct displays *displays, const struct json *response)
{
	const struct json *data = json_get(response, "result_data");
	struct buf note = {0};

	if (find_image(data))
		displays_take_image(displays, find_image(data));
	else if (add_note(&note, data, json_get(response, "result")))
		add(displays, NULL)->content = note;
}

struct displays_size
displays_measure(const struct displays *displays)
{
	struct displays_size size = {.displays = displays->count};

	for (size_t i = 0; i < displays->count; i++) {
		const struct display *display = &displays->items[i];

		if (display->image_type) {
			size.images++;
			size.image_bytes += display->content.len;
		} else {
			size.chars += strlen(HEADING "\n") +
			              utf8_count(display->content.data, display->content.len);
			size.omitted += display->omitted;
		}
	}
	return size;
}

void
displays_fit_images(struct displays *displays, size_t bytes, struct buf *notes)
{
	size_t count = displays_measure(displays).images, number = count;

	for (size_t i = displays->count; i-- > 0;) {
		size_t len = displays->items[i].content.len;

		if (!displays->items[i].image_type)
			continue;
		if (len <= bytes) {
			bytes -= len;
		} else {
			buf_printf(notes,
			           "[image %zu of %zu, of %zu bytes in base64, is left out]\n",
			           number, count, len);
			remove_at(displays, i);
		}
		number--;
	}
}

void
displays_add_text(const struct displays *displays, struct buf *text)
{
	if (displays->dropped > 0)
		buf_printf(text, "[%zu earlier displays are left out]\n", displays->dropped);
	for (size_t i = 0; i < displays->count; i++) {
		const struct display *display = &displays->items[i];

		if (display->image_type)
			continue;
		buf_add_string(text, HEADING);
		buf_add(text, display->content.data, display->content.len);
		if (text->data[text->len - 1] != '\n')
			buf_add_char(text, '\n');
	}
}

void
displays_put_images(struct displays *displays, struct buf *content)
{
	for (size_t i = 0; i < displays->count; i++)
		if (displays->items[i].image_type)
			reply_put_image(content, displays->items[i].image_type,
			                buf_string(&displays->items[i].content));
}

void
displays_free(struct displays *displays)
{
	clear(displays);
	free(displays->items);
}
