#include "client/jupyter/endpoints.h"

#include <string.h>

#include "common/alloc.h"
#include "protocol/json.h"

#define CURVE_KEY_CHARS 40

static const char *const port_keys[CHANNELS] = {
    [CHANNEL_SHELL] = "shell_port",  [CHANNEL_CONTROL] = "control_port",
    [CHANNEL_STDIN] = "stdin_port",  [CHANNEL_IOPUB] = "iopub_port",
    [CHANNEL_HEARTBEAT] = "hb_port",
};

static bool
read_addresses(const struct json *file, struct endpoints *endpoints, struct buf *why)
{
	const struct json *transport = json_get(file, "transport");
	const char *place = json_string(json_get(file, "ip"));
	bool is_local = json_equals(transport, "ipc");

	if (transport && !is_local && !json_equals(transport, "tcp"))
		return fail(why, "\"transport\" must be tcp or ipc");
	if (!place || !*place)
		return fail(why, "it has no \"ip\"");
	for (size_t i = 0; i < CHANNELS; i++) {
		int64_t port = json_integer(json_get(file, port_keys[i]), 0);

		if (port < 1 || port > UINT16_MAX)
			return fail(why, "\"%s\" must be from 1 to %d", port_keys[i], UINT16_MAX);
		endpoints->addresses[i] =
		    xasprintf(is_local ? "ipc://%s-%d" : "tcp://%s:%d", place, (int)port);
	}
	return true;
}

static bool
read_key(const struct json *file, struct endpoints *endpoints, struct buf *why)
{
	const struct json *key = json_get(file, "key"),
	                  *scheme = json_get(file, "signature_scheme");

	/* Only an empty key turns signing off, and not a missing key. */
	if (!json_string(key))
		return fail(why, "it has no \"key\"");
	if (scheme && json_length(key) > 0 && !json_equals(scheme, "hmac-sha256"))
		return fail(why, "\"signature_scheme\" must be hmac-sha256");
	buf_add(&endpoints->key, json_string(key), json_length(key));
	return true;
}

/* A file that asks for encryption must never get sockets without it. */
static bool
read_curve_key(const struct json *file, struct endpoints *endpoints, struct buf *why)
{
	const struct json *secret = json_get(file, "curve_secretkey");

	if (!json_is_given(secret) && !json_is_given(json_get(file, "curve_publickey")))
		return true;
	if (!json_string(secret) || strlen(json_string(secret)) != CURVE_KEY_CHARS)
		return fail(why, "\"curve_secretkey\" must be %d characters of Z85",
		            CURVE_KEY_CHARS);
	endpoints->curve_secret_key = xstrdup(json_string(secret));
	return true;
}

bool
endpoints_parse(const char *text, size_t len, struct endpoints *endpoints, struct buf *why)
{
	struct json *file = json_parse(text, len, &(struct json_rules){0}, why);

	*endpoints = (struct endpoints){0};
	bool ok = file && read_addresses(file, endpoints, why) && read_key(file, endpoints, why) &&
	          read_curve_key(file, endpoints, why);
	json_free(file);
	return ok;
}

void
endpoints_free(struct endpoints *endpoints)
{
	for (size_t i = 0; i < CHANNELS; i++)
		free(endpoints->addresses[i]);
	buf_free(&endpoints->key);
	free(endpoints->curve_secret_key);
}
