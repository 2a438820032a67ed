// The npm packages, under npx and npm, and with the DeepSeek Harness bundle.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { test } from "node:test";

import { here, server } from "../connect.js";
import { serveRegistry } from "./registry.js";
import { User, assertHasLicences, packageFile } from "./user.js";

const LAUNCHER = packageFile(/^tool-guardian-rs-[\d.]+tgz$/);
const BINARY = packageFile(/^tool-guardian-rs-linux-.*tgz$/);
const BUNDLE = packageFile(/^dsh-.*tgz$/);
// This one cannot replace its process.
const OLD_NODE = here("../../target/node-20/bin/node");

async function userWithRegistry(t, files, node) {
  const user = new User(t, node);
  user.env.npm_config_registry = await serveRegistry(t, files);
  return user;
}

test("npx runs the router, and the entry that it installs needs neither the cache nor Node", async (t) => {
  const user = await userWithRegistry(t, [LAUNCHER, BINARY]);
  await user.tryRouter("npx", "-y", "tool-guardian-rs");
  const entry = await user.install("npx", "-y", "tool-guardian-rs");
  rmSync(user.path(".npm"), { recursive: true });
  assert.deepEqual(await user.callThrough(entry), ["tool-guardian"]);
});

test("npx runs the packed files, and a server that needs npx still starts", async (t) => {
  const user = new User(t);
  user.writeJson("package/package.json", { name: "a-server", version: "1.0.0", bin: "run" });
  const { command, args } = server("everything");
  writeFileSync(user.path("package/run"), `#!/bin/sh\nexec '${command}' '${args[0]}'\n`, { mode: 0o755 });
  await user.run("tar", "-czf", "a-server.tgz", "package");
  user.env.npm_config_registry = await serveRegistry(t, [user.path("a-server.tgz")]);
  const everything = { command: "npx", args: ["-y", "a-server"] };
  user.writeJson(".tool-guardian/mcp.json", { mcpServers: { everything } });
  await user.tryRouter("npx", "-y", "-p", LAUNCHER, "-p", BINARY, "tool-guardian");
});

test("npm installs the command with no script, and the binary takes Node's place", async (t) => {
  const user = await userWithRegistry(t, []);
  await user.run("npm", "install", "--global", LAUNCHER, BINARY);
  assert.deepEqual(await user.tryRouter("tool-guardian"), ["tool-guardian"]);
  assert.match((await user.install("tool-guardian")).command, /lib\/node_modules\/tool-guardian-rs-linux-\w+\/bin/);
  for (const name of ["tool-guardian-rs", `tool-guardian-rs-linux-${process.arch}`]) {
    const folder = user.path(`.local/lib/node_modules/${name}`);
    assert.equal(JSON.parse(readFileSync(`${folder}/package.json`, "utf8")).scripts, undefined);
    assertHasLicences(folder);
  }
});

test("an older Node passes on the exit code and signals, and is not in the installed entry", async (t) => {
  const user = await userWithRegistry(t, [LAUNCHER, BINARY], OLD_NODE);
  await user.run("npm", "install", "--global", "tool-guardian-rs");
  assert.deepEqual(await user.tryRouter("tool-guardian"), ["node", "tool-guardian"]);
  await assert.rejects(user.run("tool-guardian", "run", "--", "sh", "-c", "exit 7"), { code: 7 });

  const router = spawn("tool-guardian", ["--http", "0"], { env: user.env });
  let url;
  for await (const line of createInterface({ input: router.stderr })) {
    url = line.split("listening on ")[1];
    if (url) break;
  }
  await fetch(url);
  router.kill();
  await once(router, "exit");
  await assert.rejects(fetch(url));

  assert.deepEqual(await user.callThrough(await user.install("tool-guardian")), ["tool-guardian"]);
});

test("the launcher names the package that it lacks", async (t) => {
  const user = await userWithRegistry(t, [LAUNCHER]);
  const advice = /^tool-guardian: the package tool-guardian-rs-linux-\w+, which .* is not installed.\nfix: /m;
  await assert.rejects(user.run("npx", "-y", "tool-guardian-rs", "--version"), { code: 2, stderr: advice });
});

for (const place of ["--no-global", "--global"]) {
  test(`the DeepSeek Harness bundle finds the binary of npm install ${place}`, async (t) => {
    const user = await userWithRegistry(t, [LAUNCHER, BINARY]);
    await user.run("npm", "install", "--prefix", ".", BUNDLE);
    await user.run("npm", "install", place, "tool-guardian-rs");
    const bundle = user.path("node_modules/dsh-tool-guardian");
    const print = `import("${bundle}/src/binary.js").then(({ binary }) => console.log(binary()))`;
    assert.match(await user.run("node", "-e", print), /tool-guardian-rs-linux-\w+\/bin\/tool-guardian$/m);
    assert.match(await user.run("npm", "--prefix", bundle, "run", "setup"), /server everything: \d+ tools/);
    assertHasLicences(bundle);
  });
}
