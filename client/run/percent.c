/* A script with "# %%" lines, read as a notebook: with its prose, metadata and magics. */
#include <string.h>

#include "client/console.h"
#include "client/response.h"
#include "client/run/pattern.h"
#include "client/run/script.h"
#include "client/run/text_notebook.h"
#include "common/alloc.h"

/* jupytext comments out what is not Python, and comments again what looks like such a comment. */
static struct pattern magic = {.source = "^[ \t]*(# ?)*%{1,3}[a-zA-Z]"};
static struct pattern python_magic = {
    .source = "^[ \t]*(# ?)*[ \t]*([?!][ \t]*[A-Za-z.~$\\/{}]|"
              "[a-zA-Z_][a-zA-Z_$0-9]*[ \t]*=[ \t]*(%{1,3}|!)[a-zA-Z])"};
static struct pattern bare_command = {
    .source = "^(# ?)*(cat|cd|copy|cp|ddir|echo|ldir|ls|mkdir|mv|ren|rm|rmdir)($|[ \t]($|[^=,]))|"
              "^[ \t]*(# )*[^ \t]*\\?[ \t]*$"};
static struct pattern not_escaped = {.source = "#[ \t]*noescape"};
static struct pattern continued = {.source = "\\\\[ \t]*$"};
static struct pattern preamble = {.source = "^#!|^[ \t]*#.*coding[:=]"};

struct reader {
	struct text_notebook notebook;
	const struct language *language;
	bool has_commented_magics;
};

/* Without a header, the file may be written by hand, and "# copy the data" is a comment. */
static bool
is_magic(const struct reader *reader, const char *line)
{
	bool is_python = reader->language->triple_quotes;

	if (pattern_matches(&magic, line))
		return !pattern_matches(&not_escaped, line);
	return is_python &&
	       (pattern_matches(&python_magic, line) ||
	        (json_first(reader->notebook.metadata) && pattern_matches(&bare_command, line)));
}

static void
follow(const struct reader *reader, struct open_string *string, const char *line)
{
	if (reader->language->triple_quotes)
		script_follow_strings(string, line, strlen(line));
}

/* A file that has live magics, as Hydrogen's do, means its comments as comments. */
static bool
comments_out_magics(const struct reader *reader, const char *format)
{
	const struct text_notebook *notebook = &reader->notebook;
	struct open_string string = {0};
	bool has_markers = false;

	if (*format)
		return json_bool(text_notebook_setting(notebook, "comment_magics"),
		                 strcmp(format, "percent") == 0);
	for (size_t i = notebook->next; i < notebook->lines.count; i++) {
		const char *line = notebook->lines.items[i];

		if (!*string.quotes && strspn(line, "%!") > 0 && is_magic(reader, line))
			return false;
		has_markers |= !*string.quotes && script_marker(line, reader->language->comment);
		follow(reader, &string, line);
	}
	return has_markers;
}

static void
copy_code(const struct reader *reader, size_t first, size_t end, struct buf *out)
{
	struct open_string string = {0};
	bool continues = false;

	for (size_t i = first; i < end; i++) {
		const char *line = reader->notebook.lines.items[i];
		size_t indent = strspn(line, " \t");
		bool restores = reader->has_commented_magics && !*string.quotes &&
		                (continues || is_magic(reader, line));

		buf_add(out, line, indent);
		buf_printf(
		    out, "%s\n",
		    line_uncommented(line + indent, restores ? reader->language->comment : ""));
		continues = restores && pattern_matches(&continued, line);
		follow(reader, &string, line);
	}
}

/* Prose may be one Python string, in place of comments. Takes the quotes off if it is. */
static bool
unquote(struct buf *source)
{
	const char *text = buf_string(source);
	size_t start = strspn(text, " \t\n"), end = source->len;

	start += text[start] == 'r' || text[start] == 'R';
	while (end > start && strchr(" \t\n", text[end - 1]))
		end--;
	if (end < start + 6 || memcmp(text + start, text + end - 3, 3) != 0 ||
	    !(starts_with(text + start, "\"\"\"") || starts_with(text + start, "'''")))
		return false;
	start += 3 + (text[start + 3] == '\n');
	end -= 3 + (end - 3 > start && text[end - 4] == '\n');
	buf_truncate(source, end);
	buf_consume(source, start);
	buf_add_char(source, '\n');
	return true;
}

static void
copy_commented(const struct reader *reader, size_t end, struct text_cell *cell)
{
	text_notebook_copy(&reader->notebook, cell->line, end, "", &cell->source);
	if (reader->language->triple_quotes && strcmp(cell->type, "code") != 0 &&
	    unquote(&cell->source))
		return;
	buf_clear(&cell->source);
	text_notebook_copy(&reader->notebook, cell->line, end, reader->language->comment,
	                   &cell->source);
}

/* Takes the cell's type out of its title. */
static const char *
take_type(char *title)
{
	static const char *const marks[][2] = {
	    {"[markdown]", "markdown"}, {"[md]", "markdown"}, {"[raw]", "raw"}};

	for (size_t i = 0; i < COUNT_OF(marks); i++) {
		char *mark = strstr(title, marks[i][0]);

		if (!mark)
			continue;
		const char *rest = mark + strlen(marks[i][0]);

		while (mark > title && mark[-1] == ' ')
			mark--;
		rest += mark == title ? strspn(rest, " ") : 0;
		memmove(mark, rest, strlen(rest) + 1);
		return marks[i][1];
	}
	return "code";
}

/* One blank line parts cells, or the two of PEP 8. */
static size_t
without_gap(const struct text_notebook *notebook, size_t first, size_t end)
{
	size_t blanks = 0;

	while (end - blanks > first && line_is_blank(notebook->lines.items[end - blanks - 1]))
		blanks++;
	return end - (blanks == 2 ? 2 : MIN(blanks, 1));
}

/* The cell's source is on the lines from `first` and before `end`. */
static bool
add_cell(struct reader *reader, const char *marker, size_t first, size_t end)
{
	struct text_notebook *notebook = &reader->notebook;
	char *title;
	struct json *options = text_notebook_options(notebook, first - 1, marker, &title);
	struct text_cell cell = {take_type(title), first, options, title,
	                         .language = json_string(json_get(options, "language"))};
	bool is_code = strcmp(cell.type, "code") == 0;

	end = without_gap(notebook, first, end);
	if (is_code && !cell.language &&
	    text_cell_is_active(options, reader->language->file_extension + 1))
		copy_code(reader, first, end, &cell.source);
	else
		copy_commented(reader, end, &cell);
	if (is_code && !text_cell_is_active(options, "ipynb"))
		cell.type = "raw";

	bool ok = text_notebook_add(notebook, &cell) && options;

	json_free(options);
	free(title);
	return ok;
}

static bool
read_cells(struct reader *reader)
{
	const struct strlist *lines = &reader->notebook.lines;
	struct open_string string = {0};
	size_t first = reader->notebook.next;
	const char *marker = NULL;

	while (first < lines->count && line_is_blank(lines->items[first]))
		first++;
	for (size_t i = first; i < lines->count; i++) {
		const char *next = *string.quotes
		                       ? NULL
		                       : script_marker(lines->items[i], reader->language->comment);

		follow(reader, &string, lines->items[i]);
		if (!next)
			continue;
		if ((marker || i > first) && !add_cell(reader, marker ?: "", first, i))
			return false;
		marker = next;
		first = i + 1;
	}
	return (!marker && first == lines->count) ||
	       add_cell(reader, marker ?: "", first, lines->count);
}

static bool
read_script(struct reader *reader)
{
	struct text_notebook *notebook = &reader->notebook;

	notebook->language = reader->language->notebook_name;
	while (notebook->next < MIN(notebook->lines.count, 2) &&
	       !script_marker(notebook->lines.items[notebook->next], reader->language->comment) &&
	       pattern_matches(&preamble, notebook->lines.items[notebook->next]))
		notebook->next++;
	if (!text_notebook_read_header(notebook, reader->language->comment, false))
		return false;

	const char *format =
	    text_of(text_notebook_setting(notebook, "text_representation"), "format_name");

	if (*format && !equals_any(format, (const char *[]){"percent", "hydrogen", NULL}))
		return complain("%s is in jupytext's %s format; convert it with `jupytext --to "
		                "auto:percent`",
		                notebook->name, format);
	reader->has_commented_magics = comments_out_magics(reader, format);
	return read_cells(reader);
}

bool
percent_to_notebook(const char *name, const char *text, size_t len, const struct language *language,
                    struct buf *out)
{
	struct reader reader = {.language = language};
	bool ok = text_notebook_open(&reader.notebook, name, text, len) && read_script(&reader);

	return text_notebook_close(&reader.notebook, ok, out);
}
