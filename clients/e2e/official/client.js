// The command that the official suite runs as "the client". The suite's server is the router's remote server, and this
// script plays the host and the user: it calls what there is, and runs `login` when the router says so.

import { createInterface } from "node:readline";

import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

import { connectTo, makeHome, spawnRouter } from "../connect.js";

const MOST_LOGINS = 3;
const context = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}");
const oauth = {
  clientId: context.client_id,
  clientSecret: context.client_secret,
  clientMetadataUrl: "https://conformance-test.local/client-metadata.json",
};
const { home, remove } = makeHome({ suite: { url: process.argv.at(-1), oauth } });

/** @returns {Promise<string>} All that the router said. */
async function useEverything() {
  const client = await connectTo(home, ["--mode", "native"]);
  client.setRequestHandler(ElicitRequestSchema, ({ params }) => {
    const fields = Object.entries("requestedSchema" in params ? params.requestedSchema.properties : {});
    return { action: "accept", content: Object.fromEntries(fields.map(([key, field]) => [key, field.default ?? true])) };
  });
  const tools = (await client.listTools()).tools.filter(({ name }) => name !== "read_result");
  const argumentsFor = { add_numbers: { a: 2, b: 3 }, json_schema_echo: { schema: tools[0]?.inputSchema } };
  /** @type {(tool: (typeof tools)[0]) => Record<string, unknown>} */
  const filled = ({ name, inputSchema }) =>
    Reflect.get(argumentsFor, name) ?? Object.fromEntries((inputSchema.required ?? []).map((key) => [key, "text"]));
  const calls = context.toolCalls ?? tools.map((tool) => ({ name: tool.name, arguments: filled(tool) }));
  const said = [];
  // With no tool listed, a call to the server still brings the reason.
  for (const call of calls.length > 0 ? calls : [{ name: "suite.none" }]) said.push(await client.callTool(call));
  for (const { uri } of (await client.listResources()).resources) await client.readResource({ uri });
  for (const { name } of (await client.listPrompts()).prompts) await client.getPrompt({ name });
  await client.close();
  return JSON.stringify(said);
}

/** @returns {Promise<boolean>} */
function logIn() {
  const login = spawnRouter(home, ["login", "suite", "--no-browser"]);
  createInterface({ input: login.stdout }).on("line", (line) => line.startsWith("http") && fetch(line));
  login.stderr.pipe(process.stderr);
  return new Promise((resolve) => login.on("exit", (code) => resolve(code === 0)));
}

for (let logins = 0; (await useEverything()).includes("tool-guardian login") && logins < MOST_LOGINS; logins += 1) {
  if (!(await logIn())) {
    process.exitCode = 1;
    break;
  }
}
remove();
