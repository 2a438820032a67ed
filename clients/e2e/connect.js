// Starts the router in a throw-away home, and connects the official SDK's client to it.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath, pathToFileURL } from "node:url";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { ElicitRequestSchema, ListRootsRequestSchema } from "@modelcontextprotocol/sdk/types.js";

/**
 * Returns the absolute form of a path that is relative to this folder.
 * @type {(relative: string) => string}
 */
export const here = (relative) => fileURLToPath(new URL(relative, import.meta.url));

export const command = process.env.TOOL_GUARDIAN_BIN ?? here("../../target/debug/tool-guardian");

/**
 * Returns the `mcpServers` entry for one of the official reference servers.
 * @type {(name: string) => {command: string, args: string[]}}
 */
export const server = (name) => ({
  command: process.execPath,
  args: [here(`node_modules/@modelcontextprotocol/server-${name}/dist/index.js`)],
});

/** @type {(mcpServers: object) => {home: string, remove: () => void}} */
export function makeHome(mcpServers) {
  const home = realpathSync(mkdtempSync(join(tmpdir(), "tool-guardian-")));
  mkdirSync(join(home, ".tool-guardian"));
  writeFileSync(join(home, ".tool-guardian/mcp.json"), JSON.stringify({ mcpServers }));
  return { home, remove: () => rmSync(home, { recursive: true }) };
}

/** @type {(home: string, args: string[], env?: object) => import("node:child_process").ChildProcessWithoutNullStreams} */
export const spawnRouter = (home, args, env) => spawn(command, args, { cwd: home, env: { HOME: home, ...env } });

/**
 * Starts the router as an HTTP server on a free port, and waits until it prints its URL.
 * @type {(home: string, args: string[], env?: object) => Promise<{url: string, stop: () => Promise<unknown>}>}
 */
export function serveHttp(home, args, env) {
  const router = spawnRouter(home, ["start", "--http", "0", ...args], env);
  const exited = once(router, "exit");
  const stop = () => {
    router.kill();
    return exited;
  };
  return new Promise((resolve, reject) => {
    exited.then(() => reject(new Error("the router did not start")));
    createInterface({ input: router.stderr }).on("line", (line) => {
      const [, url] = line.split("listening on ");
      if (url) resolve({ url, stop });
    });
  });
}

/** @returns {Promise<number>} */
export async function freePort() {
  const listener = createServer().listen(0, "127.0.0.1");
  await once(listener, "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (listener.address());
  await once(listener.close(), "close");
  return port;
}

/**
 * Waits until a server answers at `url`, with any status.
 * @param {string} url
 */
export async function waitForServer(url) {
  while (true) {
    try {
      await fetch(url);
      return;
    } catch {
      await sleep(50);
    }
  }
}

/**
 * Starts the router in `home` and connects a client, which has the root `project` there and declines every question.
 * @type {(home: string, args?: string[]) => Promise<Client>}
 */
export async function connectTo(home, args = []) {
  const client = new Client({ name: "e2e", version: "1" }, { capabilities: { roots: {}, elicitation: {} } });
  const roots = [{ uri: pathToFileURL(join(home, "project")).href }];
  client.setRequestHandler(ListRootsRequestSchema, () => ({ roots }));
  client.setRequestHandler(ElicitRequestSchema, () => ({ action: "decline" }));
  await client.connect(new StdioClientTransport({ command, args, cwd: home, env: { HOME: home } }));
  return client;
}

/**
 * Connects a client to a router in a new home, in front of the everything, filesystem and memory servers.
 * @type {(args?: string[]) => Promise<{client: Client, project: string, close: () => Promise<void>}>}
 */
export async function connect(args) {
  const memory = { ...server("memory"), env: { MEMORY_FILE_PATH: "${HOME}/memory.jsonl" } };
  const { home, remove } = makeHome({ everything: server("everything"), filesystem: server("filesystem"), memory });
  const project = join(home, "project");
  mkdirSync(project);
  const client = await connectTo(home, args);
  return { client, project, close: () => client.close().finally(remove) };
}
