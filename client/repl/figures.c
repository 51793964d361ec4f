#include "client/repl/figures.h"

#include <string.h>

#include "common/alloc.h"
#include "common/base64.h"
#include "common/file.h"

static const struct format {
	const char *type, *extension;
	bool is_text;
} formats[] = {
    {"image/png", "png", false},
    {"image/jpeg", "jpg", false},
    {"image/svg+xml", "svg", true},
    {"application/pdf", "pdf", false},
};

/* The folder is made for the first figure. Failure is NULL, with errno. */
static const char *
own_folder(void)
{
	static char *folder;
	const char *parent = getenv("TMPDIR");

	if (!folder) {
		folder = xasprintf("%s/cellar-figures-XXXXXX", parent && *parent ? parent : "/tmp");
		if (!mkdtemp(folder))
			replace_string(&folder, NULL);
	}
	return folder;
}

static bool
write_figure(const struct format *format, const void *data, size_t len)
{
	static unsigned count;
	const char *folder = own_folder();

	if (!folder)
		return complain("cannot make a temporary folder for figures: %m");

	char *path = xasprintf("%s/figure-%u.%s", folder, ++count, format->extension);
	bool ok = file_replace(path, data, len) || complain("cannot write %s: %m", path);

	if (ok)
		console_lines(OUT, STYLE_NOTICE, path, strlen(path));
	free(path);
	return ok;
}

static bool
save(const struct format *format, const char *text, size_t len)
{
	if (format->is_text)
		return write_figure(format, text, len);

	struct buf image = {0};
	bool ok = base64_decode(&image, text, len, BASE64_ANY_PADDING)
	              ? write_figure(format, image.data, image.len)
	              : complain("the cell's %s is not in base64, and is not saved", format->type);

	buf_free(&image);
	return ok;
}

bool
figures_save(const struct json *bundle)
{
	for (const struct format *format = formats; format < formats + COUNT_OF(formats);
	     format++) {
		const struct json *image = json_get(bundle, format->type);

		if (json_string(image))
			return save(format, json_string(image), json_length(image));
	}
	return false;
}

static void
take_text(void *context UNUSED, enum std_stream stream, const char *text, size_t len)
{
	console_write(stream, text, len);
}

static void
take_frame(void *context, const struct json *frame)
{
	if (!figures_save(json_get(frame, "data")))
		cell_to_console.frame(context, frame);
}

const struct cell_sink figures_to_files = {.text = take_text, .frame = take_frame};
