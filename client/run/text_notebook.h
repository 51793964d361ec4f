/*
 * Reads notebooks that are saved as text, into the cells that jupytext would find. Failures are
 * reported here, with their line.
 */
#pragma once

#include "client/run/object.h"
#include "common/strlist.h"
#include "protocol/languages.h"

/* These append the notebook in nbformat 4, with CELL_LINE in each cell. */
bool percent_to_notebook(const char *name, const char *text, size_t len,
                         const struct language *language, struct buf *out);
bool markdown_to_notebook(const char *name, const char *text, size_t len, struct buf *out);

/* The rest is what the readers share. Lines are counted from 0. */
struct text_notebook {
	const char *name;
	struct strlist lines;
	size_t next; /* the first line that is not yet read */
	struct json *header;
	const struct json *metadata; /* in `header`; or NULL */
	const char *language;        /* the notebook's; the reader sets it */
	struct buf cells;
	size_t cell_count;
};

struct text_cell {
	const char *type;
	size_t line;                /* where its source starts */
	const struct json *options; /* its metadata; or NULL */
	const char *title;          /* or NULL */
	const char *language; /* of code, which gets a cell magic if it is not the notebook's */
	struct buf source;    /* whole lines */
};

/* Call text_notebook_close() either way. */
bool text_notebook_open(struct text_notebook *notebook, const char *name, const char *text,
                        size_t len);

/*
 * Reads the YAML header, if there is one, with `comment` before each line. Its section `jupyter` is
 * the metadata, and the rest becomes a raw cell. With `is_all_metadata`, all of it is metadata.
 */
bool text_notebook_read_header(struct text_notebook *notebook, const char *comment,
                               bool is_all_metadata);

/* A member of the metadata's `jupytext`. */
const struct json *text_notebook_setting(const struct text_notebook *notebook, const char *key);

/* The language that the header names, or NULL. */
const char *text_notebook_declared_language(const struct text_notebook *notebook);

/* cell_options_parse() for a text on that line, and reports its failure. */
struct json *text_notebook_options(const struct text_notebook *notebook, size_t line,
                                   const char *text, char **title);

/* Appends the lines from `first` and before `end`, each without `comment`, which may be "". */
void text_notebook_copy(const struct text_notebook *notebook, size_t first, size_t end,
                        const char *comment, struct buf *out);

/* Frees the cell's source. */
bool text_notebook_add(struct text_notebook *notebook, struct text_cell *cell);

/* If `ok`, appends the notebook. Frees it, and returns `ok`. */
bool text_notebook_close(struct text_notebook *notebook, bool ok, struct buf *out);

/* Whether a cell with this metadata is code in a file with that extension, such as "ipynb". */
bool text_cell_is_active(const struct json *options, const char *extension);

bool line_is_blank(const char *line);
const char *line_uncommented(const char *line, const char *comment);

/* For a file that markdown_to_notebook() has opened. */
bool myst_is_format(const struct text_notebook *notebook);
bool myst_read(struct text_notebook *notebook);

/* How many backticks or tildes start a fenced block on this line; or 0. */
size_t markdown_fence_length(const char *line);

/* The line that closes the block which starts at `first`, or else the number of lines. */
size_t markdown_fence_end(const struct text_notebook *notebook, size_t first);
