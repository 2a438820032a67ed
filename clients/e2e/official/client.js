// The command that the official suite runs as "the client". The suite's server is the router's remote server, and this
// script plays the host and the user: it calls what there is, and runs `login` when the router says so.

import { createInterface } from "node:readline";

import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

import { connectTo, makeHome, spawnRouter } from "../connect.js";

const MAX_LOGINS = 3;
const context = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}");
const oauth = {
  clientId: context.client_id,
  clientSecret: context.client_secret,
  clientMetadataUrl: "https://conformance-test.local/client-metadata.json",
};
const { home, remove } = makeHome({ suite: { url: process.argv.at(-1), oauth } });

/** @typedef {import("@modelcontextprotocol/sdk/types.js").Tool} Tool */

/**
 * Returns the arguments that the suite expects for a tool, or else a string for each required one.
 * @type {(tool: Tool, allTools: Tool[]) => Record<string, unknown>}
 */
function argumentsFor({ name, inputSchema }, allTools) {
  if (name === "add_numbers") return { a: 2, b: 3 };
  if (name === "json_schema_echo") return { schema: allTools[0].inputSchema };
  return Object.fromEntries((inputSchema.required ?? []).map((key) => [key, "text"]));
}

/**
 * Calls every tool, reads every resource and gets every prompt. Returns the tool results as JSON text.
 * @returns {Promise<string>}
 */
async function useEverything() {
  const client = await connectTo(home, ["--mode", "native"]);
  client.setRequestHandler(ElicitRequestSchema, ({ params }) => {
    const fields = Object.entries("requestedSchema" in params ? params.requestedSchema.properties : {});
    return { action: "accept", content: Object.fromEntries(fields.map(([key, field]) => [key, field.default ?? true])) };
  });
  const tools = (await client.listTools()).tools.filter(({ name }) => name !== "read_result");
  let calls = context.toolCalls ?? tools.map((tool) => ({ name: tool.name, arguments: argumentsFor(tool, tools) }));
  // A server that wants a login lists no tools. Calling any name on it makes the router say why.
  if (calls.length === 0) calls = [{ name: "suite.none" }];
  const results = [];
  for (const call of calls) results.push(await client.callTool(call));
  for (const { uri } of (await client.listResources()).resources) await client.readResource({ uri });
  for (const { name } of (await client.listPrompts()).prompts) await client.getPrompt({ name });
  await client.close();
  return JSON.stringify(results);
}

/**
 * Runs `tool-guardian login`, opens the URL that it prints as a browser would, and returns true if it succeeded.
 * @returns {Promise<boolean>}
 */
function logIn() {
  const login = spawnRouter(home, ["login", "suite", "--no-browser"]);
  createInterface({ input: login.stdout }).on("line", (line) => {
    if (line.startsWith("http")) fetch(line);
  });
  login.stderr.pipe(process.stderr);
  return new Promise((resolve) => login.on("exit", (code) => resolve(code === 0)));
}

let results = await useEverything();
for (let logins = 0; logins < MAX_LOGINS && results.includes("tool-guardian login"); logins += 1) {
  if (!(await logIn())) {
    process.exitCode = 1;
    break;
  }
  results = await useEverything();
}
remove();
