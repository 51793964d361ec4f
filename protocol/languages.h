/*
 * The one description of each language. A new language is a folder under worker/ and a row of the
 * table in languages.c. The supervisor has a built-in kernel of the same name for each row, and
 * reports the rows in `hello`, where clients read them: see client/languages.h.
 */
#pragma once

#include "protocol/json.h"

/* How a value is written as code. Where `null` is NULL, every value is text, in shell quoting. */
struct literal_syntax {
	const char *assign;
	const char *null, *yes, *no;
	const char *list_open, *list_close;
	const char *map_open, *map_pair, *map_close;
};

/* Lists end in NULL. */
struct language {
	const char *name;
	const char *display_name;
	const char *const *aliases;    /* other names that notebooks give the language */
	const char *const *extensions; /* of scripts, in any letter case; the commonest first */
	const char *interpreter;       /* the default, to be found on PATH */

	/* For Jupyter's `language_info`. */
	const char *notebook_name, *file_extension, *mimetype;
	const char *pygments_lexer, *codemirror_mode, *nbconvert_exporter;

	const char *comment; /* begins a comment that runs to the end of the line */
	bool triple_quotes;  /* Python's multi-line strings, which may hold a cell marker */
	struct literal_syntax literals;
	const char *version_code; /* prints the version, and defines nothing */

	/* Tells a script its name; or NULL. {path} and {absolute_path} become string literals. */
	const char *script_prologue;

	/* The same for its arguments. {arguments} becomes a list of texts, or the shell's words. */
	const char *script_arguments;

	/* The rest is for the supervisor alone, and is not in `hello`. */
	const char *package;          /* Debian's package of the interpreter */
	const char *const *arguments; /* a template's command line: these, `boot`, the preloads */
	const char *boot;             /* relative to the prefix */
	const char *warm_script;      /* builds the caches that sessions share; or NULL */
	bool is_guarded;              /* cells are checked for catastrophic shell commands */

	/* For an interpreter not named like the default: flags for `boot` and for the preloads. */
	const char *boot_flag, *preload_flag;

	const char *user_libraries;        /* a glob of the libraries in the user's home; or NULL */
	const char *startup_variables;     /* a pattern of the variables read at start; or NULL */
	const char *const *path_variables; /* variables that list folders of code; or NULL */
};

extern const struct language languages[];
extern const size_t language_count;

/* The default language, and the name of its built-in kernel. */
#define LANGUAGE_PYTHON (&languages[0])
#define DEFAULT_KERNEL "python"

/* Writes the member `languages` of the response to `hello`. */
void languages_put(struct buf *out);

/*
 * Reads one element of that member; false if it is malformed. The strings stay in `row`. Call
 * language_release() either way.
 */
bool language_read(const struct json *row, struct language *language);
void language_release(struct language *language);
