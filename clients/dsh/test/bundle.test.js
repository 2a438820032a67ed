import assert from "node:assert/strict";
import { test } from "node:test";
import { Host, useHome } from "./host.js";

const LOG = Array.from({ length: 900 }, (_, number) => `step ${number} is done`).join("\n");

test("a group's tools appear in the conversation that activates it, and are validated", async (t) => {
  useHome(t);
  const host = new Host(t);
  const first = host.startConversation("a");
  const second = host.startConversation("b");
  assert.ok((await first.offered()).includes("call_tool"));
  assert.match(await first.call("activate_group", { group: "time" }), /2 tools, ~\d+ tokens/);
  assert.ok((await first.offered()).includes("tg__time__convert_time"));
  await assert.rejects(first.call("tg__time__convert_time", {}), /Not sent/);
  assert.match(await first.call("tg__time__get_current_time", { timezone: "UTC" }), /UTC/);

  assert.ok(!(await second.offered()).includes("tg__time__convert_time"));
  assert.match(await host.command(second, " restore"), /Activated time/);
  assert.ok((await second.offered()).includes("tg__time__convert_time"));
});

test("built-ins are hidden with their prompt text, and a changed setting applies to the next request", async (t) => {
  useHome(t);
  const host = new Host(t, { builtinGroups: { jobs: ["job_*"] } });
  const agent = host.startConversation("a");
  const aboutJobs = async () => (await agent.offered()).filter((name) => name.includes("job"));
  assert.deepEqual(await aboutJobs(), []);
  host.changeConfig({ builtinGroups: { jobs: ["job_kill"] } });
  assert.deepEqual(await aboutJobs(), ["tool:jobs", "job_list"]);
});

test("with chooseTools the model gets the tools for the user's words, and those that it asks for", async (t) => {
  useHome(t);
  const agent = new Host(t, { chooseTools: true, choiceBudget: 250 }).startConversation("a");
  const first = await agent.hear("What time is it in Lima?");
  assert.deepEqual(first.slice(0, 5), ["persona", "tool:bash", "bash", "retrieve_spill", "load_tools"]);
  assert.ok(first.includes("tg__time__get_current_time") && !first.includes("job_kill"));
  assert.doesNotMatch(await agent.call("tg__time__get_current_time", { timezone: "UTC" }), /call_tool/);
  assert.deepEqual(await agent.offered(), first);

  assert.match(await agent.call("load_tools", { query: "kill a job" }), /You now have these tools: job_kill/);
  const tools = (offered) => offered.slice(offered.indexOf("bash"));
  const later = await agent.offered();
  assert.deepEqual(tools(later).slice(0, tools(first).length + 1), [...tools(first), "job_kill"]);
  assert.ok(later.includes("tool:jobs"));
});

test("a built-in's result is shortened and retrieved, and a bypass is nudged or denied", async (t) => {
  useHome(t);
  const host = new Host(t);
  const agent = host.startConversation("a");
  await agent.offered();
  const short = await agent.call("bash", { command: "make", prints: LOG });
  assert.doesNotMatch(short, /step 444 /);
  const [id] = /sp_\w+/.exec(short);
  assert.match(await agent.call("retrieve_spill", { id, grep: "step 444 " }), /step 444 is done/);

  assert.match(await agent.call("bash", { command: "get_current_time" }), /^ran\nNOTE: .*call_tool/);
  host.changeConfig({ bypass: { mode: "deny" } });
  assert.match(await agent.call("bash", { command: "get_current_time" }), /^Denied: /);
});

test("a cancelled call ends at once", async (t) => {
  useHome(t);
  const agent = new Host(t).startConversation("a");
  await agent.offered();
  const call = agent.call("call_tool", { tool: "probe.sleep", args: { ms: 600_000 } }, AbortSignal.timeout(200));
  await assert.rejects(call, /cancelled/);
});

test("without the binary, DSH's own tools work unchanged and the user is told why", async (t) => {
  useHome(t);
  process.env.TOOL_GUARDIAN_BIN = "no-such-router";
  const stderr = t.mock.method(process.stderr, "write", () => true);
  const host = new Host(t, { builtinGroups: { jobs: ["job_*"] } });
  const agent = host.startConversation("a");
  assert.ok((await agent.offered()).includes("job_kill"));
  assert.equal(await agent.call("bash", { command: "make", prints: LOG }), LOG);
  assert.match(await host.command(agent, ""), /no-such-router was not found/);
  assert.equal(stderr.mock.calls.filter((call) => /TOOL_GUARDIAN_BIN/.test(call.arguments[0])).length, 1);
});
