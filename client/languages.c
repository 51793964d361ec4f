#include "client/languages.h"

#include <string.h>

#include "common/alloc.h"
#include "common/strlist.h"

static struct json *description; /* holds the strings of `known`, once that is learned */
static const struct language *known = languages;
static size_t learned_count;

void
languages_learn(struct json *hello)
{
	const struct json *rows = description ? NULL : json_get(hello, "languages");
	struct language *learned = NULL, language;
	size_t count = 0;

	JSON_FOREACH (row, rows) {
		if (language_read(row, &language)) {
			learned = xreallocarray(learned, count + 1, sizeof(*learned));
			learned[count++] = language;
		} else {
			language_release(&language);
		}
	}
	if (count == 0) {
		json_free(hello);
		return;
	}
	description = hello;
	known = learned;
	learned_count = count;
}

const struct language *
language_at(size_t index)
{
	return index < (description ? learned_count : language_count) ? &known[index] : NULL;
}

const struct language *
language_named(const char *name)
{
	for (size_t i = 0; name && language_at(i); i++)
		if (strcmp(known[i].name, name) == 0)
			return &known[i];
	return NULL;
}

static bool
is_among(const char *word, const char *const *words)
{
	for (; *words; words++)
		if (strcasecmp(*words, word) == 0)
			return true;
	return false;
}

const struct language *
language_of_notebook(const char *name)
{
	for (size_t i = 0; name && language_at(i); i++)
		if (strcasecmp(known[i].notebook_name, name) == 0 ||
		    is_among(name, known[i].aliases))
			return &known[i];
	return NULL;
}

const struct language *
language_of_script(const char *path)
{
	const char *extension = path ? strrchr(path, '.') : NULL;

	for (size_t i = 0; extension && language_at(i); i++)
		if (is_among(extension, known[i].extensions))
			return &known[i];
	return NULL;
}

bool
languages_lack_kernel(const char *name)
{
	JSON_FOREACH (kernel, json_get(description, "kernels"))
		if (json_equals(kernel, name))
			return false;
	return description;
}

const char *
languages_kernel_for(const char *name)
{
	if (!name || !languages_lack_kernel(name))
		return name;
	if (starts_with(name, KERNELSPEC_PREFIX))
		return name + strlen(KERNELSPEC_PREFIX);
	const struct language *language = language_of_notebook(name);

	return language ? language->name : name;
}

const char *
language_separator(size_t index)
{
	return index == 0 ? "" : language_at(index + 1) ? ", " : " or ";
}
