/* What Jupyter is told about each language. Each has a built-in kernel of the same name. */
#pragma once

#define LANGUAGES 3

struct language {
	const char *name;         /* as the supervisor knows it */
	const char *jupyter_name; /* as notebooks record it */
	const char *title;
	const char *mimetype, *extension;
	const char *lexer, *editor_mode, *exporter; /* for Pygments, CodeMirror and nbconvert */
	const char *print_version;                  /* a cell that leaves nothing behind */
};

/* The first is the default. */
extern const struct language languages[LANGUAGES];

/* NULL for a name that is unknown, or NULL. */
const struct language *language_named(const char *name);
