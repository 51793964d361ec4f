/*
 * The sandbox's own certificate authority, and the certificates that it signs. Keys are P-256.
 * A failure of OpenSSL ends the process.
 */
#pragma once

#include <openssl/x509.h>

#include "common/strlist.h"

struct identity {
	X509 *certificate;
	EVP_PKEY *key;
};

/* An authority that can vouch only for the hosts of these rules, and their subdomains. */
struct identity certificates_make_authority(const struct strlist *rules);

/* `name` may be an address. */
struct identity certificates_make_leaf(const struct identity *authority, const char *name);

/* In PEM. */
void identity_write(const struct identity *identity, struct buf *certificate, struct buf *key);
bool identity_read(struct identity *identity, const char *certificate, const char *key);
void identity_free(struct identity *identity);
