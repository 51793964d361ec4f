#include "supervisor/guard/rules.h"

#include <string.h>

#include "common/strlist.h"
#include "supervisor/guard/commands.h"

typedef void rule(struct scan *scan, const char *name, struct words arguments);

/* Like getopt_long(3), looks for the option anywhere before "--". */
static bool
has_option(struct words arguments, const char *letters, const char *name)
{
	for (const char *word; (word = words_next(&arguments)) && strcmp(word, "--") != 0;)
		if (word[0] == '-' &&
		    (word[1] == '-' ? word_is_long_option(word, name) : !!strpbrk(word, letters)))
			return true;
	return false;
}

static const char *
next_operand(struct words *arguments)
{
	const char *word;

	while ((word = words_next(arguments)) && *word == '-')
		continue;
	return word;
}

static void
check_rm(struct scan *scan, const char *name, struct words arguments)
{
	if (!has_option(arguments, "rR", "recursive"))
		return;
	for (const char *path; (path = next_operand(&arguments));) {
		const char *folder = place_vital_folder(scan_resolve(scan, path));

		if (folder)
			scan_refuse(scan, "%s would remove %s", name, folder);
	}
}

static void
check_permissions(struct scan *scan, const char *name, struct words arguments)
{
	if (!has_option(arguments, "R", "recursive"))
		return;
	for (const char *path; (path = next_operand(&arguments));)
		if (place_is_root(scan_resolve(scan, path)))
			scan_refuse(scan, "%s would change every file under the root folder", name);
}

static void
check_target(struct scan *scan, const char *name, const char *path)
{
	if (place_is_disk(scan_resolve(scan, path)))
		scan_refuse(scan, "%s would overwrite a disk", name);
}

static void
check_every_target(struct scan *scan, const char *name, struct words arguments)
{
	for (const char *path; (path = next_operand(&arguments));)
		check_target(scan, name, path);
}

static void
check_last_target(struct scan *scan, const char *name, struct words arguments)
{
	const char *last = "";

	for (const char *path; (path = next_operand(&arguments));)
		last = path;
	check_target(scan, name, last);
}

static void
check_wipefs(struct scan *scan, const char *name, struct words arguments)
{
	if (has_option(arguments, "a", "all") && !has_option(arguments, "n", "no-act"))
		check_every_target(scan, name, arguments);
}

static void
check_dd(struct scan *scan, const char *name, struct words arguments)
{
	for (const char *word; (word = words_next(&arguments));)
		if (starts_with(word, "of="))
			check_target(scan, name, word + strlen("of="));
}

/* Consumes find's starting points. Describes a vital folder among them, if there is any. */
static const char *
take_starting_points(struct scan *scan, struct words *arguments)
{
	const char *word, *folder = NULL;
	bool any = false;

	while ((word = words_peek(arguments)) && word_is_among(word, "-H -L -P --"))
		words_next(arguments);
	while ((word = words_peek(arguments)) && *word != '-' && !word_is_among(word, "( !")) {
		folder = folder ?: place_vital_folder(scan_resolve(scan, word));
		any = true;
		words_next(arguments);
	}
	return any ? folder : place_vital_folder(scan->shell.folder);
}

/* Takes a word of find's expression with its value, and says whether it picks out some files. */
static bool
narrows(const char *word, struct words *arguments)
{
	if (word_is_among(word, "-maxdepth -mindepth"))
		return !words_next(arguments);
	if (word_is_among(word, "-type"))
		return !strpbrk(words_next(arguments) ?: "", "fd");
	if (word_is_among(word, "-name -iname -path"))
		return strcmp(words_next(arguments) ?: "", "\\*") != 0;
	return !word_is_among(word, "-depth -xdev -mount -follow -print -print0 -ls -a -and ( )");
}

/* Takes the command of an -exec. */
static struct words
take_command(struct words *arguments)
{
	struct words command = {arguments->at, arguments->at};

	for (const char *word; (word = words_next(arguments)) && !word_is_among(word, "; +");)
		command.end = arguments->at;
	return command;
}

static bool
is_removal(struct words command)
{
	const char *name = words_next(&command);

	if (name && strcmp(name, "sudo") == 0)
		name = words_next(&command);
	return name && word_is_among(basename(name), "rm unlink shred");
}

static void
check_find(struct scan *scan, const char *name, struct words arguments)
{
	const char *folder = take_starting_points(scan, &arguments);

	for (const char *word; (word = words_next(&arguments));) {
		bool removes = strcmp(word, "-delete") == 0;

		if (word_is_among(word, "-exec -execdir")) {
			struct words command = take_command(&arguments);

			removes = is_removal(command);
			if (scan_spend(scan, command.end - command.at))
				commands_check(scan, command, (struct words){0});
		}
		if (removes && folder)
			scan_refuse(scan, "%s would empty %s", name, folder);
		if (narrows(word, &arguments))
			folder = NULL;
	}
}

void
rules_check_removal_of_output(struct scan *scan, struct words command)
{
	const char *name = words_next(&command);

	if (!name || strcmp(basename(name), "find") != 0)
		return;
	const char *folder = take_starting_points(scan, &command);

	for (const char *word; (word = words_next(&command));)
		if (narrows(word, &command))
			return;
	if (folder)
		scan_refuse(scan, "find and rm would empty %s", folder);
}

static rule *
find_rule(const char *name)
{
	static const struct {
		const char *names;
		rule *check;
	} rules[] = {
	    {"rm", check_rm},
	    {"find", check_find},
	    {"chmod chown chgrp", check_permissions},
	    {"dd", check_dd},
	    {"mkfs mke2fs mkdosfs mkntfs mkswap blkdiscard shred tee", check_every_target},
	    {"cp", check_last_target},
	    {"wipefs", check_wipefs},
	};

	for (size_t i = 0; i < COUNT_OF(rules); i++)
		if (word_is_among(name, rules[i].names))
			return rules[i].check;
	return NULL;
}

/* Maps mkfs.TYPE to mkfs, so that a refusal quotes none of the cell's own text. */
static const char *
family_of(const char *name)
{
	return starts_with(name, "mkfs.") ? "mkfs" : name;
}

bool
rules_cover(const char *name)
{
	return find_rule(family_of(name));
}

void
rules_check(struct scan *scan, const char *name, struct words arguments)
{
	rule *check = find_rule(family_of(name));

	if (check)
		check(scan, family_of(name), arguments);
}
