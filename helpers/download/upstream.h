/*
 * The user's own proxy, as http_proxy, https_proxy, all_proxy and no_proxy name it, in either case.
 * Loopback addresses and `localhost` never go through that proxy, since they mean this machine.
 */
#pragma once

#include <curl/curl.h>
#include <netinet/in.h>

#include "common/strlist.h"

struct upstream {
	char *url; /* SCHEME://HOST:PORT, or NULL for a direct connection */
	char *user, *password;
};

/*
 * `variables` are NAME=VALUE. `host` has no brackets. `is_plain` chooses http_proxy over
 * https_proxy. The cause in `why` quotes nothing of a variable. Call upstream_free() either way.
 */
bool upstream_choose(struct upstream *upstream, const struct strlist *variables, const char *host,
                     unsigned port, bool is_plain, struct buf *why);

/* Makes libcurl use this proxy, or none, whatever the environment says. */
bool upstream_apply(const struct upstream *upstream, CURL *curl);
void upstream_free(struct upstream *upstream);

/*
 * A proxy resolves names itself, so address.h's rule can only be applied to what the name means
 * here. A name that means nothing here passes, since some networks leave all lookups to their
 * proxy. Blocks for the lookup.
 */
bool upstream_may_reach(const char *host, const struct strlist *named,
                        char refused[INET6_ADDRSTRLEN]);

/* The value of a variable in such a list, or NULL if that is absent or empty. */
const char *variable_value(const struct strlist *variables, const char *name);
