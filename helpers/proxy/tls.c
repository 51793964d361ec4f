#include "helpers/proxy/tls.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "common/log.h"
#include "helpers/proxy/certificates.h"
#include "helpers/proxy/config.h"
#include "helpers/proxy/roots.h"

static const unsigned char protocols[] = "\x08http/1.1\x08http/1.0";

static struct identity sandbox_authority;
static struct buf roots;

static void
require(bool ok)
{
	if (!ok)
		fatal("cannot set up OpenSSL");
}

bool
tls_load(const struct json *authority, struct buf *why)
{
	roots_read(&proxy_config.variables, &roots);
	return !json_is_given(authority) ||
	       identity_read(&sandbox_authority,
	                     json_string(json_get(authority, "certificate")) ?: "",
	                     json_string(json_get(authority, "key")) ?: "") ||
	       fail(why, "the authority is not a certificate and a key in PEM");
}

static SSL_CTX *
new_context(const SSL_METHOD *method)
{
	SSL_CTX *context = SSL_CTX_new(method);

	require(context && SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION));
	SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
	SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
	SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
	return context;
}

static int
choose_protocol(SSL *ssl UNUSED, const unsigned char **chosen, unsigned char *chosen_len,
                const unsigned char *offered, unsigned offered_len, void *context UNUSED)
{
	return SSL_select_next_proto((unsigned char **)chosen, chosen_len, protocols,
	                             sizeof(protocols) - 1, offered,
	                             offered_len) == OPENSSL_NPN_NEGOTIATED
	           ? SSL_TLSEXT_ERR_OK
	           : SSL_TLSEXT_ERR_ALERT_FATAL;
}

SSL *
tls_new_server(const char *name)
{
	static SSL_CTX *context;

	require(sandbox_authority.key);
	if (!context) {
		context = new_context(TLS_server_method());
		require(SSL_CTX_set_num_tickets(context, 0));
		SSL_CTX_set_alpn_select_cb(context, choose_protocol, NULL);
	}
	struct identity leaf = certificates_make_leaf(&sandbox_authority, name);
	SSL *ssl = SSL_new(context);

	require(ssl && SSL_use_cert_and_key(ssl, leaf.certificate, leaf.key, NULL, 1));
	identity_free(&leaf);
	SSL_set_accept_state(ssl);
	return ssl;
}

/* Decoding a system's authorities is slow, so it waits until one is needed. */
static void
trust_roots(X509_STORE *store)
{
	BIO *pem = BIO_new_mem_buf(buf_string(&roots), (int)roots.len);

	require(pem && X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN));
	while (!BIO_eof(pem)) {
		X509 *root = PEM_read_bio_X509(pem, NULL, NULL, "");

		require(!root || X509_STORE_add_cert(store, root));
		X509_free(root);
	}
	BIO_free(pem);
	buf_free(&roots);
}

SSL *
tls_new_client(const char *name)
{
	static SSL_CTX *context;

	if (!context) {
		context = new_context(TLS_client_method());
		SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
		trust_roots(SSL_CTX_get_cert_store(context));
	}
	SSL *ssl = SSL_new(context);

	require(ssl);
	SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
	require(host_is_address(name)
	            ? X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), name)
	            : SSL_set1_host(ssl, name) && SSL_set_tlsext_host_name(ssl, name));
	SSL_set_connect_state(ssl);
	return ssl;
}
