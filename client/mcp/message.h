/* Reads one line from an MCP host. It is a pure function of the line: no I/O, and no state. */
#pragma once

#include "client/mcp/tools.h"

#define MCP_MAX_MESSAGE_BYTES (16 * MIB)

/* The error codes of JSON-RPC. */
enum mcp_fault {
	MCP_PARSE_ERROR = -32700,
	MCP_INVALID_REQUEST = -32600,
	MCP_METHOD_NOT_FOUND = -32601,
	MCP_INVALID_PARAMS = -32602,
};

enum mcp_kind {
	MCP_IGNORED,    /* a response, or a notification that asks nothing of us */
	MCP_FAULTY,     /* has `fault` and `why` */
	MCP_INITIALIZE, /* has `version` */
	MCP_PING,
	MCP_LIST_TOOLS,
	MCP_CALL,          /* has `tool`, its checked `arguments`, and perhaps `progress_token` */
	MCP_BAD_ARGUMENTS, /* has `why`, which is for the model to read */
	MCP_CANCELLED,     /* its `id` is that of the request to give up */
};

struct mcp_message {
	enum mcp_kind kind;
	char *id;             /* as JSON, in one spelling; NULL if it cannot be read */
	char *progress_token; /* the same */
	const char *version;  /* of the protocol, that we are to speak */
	enum mcp_tool tool;
	const struct json *arguments;
	enum mcp_fault fault;
	struct buf why;
	struct json *root;
};

/* Any bytes make a message of some kind, which must then be freed. */
void mcp_message_parse(const char *text, size_t len, struct mcp_message *message);
void mcp_message_free(struct mcp_message *message);
