import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";

import { connectTo, freePort, here, makeHome, server, spawnRouter, waitForServer } from "./connect.js";

const everything = server("everything");

/** Starts the everything server on a port, and returns its process once it answers. */
async function listen(t, transport, port) {
  const args = ["--require", here("loopback-only.cjs"), ...everything.args, transport];
  const child = spawn(everything.command, args, { env: { PORT: port }, stdio: "ignore" });
  t.after(() => child.kill("SIGKILL"));
  await waitForServer(`http://127.0.0.1:${port}/`);
  return child;
}

/** Connects a client to a router in front of `servers`, for the length of the test `t`. */
async function open(t, servers) {
  const { home, remove } = makeHome(servers);
  const client = await connectTo(home);
  t.after(() => client.close().finally(remove));
  const call = (tool, args, options) =>
    client.callTool({ name: "call_tool", arguments: { tool, args } }, undefined, options);
  return { home, client, call };
}

// `type` goes into the server's entry in the config. Without it, the router has to find out which transport a URL
// speaks.
const CASES = [
  { transport: "stdio" },
  { transport: "streamableHttp", path: "mcp" },
  { transport: "sse", path: "sse", type: "sse" },
  { transport: "sse", path: "sse" },
];

for (const { transport, path, type } of CASES) {
  test(`the everything server over ${transport}, with type ${type}`, async (t) => {
    let entry = everything;
    if (transport !== "stdio") {
      const port = await freePort();
      await listen(t, transport, port);
      entry = { type, url: `http://127.0.0.1:${port}/${path}` };
    }
    const { client, call } = await open(t, { all: entry });

    const steps = [];
    const onprogress = (step) => steps.push(step);
    await call("all.trigger-long-running-operation", { duration: 0.6, steps: 3 }, { onprogress });
    assert.ok(steps.length >= 2);
    assert.match((await call("all.trigger-elicitation-request", {})).content[0].text, /declined/);
    const { content } = await call("all.get-resource-links", { count: 2 });
    const link = content.find((block) => block.type === "resource_link");
    assert.equal((await client.readResource({ uri: link.uri })).contents[0].uri, link.uri);
    const [{ name }] = (await client.listPrompts()).prompts;
    assert.ok((await client.getPrompt({ name })).messages.length > 0);
  });
}

test("a restarted HTTP server gets a new session", async (t) => {
  const port = await freePort();
  const first = await listen(t, "streamableHttp", port);
  const { call } = await open(t, { all: { url: `http://127.0.0.1:${port}/mcp` } });
  await call("all.echo", { message: "one" });
  first.kill("SIGKILL");
  await once(first, "exit");
  assert.match((await call("all.echo", { message: "none" })).content[0].text, /never sent/);
  await listen(t, "streamableHttp", port);
  assert.match(JSON.stringify(await call("all.echo", { message: "two" })), /Echo: two.*restarted/);
});

test("the filesystem server gets its folder from a client of 2026-07-28", async (t) => {
  const { home, remove } = makeHome({ filesystem: server("filesystem") });
  mkdirSync(join(home, "project"));
  writeFileSync(join(home, "project/note"), "found");
  const router = spawnRouter(home, ["--mode", "native"]);
  t.after(async () => {
    router.kill();
    await once(router, "exit");
    remove();
  });
  const lines = createInterface({ input: router.stdout })[Symbol.asyncIterator]();
  const _meta = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": { roots: {} },
  };
  const read = async (id, more) => {
    const params = { name: "read_text_file", arguments: { path: join(home, "project/note") }, _meta, ...more };
    router.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id, method: "tools/call", params })}\n`);
    return JSON.parse((await lines.next()).value).result;
  };
  // The first result asks for the roots, and the second call brings them.
  const { inputRequests, requestState } = await read(1);
  const [key] = Object.keys(inputRequests);
  const inputResponses = { [key]: { roots: [{ uri: pathToFileURL(join(home, "project")).href }] } };
  assert.equal((await read(2, { requestState, inputResponses })).content[0].text, "found");
});

/** Waits until the router has cached what it learned about its one server, and returns that. */
async function cachedServer(home) {
  const folder = join(home, ".tool-guardian/cache");
  while (true) {
    const names = existsSync(folder) ? readdirSync(folder) : [];
    const name = names.find((file) => file.endsWith(".json"));
    if (name) return JSON.parse(readFileSync(join(folder, name), "utf8"));
    await sleep(20);
  }
}

test("mcp-server-time is spoken to in 2026-07-28", async (t) => {
  const time = { command: here("../../target/time-server/bin/mcp-server-time") };
  // This server also speaks the older revisions. On a busy machine its answer to server/discover can come after the
  // router has fallen back to the handshake, so the test gets three attempts.
  for (let attempt = 1; attempt <= 3; attempt += 1) {
    const { home, call } = await open(t, { time });
    assert.match((await call("time.get_current_time", { timezone: "UTC" })).content[0].text, /"timezone": ?"UTC"/);
    const { traits } = await cachedServer(home);
    if (!traits.needs_handshake) return;
  }
  assert.fail("the router used the handshake in every attempt");
});
