#include "client/mcp/message.h"

#include "common/alloc.h"
#include "protocol/envelope.h"
#include "protocol/requests.h"

#define VERSION_KEY MCP_META_PREFIX "protocolVersion"
#define CAPABILITIES_KEY MCP_META_PREFIX "clientCapabilities"
#define MAX_VERSION_BYTES 200

/* The revisions that begin with `initialize`, newest first. They agree on all that is used here. */
static const char *const versions[] = {"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"};

static char *
spell_id(const struct json *value)
{
	struct buf text = {0};

	if (json_is_integer(value) || json_string(value))
		json_put_value(&text, NULL, value);
	if (text.len > 0 && text.len <= MAX_ID_BYTES)
		return buf_take(&text);
	buf_free(&text);
	return NULL;
}

/* Finds the id in a malformed request, so that the host is not left waiting for an answer. */
static char *
recover_id(const char *text, size_t len)
{
	struct envelope envelope = {0};

	envelope_scan(&envelope, text, len);

	struct json *value = envelope_parse(&envelope, ENVELOPE_ID);
	char *id = spell_id(value);

	json_free(value);
	envelope_free(&envelope);
	return id;
}

static enum mcp_kind
refuse(struct mcp_message *message, enum mcp_fault fault, const char *why)
{
	message->fault = fault;
	buf_add_string(&message->why, why);
	return MCP_FAULTY;
}

static const char *
choose_version(const struct json *wanted)
{
	for (size_t i = 0; i < COUNT_OF(versions); i++)
		if (json_equals(wanted, versions[i]))
			return versions[i];
	return versions[0];
}

static enum mcp_kind
read_call(struct mcp_message *message, const struct json *params)
{
	const struct json *name = json_get(params, "name");

	if (!mcp_tool_find(name, &message->tool)) {
		buf_printf(&message->why, "there is no tool \"%.200s\"", json_string(name) ?: "");
		return refuse(message, MCP_INVALID_PARAMS, "");
	}
	message->arguments = json_get(params, "arguments");
	message->progress_token = spell_id(json_get(json_get(params, "_meta"), "progressToken"));
	return mcp_tool_check(message->tool, message->arguments, &message->why) ? MCP_CALL
	                                                                        : MCP_BAD_ARGUMENTS;
}

static bool
check_meta(struct mcp_message *message, const struct json *meta)
{
	const struct json *version = json_get(meta, VERSION_KEY);

	message->fault = MCP_INVALID_PARAMS;
	if (!json_string(version) || json_length(version) > MAX_VERSION_BYTES)
		return fail(&message->why, "\"_meta\" needs \"%s\", such as \"%s\"", VERSION_KEY,
		            MCP_STATELESS_VERSION);
	if (!json_equals(version, MCP_STATELESS_VERSION)) {
		message->fault = MCP_UNSUPPORTED_VERSION;
		message->version = json_string(version);
		return fail(
		    &message->why,
		    "unsupported protocol version; use %s, or initialize with %s or earlier",
		    MCP_STATELESS_VERSION, versions[0]);
	}
	return json_type(json_get(meta, CAPABILITIES_KEY)) == JSON_OBJECT ||
	       fail(&message->why, "\"_meta\" needs the object \"%s\"", CAPABILITIES_KEY);
}

static bool
is_stateless(const struct json *method, const struct json *params)
{
	const struct json *meta = json_get(params, "_meta");

	if (json_equals(method, "initialize"))
		return false;
	return json_get(meta, VERSION_KEY) || json_get(meta, CAPABILITIES_KEY) ||
	       json_equals(method, "server/discover") ||
	       json_equals(method, "subscriptions/listen");
}

static enum mcp_kind
read_request(struct mcp_message *message, const struct json *method, const struct json *params)
{
	if (message->caller.is_stateless && !check_meta(message, json_get(params, "_meta")))
		return MCP_FAULTY;
	if (json_equals(method, "initialize")) {
		message->version = choose_version(json_get(params, "protocolVersion"));
		return MCP_INITIALIZE;
	}
	if (json_equals(method, "ping") && !message->caller.is_stateless)
		return MCP_PING;
	if (json_equals(method, "server/discover"))
		return MCP_DISCOVER;
	if (json_equals(method, "subscriptions/listen"))
		return json_type(json_get(params, "notifications")) == JSON_OBJECT
		           ? MCP_LISTEN
		           : refuse(message, MCP_INVALID_PARAMS,
		                    "\"notifications\" must be an object");
	if (json_equals(method, "tools/list"))
		return MCP_LIST_TOOLS;
	if (json_equals(method, "tools/call"))
		return read_call(message, params);
	buf_printf(&message->why, "there is no method \"%.200s\"", json_string(method));
	return refuse(message, MCP_METHOD_NOT_FOUND, "");
}

static enum mcp_kind
read_object(struct mcp_message *message, const struct json *root)
{
	const struct json *method = json_get(root, "method"), *params = json_get(root, "params");

	if (!method && (json_get(root, "result") || json_get(root, "error")))
		return MCP_IGNORED;
	message->caller.id = spell_id(json_get(root, "id"));
	message->caller.is_stateless = is_stateless(method, params);
	if (!json_equals(json_get(root, "jsonrpc"), "2.0") || !json_string(method))
		return refuse(message, MCP_INVALID_REQUEST,
		              "a message needs \"jsonrpc\": \"2.0\" and a \"method\"");
	if (message->caller.id)
		return read_request(message, method, params);
	if (json_get(root, "id"))
		return refuse(message, MCP_INVALID_REQUEST,
		              "an id must be a string or an integer, of at most 256 bytes");
	if (json_equals(method, "notifications/cancelled"))
		message->caller.id = spell_id(json_get(params, "requestId"));
	return message->caller.id ? MCP_CANCELLED : MCP_IGNORED;
}

void
mcp_message_parse(const char *text, size_t len, struct mcp_message *message)
{
	static const struct json_rules rules = {.max_values = MAX_REQUEST_VALUES};

	*message = (struct mcp_message){0};
	if (!(message->root = json_parse(text, len, &rules, &message->why))) {
		message->caller.id = recover_id(text, len);
		message->kind = refuse(message, MCP_PARSE_ERROR, "");
	} else if (json_type(message->root) != JSON_OBJECT) {
		message->kind = refuse(message, MCP_INVALID_REQUEST,
		                       "a message must be one object; batches are not taken");
	} else {
		message->kind = read_object(message, message->root);
	}
}

void
mcp_message_free(struct mcp_message *message)
{
	free(message->caller.id);
	free(message->progress_token);
	buf_free(&message->why);
	json_free(message->root);
}
