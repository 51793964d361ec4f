/* A session's `allow_hosts` and `secrets`: reading, checking and reporting them. */
#pragma once

#include "protocol/errors.h"
#include "protocol/json.h"
#include "protocol/launch.h"

struct secret {
	char *name;
	char *value; /* NULL after a checkpoint or an adoption, which never have it */
	struct strlist hosts;
};

/* The rules of both fields together are the launch's `hosts`. */
struct network {
	struct strlist allowed; /* the rules of `allow_hosts` */
	struct secret *secrets;
	size_t secret_count;
	char *certificate, *key; /* of the sandbox's authority, if it has one */
	/* The rules that a person has agreed to. Emptied when the session becomes untrusted. */
	struct strlist approved;
};

/* Whether an `open` names any host or secret. */
bool network_is_named(const struct json *fields);

/* Checks the fields as a client has sent them. */
bool network_check_fields(const struct json *fields, struct buf *why);

/* Call network_free() afterwards, even on failure. A secret may lack its value. */
bool network_read(const struct json *fields, struct network *network, struct strlist *rules,
                  struct buf *why);

/* Call once the launch has its isolation. */
enum error_code network_check(const struct launch *launch, bool is_on_backend, struct buf *why);

/* Adds the placeholders to `env`. Fails if `env`, or `more`, would give cells a secret's value. */
bool network_add_placeholders(const struct network *network, struct strlist *env,
                              const struct strlist *more, struct buf *why);

void network_approve(struct network *network, const char *rule);

/* Whether a secret has a value, so that the proxy must be able to read TLS. */
bool network_needs_authority(const struct network *network);

/* Whether a live session has the hosts and secrets that an `open` names. */
bool network_agrees(const struct json *fields, const struct network *network,
                    const struct strlist *rules, struct buf *why);

/* Adds `allow_hosts` and `secrets`, without values: for a response, or for the store. */
void network_put(struct buf *out, const struct network *network);

/* Adds a guard to an open array for each secret that has no value. */
void network_put_guards(struct buf *out, const struct network *network);

/* Adds `hosts`: the rules of the secrets that have values. */
void network_put_secret_hosts(struct buf *out, const struct network *network);

/* Adds `secrets`, with their values, and `authority`, for the proxy's `start`. */
void network_put_for_proxy(struct buf *out, const struct network *network);

void network_copy(struct network *copy, const struct network *network);
void network_free(struct network *network);
