/* MyST Markdown, where only a {code-cell} block runs. */
#include <string.h>

#include "client/console.h"
#include "client/languages.h"
#include "client/run/text_notebook.h"
#include "client/run/yaml.h"

#define CODE_CELL "{code-cell}"
#define RAW_CELL "{raw-cell}"
#define CELL_BREAK "+++"

/* What follows the directive, if this line opens it. Otherwise NULL. */
static const char *
directive(const char *line, const char *name)
{
	const char *info = line + markdown_fence_length(line);

	if (info == line)
		return NULL;
	info += strspn(info, " \t");
	if (!starts_with(info, name))
		return NULL;
	info += strlen(name);
	return info + strspn(info, " \t");
}

/* The same for the first such block in the file. */
static const char *
find_directive(const struct text_notebook *notebook, const char *name)
{
	for (size_t i = 0; i < notebook->lines.count; i++) {
		const char *line = notebook->lines.items[i];

		if (directive(line, name))
			return directive(line, name);
		if (markdown_fence_length(line))
			i = markdown_fence_end(notebook, i);
	}
	return NULL;
}

/* A MyST file with no code cells must not have its examples run either. */
bool
myst_is_format(const struct text_notebook *notebook)
{
	char *const *lines = notebook->lines.items;
	bool has_header = notebook->lines.count > 0 && starts_with(lines[0], "---");

	for (size_t i = 1; has_header && lines[i] && !starts_with(lines[i], "---"); i++)
		if (strstr(lines[i], "format_name: myst"))
			return true;
	return find_directive(notebook, CODE_CELL) || find_directive(notebook, RAW_CELL);
}

/* Options are YAML: between two lines of ---, or on lines that start with a colon. */
static struct json *
read_options(const struct text_notebook *notebook, size_t *line, size_t end)
{
	char *const *lines = notebook->lines.items;
	bool is_block = *line < end && starts_with(lines[*line], "---");
	size_t first = *line + is_block, last = first;
	struct buf yaml = {0}, why = {0};

	while (last < end && (is_block ? !starts_with(lines[last], "---") : *lines[last] == ':'))
		last++;
	text_notebook_copy(notebook, first, last, is_block ? "" : ":", &yaml);
	*line = MIN(last + is_block, end);
	if (*line < end && line_is_blank(lines[*line]))
		++*line;

	struct json *options = yaml_to_json(yaml.data, yaml.len, first + 1, &why);

	if (!options)
		complain("%s:%s", notebook->name, buf_string(&why));
	buf_free(&yaml);
	buf_free(&why);
	return options;
}

static bool
read_block(struct text_notebook *notebook, const char *type)
{
	size_t end = markdown_fence_end(notebook, notebook->next);
	struct text_cell cell = {type, .line = notebook->next + 1};
	struct json *options = read_options(notebook, &cell.line, end);

	cell.options = options;
	text_notebook_copy(notebook, cell.line, end, "", &cell.source);
	notebook->next = end + 1;

	bool ok = text_notebook_add(notebook, &cell) && options;

	json_free(options);
	return ok;
}

static bool
read_prose(struct text_notebook *notebook)
{
	const char *opening = notebook->lines.items[notebook->next];
	struct json *options = NULL;

	if (starts_with(opening, CELL_BREAK)) {
		opening += strspn(opening, "+ \t");
		options = json_try(opening, strlen(opening));
		notebook->next++;
		if (*opening && !options)
			return complain("%s:%zu: what follows " CELL_BREAK " is not JSON",
			                notebook->name, notebook->next);
	}
	struct text_cell cell = {"markdown", .options = options};
	size_t end = 0;

	for (; notebook->next < notebook->lines.count; notebook->next++) {
		const char *line = notebook->lines.items[notebook->next];

		if (directive(line, CODE_CELL) || directive(line, RAW_CELL) ||
		    starts_with(line, CELL_BREAK))
			break;
		if (line_is_blank(line))
			continue;
		if (end == 0)
			cell.line = notebook->next;
		if (markdown_fence_length(line))
			notebook->next = markdown_fence_end(notebook, notebook->next);
		end = MIN(notebook->next + 1, notebook->lines.count);
	}
	text_notebook_copy(notebook, cell.line, end, "", &cell.source);

	bool ok = end == 0 || text_notebook_add(notebook, &cell);

	json_free(options);
	return ok;
}

bool
myst_read(struct text_notebook *notebook)
{
	bool ok = text_notebook_read_header(notebook, "", true);
	const char *lexer = find_directive(notebook, CODE_CELL);

	notebook->language = text_notebook_declared_language(notebook)
	                         ?: lexer && *lexer ? lexer
	                                            : LANGUAGE_PYTHON->notebook_name;
	while (ok && notebook->next < notebook->lines.count) {
		const char *line = notebook->lines.items[notebook->next];

		if (directive(line, CODE_CELL))
			ok = read_block(notebook, "code");
		else if (directive(line, RAW_CELL))
			ok = read_block(notebook, "raw");
		else
			ok = read_prose(notebook);
	}
	return ok;
}
