#include "helpers/download/fetch.h"

#include <curl/curl.h>
#include <math.h>

#include "common/alloc.h"
#include "common/log.h"
#include "helpers/download/address.h"
#include "helpers/download/upstream.h"
#include "helpers/files/draft.h"

#define MAX_SECONDS 1e6
#define MAX_REDIRECT_BODY MIB

struct transfer {
	struct fetch *fetch;
	CURL *curl;
	struct upstream upstream;
	struct draft draft;
	size_t dropped; /* bytes of a redirect's body */
	bool has_draft, has_socket, is_too_large;
	char refused[INET6_ADDRSTRLEN];
	char error[CURL_ERROR_SIZE];
};

/*
 * Each address is checked just before the connect, so no second lookup can differ. The user's own
 * proxy may have any address.
 */
static curl_socket_t
open_socket(void *context, curlsocktype purpose UNUSED, struct curl_sockaddr *peer)
{
	struct transfer *transfer = context;
	struct in6_addr address;

	if (!address_of_socket(&peer->addr, peer->addrlen, &address))
		return CURL_SOCKET_BAD;
	if (!transfer->upstream.url && !address_is_allowed(&address, &transfer->fetch->addresses)) {
		address_format(&address, transfer->refused);
		return CURL_SOCKET_BAD;
	}
	transfer->has_socket = true;
	return socket(peer->family, peer->socktype | SOCK_CLOEXEC, peer->protocol);
}

/* Returns 0 until a status has arrived. */
static long
http_status(const struct transfer *transfer)
{
	long status;

	return curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &status) ? 0 : status;
}

/* Not 206, which is a part of a file that was asked for whole. */
static bool
is_success(long status)
{
	return status / 100 == 2 && status != 206;
}

/* No folder is made until there is content to write. */
static bool
need_draft(struct transfer *transfer)
{
	if (transfer->has_draft)
		return true;
	transfer->has_draft = true;
	return draft_open(&transfer->draft, &transfer->fetch->place);
}

/* Returning less than `len` ends the transfer. */
static size_t
take_body(char *data, size_t size UNUSED, size_t len, void *context)
{
	struct transfer *transfer = context;
	struct fetch *fetch = transfer->fetch;
	long status = http_status(transfer);
	curl_off_t announced;

	if (!is_success(status))
		return status / 100 == 3 && (transfer->dropped += len) <= MAX_REDIRECT_BODY ? len
		                                                                            : 0;
	if (curl_easy_getinfo(transfer->curl, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &announced))
		announced = -1;
	fetch->bytes += len;
	transfer->is_too_large = MAX(fetch->bytes, announced) > fetch->max_bytes;
	if (transfer->is_too_large || !need_draft(transfer))
		return 0;
	return draft_write(&transfer->draft, data, len) ? len : 0;
}

static bool
configure(struct transfer *transfer)
{
	const char *authorities = variable_value(&transfer->fetch->variables, "SSL_CERT_FILE");
	long milliseconds = lround(ceil(MIN(transfer->fetch->seconds, MAX_SECONDS) * 1000));
	CURL *curl = transfer->curl;

	return !(!upstream_apply(&transfer->upstream, curl) ||
	         curl_easy_setopt(curl, CURLOPT_URL, transfer->fetch->url->whole) ||
	         curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 0L) ||
	         curl_easy_setopt(curl, CURLOPT_NETRC, (long)CURL_NETRC_IGNORED) ||
	         curl_easy_setopt(curl, CURLOPT_SSL_VERIFYPEER, 1L) ||
	         curl_easy_setopt(curl, CURLOPT_SSL_VERIFYHOST, 2L) ||
	         (authorities && curl_easy_setopt(curl, CURLOPT_CAINFO, authorities)) ||
	         (authorities && curl_easy_setopt(curl, CURLOPT_PROXY_CAINFO, authorities)) ||
	         curl_easy_setopt(curl, CURLOPT_USERAGENT, "cellar/" CELLAR_VERSION) ||
	         curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, milliseconds) ||
	         curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, transfer->error) ||
	         curl_easy_setopt(curl, CURLOPT_OPENSOCKETFUNCTION, open_socket) ||
	         curl_easy_setopt(curl, CURLOPT_OPENSOCKETDATA, transfer) ||
	         curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_body) ||
	         curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer));
}

/* libcurl also remembers the errno of an address that it tried before one that worked. */
static int
network_errno(const struct transfer *transfer, CURLcode outcome)
{
	long number = 0;

	if (outcome != CURLE_COULDNT_CONNECT && outcome != CURLE_SEND_ERROR &&
	    outcome != CURLE_RECV_ERROR)
		return 0;
	return curl_easy_getinfo(transfer->curl, CURLINFO_OS_ERRNO, &number) ? 0 : (int)number;
}

static enum error_code
explain(const struct transfer *transfer, CURLcode outcome)
{
	const struct fetch *fetch = transfer->fetch;
	struct buf *why = fetch->place.why;
	long status = http_status(transfer);

	/* A failure to write the file is already in `why`. */
	if (why->len > 0)
		return ERROR_TOOL_FAILED;
	buf_printf(why, "cannot download %s", fetch->url->shown);
	if (transfer->upstream.url)
		buf_printf(why, " through the proxy %s", transfer->upstream.url);
	buf_add_string(why, ": ");
	if (*transfer->refused && !transfer->has_socket) {
		buf_printf(why, "%s is not a public address, and no grant or approval names it",
		           transfer->refused);
		return ERROR_FORBIDDEN;
	}
	if (transfer->is_too_large) {
		buf_printf(why, "it has more than %lld bytes", (long long)fetch->max_bytes);
		return ERROR_LIMIT;
	}
	if (outcome == CURLE_OPERATION_TIMEDOUT) {
		buf_printf(why, "it timed out; a download may take %g seconds", fetch->seconds);
		return ERROR_LIMIT;
	}
	if (status > 0 && !is_success(status)) {
		buf_printf(why, "the server answered with HTTP status %ld", status);
		return ERROR_TOOL_FAILED;
	}
	buf_add_string(why, *transfer->error ? transfer->error : curl_easy_strerror(outcome));
	*fetch->place.cause = network_errno(transfer, outcome);
	return ERROR_TOOL_FAILED;
}

static enum error_code
finish_transfer(struct transfer *transfer, CURLcode outcome)
{
	long status = http_status(transfer);
	char *next = NULL;

	if (outcome == CURLE_OK && is_success(status) && need_draft(transfer) &&
	    draft_publish(&transfer->draft))
		return ERROR_NONE;
	if (outcome == CURLE_OK && status / 100 == 3 &&
	    !curl_easy_getinfo(transfer->curl, CURLINFO_REDIRECT_URL, &next) && next) {
		transfer->fetch->redirect = xstrdup(next);
		return ERROR_NONE;
	}
	return explain(transfer, outcome);
}

static enum error_code
run_transfer(struct transfer *transfer)
{
	const struct fetch *fetch = transfer->fetch;
	const struct url *url = fetch->url;

	if (!upstream_choose(&transfer->upstream, &fetch->variables, url->host, url->port,
	                     starts_with(url->whole, "http:"), fetch->place.why))
		return ERROR_TOOL_FAILED;
	if (transfer->upstream.url &&
	    !upstream_may_reach(url->host, &fetch->addresses, transfer->refused))
		return explain(transfer, CURLE_COULDNT_CONNECT);
	if (configure(transfer))
		return finish_transfer(transfer, curl_easy_perform(transfer->curl));
	fail(fetch->place.why, "cannot set up libcurl");
	return ERROR_TOOL_FAILED;
}

enum error_code
fetch_run(struct fetch *fetch)
{
	struct transfer transfer = {fetch, .curl = curl_easy_init()};

	if (!transfer.curl)
		fatal("out of memory");
	enum error_code code = run_transfer(&transfer);

	upstream_free(&transfer.upstream);
	if (transfer.has_draft)
		draft_close(&transfer.draft);
	curl_easy_cleanup(transfer.curl);
	return code;
}
