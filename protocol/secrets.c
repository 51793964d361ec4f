#include "protocol/secrets.h"

#include <fnmatch.h>
#include <string.h>

#include "common/strlist.h"

static const char *const files[] = {
    ".env",       ".env.*",           "*.env",  "*.pem",   "*.key", "id_rsa", "id_ecdsa",
    "id_ed25519", "credentials.json", ".netrc", ".pgpass",
};
static const char *const folders[] = {".ssh", ".aws", ".gnupg"};

/* Not FNM_CASEFOLD, which depends on the locale. */
static bool
matches(char *name, const char *const *patterns, size_t count)
{
	for (char *c = name; *c; c++)
		if (*c >= 'A' && *c <= 'Z')
			*c += 'a' - 'A';
	for (size_t i = 0; i < count; i++)
		if (fnmatch(patterns[i], name, 0) == 0)
			return true;
	return false;
}

bool
is_secret_path(const char *path)
{
	struct strlist parts = {0};
	bool secret = false, last_is_secret = false;

	strlist_split(&parts, path, strlen(path), '/');
	for (size_t i = 0; i < parts.count; i++) {
		if (strcmp(parts.items[i], ".") == 0)
			continue;
		secret |= matches(parts.items[i], folders, COUNT_OF(folders));
		last_is_secret = matches(parts.items[i], files, COUNT_OF(files));
	}
	strlist_free(&parts);
	return secret || last_is_secret;
}
