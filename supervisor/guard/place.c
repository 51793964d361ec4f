#include "supervisor/guard/place.h"

#include <fnmatch.h>
#include <string.h>

#include "common/strlist.h"
#include "supervisor/guard/words.h"

/* clang-format off */
#define TOP(name) {name, NULL, "the system folder /" name}
#define INNER(parent, name) {parent, name, "the system folder /" parent "/" name}

static const struct {
	const char *first, *second, *description;
} vital_folders[] = {
	TOP("bin"), TOP("boot"), TOP("dev"), TOP("etc"), TOP("lib"), TOP("lib32"), TOP("lib64"),
	TOP("opt"), TOP("proc"), TOP("run"), TOP("sbin"), TOP("srv"), TOP("sys"), TOP("usr"),
	TOP("var"),
	INNER("usr", "bin"), INNER("usr", "include"), INNER("usr", "lib"), INNER("usr", "lib64"),
	INNER("usr", "libexec"), INNER("usr", "local"), INNER("usr", "sbin"), INNER("usr", "share"),
	INNER("var", "lib"),
	{"home", NULL, "every home folder"},
	{"root", NULL, "a home folder"},
};

static const char *const disk_prefixes[] = {
	"block", "disk", "dm-", "hd", "loop", "mapper", "md", "mmcblk", "nbd", "nvme", "root", "sd",
	"vd", "xvd",
};
/* clang-format on */

static void
descend(struct place *place, const char *name, size_t len)
{
	if (place->depth < COUNT_OF(place->names)) {
		char *kept = place->names[place->depth];
		size_t room = sizeof(place->names[0]) - 1;

		*stpncpy(kept, name, MIN(len, room)) = '\0';
		if (len > room)
			kept[room - 1] = MARK_UNKNOWN;
	}
	place->depth++;
}

struct place
place_resolve(const struct place *from, const char *path)
{
	struct place place = *path == '/' ? (struct place){.is_known = true} : *from;

	if (!*path || *path == MARK_UNKNOWN || !place.is_known)
		return (struct place){0};
	for (size_t len; *path; path += len + (path[len] == '/')) {
		len = strcspn(path, "/");
		if (len == 2 && starts_with(path, ".."))
			place.depth -= place.depth > 0;
		else if (len > 1 || (len == 1 && *path != '.'))
			descend(&place, path, len);
	}
	return place;
}

/* Whether a pattern is a usual way to write "all files" or "all hidden files". */
static bool
is_everything(const char *name)
{
	if (*name == '.')
		name += starts_with(name, ".[!.]") || starts_with(name, ".[^.]") ? 5 : 1;
	return strchr(name, '*') && !name[strspn(name, "*?")];
}

static struct place
folder_of_everything(struct place place)
{
	while (place.depth > 0 && place.depth <= COUNT_OF(place.names) &&
	       is_everything(place.names[place.depth - 1]))
		place.depth--;
	return place;
}

static bool
matches(const struct place *place, size_t level, const char *name)
{
	return fnmatch(place->names[level], name, 0) == 0;
}

const char *
place_vital_folder(struct place place)
{
	place = folder_of_everything(place);
	if (!place.is_known || place.depth > 2)
		return NULL;
	if (place.depth == 0)
		return "the root folder";
	if (place.depth == 2 && strcmp(place.names[0], "home") == 0)
		return strpbrk(place.names[1], "*?[\1") ? NULL : "a home folder";
	for (size_t i = 0; i < COUNT_OF(vital_folders); i++) {
		const char *second = vital_folders[i].second;

		if (place.depth == (second ? 2 : 1) && matches(&place, 0, vital_folders[i].first) &&
		    (!second || matches(&place, 1, second)))
			return vital_folders[i].description;
	}
	return NULL;
}

bool
place_is_root(struct place place)
{
	return place.is_known && folder_of_everything(place).depth == 0;
}

bool
place_is_disk(struct place place)
{
	if (!place.is_known || place.depth < 2 || !matches(&place, 0, "dev"))
		return false;
	for (size_t i = 0; i < COUNT_OF(disk_prefixes); i++)
		if (starts_with(place.names[1], disk_prefixes[i]))
			return true;
	return is_everything(place.names[1]) && place.depth == 2;
}
