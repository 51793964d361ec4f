// What modal.py needs of Modal's SDK, which reads the credentials from the environment.
//
// usage: node modal_sdk.mjs SDK_FOLDER OPERATION ARGUMENT...

import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";

const APP = "cellar";
const LONGEST_LIFE_MS = 24 * 3600 * 1000;
const SNAPSHOT_MS = 15 * 60 * 1000;
const SNAPSHOT_GONE = 4;

function fail(message, status = 1) {
  for (const name of ["MODAL_TOKEN_SECRET", "MODAL_TOKEN_ID"])
    if (process.env[name]) message = message.replaceAll(process.env[name], `[${name}]`);
  console.error(message);
  process.exit(status);
}

function loadSdk(folder) {
  const require = createRequire(folder ? path.resolve(folder, "index.js") : import.meta.url);
  const advice = "run `npm install modal@0.11` in a folder, and give that as the backend's sdk";
  let manifest;

  if (parseInt(process.versions.node) < 22)
    fail(`Modal's SDK needs Node 22 or later, and ${process.execPath} is ${process.version}`);
  try {
    manifest = readFileSync(path.join(require.resolve("modal"), "../../package.json"));
  } catch {
    fail(`Modal's SDK is not installed: ${advice}`);
  }
  const { version } = JSON.parse(manifest);

  if (!version.startsWith("0.11.")) fail(`the package modal is ${version}, not 0.11: ${advice}`);
  return require("modal");
}

const [folder, operation, ...words] = process.argv.slice(2);
const { ModalClient, NotFoundError } = loadSdk(folder);
const GRPC_NOT_FOUND = 5;

// Gives undefined if what it is about is not there.
function ifFound(promise) {
  return promise.catch((error) => {
    if (!(error instanceof NotFoundError) && error.code !== GRPC_NOT_FOUND) throw error;
  });
}

async function copyOut(source, target) {
  for await (const chunk of source) if (!target.write(chunk)) await once(target, "drain");
}

async function copyIn(target) {
  const writer = target.getWriter();

  for await (const chunk of process.stdin) await writer.write(chunk);
  await writer.close();
}

const operations = {
  async image(client, tag, snapshot) {
    const app = await client.apps.fromName(APP, { createIfMissing: true });
    const image = snapshot
      ? await ifFound(client.images.fromId(snapshot))
      : await client.images.fromRegistry(tag).build(app);

    if (!image) fail(`the snapshot ${snapshot} has gone`, SNAPSHOT_GONE);
    console.log(image.imageId);
  },

  async create(client, name, imageId, network) {
    const [app, image] = await Promise.all([
      client.apps.fromName(APP),
      client.images.fromId(imageId),
    ]);
    const sandbox = await client.sandboxes.create(app, image, {
      name,
      command: ["sleep", "infinity"],
      timeoutMs: LONGEST_LIFE_MS,
      blockNetwork: network !== "host",
    });

    console.log(sandbox.sandboxId);
  },

  async exec(client, id, ...argv) {
    const sandbox = await client.sandboxes.fromId(id);
    const command = await sandbox.exec(argv, { mode: "binary" });
    const ended = Promise.all([
      command.wait(),
      copyOut(command.stdout, process.stdout),
      copyOut(command.stderr, process.stderr),
    ]);

    // A command may end without reading its input, and its own words then say more.
    copyIn(command.stdin).catch((error) => setTimeout(() => report(error), 1000));
    return (await ended)[0];
  },

  async destroy(client, id, name) {
    const sandbox = await ifFound(
      id ? client.sandboxes.fromId(id) : client.sandboxes.fromName(APP, name),
    );

    if (sandbox) await ifFound(sandbox.terminate());
  },

  async snapshot(client, id) {
    const sandbox = await client.sandboxes.fromId(id);
    const image = await sandbox.snapshotFilesystem({ timeoutMs: SNAPSHOT_MS, ttlMs: null });

    console.log(image.imageId);
  },

  async drop(client, snapshot) {
    await ifFound(client.images.delete(snapshot));
  },
};

function report(error) {
  fail(`Modal: ${error.message}`);
}

try {
  // Its log would otherwise follow MODAL_LOGLEVEL, and go to standard output among the frames.
  const status = await operations[operation](new ModalClient({ logLevel: "error" }), ...words);

  for (const stream of [process.stdout, process.stderr])
    await new Promise((flushed) => stream.write("", flushed));
  process.exit(status ?? 0);
} catch (error) {
  report(error);
}
