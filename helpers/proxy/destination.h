/* Where a connection or a request goes, and whether it calls that place by its name. No I/O. */
#pragma once

#include "helpers/proxy/message.h"
#include "helpers/proxy/problem.h"
#include "helpers/proxy/secrets.h"

struct destination {
	struct endpoint target; /* what is allowed, and connected to */
	char name[HOST_SIZE];   /* the target's host, or for a loopback one a name in localhost */
	bool is_fixed;          /* by CONNECT or a direct connection, and not by each request */
	bool has_tls;           /* the proxy speaks TLS to the server */
};

/* Takes the name that a client gives in `place`, which is "TLS" or "its Host header". */
bool destination_take_name(struct destination *destination, const char *name, const char *place,
                           struct problem *problem);

/*
 * Follows the head of a request, which may be a CONNECT. Gives the path and query, which last as
 * long as the message, and may lack their first "/".
 */
bool destination_follow(struct destination *destination, const struct message *request,
                        const char **path, struct problem *problem);

bool destination_equal(const struct destination *a, const struct destination *b);

/* As secrets_of(), for both the target and the name. */
secret_set destination_secrets(const struct destination *destination, bool has_tls);
