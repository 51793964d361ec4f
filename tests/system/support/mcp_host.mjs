// usage: node mcp_host.mjs SDK-FOLDER v1|v2 COMMAND ...
//
// A host made of the official MCP client. A line {"id", "method", "params"} calls one of its
// methods, and a line {"abort": id} cancels that. It prints {"id"} with progress, result or error.
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const [folder, major, command, ...args] = process.argv.slice(2);
const require = createRequire(`${folder}/`);
const isV1 = major === "v1";
const { Client } = require(`@modelcontextprotocol/${isV1 ? "sdk/client/index.js" : "client"}`);
const { StdioClientTransport } =
  require(`@modelcontextprotocol/${isV1 ? "sdk/client/stdio.js" : "client/stdio"}`);

const print = (message) => console.log(JSON.stringify(message));
const client = new Client({ name: "tests", version: "1" },
                          isV1 ? {} : { versionNegotiation: { mode: "auto" } });
const transport = new StdioClientTransport({ command, args, env: process.env });
const aborters = new Map();

// It hears of messages that break the schema, and of answers that nobody waits for.
client.onerror = (error) => print({ complaint: error.message });
// Version 1 tells only its transport which revision was agreed.
if (isV1)
  transport.setProtocolVersion = (version) => client.getNegotiatedProtocolVersion = () => version;
await client.connect(transport);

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
  const rest = method !== "callTool" ? [] : isV1 ? [undefined, options] : [options];
  Promise.resolve(client[method](params, ...rest))
    .then((result) => print({ id, result }), (error) => print({ id, error: error.message }));
}
await client.close();
