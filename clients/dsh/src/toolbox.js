// Keeps DSH's registry as the router says it should be, for all conversations and for each one.

/** @typedef {import("./dsh.js").Agent} Agent */
/** @typedef {import("./dsh.js").Schema} Schema */
/** @typedef {import("./dsh.js").Tools} Tools */
/** @typedef {Schema & {server?: string, tool?: string}} Offered An activated tool has its server's names for it. */
/** @typedef {Map<string, {text: string, dispose(): void}>} Shelf */
/** @typedef {{activated: string[], own: Shelf, hidden: Map<string, {schema: Schema, dispose(): void}>}} Conversation */

/** @param {Schema} schema */
export function asMcpTool({ name, description, parameters }) {
  return { name, description, inputSchema: parameters };
}

export class Toolbox {
  /** @type {Shelf} */
  #shared = new Map();
  /** @type {WeakMap<Agent, Conversation>} */
  #conversations = new WeakMap();
  /** @type {Set<string>} */
  #names = new Set();

  /**
   * @param {Tools} tools
   * @param {import("./child.js").Child} child
   * @param {(line: string) => void} tell
   */
  constructor(tools, child, tell) {
    this.tools = tools;
    this.child = child;
    this.tell = tell;
  }

  /** @param {string} name */
  owns(name) {
    return this.#names.has(name);
  }

  /**
   * Says whether anything changed. Without a router nothing stays hidden, since nothing could bring it back.
   * @param {Agent} agent
   */
  async refresh(agent) {
    const view = await this.child.tryAsk("view", this.#describe(agent));
    const changes = [this.#hide(agent, view?.hidden ?? [])];
    if (view) {
      changes.push(this.#stock(this.#shared, this.tools, view.shared));
      changes.push(this.#stock(this.#conversation(agent).own, agent.ctx.tools, view.own));
    }
    return changes.includes(true);
  }

  /**
   * For a request that may activate groups.
   * @param {Agent | undefined} agent
   * @param {string} method
   * @param {object} params
   * @param {AbortSignal} [signal]
   */
  async ask(agent, method, params, signal) {
    const answer = await this.child.ask(method, { ...(agent && this.#describe(agent)), ...params }, signal);
    const conversation = agent && this.#conversation(agent);
    if (conversation) conversation.activated = [...new Set([...conversation.activated, ...answer.activated])];
    return answer;
  }

  /**
   * A section is named for one tool, or for a family: `tool:jobs` is about `job_list` and `job_kill`.
   * @param {Agent} agent
   * @returns {(section: {name: string}) => boolean}
   */
  keepsSection(agent) {
    const { hidden } = this.#conversation(agent);
    const all = this.#builtins(agent).map(({ name }) => name);
    return ({ name }) => {
      const subject = /^tool:(.+)/.exec(name)?.[1] ?? "";
      const family = all.includes(subject) ? [subject] : all.filter((tool) => tool.split("_").includes(subject.replace(/s$/, "")));
      return family.length === 0 || !family.every((tool) => hidden.has(tool));
    };
  }

  /** @param {Agent} agent */
  #conversation(agent) {
    const conversation = this.#conversations.get(agent) ?? { activated: [], own: new Map(), hidden: new Map() };
    this.#conversations.set(agent, conversation);
    return /** @type {Conversation} */ (conversation);
  }

  /** @param {Agent} agent */
  #builtins(agent) {
    const hidden = [...this.#conversation(agent).hidden.values()].map(({ schema }) => schema);
    const all = [...this.tools.schemas(agent).filter(({ name }) => !this.owns(name)), ...hidden];
    return all.sort((a, b) => (a.name < b.name ? -1 : 1));
  }

  /** @param {Agent} agent */
  #describe(agent) {
    const { activated } = this.#conversation(agent);
    return { conversation: agent.id, activated, tools: this.#builtins(agent).map(asMcpTool) };
  }

  /**
   * @param {Agent} agent
   * @param {string[]} names
   */
  #hide(agent, names) {
    const { hidden } = this.#conversation(agent);
    const lifted = [...hidden].filter(([name]) => !names.includes(name));
    const added = this.#builtins(agent).filter(({ name }) => names.includes(name) && !hidden.has(name));
    let hasChanged = lifted.length > 0;
    for (const [name, { dispose }] of lifted) {
      hidden.delete(name);
      dispose();
    }
    for (const schema of added) {
      try {
        hidden.set(schema.name, { schema, dispose: agent.ctx.tools.restrict({ deny: [schema.name] }) });
        hasChanged = true;
      } catch {
        // DSH hides no tool that belongs to this agent alone.
      }
    }
    return hasChanged;
  }

  /**
   * @param {Shelf} shelf
   * @param {Tools} registry
   * @param {Offered[]} offered
   */
  #stock(shelf, registry, offered) {
    const wanted = new Map(offered.map((tool) => [tool.name, JSON.stringify(tool)]));
    const stale = [...shelf].filter(([name, { text }]) => wanted.get(name) !== text);
    for (const [name, { dispose }] of stale) {
      shelf.delete(name);
      dispose();
    }
    const fresh = offered.filter(({ name }) => !shelf.has(name));
    for (const tool of fresh) shelf.set(tool.name, { text: JSON.stringify(tool), dispose: this.#register(registry, tool) });
    return stale.length + fresh.length > 0;
  }

  /**
   * @param {Tools} registry
   * @param {Offered} offered
   */
  #register(registry, { server, tool, ...schema }) {
    /** @type {import("./dsh.js").Definition["execute"]} */
    const execute = async (args, { agent, signal }) => {
      const call = server ? { name: "call_tool", arguments: { server, tool, args } } : { name: schema.name, arguments: args };
      const { result } = await this.ask(agent, "call", call, signal);
      const text = result.content.map(asText).join("\n");
      if (result.isError) throw new Error(text);
      return text;
    };
    try {
      const dispose = registry.register({ ...schema, execute, output: { schema: { type: "string" }, render: (_, text) => [{ type: "text", text }] } });
      this.#names.add(schema.name);
      return dispose;
    } catch (error) {
      this.tell(`${schema.name} cannot be registered: ${/** @type {Error} */ (error).message}`);
      return () => {};
    }
  }
}

/** @param {{type: string, text?: string, uri?: string, mimeType?: string, resource?: {text?: string, uri?: string}}} block */
function asText({ type, text, uri, mimeType, resource }) {
  return text ?? resource?.text ?? `[${type} ${uri ?? resource?.uri ?? mimeType}, not shown]`;
}
