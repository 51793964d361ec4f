#include "helpers/proxy/certificates.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <string.h>

#include "common/alloc.h"
#include "common/log.h"
#include "common/random.h"
#include "protocol/hosts.h"

#define AUTHORITY_DAYS 3650
#define LEAF_DAYS 30
#define SERIAL_BITS 127

static void
require(bool ok)
{
	if (!ok)
		fatal("cannot make a certificate: %s",
		      ERR_reason_error_string(ERR_get_error()) ?: "OpenSSL gives no cause");
}

static void
add_extension(X509 *certificate, X509 *issuer, int id, const char *value)
{
	X509V3_CTX context = {0};

	X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
	X509_EXTENSION *extension = X509V3_EXT_nconf_nid(NULL, &context, id, value);

	require(extension && X509_add_ext(certificate, extension, -1));
	X509_EXTENSION_free(extension);
}

/*
 * An unsigned certificate, with a new key; with no issuer, its own. The subject has no common name,
 * which some clients would take for a host and hold to the authority's constraints.
 */
static struct identity
begin_identity(const char *organization, int days, X509 *issuer)
{
	X509 *made = X509_new();
	EVP_PKEY *key = EVP_EC_gen("P-256");
	BIGNUM *serial = BN_new();

	issuer = issuer ?: made;
	require(made && key && serial && X509_set_version(made, X509_VERSION_3) &&
	        BN_rand(serial, SERIAL_BITS, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) &&
	        BN_to_ASN1_INTEGER(serial, X509_get_serialNumber(made)) &&
	        X509_time_adj_ex(X509_getm_notBefore(made), -1, 0, NULL) &&
	        X509_time_adj_ex(X509_getm_notAfter(made), days, 0, NULL) &&
	        X509_NAME_add_entry_by_txt(X509_get_subject_name(made), "O", MBSTRING_ASC,
	                                   (const unsigned char *)organization, -1, -1, 0) &&
	        X509_set_issuer_name(made, X509_get_subject_name(issuer)) &&
	        X509_set_pubkey(made, key));
	add_extension(made, issuer, NID_subject_key_identifier, "hash");
	add_extension(made, issuer, NID_authority_key_identifier, "keyid:always");
	BN_free(serial);
	return (struct identity){made, key};
}

static void
add_constraint(const char *host, struct buf *out)
{
	if (!host_is_address(host))
		buf_printf(out, ",permitted;DNS:%s", host + strspn(host, "*."));
	else
		buf_printf(out, ",permitted;IP:%s/%s", host,
		           strchr(host, ':') ? "ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff"
		                             : "255.255.255.255");
}

struct identity
certificates_make_authority(const struct strlist *rules)
{
	char organization[] = "Cellar sandbox 0123456789abcdef";
	char *unique = strrchr(organization, ' ') + 1;
	struct buf constraints = {0};
	struct endpoint rule;

	random_hex(unique, strlen(unique) + 1);
	struct identity authority = begin_identity(organization, AUTHORITY_DAYS, NULL);
	X509 *made = authority.certificate;

	/* Clients may call this machine's address by that name. */
	buf_add_string(&constraints, "critical,permitted;DNS:localhost");
	for (size_t i = 0; i < rules->count; i++)
		if (host_rule_parse(rules->items[i], &rule))
			add_constraint(rule.host, &constraints);
	add_extension(made, made, NID_basic_constraints, "critical,CA:TRUE,pathlen:0");
	add_extension(made, made, NID_key_usage, "critical,keyCertSign,cRLSign");
	add_extension(made, made, NID_name_constraints, buf_string(&constraints));
	require(X509_sign(made, authority.key, EVP_sha256()) > 0);
	buf_free(&constraints);
	return authority;
}

struct identity
certificates_make_leaf(const struct identity *authority, const char *name)
{
	X509 *issuer = authority->certificate;
	struct identity leaf = begin_identity("Cellar proxy", LEAF_DAYS, issuer);
	char *names = xasprintf("%s:%s", host_is_address(name) ? "IP" : "DNS", name);

	add_extension(leaf.certificate, issuer, NID_basic_constraints, "critical,CA:FALSE");
	add_extension(leaf.certificate, issuer, NID_key_usage, "critical,digitalSignature");
	add_extension(leaf.certificate, issuer, NID_ext_key_usage, "serverAuth");
	add_extension(leaf.certificate, issuer, NID_subject_alt_name, names);
	require(X509_sign(leaf.certificate, authority->key, EVP_sha256()) > 0);
	free(names);
	return leaf;
}

static void
take_text(BIO *pem, struct buf *out)
{
	char *text;
	long len = BIO_get_mem_data(pem, &text);

	buf_add(out, text, len);
	require(BIO_reset(pem) == 1);
}

void
identity_write(const struct identity *identity, struct buf *certificate, struct buf *key)
{
	BIO *pem = BIO_new(BIO_s_mem());

	require(pem && PEM_write_bio_X509(pem, identity->certificate));
	take_text(pem, certificate);
	require(PEM_write_bio_PrivateKey(pem, identity->key, NULL, NULL, 0, NULL, NULL));
	take_text(pem, key);
	BIO_free(pem);
}

bool
identity_read(struct identity *identity, const char *certificate, const char *key)
{
	char *both = xasprintf("%s%s", certificate, key);
	BIO *pem = BIO_new_mem_buf(both, -1);

	require(pem);
	identity->certificate = PEM_read_bio_X509(pem, NULL, NULL, "");
	identity->key = PEM_read_bio_PrivateKey(pem, NULL, NULL, "");
	BIO_free(pem);
	free(both);
	return identity->certificate && identity->key;
}

void
identity_free(struct identity *identity)
{
	X509_free(identity->certificate);
	EVP_PKEY_free(identity->key);
}
