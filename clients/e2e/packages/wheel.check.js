// The wheel, under pip and uvx.

import assert from "node:assert/strict";
import { globSync } from "node:fs";
import { test } from "node:test";

import { here } from "../connect.js";
import { PACKAGES, User, assertHasLicences, packageFile } from "./user.js";

const WHEEL = packageFile(/whl$/);
const PYTHON = here("../../target/uv/bin/python");

test("pip installs the binaries as commands, and removes them", async (t) => {
  const user = new User(t);
  await user.run(PYTHON, "-m", "venv", "venv");
  user.env.PATH = `${user.path("venv/bin")}:${user.env.PATH}`;
  await user.run("pip", "install", "--no-index", "--find-links", PACKAGES, "tool-guardian-rs");
  for (const command of ["tool-guardian", "tool-guardian-rs"]) {
    assert.deepEqual(await user.tryRouter(command), ["tool-guardian"]);
  }
  assert.match(await user.run("tool-guardian-setup", "list"), /everything/);
  assert.equal((await user.install("tool-guardian")).command, user.path("venv/bin/tool-guardian"));
  assertHasLicences(globSync(user.path("venv/lib/*/site-packages/tool_guardian_rs-*.dist-info/licenses"))[0]);
  await user.run("pip", "uninstall", "--yes", "tool-guardian-rs");
  assert.deepEqual(globSync(user.path("venv/**/tool?guardian*")), []);
});

for (const words of [
  ["--no-index", "--find-links", PACKAGES, "tool-guardian-rs"],
  ["--from", WHEEL, "tool-guardian"],
  ["--no-cache", WHEEL],
]) {
  test(`uvx ${words[0]} runs the router, and the entry that it installs outlives the cache`, async (t) => {
    const user = new User(t);
    user.env.UV_PYTHON = PYTHON;
    await user.tryRouter("uvx", ...words);
    const entry = await user.install("uvx", ...words);
    await user.run("uv", "cache", "clean");
    assert.deepEqual(await user.callThrough(entry), ["tool-guardian"]);
  });
}

test("under uvx, a server that starts with python gets the user's Python", async (t) => {
  const user = new User(t);
  user.env.PATH = `${here("../../target/time-server/bin")}:${user.env.PATH}`;
  const time = { command: "python", args: ["-m", "mcp_server_time"] };
  user.writeJson(".tool-guardian/mcp.json", { mcpServers: { time } });
  assert.match(await user.run("uvx", WHEEL, "call", "time.get_current_time", "timezone=Asia/Tokyo"), /\+09:00/);
});

test("after uv tool install, the entry names the tool itself, so that an upgrade counts", async (t) => {
  const user = new User(t);
  await user.run("uv", "tool", "install", "--python", PYTHON, WHEEL);
  const entry = await user.install("tool-guardian");
  assert.equal(entry.command, user.path(".local/share/uv/tools/tool-guardian-rs/bin/tool-guardian"));
  await user.run("uv", "cache", "clean");
  assert.deepEqual(await user.callThrough(entry), ["tool-guardian"]);
});
