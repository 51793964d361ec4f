#include "protocol/languages.h"

#include <stddef.h>
#include <string.h>

#include "common/alloc.h"
#include "protocol/json_write.h"
#include "protocol/requests.h"

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define NO_WORDS ((const char *const[]){NULL})

const struct language languages[] = {
    {
        .name = DEFAULT_KERNEL,
        .display_name = "Python",
        .aliases = WORDS("python3", "ipython", "ipython3"),
        .extensions = WORDS(".py"),
        .interpreter = "python3",
        .notebook_name = "python",
        .file_extension = ".py",
        .mimetype = "text/x-python",
        .pygments_lexer = "ipython3",
        .codemirror_mode = "ipython",
        .nbconvert_exporter = "python",
        .comment = "#",
        .triple_quotes = true,
        .literals = {" = ", "None", "True", "False", "[", "]", "{", ": ", "}"},
        .version_code = "print(__import__('sys').version)",
        .script_prologue = "__file__, __import__('sys').argv[0] = {absolute_path}, {path}\n"
                           "__import__('sys').path.insert(0, __file__.rpartition('/')[0])",
        .script_arguments = "__import__('sys').argv[1:] = {arguments}",
        .package = "python3",
        .arguments = NO_WORDS,
        .boot = "lib/cellar/python/boot.py",
        .warm_script = "lib/cellar/python/warm.py",
        .startup_variables = "PYTHON*",
        .path_variables = WORDS("PYTHONPATH", "PYTHONHOME"),
    },
    {
        .name = "bash",
        .display_name = "Bash",
        .aliases = WORDS("sh"),
        .extensions = WORDS(".sh", ".bash"),
        .interpreter = "bash",
        .notebook_name = "bash",
        .file_extension = ".sh",
        .mimetype = "text/x-sh",
        .pygments_lexer = "bash",
        .codemirror_mode = "shell",
        .nbconvert_exporter = "script",
        .comment = "#",
        .literals = {.assign = "="},
        .version_code = "echo \"$BASH_VERSION\"",
        .script_prologue = "BASH_ARGV0={path}",
        .script_arguments = "set -- {arguments}",
        .package = "bash",
        .arguments = WORDS("--noprofile", "--norc"),
        .boot = "lib/cellar/shell/boot.sh",
        .is_guarded = true,
    },
    {
        .name = "r",
        .display_name = "R",
        .aliases = WORDS("ir"),
        .extensions = WORDS(".R"),
        .interpreter = "Rscript",
        .notebook_name = "R",
        .file_extension = ".r",
        .mimetype = "text/x-r-source",
        .pygments_lexer = "r",
        .codemirror_mode = "r",
        .nbconvert_exporter = "script",
        .comment = "#",
        .literals = {" <- ", "NULL", "TRUE", "FALSE", "list(", ")", "list(", " = ", ")"},
        .version_code = "cat(format(getRversion()))",
        /* In base, since packages such as optparse call it from their own namespaces. */
        .script_arguments =
            "local(envir = new.env(parent = baseenv()), {\n"
            "    given <- as.character({arguments})\n"
            "    all <- c('R', paste0('--file=', {path}), if (length(given)) '--args', given)\n"
            "    unlockBinding('commandArgs', baseenv())\n"
            "    assign('commandArgs', envir = baseenv(),\n"
            "           function(trailingOnly = FALSE) if (trailingOnly) given else all)\n"
            "    lockBinding('commandArgs', baseenv())\n"
            "})",
        .package = "r-base-core",
        .arguments = WORDS("--no-init-file", "--no-environ", "--no-restore", "--no-echo"),
        .boot = "lib/cellar/r/boot.R",
        .boot_flag = "--file=",
        .preload_flag = "--args",
        .user_libraries = "{R/*-library,.cache/R/renv}",
        .startup_variables = "R_*",
        .path_variables = WORDS("R_LIBS", "R_LIBS_USER", "R_LIBS_SITE"),
    },
};
const size_t language_count = COUNT_OF(languages);

enum field_kind {
	TEXT,
	OPTIONAL_TEXT,
	LITERAL, /* a text that every language with typed values has */
	LIST,
	FLAG
};

#define AT(member) offsetof(struct language, member)

/* The members of a language in `hello`. */
static const struct field {
	const char *key;
	size_t offset;
	enum field_kind kind;
} fields[] = {
    {"name", AT(name), TEXT},
    {"display_name", AT(display_name), TEXT},
    {"aliases", AT(aliases), LIST},
    {"extensions", AT(extensions), LIST},
    {"interpreter", AT(interpreter), TEXT},
    {"notebook_name", AT(notebook_name), TEXT},
    {"file_extension", AT(file_extension), TEXT},
    {"mimetype", AT(mimetype), TEXT},
    {"pygments_lexer", AT(pygments_lexer), TEXT},
    {"codemirror_mode", AT(codemirror_mode), TEXT},
    {"nbconvert_exporter", AT(nbconvert_exporter), TEXT},
    {"comment", AT(comment), TEXT},
    {"triple_quotes", AT(triple_quotes), FLAG},
    {"assign", AT(literals.assign), TEXT},
    {"null", AT(literals.null), OPTIONAL_TEXT},
    {"true", AT(literals.yes), LITERAL},
    {"false", AT(literals.no), LITERAL},
    {"list_open", AT(literals.list_open), LITERAL},
    {"list_close", AT(literals.list_close), LITERAL},
    {"map_open", AT(literals.map_open), LITERAL},
    {"map_pair", AT(literals.map_pair), LITERAL},
    {"map_close", AT(literals.map_close), LITERAL},
    {"version_code", AT(version_code), TEXT},
    {"script_prologue", AT(script_prologue), OPTIONAL_TEXT},
    {"script_arguments", AT(script_arguments), OPTIONAL_TEXT},
};

static void
put_field(struct buf *out, const struct field *field, const void *slot)
{
	if (field->kind == FLAG) {
		json_put_bool(out, field->key, *(const bool *)slot);
	} else if (field->kind == LIST) {
		json_open(out, field->key, '[');
		for (const char *const *word = *(const char *const *const *)slot; *word; word++)
			json_put_string(out, NULL, *word);
		json_close(out, ']');
	} else {
		json_put_string(out, field->key, *(const char *const *)slot);
	}
}

void
languages_put(struct buf *out)
{
	json_open(out, "languages", '[');
	for (size_t i = 0; i < language_count; i++) {
		json_open(out, NULL, '{');
		for (const struct field *field = fields; field < fields + COUNT_OF(fields); field++)
			put_field(out, field, (const char *)&languages[i] + field->offset);
		json_close(out, '}');
	}
	json_close(out, ']');
}

static bool
read_list(const struct json *array, const char ***list)
{
	size_t count = 0;

	JSON_FOREACH (word, array)
		count++;
	const char **next = *list = xcalloc(count + 1, sizeof(**list));

	JSON_FOREACH (word, array)
		if (!(*next++ = json_string(word)))
			return false;
	return json_type(array) == JSON_ARRAY;
}

static bool
read_field(const struct json *row, const struct field *field, void *slot)
{
	const struct json *value = json_get(row, field->key);

	if (field->kind == LIST)
		return read_list(value, slot);
	if (field->kind == FLAG) {
		*(bool *)slot = json_bool(value, false);
		return true;
	}
	*(const char **)slot = json_string(value);
	return json_string(value) || field->kind == OPTIONAL_TEXT ||
	       (field->kind == LITERAL && !json_string(json_get(row, "null")));
}

bool
language_read(const struct json *row, struct language *language)
{
	*language = (struct language){0};
	for (const struct field *field = fields; field < fields + COUNT_OF(fields); field++)
		if (!read_field(row, field, (char *)language + field->offset))
			return false;
	return is_valid_name(language->name);
}

void
language_release(struct language *language)
{
	free((void *)language->aliases);
	free((void *)language->extensions);
}
