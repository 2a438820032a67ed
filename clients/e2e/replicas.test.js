import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { command, freePort, makeHome, serveHttp } from "./connect.js";

async function call(url, name, args) {
  const _meta = { "io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {} };
  const headers = { "content-type": "application/json", "mcp-protocol-version": "2026-07-28", "mcp-method": "tools/call", "mcp-name": name };
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, arguments: args, _meta } });
  const response = await fetch(url, { method: "POST", headers, body });
  assert.equal(response.status, 200);
  return (await response.json()).result.content[0].text;
}

async function balance(t, home, urls) {
  const port = await freePort();
  const servers = urls.map((url) => `server ${new URL(url).host};`).join(" ");
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((kind) => `${kind}_temp_path ${home};`).join(" ");
  const proxy = "proxy_pass http://routers; proxy_http_version 1.1; proxy_set_header Host $host;";
  const http = `access_log off; ${temporary} upstream routers { ${servers} } server { listen 127.0.0.1:${port}; location / { ${proxy} } }`;
  writeFileSync(join(home, "nginx.conf"), `daemon off; master_process off; pid nginx.pid; events {} http { ${http} }`);
  const nginx = spawn("nginx", ["-p", home, "-c", "nginx.conf", "-e", "/dev/null"], { stdio: "inherit" });
  t.after(() => nginx.kill("SIGKILL"));
  while (!(await fetch(`http://127.0.0.1:${port}/healthz`).catch(() => false))) await sleep(50);
  return `http://127.0.0.1:${port}/mcp`;
}

test("two replicas behind nginx share an archive, and stopping one loses no request", { timeout: 60_000 }, async (t) => {
  const stub = { command, args: ["internal-stub", JSON.stringify({ probes: true, journal: "journal" })] };
  const homes = [makeHome({ stub }), makeHome({ stub })];
  const shared = { TOOL_GUARDIAN_SPILL_DIR: join(homes[0].home, "archive") };
  const [one, other] = await Promise.all(homes.map(({ home }) => serveHttp(home, ["--mode", "router"], shared)));
  t.after(() => Promise.all([one.stop(), other.stop()]).then(() => homes.forEach(({ remove }) => remove())));

  const path = join(homes[0].home, "big.log");
  writeFileSync(path, Array.from({ length: 3000 }, (_, line) => `INFO request ${line} served\n`).join(""));
  const [id] = (await call(one.url, "call_tool", { tool: "stub.file", args: { path } })).match(/sp_\w+/);
  assert.match(await call(other.url, "retrieve_spill", { id, grep: "request 1234 " }), /request 1234 served/);

  const url = await balance(t, homes[0].home, [one.url, other.url]);
  let [sent, isOver] = [0, false];
  const clients = Array.from({ length: 20 }, async () => {
    while (!isOver) assert.match(await call(url, "call_tool", { tool: "stub.sleep", args: { ms: 20, mark: sent++ } }), /slept/);
  });
  const stopping = sleep(1000).then(one.stop).then(() => sleep(500));
  await Promise.all([stopping.then(() => (isOver = true)), ...clients]);
  const runs = homes.map(({ home }) => readFileSync(join(home, "journal"), "utf8").match(/"mark"/g).length);
  assert.equal(runs[0] + runs[1], sent);
});
