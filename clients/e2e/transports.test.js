import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";

import { connectTo, freePort, here, makeHome, server, spawnRouter } from "./connect.js";

const everything = server("everything");

async function listen(t, transport, port) {
  const args = ["--require", here("loopback-only.cjs"), ...everything.args, transport];
  const child = spawn(everything.command, args, { env: { PORT: port }, stdio: "ignore" });
  t.after(() => child.kill("SIGKILL"));
  while (!(await fetch(`http://127.0.0.1:${port}/`).catch(() => false))) await sleep(50);
  return child;
}

async function open(t, servers) {
  const { home, remove } = makeHome(servers);
  const client = await connectTo(home);
  t.after(() => client.close().finally(remove));
  const call = (tool, args, options) => client.callTool({ name: "call_tool", arguments: { tool, args } }, undefined, options);
  return { home, client, call };
}

for (const [transport, path, type] of [["stdio"], ["streamableHttp", "mcp"], ["sse", "sse", "sse"], ["sse", "sse"]]) {
  test(`the everything server over ${transport}, with type ${type}`, async (t) => {
    const port = await freePort();
    if (path) await listen(t, transport, port);
    const { client, call } = await open(t, { all: path ? { type, url: `http://127.0.0.1:${port}/${path}` } : everything });

    const steps = [];
    await call("all.trigger-long-running-operation", { duration: 0.6, steps: 3 }, { onprogress: (step) => steps.push(step) });
    assert.ok(steps.length >= 2);
    assert.match((await call("all.trigger-elicitation-request", {})).content[0].text, /declined/);
    const link = (await call("all.get-resource-links", { count: 2 })).content.find(({ type }) => type === "resource_link");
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
  t.after(() => (router.kill(), once(router, "exit").then(remove)));
  const lines = createInterface({ input: router.stdout })[Symbol.asyncIterator]();
  const _meta = { "io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": { roots: {} } };
  const read = async (id, more) => {
    const params = { name: "read_text_file", arguments: { path: join(home, "project/note") }, _meta, ...more };
    router.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id, method: "tools/call", params })}\n`);
    return JSON.parse((await lines.next()).value).result;
  };
  const { inputRequests, requestState } = await read(1);
  const inputResponses = { [Object.keys(inputRequests)[0]]: { roots: [{ uri: pathToFileURL(join(home, "project")).href }] } };
  assert.equal((await read(2, { requestState, inputResponses })).content[0].text, "found");
});

test("mcp-server-time is spoken to in 2026-07-28", async (t) => {
  const speaksIt = async () => {
    const { home, call } = await open(t, { time: { command: here("../../target/time-server/bin/mcp-server-time") } });
    assert.match((await call("time.get_current_time", { timezone: "UTC" })).content[0].text, /"timezone": ?"UTC"/);
    const cache = join(home, ".tool-guardian/cache");
    const entry = () => existsSync(cache) && readdirSync(cache).find((name) => name.endsWith(".json"));
    while (!entry()) await new Promise((resolve) => setTimeout(resolve, 20));
    return !JSON.parse(readFileSync(join(cache, entry()), "utf8")).traits.needs_handshake;
  };
  // It speaks both eras, and on a busy machine its answer to the probe can come after the handshake has begun.
  assert.ok((await speaksIt()) || (await speaksIt()) || (await speaksIt()));
});
