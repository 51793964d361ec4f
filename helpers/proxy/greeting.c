#include "helpers/proxy/greeting.h"

#include <http_parser.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <string.h>

#include "common/log.h"

#define TLS_START "\x16\x03" /* a handshake record, of any version */
#define SSH_START "SSH-"
#define NAME_AT 5 /* after the list's length, and the name's type and length */

struct hello {
	enum greeting result;
	char *name;
};

/* RFC 6066 allows one name. With two, a server might choose the other. */
static bool
read_name(const unsigned char *list, size_t len, char name[HOST_SIZE])
{
	return len > NAME_AT && (size_t)(list[0] << 8 | list[1]) == len - 2 &&
	       list[2] == TLSEXT_NAMETYPE_host_name &&
	       (size_t)(list[3] << 8 | list[4]) == len - NAME_AT &&
	       host_normalise((const char *)list + NAME_AT, len - NAME_AT, name);
}

static int
on_hello(SSL *ssl, int *alert UNUSED, void *context UNUSED)
{
	struct hello *hello = SSL_get_app_data(ssl);
	const unsigned char *list;
	size_t len;

	if (!SSL_client_hello_get0_ext(ssl, TLSEXT_TYPE_server_name, &list, &len) ||
	    read_name(list, len, hello->name))
		hello->result = GREETING_TLS;
	return SSL_CLIENT_HELLO_ERROR;
}

/* Begins a handshake in memory, and stops it once OpenSSL has put the ClientHello together. */
static enum greeting
read_hello(const char *data, size_t len, char name[HOST_SIZE])
{
	static SSL_CTX *context;
	struct hello hello = {GREETING_BAD_TLS, name};

	if (!context && (context = SSL_CTX_new(TLS_server_method())))
		SSL_CTX_set_client_hello_cb(context, on_hello, NULL);
	SSL *ssl = context ? SSL_new(context) : NULL;
	BIO *in = BIO_new_mem_buf(data, (int)len), *out = BIO_new(BIO_s_null());

	if (!ssl || !in || !out || !SSL_set_app_data(ssl, &hello))
		fatal("cannot set up OpenSSL");
	BIO_set_mem_eof_return(in, -1);
	SSL_set_bio(ssl, in, out);
	ERR_clear_error();
	if (SSL_get_error(ssl, SSL_accept(ssl)) == SSL_ERROR_WANT_READ)
		hello.result = GREETING_UNFINISHED;
	SSL_free(ssl);
	return hello.result;
}

/* Only a whole request line counts, since other protocols have commands such as GET too. */
static enum greeting
read_request_line(const char *data, size_t len)
{
	const char *end = memchr(data, '\n', len);
	http_parser parser;

	http_parser_init(&parser, HTTP_REQUEST);
	http_parser_execute(&parser, &(http_parser_settings){0}, data,
	                    end ? (size_t)(end + 1 - data) : len);
	if (parser.http_errno == HPE_HEADER_OVERFLOW)
		return GREETING_HTTP;
	if (parser.http_errno != HPE_OK)
		return GREETING_OTHER;
	return !end ? GREETING_UNFINISHED : parser.http_major == 1 ? GREETING_HTTP : GREETING_OTHER;
}

static bool
may_start_with(const char *data, size_t len, const char *start)
{
	return len == 0 || memcmp(data, start, MIN(len, strlen(start))) == 0;
}

bool
greeting_is_tls(const char *data, size_t len)
{
	return len > 0 && may_start_with(data, len, TLS_START);
}

enum greeting
greeting_read(const char *data, size_t len, char name[HOST_SIZE])
{
	*name = '\0';
	if (greeting_is_tls(data, len))
		return read_hello(data, len, name);
	if (may_start_with(data, len, SSH_START))
		return len < strlen(SSH_START) ? GREETING_UNFINISHED : GREETING_SSH;
	return read_request_line(data, len);
}
