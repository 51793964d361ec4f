#include "client/run/text_notebook.h"

#include <string.h>

#include "client/languages.h"
#include "client/response.h"
#include "client/run/cell_options.h"
#include "client/run/plan.h"
#include "client/run/yaml.h"
#include "common/alloc.h"
#include "protocol/json_write.h"

bool
line_is_blank(const char *line)
{
	return !line[strspn(line, " \t")];
}

const char *
line_uncommented(const char *line, const char *comment)
{
	if (!*comment || !starts_with(line, comment))
		return line;
	line += strlen(comment);
	return line + (*line == ' ');
}

bool
text_notebook_open(struct text_notebook *notebook, const char *name, const char *text, size_t len)
{
	*notebook = (struct text_notebook){.name = name};
	for (size_t at = 0, size; at < len; at += size + 1) {
		const char *end = memchr(text + at, '\n', len - at);

		size = end ? (size_t)(end - text) - at : len - at;
		if (memchr(text + at, '\0', size))
			return complain("%s:%zu: there is a NUL byte; save the file as UTF-8 text",
			                name, notebook->lines.count + 1);
		strlist_adopt(&notebook->lines, xstrndup(text + at, size));
	}
	return true;
}

void
text_notebook_copy(const struct text_notebook *notebook, size_t first, size_t end,
                   const char *comment, struct buf *out)
{
	for (size_t i = first; i < end; i++) {
		buf_add_string(out, line_uncommented(notebook->lines.items[i], comment));
		buf_add_char(out, '\n');
	}
}

/* The line without its comment, or NULL if it has none or is past the end. */
static const char *
header_line(const struct text_notebook *notebook, size_t index, const char *comment)
{
	const char *line = index < notebook->lines.count ? notebook->lines.items[index] : NULL;

	return line && (starts_with(line, comment) || line_is_blank(line))
	           ? line_uncommented(line, comment)
	           : NULL;
}

static bool
is_only(const char *line, const char *word)
{
	return line && starts_with(line, word) && line_is_blank(line + strlen(word));
}

static size_t
skip_blanks(const struct text_notebook *notebook, size_t index, const char *comment)
{
	while (is_only(header_line(notebook, index, comment), ""))
		index++;
	return index;
}

/* Lines outside `jupyter` need not be YAML. They are left blank there, to keep line numbers. */
static bool
parse_header(struct text_notebook *notebook, size_t first, size_t end, const char *comment,
             bool is_all_metadata)
{
	struct text_cell rest = {"raw", .line = first - 1};
	struct buf yaml = {0}, why = {0};
	bool in_jupyter = false;

	for (size_t i = first; i < end; i++) {
		const char *line = header_line(notebook, i, comment);

		if (*line && !strchr(" \t", *line))
			in_jupyter = starts_with(line, "jupyter:");
		if (in_jupyter || is_all_metadata)
			buf_add_string(&yaml, line);
		else
			buf_printf(&rest.source, "%s%s\n", rest.source.len ? "" : "---\n", line);
		buf_add_char(&yaml, '\n');
	}
	notebook->header = yaml_to_json(yaml.data, yaml.len, first + 1, &why);
	notebook->metadata = json_get(notebook->header, "jupyter") ?: notebook->header;
	bool ok = notebook->header || complain("%s:%s", notebook->name, buf_string(&why));

	if (rest.source.len > 0) {
		buf_add_string(&rest.source, "---\n");
		ok = text_notebook_add(notebook, &rest) && ok;
	}
	buf_free(&yaml);
	buf_free(&why);
	return ok;
}

bool
text_notebook_read_header(struct text_notebook *notebook, const char *comment, bool is_all_metadata)
{
	size_t first = skip_blanks(notebook, notebook->next, comment);
	bool is_hidden = is_only(header_line(notebook, first, comment), "<!--");

	first = skip_blanks(notebook, first + is_hidden, comment);
	if (!is_only(header_line(notebook, first++, comment), "---"))
		return true;
	size_t end = first;

	for (; !is_only(header_line(notebook, end, comment), "---"); end++)
		if (!header_line(notebook, end, comment))
			return true;
	size_t after = skip_blanks(notebook, end + 1, comment);

	if (is_hidden && is_only(header_line(notebook, after, comment), "-->"))
		after = skip_blanks(notebook, after + 1, comment);
	notebook->next = after;
	return parse_header(notebook, first, end, comment, is_all_metadata);
}

const struct json *
text_notebook_setting(const struct text_notebook *notebook, const char *key)
{
	return json_get(json_get(notebook->metadata, "jupytext"), key);
}

const char *
text_notebook_declared_language(const struct text_notebook *notebook)
{
	return json_string(json_get(json_get(notebook->metadata, "kernelspec"), "language"))
	           ?: json_string(text_notebook_setting(notebook, "main_language"));
}

struct json *
text_notebook_options(const struct text_notebook *notebook, size_t line, const char *text,
                      char **title)
{
	struct json *options = cell_options_parse(text, title);

	if (!options)
		complain("%s:%zu: the cell's metadata cannot be read; write it like "
		         "tags=[\"parameters\"]",
		         notebook->name, line + 1);
	return options;
}

static bool
has_word(const char *list, const char *separators, const char *word)
{
	for (size_t len; *list; list += len + (list[len] != '\0')) {
		len = strcspn(list, separators);
		if (len == strlen(word) && strncasecmp(list, word, len) == 0)
			return true;
	}
	return false;
}

bool
text_cell_is_active(const struct json *options, const char *extension)
{
	const char *active = json_string(json_get(options, "active"));

	if (json_bool(json_get(json_get(options, "run_control"), "frozen"), false))
		return strcmp(extension, "ipynb") == 0;
	JSON_FOREACH (tag, json_get(options, "tags"))
		if (starts_with(json_string(tag) ?: "", "active-"))
			return has_word(json_string(tag), "-", extension);
	return !active || has_word(active, ".,", extension);
}

static bool
has_valid_tags(const struct json *options)
{
	const struct json *tags = json_get(options, "tags");

	JSON_FOREACH (tag, tags)
		if (!json_string(tag))
			return false;
	return !tags || json_type(tags) == JSON_ARRAY;
}

static bool
needs_magic(const struct text_notebook *notebook, const struct text_cell *cell)
{
	const struct language *known = language_of_notebook(cell->language);

	return cell->language && strcasecmp(cell->language, notebook->language) != 0 &&
	       !(known && known == language_of_notebook(notebook->language));
}

bool
text_notebook_add(struct text_notebook *notebook, struct text_cell *cell)
{
	bool is_code = strcmp(cell->type, "code") == 0;
	bool has_magic = is_code && needs_magic(notebook, cell);
	const char *arguments = text_of(cell->options, "magic_args");
	struct buf *out = &notebook->cells, source = {0};
	struct object metadata = {0};
	char *id = xasprintf("cell-%zu", ++notebook->cell_count);

	object_update_except(&metadata, cell->options, "language");
	if (cell->title && *cell->title)
		json_put_string(object_set(&metadata, "title"), NULL, cell->title);
	if (has_magic) {
		buf_printf(&source, "%%%%%s%s%s\n", cell->language, *arguments ? " " : "",
		           arguments);
		object_remove(&metadata, "magic_args");
	}
	buf_add(&source, cell->source.data, cell->source.len);

	json_open(out, NULL, '{');
	json_put_string(out, "cell_type", cell->type);
	json_put_integer(out, CELL_LINE, (int64_t)cell->line + !has_magic);
	if (is_code)
		json_put_null(out, "execution_count");
	json_put_string(out, "id", id);
	object_finish(&metadata, out, "metadata");
	if (is_code)
		json_put_raw(out, "outputs", "[]", 2);
	notebook_put_lines(out, "source", source.data, source.len - (source.len > 0), true);
	json_close(out, '}');

	free(id);
	buf_free(&source);
	buf_free(&cell->source);
	return has_valid_tags(cell->options) ||
	       complain("%s:%zu: the cell's tags are not a list of texts, like [\"parameters\"]",
	                notebook->name, cell->line);
}

static void
put_metadata(const struct text_notebook *notebook, struct buf *out)
{
	const struct language *known = language_of_notebook(notebook->language);
	struct object metadata = {0}, information = {0};

	object_update(&metadata, notebook->metadata);
	object_update(&information, json_get(notebook->metadata, "language_info"));
	json_put_string(object_set(&information, "name"), NULL,
	                known ? known->notebook_name : notebook->language);
	object_finish(&information, object_set(&metadata, "language_info"), NULL);
	object_finish(&metadata, out, "metadata");
}

bool
text_notebook_close(struct text_notebook *notebook, bool ok, struct buf *out)
{
	if (ok) {
		json_open(out, NULL, '{');
		json_open(out, "cells", '[');
		buf_add(out, notebook->cells.data, notebook->cells.len);
		json_close(out, ']');
		put_metadata(notebook, out);
		json_put_integer(out, "nbformat", 4);
		json_put_integer(out, "nbformat_minor", MINOR_WITH_IDS);
		json_close(out, '}');
	}
	strlist_free(&notebook->lines);
	json_free(notebook->header);
	buf_free(&notebook->cells);
	return ok;
}
