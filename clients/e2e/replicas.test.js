import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { command, freePort, makeHome, serveHttp, waitForServer } from "./connect.js";

/** Calls a tool as a client of revision 2026-07-28, which has no session and so can be served by any replica. */
async function call(url, name, args) {
  const _meta = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
  };
  const headers = {
    "content-type": "application/json",
    "mcp-protocol-version": "2026-07-28",
    "mcp-method": "tools/call",
    "mcp-name": name,
  };
  const params = { name, arguments: args, _meta };
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params });
  const response = await fetch(url, { method: "POST", headers, body });
  assert.equal(response.status, 200);
  return (await response.json()).result.content[0].text;
}

/** Starts nginx as a load balancer in front of `urls`, and returns its own URL. */
async function startLoadBalancer(t, home, urls) {
  const port = await freePort();
  const servers = urls.map((url) => `server ${new URL(url).host};`).join(" ");
  // By default nginx keeps its temporary files in folders that only root can write to.
  const temporaryKinds = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
  const temporaryPaths = temporaryKinds.map((kind) => `${kind}_temp_path ${home};`).join(" ");
  const config = `
    daemon off;
    master_process off;
    pid nginx.pid;
    events {}
    http {
      access_log off;
      ${temporaryPaths}
      upstream routers { ${servers} }
      server {
        listen 127.0.0.1:${port};
        location / {
          proxy_pass http://routers;
          proxy_http_version 1.1;
          proxy_set_header Host $host;
        }
      }
    }`;
  writeFileSync(join(home, "nginx.conf"), config);
  const nginx = spawn("nginx", ["-p", home, "-c", "nginx.conf", "-e", "/dev/null"], { stdio: "inherit" });
  t.after(() => nginx.kill("SIGKILL"));
  await waitForServer(`http://127.0.0.1:${port}/healthz`);
  return `http://127.0.0.1:${port}/mcp`;
}

test("two replicas behind nginx share an archive, and stopping one loses no request", { timeout: 60_000 }, async (t) => {
  const stub = { command, args: ["internal-stub", JSON.stringify({ probes: true, journal: "journal" })] };
  const homes = [makeHome({ stub }), makeHome({ stub })];
  const shared = { TOOL_GUARDIAN_SPILL_DIR: join(homes[0].home, "archive") };
  const [one, other] = await Promise.all(homes.map(({ home }) => serveHttp(home, ["--mode", "router"], shared)));
  t.after(async () => {
    await Promise.all([one.stop(), other.stop()]);
    for (const { remove } of homes) remove();
  });

  const path = join(homes[0].home, "big.log");
  writeFileSync(path, Array.from({ length: 3000 }, (_, line) => `INFO request ${line} served\n`).join(""));
  const [id] = (await call(one.url, "call_tool", { tool: "stub.file", args: { path } })).match(/sp_\w+/);
  assert.match(await call(other.url, "retrieve_spill", { id, grep: "request 1234 " }), /request 1234 served/);

  const url = await startLoadBalancer(t, homes[0].home, [one.url, other.url]);
  let sent = 0;
  let isOver = false;
  async function keepCalling() {
    while (!isOver) {
      const args = { ms: 20, mark: sent };
      sent += 1;
      assert.match(await call(url, "call_tool", { tool: "stub.sleep", args }), /slept/);
    }
  }
  async function stopOneReplica() {
    await sleep(1000);
    await one.stop();
    await sleep(500);
    isOver = true;
  }
  const clients = Array.from({ length: 20 }, keepCalling);
  await Promise.all([stopOneReplica(), ...clients]);

  // Each call must have reached exactly one of the two stubs.
  const received = homes.map(({ home }) => readFileSync(join(home, "journal"), "utf8").match(/"mark"/g).length);
  assert.equal(received[0] + received[1], sent);
});
