#include "protocol/places.h"

#include "common/alloc.h"
#include "common/path.h"

/* The XDG rule: a variable that is not an absolute path counts as unset. */
static char *
xdg_folder(const char *variable, const char *under_home)
{
	const char *base = getenv(variable), *home;

	if (base && base[0] == '/')
		return xasprintf("%s/cellar", base);
	if (under_home && (home = path_user_home()))
		return xasprintf("%s/%s/cellar", home, under_home);
	return NULL;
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
	if (!places->run)
		places->run = xasprintf("%s/run", places->state);
	places->client_socket = xasprintf("%s/client/supervisor.sock", places->run);
	places->admin_socket = xasprintf("%s/admin/admin.sock", places->run);
	places->log = xasprintf("%s/supervisor.log", places->state);
	return true;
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
