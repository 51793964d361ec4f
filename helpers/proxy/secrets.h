/* The sandbox's secrets, and their placeholders. No I/O. */
#pragma once

#include "helpers/proxy/mask.h"
#include "protocol/hosts.h"
#include "protocol/json.h"

/* A bit for each secret. */
typedef uint64_t secret_set;

/* Takes `start`'s `secrets`. */
bool secrets_load(const struct json *array, struct buf *why);

/* Of a set that is not empty: the name of one of its secrets. */
const char *secrets_name(secret_set set);

/*
 * The secrets of a host. Without TLS, only those whose rule spells out a port other than 443: for
 * the others, a cell could have the value sent in the clear just by writing http://.
 */
secret_set secrets_of(const struct endpoint *target, bool has_tls);

/* The secrets whose placeholders are in the text. */
secret_set secrets_find(const char *text, size_t len);

/*
 * Appends a header's value with the values of `usable` for their placeholders, inside Basic
 * credentials too. Adds the secrets whose placeholders stay to *left. Gives up, with false, once
 * `out` is over `limit` bytes.
 */
bool secrets_fill(secret_set usable, const char *text, size_t limit, struct buf *out,
                  secret_set *left);

void secrets_add_to_masker(secret_set set, struct masker *masker);
