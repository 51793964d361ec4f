#include "helpers/proxy/exchange.h"

#include <inttypes.h>
#include <string.h>

#include "common/alloc.h"
#include "protocol/proxy.h"

/* With the secrets' values in place. */
#define MAX_FILLED_HEAD_BYTES (PROXY_MAX_HEAD_BYTES + MAX_SECRETS * MAX_SECRET_BYTES)

#define TARGET(exchange) ENDPOINT_TEXT(&(exchange)->destination->target)

/* These are about one connection, and are written anew where they are needed. */
static const char *const own_headers[] = {"Connection",
                                          "Content-Length",
                                          "Host",
                                          "Keep-Alive",
                                          "Proxy-Connection",
                                          "Proxy-Authenticate",
                                          "Proxy-Authorization",
                                          "TE",
                                          "Transfer-Encoding",
                                          "Upgrade",
                                          NULL};

/* These would let a server compress its answer. */
static const char *const coding_headers[] = {"Accept-Encoding", "Sec-WebSocket-Extensions", NULL};

static bool
is_among(const char *name, const char *const *names)
{
	while (*names && strcasecmp(name, *names) != 0)
		names++;
	return *names;
}

void
exchange_reset(struct exchange *exchange)
{
	message_reset(&exchange->request, HTTP_REQUEST);
	message_reset(&exchange->response, HTTP_RESPONSE);
	masker_free(&exchange->masker);
	websocket_free(&exchange->websocket);
	*exchange = (struct exchange){.request = exchange->request, .response = exchange->response};
}

static void
write_framing(const struct message *message, bool is_chunked, struct buf *out)
{
	if (is_chunked)
		buf_add_string(out, "Transfer-Encoding: chunked\r\n");
	else if (message->has_length)
		buf_printf(out, "Content-Length: %" PRIu64 "\r\n", message->length);
}

static void
write_connection(bool upgrades, bool closes, struct buf *out)
{
	buf_printf(out, "Connection: %s\r\n\r\n",
	           upgrades ? "Upgrade"
	           : closes ? "close"
	                    : "keep-alive");
}

static void
write_body(const struct buf *body, bool is_chunked, struct buf *out)
{
	if (is_chunked && body->len > 0)
		buf_printf(out, "%zx\r\n", body->len);
	buf_add(out, body->data, body->len);
	if (is_chunked && body->len > 0)
		buf_add_string(out, "\r\n");
}

/* Writes the headers, or the trailers, as they came. Returns where they start in `out`. */
static size_t
write_fields(const struct message *message, size_t first, struct buf *out)
{
	size_t start = out->len;

	for (size_t i = first; i < message->names.count; i++)
		if (!is_among(message->names.items[i], own_headers))
			buf_printf(out, "%s: %s\r\n", message->names.items[i],
			           message->values.items[i]);
	return start;
}

/* In HTTP/2 a request could name any host. With secrets, only WebSocket can be searched. */
static bool
may_upgrade(const struct exchange *exchange, const char *protocol)
{
	return exchange->secrets ? strcasecmp(protocol, "websocket") == 0
	                         : !strcasestr(protocol, "h2");
}

static void
write_request_line(const struct exchange *exchange, struct buf *out)
{
	const struct message *request = &exchange->request;
	const char *path = exchange->path;

	buf_printf(out, "%s %s%s%s%s HTTP/1.%d\r\nHost: %s\r\n",
	           http_method_str(request->parser.method),
	           exchange->goes_to_proxy ? "http://" : "",
	           !exchange->goes_to_proxy ? ""
	           : exchange->destination->target.port == HTTP_PORT
	               ? ENDPOINT_RULE(&exchange->destination->target)
	               : TARGET(exchange),
	           *path == '/' || (*path == '*' && !exchange->goes_to_proxy) ? "" : "/", path,
	           request->parser.http_minor, message_header(request, "Host") ?: TARGET(exchange));
}

/* An upstream proxy may quote the request, in an error page or in answer to TRACE. */
static void
write_credentials(struct exchange *exchange, struct buf *out)
{
	char *value = xasprintf("Basic %s", exchange->proxy_credentials);

	buf_printf(out, "Proxy-Authorization: %s\r\n", value);
	masker_add(&exchange->masker, value);
	free(value);
}

static bool
is_masked(const struct exchange *exchange)
{
	return exchange->masker.patterns.count > 0;
}

bool
exchange_begin(struct exchange *exchange, struct buf *out, struct problem *problem)
{
	const struct destination *destination = exchange->destination;
	const struct message *request = &exchange->request;
	secret_set usable = destination_secrets(destination, destination->has_tls);
	size_t start = out->len;

	exchange->secrets = destination_secrets(destination, true);
	secrets_add_to_masker(exchange->secrets, &exchange->masker);
	exchange->asks_upgrade =
	    request->upgrades && may_upgrade(exchange, message_header(request, "Upgrade"));
	exchange->elsewhere = secrets_find(request->start.data, request->start.len);
	write_request_line(exchange, out);
	for (size_t i = 0; i < request->header_count; i++) {
		const char *name = request->names.items[i];

		if (is_among(name, own_headers) ||
		    (exchange->secrets && is_among(name, coding_headers)))
			continue;
		buf_printf(out, "%s: ", name);
		if (!secrets_fill(usable, request->values.items[i], start + MAX_FILLED_HEAD_BYTES,
		                  out, &exchange->in_headers)) {
			buf_truncate(out, start);
			return problem_set(problem, PROBLEM_LARGE_HEAD,
			                   "a request to %s has too many placeholders",
			                   TARGET(exchange));
		}
		buf_add_string(out, "\r\n");
	}
	if (exchange->secrets)
		buf_add_string(out, "Accept-Encoding: identity\r\n");
	if (exchange->goes_to_proxy && exchange->proxy_credentials)
		write_credentials(exchange, out);
	if (exchange->asks_upgrade)
		buf_printf(out, "Upgrade: %s\r\n", message_header(request, "Upgrade"));
	write_framing(request, request->framing == BODY_CHUNKED, out);
	write_connection(exchange->asks_upgrade, !request->keeps_alive, out);
	return true;
}

enum step
exchange_pass_request(struct exchange *exchange, struct buf *in, bool has_ended, struct buf *out,
                      struct problem *problem)
{
	struct message *request = &exchange->request;
	bool is_chunked = request->framing == BODY_CHUNKED;
	struct buf body = {0};

	if (request->is_complete)
		return STEP_DONE;
	enum step step = message_read_body(request, in, has_ended, &body);

	exchange->elsewhere |= secrets_find(body.data, body.len);
	write_body(&body, is_chunked, out);
	buf_free(&body);
	if (step == STEP_FAILED)
		problem_set(problem, PROBLEM_BAD_REQUEST,
		            "the body of a request to %s is not valid: %s", TARGET(exchange),
		            request->fault);
	if (step == STEP_DONE && is_chunked) {
		buf_add_string(out, "0\r\n");
		write_fields(request, request->header_count, out);
		buf_add_string(out, "\r\n");
	}
	return step;
}

static bool
is_compressed(const struct message *response)
{
	const char *coding = message_header(response, "Content-Encoding");

	if (response->parser.status_code == HTTP_STATUS_SWITCHING_PROTOCOLS)
		return message_header(response, "Sec-WebSocket-Extensions");
	if (response->framing == BODY_COUNTED && response->left == 0)
		return false;
	return message_count(response, "Content-Encoding") > 1 ||
	       (coding && *coding && strcasecmp(coding, "identity") != 0);
}

static bool
check_response(const struct exchange *exchange, struct problem *problem)
{
	const struct message *response = &exchange->response;
	unsigned status = response->parser.status_code;

	if (status == HTTP_STATUS_PROXY_AUTHENTICATION_REQUIRED && exchange->goes_to_proxy)
		return problem_set(problem, PROBLEM_UNREACHABLE,
		                   "cannot reach %s: the upstream proxy wants the right user and "
		                   "password in http_proxy (status 407)",
		                   TARGET(exchange));
	if (status == HTTP_STATUS_SWITCHING_PROTOCOLS &&
	    !(exchange->asks_upgrade && response->upgrades &&
	      may_upgrade(exchange, message_header(response, "Upgrade"))))
		return problem_set(problem, PROBLEM_BAD_RESPONSE,
		                   "%s changed to a protocol that was not asked for",
		                   TARGET(exchange));
	if (exchange->secrets && is_compressed(response))
		return problem_set(problem, PROBLEM_ENCODING,
		                   "%s compressed its answer although it was asked not to, so that "
		                   "cannot be searched for the secret %s; use a session without it",
		                   TARGET(exchange), secrets_name(exchange->secrets));
	return true;
}

static bool
sends_chunks(const struct exchange *exchange)
{
	return exchange->response.framing == BODY_CHUNKED &&
	       exchange->request.parser.http_minor > 0;
}

static void
mask_from(struct exchange *exchange, struct buf *out, size_t start)
{
	masker_apply(&exchange->masker, out->data + start, out->len - start);
}

static void
write_response_head(struct exchange *exchange, struct buf *out)
{
	struct message *response = &exchange->response;
	unsigned status = response->parser.status_code;

	exchange->is_upgraded = status == HTTP_STATUS_SWITCHING_PROTOCOLS;
	exchange->has_answered = status / 100 != 1 || exchange->is_upgraded;
	exchange->closes = !exchange->request.keeps_alive || !response->keeps_alive ||
	                   !exchange->request.is_complete ||
	                   (response->framing == BODY_CHUNKED && !sends_chunks(exchange));
	buf_printf(out, "HTTP/1.%d %u ", response->parser.http_minor, status);
	size_t start = out->len;

	buf_printf(out, "%s\r\n", buf_string(&response->start));
	write_fields(response, 0, out);
	if (exchange->is_upgraded)
		buf_printf(out, "Upgrade: %s\r\n", message_header(response, "Upgrade"));
	mask_from(exchange, out, start);
	if (!exchange->has_answered) {
		buf_add_string(out, "\r\n");
		return;
	}
	write_framing(response, sends_chunks(exchange), out);
	write_connection(exchange->is_upgraded, exchange->closes, out);
}

static enum step
explain_response(const struct exchange *exchange, struct problem *problem)
{
	if (exchange->response.is_too_large)
		problem_set(problem, PROBLEM_BAD_RESPONSE, "%s sent over %zu KiB of headers",
		            TARGET(exchange), PROXY_MAX_HEAD_BYTES / KIB);
	else if (exchange->response.parser.http_errno == HPE_OK && exchange->has_answered)
		problem_set(problem, PROBLEM_UNREACHABLE, "the answer of %s was cut short",
		            TARGET(exchange));
	else if (exchange->response.fault)
		problem_set(problem, PROBLEM_BAD_RESPONSE, "the answer of %s is not valid HTTP: %s",
		            TARGET(exchange), exchange->response.fault);
	else
		problem_set(problem, PROBLEM_UNREACHABLE,
		            "%s closed the connection without an answer", TARGET(exchange));
	return STEP_FAILED;
}

static enum step
pass_response_body(struct exchange *exchange, struct buf *in, bool has_ended, struct buf *out)
{
	struct message *response = &exchange->response;
	struct buf body = {0}, masked = {0};
	enum step step = message_read_body(response, in, has_ended, &body);

	if (is_masked(exchange))
		masker_feed(&exchange->masker, body.data, body.len, step == STEP_DONE, &masked);
	write_body(is_masked(exchange) ? &masked : &body, sends_chunks(exchange), out);
	buf_free(&body);
	buf_free(&masked);
	if (step == STEP_DONE && sends_chunks(exchange)) {
		buf_add_string(out, "0\r\n");
		mask_from(exchange, out, write_fields(response, response->header_count, out));
		buf_add_string(out, "\r\n");
	}
	return step;
}

enum step
exchange_pass_response(struct exchange *exchange, struct buf *in, bool has_ended, struct buf *out,
                       struct problem *problem)
{
	struct message *response = &exchange->response;
	enum step step;

	while (!exchange->has_answered) {
		if (response->has_head)
			message_reset(response, HTTP_RESPONSE);
		response->answers_head = exchange->request.parser.method == HTTP_HEAD;
		step = message_read_head(response, in);
		if (step == STEP_WAITING && !has_ended)
			return step;
		if (step != STEP_DONE)
			return explain_response(exchange, problem);
		if (!check_response(exchange, problem))
			return STEP_FAILED;
		write_response_head(exchange, out);
	}
	step = pass_response_body(exchange, in, has_ended, out);
	return step == STEP_FAILED ? explain_response(exchange, problem) : step;
}

bool
exchange_pass_upgraded(struct exchange *exchange, struct buf *in, struct buf *out,
                       struct problem *problem)
{
	if (exchange->secrets)
		return websocket_pass(&exchange->websocket, &exchange->masker, in, out) ||
		       problem_set(
		           problem, PROBLEM_ENCODING,
		           "%s sent a WebSocket frame that cannot be searched for the secret %s",
		           TARGET(exchange), secrets_name(exchange->secrets));
	buf_add(out, in->data, in->len);
	buf_clear(in);
	return true;
}

size_t
exchange_verbatim(const struct exchange *exchange)
{
	if (!exchange->has_answered || is_masked(exchange))
		return 0;
	return exchange->response.framing == BODY_UNTIL_END
	           ? SIZE_MAX
	           : MIN(exchange->response.left, SIZE_MAX);
}

void
exchange_skip(struct exchange *exchange, size_t len)
{
	if (exchange->response.framing == BODY_COUNTED)
		exchange->response.left -= len;
}

bool
exchange_take_notice(struct exchange *exchange, struct problem *notice)
{
	secret_set fresh = (exchange->in_headers | exchange->elsewhere) & ~exchange->noted;
	secret_set one = fresh & -fresh;

	if (exchange->masker.has_masked && !exchange->has_noted_masking) {
		exchange->has_noted_masking = true;
		problem_set(notice, PROBLEM_MASKED,
		            "%s sent back a secret's value, which was replaced with asterisks",
		            TARGET(exchange));
		return true;
	}
	if (!one)
		return false;
	exchange->noted |= one;
	if (!(one & exchange->secrets))
		problem_set(notice, PROBLEM_PLACEHOLDER,
		            "%s got only the placeholder of %s; the value needs --secret %s@%s",
		            TARGET(exchange), secrets_name(one), secrets_name(one),
		            ENDPOINT_RULE(&exchange->destination->target));
	else
		problem_set(
		    notice, PROBLEM_PLACEHOLDER, "%s got only the placeholder of %s, since %s",
		    TARGET(exchange), secrets_name(one),
		    one & exchange->in_headers
		        ? "the request was not encrypted; use https"
		        : "that was in a URL or a body; the value is put only into headers");
	return true;
}
