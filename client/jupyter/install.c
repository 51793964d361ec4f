#include "client/jupyter/install.h"

#include <ctype.h>
#include <string.h>
#include <zmq.h>

#include "client/console.h"
#include "client/host_path.h"
#include "client/interpreter.h"
#include "client/languages.h"
#include "client/open_request.h"
#include "client/session.h"
#include "common/alloc.h"
#include "common/file.h"
#include "common/path.h"
#include "common/user_home.h"
#include "common/utf8.h"
#include "protocol/json_write.h"

#define ENCRYPTION "{\"supported_encryption\":[\"curve\"]}"

static char *
find_data_folder(void)
{
	const char *chosen = getenv("JUPYTER_DATA_DIR"), *data = getenv("XDG_DATA_HOME");

	if (chosen && *chosen)
		return xstrdup(chosen);
	if (data && *data)
		return xasprintf("%s/jupyter", data);
	if (user_home())
		return xasprintf("%s/.local/share/jupyter", user_home());
	return NULL;
}

static void
make_list_absolute(struct strlist *paths)
{
	for (size_t i = 0; i < paths->count; i++)
		replace_string(&paths->items[i], host_path_absolute(paths->items[i]));
}

/* Jupyter starts a kernel in its notebook's folder. The new paths are kept in `owned`. */
static bool
make_paths_absolute(struct options *options, struct strlist *owned)
{
	static const enum flag paths[] = {FLAG_SOCKET, FLAG_HOME, FLAG_WORKSPACE, FLAG_PYTHON};

	if (!open_request_check_paths(options))
		return false;
	for (size_t i = 0; i < COUNT_OF(paths); i++) {
		const char *given = options->flags[paths[i]];
		char *path = !given                    ? NULL
		             : paths[i] == FLAG_PYTHON ? interpreter_find(given)
		                                       : host_path_absolute(given);

		if (path) {
			strlist_adopt(owned, path);
			options->flags[paths[i]] = path;
		}
	}
	make_list_absolute(&options->repeated[FLAG_READ]);
	make_list_absolute(&options->repeated[FLAG_WRITE]);
	return true;
}

static bool
put_argv(struct buf *out, const struct options *options)
{
	struct strlist argv = {0};
	bool ok = true;

	strlist_adopt(&argv, path_in_prefix("bin/cellar"));
	strlist_add(&argv, "jupyter");
	strlist_add(&argv, "kernel");
	options_add_words(options, ALL_FLAGS, &argv);
	strlist_add(&argv, "--");
	strlist_add(&argv, "{connection_file}");
	json_open(out, "argv", '[');
	for (char **word = argv.items; ok && *word; word++) {
		ok = utf8_is_valid(*word) ||
		     complain("%s: the name is not UTF-8, which Jupyter needs", *word);
		json_put_string(out, NULL, *word);
	}
	json_close(out, ']');
	strlist_free(&argv);
	return ok;
}

static bool
write_specification(struct buf *out, const struct options *options, const struct language *language)
{
	const char *kernel = options->flags[FLAG_KERNEL];
	char *title =
	    xasprintf("%s (Cellar)", language_named(kernel) ? language->display_name : kernel);
	struct buf compact = {0};

	json_open(&compact, NULL, '{');
	bool ok = put_argv(&compact, options);
	json_put_string(&compact, "display_name", title);
	json_put_string(&compact, "language", language->notebook_name);
	json_put_string(&compact, "interrupt_mode", "message");
	if (zmq_has("curve"))
		json_put_raw(&compact, "metadata", ENCRYPTION, sizeof(ENCRYPTION) - 1);
	json_close(&compact, '}');
	json_indent(out, compact.data, compact.len);
	buf_add_char(out, '\n');
	buf_free(&compact);
	free(title);
	return ok;
}

static bool
register_kernel(const char *data, const struct options *options, const struct language *language)
{
	char *name = xasprintf(KERNELSPEC_PREFIX "%s", options->flags[FLAG_KERNEL]);
	struct buf text = {0};

	/* Jupyter knows kernels by their names in lower case. */
	for (char *letter = name; *letter; letter++)
		*letter = (char)tolower((unsigned char)*letter);

	char *folder = xasprintf("%s/kernels/%s", data, name);
	char *path = xasprintf("%s/kernel.json", folder);
	bool ok = write_specification(&text, options, language) &&
	          ((file_make_folders(folder, 0777) && file_replace(path, text.data, text.len)) ||
	           complain("cannot write %s: %m", path));

	if (ok) {
		buf_clear(&text);
		buf_printf(&text, "%s  ", name);
		utf8_add_escaped(&text, folder, strlen(folder));
		console_lines(OUT, STYLE_PLAIN, text.data, text.len);
	}
	buf_free(&text);
	free(path);
	free(folder);
	free(name);
	return ok;
}

/* From the built-in table: a kernel specification outlasts whichever supervisor runs now. */
static bool
register_built_ins(const char *data, const struct options *options)
{
	for (const struct language *row = languages; row < languages + language_count; row++) {
		struct options own = *options;

		own.flags[FLAG_KERNEL] = row->name;
		if (row != LANGUAGE_PYTHON)
			own.flags[FLAG_IPYTHON] = NULL;
		if (!register_kernel(data, &own, row))
			return false;
	}
	return true;
}

/* Only a session tells a configured kernel's language. Opening it also tests the flags. */
static bool
register_chosen(const char *data, const struct options *options)
{
	const struct language *built_in = language_named(options->flags[FLAG_KERNEL]);
	const char *sandbox = options->flags[FLAG_SANDBOX] ?: "";
	struct options trial = *options;
	struct session session;
	struct buf notices = {0};

	/* A cell may have written the interpreter, so installing must not run it unconfined. */
	if (built_in && (options->flags[FLAG_TRUSTED] || strcmp(sandbox, "off") == 0))
		return register_kernel(data, options, built_in);
	trial.flags[FLAG_TRUSTED] = NULL;
	/* Only Jupyter need have the secrets, and a running kernel may have the ports. */
	trial.flags[FLAG_SECRET] = trial.flags[FLAG_PUBLISH] = NULL;
	trial.repeated[FLAG_SECRET] = trial.repeated[FLAG_PUBLISH] = (struct strlist){0};
	/* The notices would be about this folder, where the kernel will not run. */
	console_divert_notices(&notices);
	bool opened = session_open(&session, &trial, &(struct session_defaults){0});
	console_divert_notices(NULL);
	buf_free(&notices);
	if (!opened)
		return false;

	const char *name = text_of(session.opened, "language");
	bool ok = language_named(name) ? register_kernel(data, options, language_named(name))
	                               : complain("the language \"%s\" is unknown here", name);
	session_leave(&session);
	return ok;
}

bool
install(struct options *options)
{
	struct strlist owned = {0};
	char *data = find_data_folder();
	bool ok =
	    (data || complain("there is no home folder; set JUPYTER_DATA_DIR")) &&
	    make_paths_absolute(options, &owned) &&
	    (options->flags[FLAG_KERNEL] ? register_chosen : register_built_ins)(data, options);

	strlist_free(&owned);
	free(data);
	return ok;
}
