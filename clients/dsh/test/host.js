// A stand-in for DSH with the seams that the bundle uses, and a throw-away home with two stub servers.

import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { apply } from "../src/index.js";

export const BINARY = process.env.TOOL_GUARDIAN_BIN ?? fileURLToPath(new URL("../../../target/debug/tool-guardian", import.meta.url));

export function useHome(t) {
  const home = mkdtempSync(join(tmpdir(), "dsh-tool-guardian-"));
  const stub = (script) => ({ command: BINARY, args: ["internal-stub", script] });
  mkdirSync(join(home, ".tool-guardian"));
  writeFileSync(join(home, ".tool-guardian/mcp.json"), JSON.stringify({ mcpServers: { time: stub("time"), probe: stub('{"probes": true}') } }));
  Object.assign(process.env, { HOME: home, TOOL_GUARDIAN_BIN: BINARY });
  t.after(() => rmSync(home, { recursive: true, force: true, maxRetries: 5 }));
  return home;
}

export function mount(t, config = {}) {
  const builtin = (name) => [name, { name, description: name, parameters: {}, execute: async ({ prints }) => prints ?? "ran" }];
  const global = new Map(["bash", "job_list", "job_kill"].map(builtin));
  const [listeners, host] = [{}, { config }];
  const adding = (map) => (tool) => (map.set(tool.name, tool), () => map.delete(tool.name));
  const visible = (agent) => [...global.values(), ...agent.own.values()].filter(({ name }) => !agent.denied.has(name));
  const sections = ["persona", "tool:bash", "tool:jobs"].map((name) => ({ name }));
  const assemble = (context) => {
    const assembly = { sections, tools: visible(context.agent) };
    return listeners["system-prompt/assemble"](assembly, context, async () => assembly);
  };
  apply({
    tools: { register: adding(global), schemas: visible },
    systemPrompt: { assemble },
    commands: { register: ({ handler }) => (host.command = handler) },
    settings: { register: () => ({ get: () => host.config, watch: (changed) => (host.changed = changed) }) },
    on: (name, listener) => (listeners[name] = listener),
    effect: (start) => t.after(start()),
  });

  host.converse = (id) => {
    const agent = { id, own: new Map(), denied: new Set() };
    const restrict = ({ deny: [name] }) => (agent.denied.add(name), () => agent.denied.delete(name));
    agent.ctx = { tools: { register: adding(agent.own), restrict } };
    agent.offered = async () => Object.values(await assemble({ agent })).flat().map(({ name }) => name);
    agent.call = async (name, args, signal = new AbortController().signal) => {
      const execution = { name, arguments: args, agent, signal };
      const before = await listeners["tools/pre-execute"](execution, async () => ({ kind: "allow" }));
      if (before.kind === "deny") return `Denied: ${before.reason}`;
      const text = await visible(agent).find((tool) => tool.name === name).execute(args, execution);
      const result = { content: [{ type: "text", text }], isError: false };
      const after = await listeners["tools/post-execute"](execution, result, async () => ({ kind: "accept" }));
      return (after.content ?? result.content).map((block) => block.text).join("");
    };
    return agent;
  };
  return host;
}
