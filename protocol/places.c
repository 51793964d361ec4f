#include "protocol/places.h"

#include <regex.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/log.h"
#include "common/path.h"
#include "common/user_home.h"

/* The XDG rule: a variable that is not an absolute path counts as unset. */
static char *
xdg_folder(const char *variable, const char *under_home)
{
	const char *base = getenv(variable), *home;

	if (base && base[0] == '/')
		return xasprintf("%s/cellar", base);
	if (under_home && (home = user_home()))
		return xasprintf("%s/%s/cellar", home, under_home);
	return NULL;
}

static void
name_files(struct places *places)
{
	if (!places->run)
		places->run = xasprintf("%s/run", places->state);
	places->client_socket = xasprintf("%s/client/supervisor.sock", places->run);
	places->admin_socket = xasprintf("%s/admin/admin.sock", places->run);
	places->log = xasprintf("%s/supervisor.log", places->state);
}

bool
places_find(const char *home, struct places *places, struct buf *why)
{
	*places = (struct places){0};
	places->state =
	    home ? path_absolute(NULL, home) : xdg_folder("XDG_STATE_HOME", ".local/state");
	if (!places->state)
		return fail(why, "this user has no home directory: set HOME, or give --home");
	places->run = home ? NULL : xdg_folder("XDG_RUNTIME_DIR", NULL);
	name_files(places);
	return true;
}

void
places_in_home(const struct places *places, struct places *in_home)
{
	*in_home = (struct places){.state = xstrdup(places->state)};
	name_files(in_home);
}

bool
places_is_like_network_address(const char *socket)
{
	/* A URL; a port, with or without a host; or a host alone. */
	static const char pattern[] =
	    "^[a-z][a-z0-9+]*://|^([^/]*:)?[0-9]+/?$|"
	    "^(localhost|[0-9]+(\\.[0-9]+){3}|\\[?[0-9a-f:]*::[0-9a-f:]*]?)$";
	regex_t address;

	if (regcomp(&address, pattern, REG_EXTENDED | REG_ICASE | REG_NOSUB) != 0)
		fatal("out of memory");
	bool matches = regexec(&address, socket, 0, NULL, 0) == 0;

	regfree(&address);
	return matches;
}

void
places_free(struct places *places)
{
	free(places->state);
	free(places->run);
	free(places->client_socket);
	free(places->admin_socket);
	free(places->log);
	*places = (struct places){0};
}

char *
places_config(const char *home)
{
	char *folder = home ? path_absolute(NULL, home) : xdg_folder("XDG_CONFIG_HOME", ".config");
	char *path = folder ? xasprintf("%s/cellar.conf", folder) : NULL;

	free(folder);
	return path;
}

char *
places_cache(void)
{
	return xdg_folder("XDG_CACHE_HOME", ".cache");
}

/* In the home if possible, since an MCP host starts its servers without XDG_STATE_HOME. */
/* What all of a user's supervisors share. */
static char *
shared_state(const char *name)
{
	const char *home = user_home();
	char *state = home && access(home, W_OK) == 0 ? xasprintf("%s/.local/state/cellar", home)
	                                              : xdg_folder("XDG_STATE_HOME", NULL);
	char *folder = state ? xasprintf("%s/%s", state, name) : NULL;

	free(state);
	return folder;
}

char *
places_exposed(void)
{
	return shared_state("exposed/1");
}

char *
places_undo(void)
{
	return shared_state("undo/1");
}
