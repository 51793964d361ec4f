// usage: node mcp_host.mjs SDK-FOLDER COMMAND ...
//
// A host made of the official MCP client. A line {"id", "method", "params"} calls one of its
// methods, and a line {"abort": id} cancels that. It prints {"id"} with progress, result or error.
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const [folder, command, ...args] = process.argv.slice(2);
const require = createRequire(`${folder}/`);
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");

const print = (message) => console.log(JSON.stringify(message));
const client = new Client({ name: "tests", version: "1" });
const aborters = new Map();

// It hears of messages that break the schema, and of answers that nobody waits for.
client.onerror = (error) => print({ complaint: error.message });
await client.connect(new StdioClientTransport({ command, args, env: process.env }));

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params, abort } = JSON.parse(line);
  if (abort) {
    aborters.get(abort).abort();
    continue;
  }
  aborters.set(id, new AbortController());
  const options = {
    signal: aborters.get(id).signal,
    onprogress: (progress) => print({ id, progress }),
  };
  Promise.resolve(method === "callTool" ? client.callTool(params, undefined, options)
                                        : client[method]())
    .then((result) => print({ id, result }), (error) => print({ id, error: error.message }));
}
await client.close();
