/* The tools that a model may call: one table gives both their schemas and their checks. No I/O. */
#pragma once

#include "protocol/json.h"

#define DEFAULT_WAIT_SECONDS 30
#define DEFAULT_INPUT_SECONDS 10 /* for `start` and `send`, without `until` */

enum mcp_tool {
	MCP_EXECUTE,
	MCP_START,
	MCP_SEND,
	MCP_WAIT,
	MCP_CANCEL,
	MCP_RESTART,
	MCP_UNDO,
	MCP_DIFF,
	MCP_READ_FILE,
	MCP_WRITE_FILE,
	MCP_EDIT_FILE,
	MCP_LIST_DIR,
	MCP_TOOLS
};

const char *mcp_tool_name(enum mcp_tool tool);
bool mcp_tool_find(const struct json *name, enum mcp_tool *tool);

/* After a success, each argument has its type and range. A null argument counts as absent. */
bool mcp_tool_check(enum mcp_tool tool, const struct json *arguments, struct buf *why);

/* Writes the member `tools` of the answer to tools/list. `ending` is for execute and start. */
void mcp_tools_put(struct buf *out, const char *ending);
