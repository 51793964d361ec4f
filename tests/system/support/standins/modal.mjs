// Modal's control plane and command router, for the real SDK. The services and their messages are
// the SDK's own definitions, and each answer is one that the SDK's source provides for.
//
// usage: node modal.mjs SDK_FOLDER STATE_FOLDER
//
// Prints its port, and lasts until the end of its input. SIGHUP fails every open stream.

import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { EventEmitter, once } from "node:events";
import fs from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const [sdk, state] = process.argv.slice(2);
const require = createRequire(path.join(sdk, "index.js"));
const { createServer, ServerError, Status } = require("nice-grpc");
const BOX = path.join(import.meta.dirname, "box");
const SUCCESS = 1, FAILURE = 2, NETWORK_BLOCKED = 2;

// The SDK does not export them.
const [controlPlane, commandRouter] = new Function("require", "module", "exports",
  fs.readFileSync(require.resolve("modal"), "utf8") +
  "\nreturn [ModalClientDefinition, TaskCommandRouterDefinition];")(require, {}, {});

const sandboxes = new Map(), commands = new Map();
const newId = (prefix) => `${prefix}-${randomBytes(13).toString("hex")}`;
const sandboxFolder = (id) => path.join(state, "sandboxes", id);
const imageFolder = (id) => path.join(state, "images", id);
const copy = (from, to) => fs.cpSync(from, to, { recursive: true, verbatimSymlinks: true,
  filter: (file) => !fs.lstatSync(file).isSocket() && !fs.lstatSync(file).isFIFO() });
const note = (name) => fs.writeFileSync(path.join(state, name), "");
const expiry = Buffer.from(JSON.stringify({ exp: Math.floor(Date.now() / 1000) + 3600 }));
const jwt = `e30.${expiry.toString("base64url")}.${newId("signature")}`;
let port, cuts = 0;

function found(thing, what) {
  if (!thing) throw new ServerError(Status.NOT_FOUND, `${what} not found`);
  return thing;
}

const control = {
  authTokenGet: () => ({ token: jwt }),
  appGetOrCreate: () => ({ appId: "ap-1" }),
  environmentGetOrCreate: () => ({ metadata: { settings: { imageBuilderVersion: "2025.06" } } }),
  imageGetOrCreate: ({ image }) => ({
    imageId: "im-base",
    result: image.dockerfileCommands[0] === "FROM missing"
      ? { status: FAILURE, exception: "there is no such image" } : { status: SUCCESS },
  }),
  imageFromId: ({ imageId }) =>
    found((imageId === "im-base" || fs.existsSync(imageFolder(imageId))) && { imageId }, imageId),
  imageDelete({ imageId }) {
    fs.rmSync(imageFolder(control.imageFromId({ imageId }).imageId), { recursive: true });
    return {};
  },
  async sandboxCreateV2({ definition: { name, imageId, networkAccess } }) {
    const id = newId("sb"), isBlocked = networkAccess.networkAccessType === NETWORK_BLOCKED;

    note("asked-to-create");
    while (fs.existsSync(path.join(state, "delay"))) await sleep(5);
    if (imageId === "im-base") fs.mkdirSync(sandboxFolder(id));
    else copy(imageFolder(imageId), sandboxFolder(id));
    const init = spawn(BOX, ["start", sandboxFolder(id), isBlocked ? "none" : "host"]);

    await once(init.stdout, "data");
    sandboxes.set(id, { name, init });
    note("created");
    return { sandboxId: id, taskId: id };
  },
  sandboxGetFromNameV2: ({ sandboxName }) => ({
    sandboxId: found([...sandboxes].find(([, { name }]) => name === sandboxName), sandboxName)[0],
  }),
  sandboxGetFromName({ sandboxName }) {
    note("asked-to-find");
    return found(null, sandboxName);
  },
  sandboxGetTaskIdV2: ({ sandboxId }) =>
    found(sandboxes.has(sandboxId) && { taskId: sandboxId }, sandboxId),
  sandboxGetCommandRouterAccess: () => ({ url: `https://127.0.0.1:${port}`, jwt }),
  async sandboxTerminateV2({ sandboxId }) {
    const { init } = found(sandboxes.get(sandboxId), sandboxId);

    sandboxes.delete(sandboxId);
    init.stdin.end();
    await once(init, "exit");
    fs.rmSync(sandboxFolder(sandboxId), { recursive: true });
    return {};
  },
};

// A command goes on when its client has gone: its input is closed only by a request.
const router = {
  taskExecStart({ taskId, execId, commandArgs }) {
    const { init } = found(sandboxes.get(taskId), taskId);
    const child = spawn(BOX, ["enter", init.pid, ...commandArgs]);
    const command = { child, written: 0, outputs: [[], []], news: new EventEmitter() };

    child.stdin.on("error", () => {});
    [child.stdout, child.stderr].forEach((pipe, i) => pipe.on("data", (data) => {
      command.outputs[i].push(data);
      command.news.emit("news");
    }));
    child.on("close", (code) => {
      command.end = code === null ? { signal: 9 } : { code };
      command.news.emit("news");
    });
    commands.set(execId, command);
    return {};
  },
  taskExecStdinWrite({ execId, offset, data, eof }) {
    const command = commands.get(execId);

    if (offset !== command.written) throw new ServerError(Status.INVALID_ARGUMENT, "bad offset");
    command.written += data.length;
    command.child.stdin[eof ? "end" : "write"](data);
    return {};
  },
  async *taskExecStdioRead({ execId, fileDescriptor }) {
    const command = commands.get(execId), chunks = command.outputs[fileDescriptor], before = cuts;

    while (chunks.length > 0 || !command.end) {
      if (cuts !== before) throw new ServerError(Status.ABORTED, "the stream was cut");
      if (chunks.length > 0) yield { data: chunks.shift() };
      else await once(command.news, "news");
    }
  },
  async taskExecWait({ execId }) {
    const command = commands.get(execId);

    while (!command.end) await once(command.news, "news");
    return command.end;
  },
  taskSnapshotFilesystem({ taskId }) {
    const imageId = newId("im");

    copy(sandboxFolder(taskId), imageFolder(imageId));
    return { imageId };
  },
};

function serve(server, definition, handlers, header, wanted) {
  const methods = Object.fromEntries(Object.keys(handlers).map((name) => {
    if (!definition.methods[name]) throw new Error(`the SDK has no call ${name}`);
    return [name, definition.methods[name]];
  }));

  server.with(async function* (call, context) {
    const given = context.metadata.get(header);

    // It repeats what it was given, so that a leak would show.
    if (given !== wanted) throw new ServerError(Status.UNAUTHENTICATED, `${given} is not valid`);
    return yield* call.next(call.request, context);
  }).add({ ...definition, methods }, handlers);
}

const server = createServer();

fs.mkdirSync(sandboxFolder(""));
fs.mkdirSync(imageFolder(""));
serve(server, controlPlane, control, "x-modal-token-secret", process.env.MODAL_TOKEN_SECRET);
serve(server, commandRouter, router, "authorization", `Bearer ${jwt}`);
process.on("SIGHUP", () => {
  cuts++;
  for (const command of commands.values()) command.news.emit("news");
});
process.stdin.on("end", () => process.exit(0)).resume();
console.log(String((port = await server.listen("127.0.0.1:0"))));
