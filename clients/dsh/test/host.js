// A stand-in for DSH that has the hooks which the bundle uses, and a throw-away home with two stub servers.

import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { apply } from "../src/index.js";

const DEBUG_BINARY = fileURLToPath(new URL("../../../target/debug/tool-guardian", import.meta.url));
export const BINARY = process.env.TOOL_GUARDIAN_BIN ?? DEBUG_BINARY;

/** Creates a home that lasts as long as the test `t`, points this process at it, and returns its path. */
export function useHome(t) {
  const home = mkdtempSync(join(tmpdir(), "dsh-tool-guardian-"));
  const stub = (script) => ({ command: BINARY, args: ["internal-stub", script] });
  const mcpServers = { time: stub("time"), probe: stub('{"probes": true}') };
  mkdirSync(join(home, ".tool-guardian"));
  writeFileSync(join(home, ".tool-guardian/mcp.json"), JSON.stringify({ mcpServers }));
  process.env.HOME = home;
  process.env.TOOL_GUARDIAN_BIN = BINARY;
  t.after(() => rmSync(home, { recursive: true, force: true, maxRetries: 5 }));
  return home;
}

/** A DSH with three built-in tools, into which the bundle is loaded for the length of the test `t`. */
export class Host {
  sharedTools = new Map(["bash", "job_list", "job_kill"].map((name) => [name, builtin(name)]));
  listeners = {};
  #config;
  #onConfigChanged;
  #commandHandler;

  constructor(t, config = {}) {
    this.#config = config;
    const settings = {
      get: () => this.#config,
      watch: (listener) => {
        this.#onConfigChanged = listener;
      },
    };
    apply({
      tools: { register: (tool) => register(this.sharedTools, tool), schemas: (agent) => agent.visibleTools() },
      systemPrompt: { assemble: (context) => this.assemble(context) },
      commands: {
        register: ({ handler }) => {
          this.#commandHandler = handler;
        },
      },
      settings: { register: () => settings },
      on: (name, listener) => {
        this.listeners[name] = listener;
      },
      effect: (start) => {
        const stop = start();
        t.after(stop);
      },
    });
  }

  startConversation(id) {
    return new Agent(this, id);
  }

  changeConfig(config) {
    this.#config = config;
    this.#onConfigChanged();
  }

  /** Runs `/toolguardian`, and returns what it prints. */
  async command(agent, rawInput) {
    const { text } = await this.#commandHandler({ agent, rawInput });
    return text;
  }

  assemble(context) {
    const sections = ["persona", "tool:bash", "tool:jobs"].map((name) => ({ name }));
    const assembly = { sections, tools: context.agent.visibleTools() };
    return this.listeners["system-prompt/assemble"](assembly, context, async () => assembly);
  }
}

/** DSH has one agent for each conversation. */
class Agent {
  #host;
  #ownTools = new Map();
  #hiddenNames = new Set();

  constructor(host, id) {
    this.#host = host;
    this.id = id;
    this.messages = [];
    this.session = { deriveMessages: () => this.messages };
    const restrict = ({ deny: [name] }) => {
      this.#hiddenNames.add(name);
      return () => this.#hiddenNames.delete(name);
    };
    this.ctx = { tools: { register: (tool) => register(this.#ownTools, tool), restrict } };
  }

  visibleTools() {
    const all = [...this.#host.sharedTools.values(), ...this.#ownTools.values()];
    return all.filter(({ name }) => !this.#hiddenNames.has(name));
  }

  /** Takes the user's words as DSH does, and returns what the request for them offers. */
  async hear(text) {
    const { listeners } = this.#host;
    const message = { role: "user", content: [{ type: "text", text }], source: { kind: "user" } };
    listeners["agent/inbox/claimed"]({ agent: this, message });
    const offered = await this.offered();
    await listeners["agent/pre-step"]({ agent: this }, async () => ({ kind: "enter" }));
    this.messages.push(message);
    return offered;
  }

  /** Prepares a request to the model, and returns the names of its prompt sections and of its tools. */
  async offered() {
    const { sections, tools } = await this.#host.assemble({ agent: this });
    return [...sections, ...tools].map(({ name }) => name);
  }

  /** Calls a tool with the hooks before and after it, and returns the text that the model would get. */
  async call(name, args, signal = new AbortController().signal) {
    const { listeners } = this.#host;
    const call = { type: "tool-call", name, arguments: JSON.stringify(args) };
    this.messages.push({ role: "assistant", content: [call], source: { kind: "model" } });
    const execution = { name, arguments: args, agent: this, signal };
    const before = await listeners["tools/pre-execute"](execution, async () => ({ kind: "allow" }));
    if (before.kind === "deny") return `Denied: ${before.reason}`;
    const tool = this.visibleTools().find((visible) => visible.name === name);
    const result = { content: [{ type: "text", text: await tool.execute(args, execution) }], isError: false };
    const after = await listeners["tools/post-execute"](execution, result, async () => ({ kind: "accept" }));
    return (after.content ?? result.content).map((block) => block.text).join("");
  }
}

/** A built-in tool returns its argument `prints`, so that a test can choose the result. */
function builtin(name) {
  return { name, description: name, parameters: {}, execute: async ({ prints }) => prints ?? "ran" };
}

function register(tools, tool) {
  tools.set(tool.name, tool);
  return () => tools.delete(tool.name);
}
