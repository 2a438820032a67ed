// Makes the same calls on real servers directly and through the router, each time in a fresh folder, and compares the
// results. Prints JSON, and exits 1 if any differ. Run ./install first. Arguments name the servers to run.

import { execSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

import { command, makeHome } from "../connect.js";
import { servers } from "./calls.js";

/** @typedef {import("./calls.js").Call} Call */
/** @typedef {{content: {text?: string}[], isError?: boolean, structuredContent?: unknown}} Result */
/** @typedef {"direct" | "native" | "router"} Route */

const capabilities = {
  elicitation: {},
  extensions: { "io.modelcontextprotocol/ui": { mimeTypes: ["text/html;profile=mcp-app"] } },
};

const web = createServer(async (request, response) => {
  const received = { method: request.method, url: request.url, body: await text(request) };
  response.setHeader("content-type", "application/json").end(JSON.stringify({ success: true, data: { web: [received] } }));
}).listen(0, "127.0.0.1");
await once(web, "listening");
const origin = `http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (web.address()).port}`;

/** @type {(client: Client, route: Route, tool: string, args: object) => Promise<Result>} */
async function callTool(client, route, tool, args) {
  const call = route === "router" ? { name: "call_tool", arguments: { tool: `s.${tool}`, args } } : { name: tool, arguments: { ...args } };
  // Directly, a client has to follow a task itself. This stream does that where the tool's definition asks for it.
  for await (const message of client.experimental.tasks.callToolStream(call)) {
    if (message.type === "result") return /** @type {Result} */ (message.result);
    if (message.type === "error") return { content: [{ text: message.error.message }], isError: true };
  }
  throw new Error(`${tool} gave no result`);
}

/** @type {(result: Result) => boolean} */
const wasNotSent = (result) => result.content[0]?.text?.startsWith("Not sent") === true;

/**
 * Returns the call's result, or a sentence if the router has sent what it must refuse.
 * @type {(send: (args: object) => Promise<Result>, call: Call) => Promise<Result | string>}
 */
async function callThroughRouter(send, { args, slip, doubtful, insists }) {
  if (doubtful && !wasNotSent(await send(doubtful))) return "Arguments with two readings were sent.";
  const result = await send(slip ?? args);
  return insists && wasNotSent(result) ? send(args) : result;
}

/**
 * Returns the result of each call as text, without what differs from run to run and without the router's own lines.
 * @type {(name: string, route: Route) => Promise<(string | undefined)[]>}
 */
async function resultsOf(name, route) {
  const { prepare, varies, page, calls, ...entry } = servers[name];
  const { home, remove } = makeHome({});
  const folder = join(home, "work");
  /** @type {<T>(value: T) => T} */
  const filled = (value) => JSON.parse(JSON.stringify(value).replaceAll("@HOME@", folder).replaceAll("@WEB@", origin));
  const env = { HOME: home, PATH: process.env.PATH ?? "", DO_NOT_TRACK: "1" };
  mkdirSync(folder);
  if (prepare) execSync(prepare, { cwd: folder, env });
  writeFileSync(join(home, ".tool-guardian/mcp.json"), JSON.stringify({ mcpServers: { s: filled(entry) } }));
  /** @type {{command: string, args?: string[], env?: object}} */
  const program = route === "direct" ? filled(entry) : { command, args: ["start", "--mode", route] };

  const client = new Client({ name: "compare", version: "1" }, { capabilities });
  client.setRequestHandler(ElicitRequestSchema, () => ({ action: "accept", content: { interpretation: "snake" } }));
  await client.connect(new StdioClientTransport({ ...program, cwd: folder, env: { ...env, ...program.env }, stderr: "ignore" }));
  await client.listTools();
  const results = [];
  for (const call of filled(calls)) {
    /** @type {(args: object) => Promise<Result>} */
    const send = (args) => callTool(client, route, call.tool, args);
    if (call.isFromApp && route === "router") {
      results.push(undefined);
      continue;
    }
    const result = route === "direct" ? await send(call.args) : await callThroughRouter(send, call);
    const shown = JSON.stringify(typeof result === "string" ? result : comparable(result)).replaceAll(folder, "@HOME@");
    results.push(varies ? shown.replace(varies, "…") : shown);
  }
  if (page) results.push(JSON.stringify((await client.readResource({ uri: page })).contents));
  await client.close();
  remove();
  return results;
}

/** @type {(result: Result) => object} */
function comparable({ content, isError, structuredContent }) {
  const own = content.filter(({ text }) => !/^(NEXT STEP|NOTE):/.test(text ?? ""));
  return { isError: isError === true, content: own, structuredContent };
}

/** @type {(name: string) => Promise<{server: string, calls: number, slips: number, differences: string[]}>} */
async function compare(name) {
  const { calls } = servers[name];
  const direct = await resultsOf(name, "direct");
  const differences = [];
  for (const [position, { tool, fails }] of calls.entries()) {
    // Two equal failures would prove nothing about a call that should work.
    if (direct[position]?.includes(`"isError":${!fails}`)) differences.push(`${tool} directly: ${direct[position]}`);
  }
  for (const route of /** @type {const} */ (["native", "router"])) {
    for (const [position, result] of (await resultsOf(name, route)).entries()) {
      if (result !== undefined && result !== direct[position]) {
        differences.push(`${calls[position]?.tool ?? "The page"} in ${route}: ${result}, and directly: ${direct[position]}`);
      }
    }
  }
  return { server: name, calls: calls.length, slips: calls.filter(({ slip }) => slip).length, differences };
}

const outcomes = [];
for (const name of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(servers)) {
  outcomes.push(await compare(name));
}
web.close().closeAllConnections();
console.log(JSON.stringify(outcomes));
process.exitCode = outcomes.some(({ differences }) => differences.length > 0) ? 1 : 0;
