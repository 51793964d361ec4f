/* jupytext's Markdown, where a fenced block in a language that Jupyter runs is a code cell. */
#include <string.h>

#include "client/console.h"
#include "client/languages.h"
#include "client/run/pattern.h"
#include "client/run/text_notebook.h"
#include "common/alloc.h"

#define SHORTEST_FENCE 3

/* Each is a kernel's language, or a cell magic. Blocks in any other language are prose. */
static const char *const code_languages[] = {
    "python", "python2", "python3",  "bash", "sh",   "R",    "cython", "html", "javascript", "js",
    "julia",  "latex",   "markdown", "perl", "pypy", "ruby", "script", "sql",  "svg"};

static struct pattern region_start = {
    .source = "^<!--[ \t]*#(region|markdown|md|raw)([ \t].*)?-->[ \t]*$"};
static struct pattern region_end = {.source =
                                        "^<!--[ \t]*#end(region|markdown|md|raw)[ \t]*-->[ \t]*$"};

size_t
markdown_fence_length(const char *line)
{
	size_t len = strspn(line, *line == '~' ? "~" : "`");

	return len >= SHORTEST_FENCE && !(*line == '`' && strchr(line + len, '`')) ? len : 0;
}

size_t
markdown_fence_end(const struct text_notebook *notebook, size_t first)
{
	const char *opening = notebook->lines.items[first];
	size_t least = markdown_fence_length(opening), end = first + 1;

	for (; end < notebook->lines.count; end++) {
		const char *line = notebook->lines.items[end];
		size_t indent = strspn(line, " "), len = markdown_fence_length(line + indent);

		if (indent < 4 && line[indent] == *opening && len >= least &&
		    line_is_blank(line + indent + len))
			break;
	}
	return end;
}

static bool
starts_with_word(const char *text, const char *word)
{
	return *word && starts_with(text, word) && strchr(" \t", text[strlen(word)]);
}

/* The language of the code cell that this line starts, or NULL. Sets *options to what follows. */
static const char *
code_language(const struct text_notebook *notebook, const char *line, const char **options)
{
	const char *info = line + markdown_fence_length(line);
	const char *language = text_notebook_declared_language(notebook) ?: "";

	if (info == line || *line != '`' || strstr(info, " .noeval"))
		return NULL;
	info += strspn(info, " \t");
	for (size_t i = 0; !starts_with_word(info, language); language = code_languages[i++])
		if (i == COUNT_OF(code_languages))
			return NULL;
	*options = info + strlen(language);
	return language;
}

/* The language of the most blocks; Python wins a tie. */
static const char *
commonest_language(const struct text_notebook *notebook)
{
	size_t counts[COUNT_OF(code_languages)] = {0}, best = 0;

	for (size_t i = notebook->next; i < notebook->lines.count; i++) {
		const char *line = notebook->lines.items[i], *options;
		const char *language = code_language(notebook, line, &options);

		for (size_t n = 0; n < COUNT_OF(code_languages); n++)
			if (language == code_languages[n] && ++counts[n] > counts[best])
				best = n;
		if (markdown_fence_length(line))
			i = markdown_fence_end(notebook, i);
	}
	return code_languages[counts[0] == counts[best] ? 0 : best];
}

/* Adds the cell whose marker is on the next line, and which ends at the line `end`. */
static bool
add_marked(struct text_notebook *notebook, struct text_cell *cell, const char *text, size_t end)
{
	char *title;
	struct json *options = text_notebook_options(notebook, notebook->next, text, &title);

	cell->line = notebook->next + 1;
	cell->options = options;
	cell->title = title;
	if (cell->language && !text_cell_is_active(options, "ipynb"))
		cell->type = "raw";
	text_notebook_copy(notebook, cell->line, end, "", &cell->source);
	notebook->next = end + 1;

	bool ok = text_notebook_add(notebook, cell) && options;

	json_free(options);
	free(title);
	return ok;
}

static bool
read_region(struct text_notebook *notebook)
{
	const char *kind = strchr(notebook->lines.items[notebook->next], '#');
	const char *options = kind + strcspn(kind, " \t-");
	size_t end = notebook->next;

	while (!pattern_matches(&region_end, notebook->lines.items[end]))
		if (++end == notebook->lines.count)
			return complain("%s:%zu: the region has no end; add <!-- #end%.*s -->",
			                notebook->name, notebook->next + 1,
			                (int)(options - kind - 1), kind + 1);

	char *text = xstrndup(options, strrchr(options, '>') - strlen("--") - options);
	struct text_cell cell = {.type = starts_with(kind, "#raw") ? "raw" : "markdown"};
	bool ok = add_marked(notebook, &cell, text, end);

	free(text);
	return ok;
}

/* Prose ends before another cell, or at two blank lines outside a block. */
static bool
read_prose(struct text_notebook *notebook)
{
	struct text_cell cell = {"markdown", .line = notebook->next};
	size_t end = cell.line, i = end;

	for (; i < notebook->lines.count; i++) {
		const char *line = notebook->lines.items[i], *options;

		if (line_is_blank(line))
			continue;
		if (code_language(notebook, line, &options) ||
		    pattern_matches(&region_start, line) ||
		    (i >= end + 2 && !starts_with(line, "    ")))
			break;
		if (markdown_fence_length(line))
			i = markdown_fence_end(notebook, i);
		end = MIN(i + 1, notebook->lines.count);
	}
	text_notebook_copy(notebook, cell.line, end, "", &cell.source);
	notebook->next = i;
	return text_notebook_add(notebook, &cell);
}

static bool
read_markdown(struct text_notebook *notebook)
{
	bool ok = text_notebook_read_header(notebook, "", false);

	notebook->language =
	    text_notebook_declared_language(notebook) ?: commonest_language(notebook);
	while (ok && notebook->next < notebook->lines.count) {
		const char *line = notebook->lines.items[notebook->next], *options;
		struct text_cell cell = {"code",
		                         .language = code_language(notebook, line, &options)};

		if (cell.language)
			ok = add_marked(notebook, &cell, options,
			                markdown_fence_end(notebook, notebook->next));
		else if (pattern_matches(&region_start, line))
			ok = read_region(notebook);
		else if (line_is_blank(line))
			notebook->next++;
		else
			ok = read_prose(notebook);
	}
	return ok;
}

bool
markdown_to_notebook(const char *name, const char *text, size_t len, struct buf *out)
{
	struct text_notebook notebook;
	bool ok = text_notebook_open(&notebook, name, text, len) &&
	          (myst_is_format(&notebook) ? myst_read : read_markdown)(&notebook);

	return text_notebook_close(&notebook, ok, out);
}
