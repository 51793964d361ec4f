/*
 * Opens a connection to an allowed host, directly or through the user's own proxy. libcurl does the
 * lookup, the race between addresses and the proxy's handshake, on a thread for each dial. Each
 * address is judged just before its connect, by the rule that downloads use.
 */
#pragma once

#include "helpers/proxy/problem.h"

struct dial;

struct dial_result {
	int fd;        /* non-blocking; or -1, with `problem` */
	bool is_proxy; /* leads to the user's proxy itself, for requests with whole URLs */
	char *proxy_credentials; /* for that proxy, in base64; or NULL */
	struct problem problem;
};

/* Called from the loop. It takes over the socket and the credentials. */
typedef void dial_callback(void *context, const struct dial_result *result);

/*
 * `is_plain` says that only plain HTTP will be sent, for which a proxy needs no tunnel. `addresses`
 * are allowed beside the target itself and those that a rule names with its port. Gives NULL, with
 * `problem`, if it cannot start.
 */
struct dial *dial_start(const struct endpoint *target, bool is_plain,
                        const struct strlist *addresses, dial_callback *done, void *context,
                        struct problem *problem);

/* `done` will not be called. */
void dial_cancel(struct dial *dial);

/* Whether any thread is still at work. */
bool dials_are_running(void);
