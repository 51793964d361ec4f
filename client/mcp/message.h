/* Reads one line from an MCP host. It is a pure function of the line: no I/O, and no state. */
#pragma once

#include "client/mcp/tools.h"

#define MCP_MAX_MESSAGE_BYTES (16 * MIB)

/* The revision in which there is no `initialize`, and each request names its version. */
#define MCP_STATELESS_VERSION "2026-07-28"
#define MCP_META_PREFIX "io.modelcontextprotocol/"

/* The error codes of JSON-RPC, and of MCP. */
enum mcp_fault {
	MCP_PARSE_ERROR = -32700,
	MCP_INVALID_REQUEST = -32600,
	MCP_METHOD_NOT_FOUND = -32601,
	MCP_INVALID_PARAMS = -32602,
	MCP_UNSUPPORTED_VERSION = -32022,
};

enum mcp_kind {
	MCP_IGNORED,    /* a response, or a notification that needs no action */
	MCP_FAULTY,     /* has `fault` and `why`, and any unsupported `version` */
	MCP_INITIALIZE, /* has `version` */
	MCP_PING,
	MCP_DISCOVER,
	MCP_LISTEN,
	MCP_LIST_TOOLS,
	MCP_CALL,          /* has `tool`, its checked `arguments`, and perhaps `progress_token` */
	MCP_BAD_ARGUMENTS, /* has `why`, which is for the model to read */
	MCP_CANCELLED,     /* `caller.id` is the request to cancel */
};

/* What a reply must know of its request. */
struct mcp_caller {
	char *id;          /* as JSON, in one spelling; NULL if it cannot be read */
	bool is_stateless; /* the request is in the form of MCP_STATELESS_VERSION */
};

struct mcp_message {
	enum mcp_kind kind;
	struct mcp_caller caller;
	char *progress_token; /* as JSON, like an id */
	const char *version;  /* of the protocol */
	enum mcp_tool tool;
	const struct json *arguments;
	enum mcp_fault fault;
	struct buf why;
	struct json *root;
};

/* Any bytes make a message of some kind, which must then be freed. */
void mcp_message_parse(const char *text, size_t len, struct mcp_message *message);
void mcp_message_free(struct mcp_message *message);
