import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Child } from "../src/child.js";
import { BINARY, useHome } from "./host.js";

/** Returns a Child whose router is this shell script, the warnings that it gives, and a way to get its process id. */
function childRunning(t, script, timeoutMs) {
  const home = useHome(t);
  process.env.TOOL_GUARDIAN_BIN = join(home, "router");
  writeFileSync(process.env.TOOL_GUARDIAN_BIN, `#!/bin/sh\necho $$ > "$HOME/pid"\n${script}\n`, { mode: 0o755 });
  const warnings = [];
  const child = new Child(() => ({}), (line) => warnings.push(line), timeoutMs);
  t.after(() => child.stop());
  return { child, warnings, pid: () => Number(readFileSync(join(home, "pid"), "utf8")) };
}

test("a call that the router dies in fails and is not repeated, and the next request restarts it", async (t) => {
  const { child, warnings, pid } = childRunning(t, `exec "${BINARY}" "$@"`);
  await child.ask("view", {});
  const sleep = { name: "call_tool", arguments: { tool: "probe.sleep", args: { ms: 2_000 } } };
  const call = child.ask("call", sleep, new AbortController().signal);
  setTimeout(() => process.kill(pid(), "SIGKILL"), 100);
  await assert.rejects(call, /SIGKILL.*may have run/);
  assert.ok((await child.ask("view", {})).shared.length > 0);
  assert.equal(child.restarts, 1);
  assert.match(warnings.join(), /ended \(SIGKILL\)/);
});

for (const [kind, script, why] of [
  ["hangs", "exec sleep 60", /stopped answering/],
  ["is another program", "echo hello; exec sleep 60", /is not Tool Guardian/],
  ["exits", "echo no such flag >&2; exit 2", /exit code 2.*no such flag/],
]) {
  test(`a router that ${kind} gives no answer, and a reason`, async (t) => {
    const { child, warnings } = childRunning(t, script, 1_000);
    assert.equal(await child.tryAsk("view", {}), undefined);
    assert.match(warnings[0], why);
  });
}
