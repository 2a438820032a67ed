import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { BINARY, useHome } from "./host.js";

const SCRIPT = fileURLToPath(new URL("../src/setup.js", import.meta.url));
const setup = (...args) => spawnSync(process.execPath, [SCRIPT, ...args], { encoding: "utf8" });

test("setup imports only when told to, and ends with the doctor", (t) => {
  const home = useHome(t);
  writeFileSync(join(home, "git-server"), `#!/bin/sh\nexec "${BINARY}" internal-stub git\n`, { mode: 0o755 });
  mkdirSync(join(home, ".cursor"));
  const git = { command: join(home, "git-server"), args: [] };
  writeFileSync(join(home, ".cursor/mcp.json"), JSON.stringify({ mcpServers: { git } }));
  assert.doesNotMatch(setup().stdout, /server git/);
  const { stdout, status } = setup("--yes");
  assert.match(stdout, /server git: 12 tools/);
  assert.equal(status, 0);
});

test("setup says how to name a binary that it cannot find", (t) => {
  useHome(t);
  process.env.TOOL_GUARDIAN_BIN = "no-such-router";
  assert.match(setup().stderr, /was not found.*TOOL_GUARDIAN_BIN/);
});
