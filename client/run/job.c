#include "client/run/job.h"

#include <string.h>
#include <sys/stat.h>

#include "client/commands.h"
#include "client/connect.h"
#include "client/host_path.h"
#include "client/languages.h"
#include "client/run/text_notebook.h"
#include "client/source.h"
#include "common/alloc.h"
#include "common/path.h"
#include "common/utf8.h"

/* The operands: FILE [OUTPUT] [-- ARG...] */
struct words {
	const char *input, *output;
	char *const *arguments;
	const char *surplus;
};

static bool
has_extension(const char *path, const char *wanted)
{
	return strcasecmp(strrchr(path, '.') ?: "", wanted) == 0;
}

static bool
is_ipynb(const char *path)
{
	return has_extension(path, ".ipynb") || strcmp(path, "-") == 0;
}

static bool
is_markdown(const char *path)
{
	return has_extension(path, ".md") || has_extension(path, ".markdown") ||
	       has_extension(path, ".myst");
}

/* The file itself may follow the `--`, if its name starts with a dash. */
static struct words
split_operands(const struct options *options, char *const *operands)
{
	size_t count = options->operands.count - 1;
	size_t files = count > options->after_dashes ? count - options->after_dashes : 1;

	return (struct words){operands[0], files > 1 ? operands[1] : NULL, operands + files,
	                      files > 2 ? operands[2] : NULL};
}

static bool
refuse_extension(const char *path, struct buf *why)
{
	buf_printf(why, "%s is not an .ipynb, .md, ", path);
	for (size_t i = 0; language_at(i); i++)
		buf_printf(why, "%s%s", language_separator(i),
		           language_at(i)->extensions[0] ?: language_at(i)->name);
	return fail(why, " file");
}

/* A word that was meant as the script's argument must not have its file replaced. */
static bool
check_output(const struct options *options, const struct words *words, struct buf *why)
{
	const char *named = options->flags[FLAG_OUTPUT];

	if (words->output && !is_ipynb(words->output) && !starts_with(words->output, "/dev/"))
		return fail(
		    why,
		    "the output, \"%s\", is not an .ipynb file; name it with -o, or if it is "
		    "a script's argument, put -- before it",
		    words->output);
	if (words->surplus)
		return fail(why, "\"%s\" is one word too many", words->surplus);
	if (words->output && named)
		return fail(why, "the output is given twice, as %s and %s", words->output, named);
	if (named && !is_ipynb(words->input) && (is_markdown(named) || language_of_script(named)))
		return fail(why, "the output is a Jupyter notebook; name it .ipynb, not %s", named);
	return words->output || named || !options->flags[FLAG_PREPARE_ONLY] ||
	       fail(why, "--prepare-only needs an output");
}

bool
check_run(const struct options *options, char *const *operands, struct buf *why)
{
	struct words words = split_operands(options, operands);
	bool is_script = !is_ipynb(words.input) && !is_markdown(words.input);

	if (is_script && !language_of_script(words.input))
		connect_and_learn_languages(options);
	if (is_script && !language_of_script(words.input))
		return refuse_extension(words.input, why);
	if (!is_script && *words.arguments)
		return fail(
		    why, "%s is a notebook, which takes no arguments; give it parameters with -p",
		    words.input);
	for (char *const *word = words.arguments; *word; word++)
		if (!utf8_is_valid(*word))
			return fail(why, "the argument \"%s\" is not UTF-8", *word);
	if (options->flags[FLAG_EXECUTION_TIMEOUT] && options->flags[FLAG_TIMEOUT])
		return fail(why,
		            "--execution-timeout is another name for --timeout, so give only one");
	return check_output(options, &words, why) && parameters_check(options, why);
}

static bool
holds(const char *folder, const char *real_path)
{
	char *absolute = host_path_absolute(folder), *real = path_resolve_existing(absolute);
	bool is_within = path_is_within(real_path, real);

	free(absolute);
	free(real);
	return is_within;
}

static bool
is_shown(const struct options *options, const char *real_path)
{
	static const enum flag flags[] = {FLAG_READ, FLAG_WRITE};
	const char *workspace = options->flags[FLAG_WORKSPACE];
	bool found = options->flags[FLAG_TRUSTED] || (workspace && holds(workspace, real_path)) ||
	             strcmp(options->flags[FLAG_SANDBOX] ?: "", "off") == 0;

	for (size_t i = 0; i < COUNT_OF(flags); i++)
		for (size_t n = 0; n < options->repeated[flags[i]].count; n++)
			found |= holds(options->repeated[flags[i]].items[n], real_path);
	return found;
}

/* A folder outside the current one becomes the workspace, since cells could not see it. */
static bool
show_cwd(struct job *job)
{
	const char **workspace = &job->options.flags[FLAG_WORKSPACE];
	char *here = host_path_absolute("."), *real = path_resolve_existing(job->cwd);
	bool is_here = !*workspace && !host_path_is_too_broad(here) && path_is_within(real, here);

	if (!*workspace && !is_here && !host_path_is_too_broad(real))
		*workspace = job->cwd;

	bool ok = is_here || is_shown(&job->options, real) ||
	          complain("--cwd %s: cells do not see that folder; give it with --workspace, "
	                   "--write or --read too",
	                   job->cwd);

	free(here);
	free(real);
	return ok;
}

static bool
find_cwd(struct job *job, const char *path)
{
	struct stat status;

	if (stat(path, &status) < 0)
		return complain("--cwd %s: %m", path);
	if (!S_ISDIR(status.st_mode))
		return complain("--cwd %s: it is not a directory", path);
	job->cwd = host_path_absolute(path);
	if (!utf8_is_valid(job->cwd))
		return complain("--cwd %s: the name is not UTF-8, which the protocol needs", path);
	return show_cwd(job);
}

static bool
make_plan(struct job *job, struct buf *text)
{
	const struct language *script = job->is_script ? language_of_script(job->input) : NULL;
	const char *name = job->input, *data = buf_string(text);
	struct buf converted = {0};

	if (is_ipynb(name))
		return plan_from_notebook(&job->plan, name, data, text->len);
	if (script && !job->output && !parameters_are_given(&job->options)) {
		plan_from_script(&job->plan, data, text->len, script);
		return true;
	}
	bool ok = (script ? percent_to_notebook(name, data, text->len, script, &converted)
	                  : markdown_to_notebook(name, data, text->len, &converted)) &&
	          plan_from_notebook(&job->plan, name, converted.data, converted.len);

	if (ok && !script && job->plan.count == 0)
		notify("%s has no code cells; one starts with a line such as ```python", name);
	buf_free(&converted);
	return ok;
}

static bool
read_plan(struct job *job)
{
	struct buf text = {0};
	bool ok = (is_markdown(job->input) ? source_read_text : source_read)(job->input, &text) &&
	          make_plan(job, &text);

	buf_free(&text);
	if (ok && !job->plan.kernel) {
		connect_and_learn_languages(&job->options);
		plan_choose_kernel(&job->plan);
	}
	return ok && (job->plan.kernel || job->options.flags[FLAG_KERNEL] ||
	              complain("%s is in %s, for which there is no kernel; name one with --kernel",
	                       job->input, job->plan.language));
}

bool
job_read(struct job *job, const struct options *options, char *const *operands)
{
	struct words words = split_operands(options, operands);
	const char *output = words.output ?: options->flags[FLAG_OUTPUT];

	*job = (struct job){*options, words.input, .arguments = words.arguments,
	                    .is_script = !is_ipynb(words.input) && !is_markdown(words.input)};
	job->absolute_input = host_path_absolute(job->input);
	if (options->flags[FLAG_EXECUTION_TIMEOUT])
		job->options.flags[FLAG_TIMEOUT] = options->flags[FLAG_EXECUTION_TIMEOUT];
	if (!parameters_read(&job->parameters, options, job->input, output))
		return false;
	job->output =
	    words.output ? parameters_fill_path(&job->parameters, output) : xstrdup(output);
	return (job->output || !output) && read_plan(job) &&
	       (!options->flags[FLAG_CWD] || find_cwd(job, options->flags[FLAG_CWD]));
}

void
job_free(struct job *job)
{
	free(job->absolute_input);
	free(job->output);
	free(job->cwd);
	parameters_free(&job->parameters);
	plan_free(&job->plan);
}
