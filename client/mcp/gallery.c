#include "client/mcp/gallery.h"

#include <string.h>

#include "client/connection.h"
#include "client/mcp/images.h"
#include "client/mcp/reply.h"
#include "client/render.h"
#include "common/alloc.h"
#include "common/base64.h"
#include "common/utf8.h"

#define HEADING "[display]\n"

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
set_image(struct exhibit *exhibit, const struct json *base64)
{
	struct buf bytes = {0};

	if (json_length(base64) > MAX_IMAGE_CHARS)
		buf_printf(
		    &exhibit->content,
		    "(an image of %zu bytes in base64 is over the cap of %zu; show a smaller one, "
		    "as with a lower dpi)",
		    json_length(base64), MAX_IMAGE_CHARS);
	else if (base64_decode(&bytes, json_string(base64), json_length(base64),
	                       BASE64_ANY_PADDING) &&
	         (exhibit->image_type = image_type(&bytes)))
		base64_encode(&exhibit->content, bytes.data, bytes.len); /* Hosts are stricter. */
	else
		buf_add_string(&exhibit->content, "(an image that is damaged)");
	buf_free(&bytes);
}

static void
set_content(const struct gallery *gallery, struct exhibit *exhibit, const struct json *frame)
{
	const struct json *data = json_get(frame, "data"), *image = find_image(data);
	const struct json *text = json_get(data, "text/markdown") ?: json_get(data, "text/plain");
	char *loss = frame_loss(frame);

	exhibit->image_type = NULL;
	exhibit->omitted = 0;
	buf_clear(&exhibit->content);
	if (loss) {
		buf_printf(&exhibit->content, "(%.1000s)", loss);
	} else if (image) {
		set_image(exhibit, image);
	} else if (json_is_text(text)) {
		render_text(&exhibit->content, text);
		exhibit->omitted = utf8_count(buf_string(&exhibit->content), exhibit->content.len);
		exhibit->omitted -= reply_shorten(&exhibit->content, gallery->max_chars);
	} else {
		buf_add_string(&exhibit->content, "(it has no text and no image)");
	}
	free(loss);
}

static void
take_down(struct gallery *gallery, size_t index)
{
	struct exhibit *exhibit = &gallery->exhibits[index];

	free(exhibit->display_id);
	buf_free(&exhibit->content);
	memmove(exhibit, exhibit + 1, (--gallery->count - index) * sizeof(*exhibit));
}

static void
clear(struct gallery *gallery)
{
	while (gallery->count > 0)
		take_down(gallery, gallery->count - 1);
	gallery->dropped = 0;
	gallery->clears_next = false;
}

static struct exhibit *
add(struct gallery *gallery, const char *display_id)
{
	if (gallery->clears_next)
		clear(gallery);
	if (!gallery->exhibits)
		gallery->exhibits = xcalloc(MAX_DISPLAYS, sizeof(*gallery->exhibits));
	if (gallery->count == MAX_DISPLAYS) {
		take_down(gallery, 0);
		gallery->dropped++;
	}
	gallery->exhibits[gallery->count] = (struct exhibit){.display_id = xstrdup(display_id)};
	return &gallery->exhibits[gallery->count++];
}

static void
limit_images(struct gallery *gallery)
{
	size_t kept = 0;

	for (size_t i = gallery->count; i-- > 0;) {
		if (gallery->exhibits[i].image_type && ++kept > MAX_IMAGES) {
			take_down(gallery, i);
			gallery->dropped++;
		}
	}
}

/* False if what it updates was shown by an earlier cell, or is gone. */
static bool
update(struct gallery *gallery, const char *display_id, const struct json *frame)
{
	bool found = false;

	for (size_t i = 0; i < gallery->count; i++) {
		struct exhibit *exhibit = &gallery->exhibits[i];

		if (exhibit->display_id && strcmp(exhibit->display_id, display_id) == 0) {
			set_content(gallery, exhibit, frame);
			limit_images(gallery);
			found = true;
		}
	}
	return found;
}

void
gallery_take(struct gallery *gallery, const struct json *frame)
{
	const char *display_id = json_string(json_get(frame, "display_id"));

	if (json_equals(json_get(frame, "type"), "clear_output")) {
		if (!(gallery->clears_next = json_bool(json_get(frame, "wait"), false)))
			clear(gallery);
	} else if (!display_id || !json_bool(json_get(frame, "update"), false) ||
	           !update(gallery, display_id, frame)) {
		set_content(gallery, add(gallery, display_id), frame);
		limit_images(gallery);
	}
}

void
gallery_take_image(struct gallery *gallery, const struct json *base64)
{
	set_image(add(gallery, NULL), base64);
	limit_images(gallery);
}

void
gallery_take_result(struct gallery *gallery, const struct json *data)
{
	if (find_image(data))
		gallery_take_image(gallery, find_image(data));
}

struct gallery_size
gallery_measure(const struct gallery *gallery)
{
	struct gallery_size size = {.displays = gallery->count};

	for (size_t i = 0; i < gallery->count; i++) {
		const struct exhibit *exhibit = &gallery->exhibits[i];

		if (exhibit->image_type) {
			size.images++;
			size.image_bytes += exhibit->content.len;
		} else {
			size.chars += strlen(HEADING "\n") +
			              utf8_count(exhibit->content.data, exhibit->content.len);
			size.omitted += exhibit->omitted;
		}
	}
	return size;
}

void
gallery_fit_images(struct gallery *gallery, size_t bytes, struct buf *notes)
{
	size_t count = gallery_measure(gallery).images, number = count;

	for (size_t i = gallery->count; i-- > 0;) {
		size_t len = gallery->exhibits[i].content.len;

		if (!gallery->exhibits[i].image_type)
			continue;
		if (len <= bytes) {
			bytes -= len;
		} else {
			buf_printf(notes,
			           "[image %zu of %zu, of %zu bytes in base64, is left out]\n",
			           number, count, len);
			take_down(gallery, i);
		}
		number--;
	}
}

void
gallery_add_text(const struct gallery *gallery, struct buf *text)
{
	if (gallery->dropped > 0)
		buf_printf(text, "[%zu earlier displays are left out]\n", gallery->dropped);
	for (size_t i = 0; i < gallery->count; i++) {
		const struct exhibit *exhibit = &gallery->exhibits[i];

		if (exhibit->image_type)
			continue;
		buf_add_string(text, HEADING);
		buf_add(text, exhibit->content.data, exhibit->content.len);
		if (text->data[text->len - 1] != '\n')
			buf_add_char(text, '\n');
	}
}

void
gallery_put_images(struct gallery *gallery, struct buf *content)
{
	for (size_t i = 0; i < gallery->count; i++)
		if (gallery->exhibits[i].image_type)
			reply_put_image(content, gallery->exhibits[i].image_type,
			                buf_string(&gallery->exhibits[i].content));
}

void
gallery_free(struct gallery *gallery)
{
	clear(gallery);
	free(gallery->exhibits);
}
