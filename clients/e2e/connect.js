// Connects the official SDK's client to the router, in front of real servers and in a throw-away home.

import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { ElicitRequestSchema, ListRootsRequestSchema } from "@modelcontextprotocol/sdk/types.js";

/** @type {(relative: string) => string} */
const here = (relative) => fileURLToPath(new URL(relative, import.meta.url));

/** @type {(name: string) => {command: string, args: string[]}} */
const server = (name) => ({
  command: process.execPath,
  args: [here(`node_modules/@modelcontextprotocol/server-${name}/dist/index.js`)],
});

/**
 * The filesystem server gets its one folder, `project`, from the client's roots. Every question is declined.
 * @param {string[]} args The router's command line.
 * @returns {Promise<{client: Client, project: string, close: () => Promise<void>}>}
 */
export async function connect(args = []) {
  const home = realpathSync(mkdtempSync(join(tmpdir(), "tool-guardian-")));
  const project = join(home, "project");
  mkdirSync(project);
  const memory = { ...server("memory"), env: { MEMORY_FILE_PATH: join(home, "memory.jsonl") } };
  const mcpServers = { everything: server("everything"), filesystem: server("filesystem"), memory };
  writeFileSync(join(home, "servers.json"), JSON.stringify({ mcpServers }));

  const client = new Client({ name: "e2e", version: "1" }, { capabilities: { roots: {}, elicitation: {} } });
  client.setRequestHandler(ListRootsRequestSchema, () => ({ roots: [{ uri: pathToFileURL(project).href }] }));
  client.setRequestHandler(ElicitRequestSchema, () => ({ action: "decline" }));
  const command = process.env.TOOL_GUARDIAN_BIN ?? here("../../target/debug/tool-guardian");
  await client.connect(
    new StdioClientTransport({ command, args: [...args, "--config", "servers.json"], cwd: home, env: { HOME: home } }),
  );
  const close = () => client.close().finally(() => rmSync(home, { recursive: true }));
  return { client, project, close };
}
