#include "client/transfer/listing.h"

#include <limits.h>
#include <string.h>

#include "common/alloc.h"
#include "common/path.h"
#include "protocol/secrets.h"

static bool
is_plain_name(const char *name)
{
	return *name && !strchr(name, '/') && strcmp(name, ".") != 0 && strcmp(name, "..") != 0;
}

char *
listing_join(const char *top, const char *path)
{
	if (!*top || !*path)
		return xstrdup(*top ? top : path);
	return xasprintf("%s%s%s", top, ends_with(top, "/") ? "" : "/", path);
}

char *
listing_name_of(const char *path)
{
	char *plain = path_normalize(path);
	char *name = xstrdup(is_plain_name(basename(plain)) ? basename(plain) : "");

	free(plain);
	return name;
}

static void
append(struct listing *listing, struct listed item)
{
	listing->items = xgrow(listing->items, listing->count, sizeof(item));
	listing->items[listing->count++] = item;
}

void
listing_init(struct listing *listing, const char *source, const char *session)
{
	*listing = (struct listing){source, .session = session};
	append(listing, (struct listed){xstrdup(""), .is_folder = true});
}

void
listing_free(struct listing *listing)
{
	for (size_t i = 0; i < listing->count; i++)
		free(listing->items[i].path);
	free(listing->items);
}

/* A folder such as .ssh is reported once. One such as a virtual environment .env is no secret. */
static bool
is_secret(const struct listed *item)
{
	char *path = listing_join(item->path, item->is_folder ? "file" : "");
	bool found = is_secret_path(path);

	free(path);
	return found;
}

/* Why an entry cannot be copied, or NULL. */
static const char *
objection(const struct listing *listing, const struct found *found, const struct listed *item)
{
	if (found->has_bad_name)
		return "its name is not UTF-8";
	if (!is_plain_name(found->name))
		return "no file can have that name";
	if (strlen(listing->session) + 1 + strlen(item->path) >= PATH_MAX)
		return "its path is too long";
	if (strcmp(found->type, "symlink") == 0)
		return "it is a symbolic link";
	if (!item->is_folder && strcmp(found->type, "file") != 0)
		return "it is neither a regular file nor a folder";
	return is_secret(item) ? "it has the name of a secret" : NULL;
}

bool
listing_add(struct listing *listing, struct transfer *transfer, size_t folder,
            const struct found *found)
{
	if (listing->count > MAX_LISTED) {
		if (!transfer->is_stopped)
			transfer_fail(
			    transfer,
			    "%s has more than %d files and folders; copy it in parts, or as "
			    "an archive",
			    listing->source, MAX_LISTED);
		transfer->is_stopped = true;
		return false;
	}
	struct listed item = {listing_join(listing->items[folder].path, found->name),
	                      strcmp(found->type, "directory") == 0, found->is_executable};
	const char *cause = objection(listing, found, &item);

	if (!cause) {
		append(listing, item);
		return true;
	}
	replace_string(&item.path, listing_join(listing->source, item.path));
	transfer_fail(transfer, "%s is not copied: %s", item.path, cause);
	free(item.path);
	return false;
}
