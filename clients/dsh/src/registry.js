// Registers and hides tools in DSH as the router tells it to. Some tools are shared by all conversations, and others
// belong to the conversation that activated their group.

/** @typedef {import("./dsh.js").Agent} Agent */
/** @typedef {import("./dsh.js").Schema} Schema */
/** @typedef {import("./dsh.js").Tools} Tools */
/**
 * A tool that the router offers. `server` and `tool` are set if it is a server's tool from an activated group.
 * @typedef {Schema & {server?: string, tool?: string}} Offered
 */
/**
 * The tools that are registered, by name. Each keeps its definition as JSON, so that a change can be noticed.
 * @typedef {Map<string, {json: string, dispose(): void}>} Registrations
 */
/**
 * @typedef {object} Conversation
 * @property {string[]} activated The groups that this conversation has activated.
 * @property {Registrations} own The tools that are registered for this conversation only.
 * @property {Map<string, {schema: Schema, dispose(): void}>} hidden The built-in tools that are hidden from it.
 * @property {Schema[]} [shown] The only tools that its model is shown, if the router chooses them.
 */

/** @param {Schema} schema */
export function asMcpTool({ name, description, parameters }) {
  return { name, description, inputSchema: parameters };
}

export class ToolRegistry {
  /** @type {Registrations} */
  #shared = new Map();
  /** @type {WeakMap<Agent, Conversation>} */
  #conversations = new WeakMap();
  /** @type {Set<string>} */
  #registeredNames = new Set();

  /**
   * @param {Tools} tools
   * @param {import("./child.js").Child} child
   * @param {(line: string) => void} warn
   */
  constructor(tools, child, warn) {
    this.tools = tools;
    this.child = child;
    this.warn = warn;
  }

  /**
   * Returns true for a tool that the bundle has registered, and false for one of DSH's own.
   * @param {string} name
   */
  owns(name) {
    return this.#registeredNames.has(name);
  }

  /**
   * Asks the router which tools a conversation should see, applies that, and returns true if anything changed.
   * @param {Agent} agent
   * @param {import("./history.js").Entry[]} history
   */
  async refresh(agent, history) {
    const view = await this.child.tryAsk("view", { ...this.#describe(agent), history });
    this.#conversation(agent).shown = view?.shown;
    // Without a router nothing may stay hidden, since nothing could bring it back.
    const hiddenChanged = this.#setHidden(agent, view?.hidden ?? []);
    if (!view) return hiddenChanged;
    const sharedChanged = this.#setRegistered(this.#shared, this.tools, view.shared);
    const ownChanged = this.#setRegistered(this.#conversation(agent).own, agent.ctx.tools, view.own);
    return hiddenChanged || sharedChanged || ownChanged;
  }

  /**
   * Sends a request that may activate groups, and remembers those groups for the conversation.
   * @param {Agent | undefined} agent
   * @param {string} method
   * @param {object} params
   * @param {AbortSignal} [signal]
   */
  async ask(agent, method, params, signal) {
    if (!agent) return this.child.ask(method, params, signal);
    const answer = await this.child.ask(method, { ...this.#describe(agent), ...params }, signal);
    const conversation = this.#conversation(agent);
    conversation.activated = [...new Set([...conversation.activated, ...answer.activated])];
    return answer;
  }

  /**
   * Returns a filter for the sections of the system prompt, which drops those that are only about hidden tools.
   * @param {Agent} agent
   * @returns {(section: {name: string}) => boolean}
   */
  sectionFilter(agent) {
    const { hidden, shown } = this.#conversation(agent);
    const builtins = this.#builtins(agent).map(({ name }) => name);
    const isShown = (/** @type {string} */ tool) => shown?.some(({ name }) => name === tool) ?? !hidden.has(tool);
    return (section) => {
      const tools = toolsOfSection(section.name, builtins);
      return tools.length === 0 || tools.some(isShown);
    };
  }

  /**
   * Returns the tools for the model's request. A built-in tool that is left out here can still be called.
   * @param {Agent} agent
   * @param {Schema[]} all
   */
  shownOf(agent, all) {
    const { shown } = this.#conversation(agent);
    return shown?.filter(({ name }) => all.some((tool) => tool.name === name)) ?? all;
  }

  /** @param {Agent} agent */
  #conversation(agent) {
    let conversation = this.#conversations.get(agent);
    if (!conversation) {
      conversation = { activated: [], own: new Map(), hidden: new Map() };
      this.#conversations.set(agent, conversation);
    }
    return conversation;
  }

  /**
   * Returns DSH's own tools sorted by name, including the hidden ones, which DSH no longer lists.
   * @param {Agent} agent
   */
  #builtins(agent) {
    const hidden = [...this.#conversation(agent).hidden.values()].map(({ schema }) => schema);
    const visible = this.tools.schemas(agent).filter(({ name }) => !this.owns(name));
    return [...visible, ...hidden].sort((a, b) => (a.name < b.name ? -1 : 1));
  }

  /**
   * Returns the state of a conversation. Each request carries it, so that it outlives a restart of the router.
   * @param {Agent} agent
   */
  #describe(agent) {
    const { activated } = this.#conversation(agent);
    return { conversation: agent.id, activated, tools: this.#builtins(agent).map(asMcpTool) };
  }

  /**
   * Hides exactly these built-in tools from a conversation, and returns true if anything changed.
   * @param {Agent} agent
   * @param {string[]} names
   */
  #setHidden(agent, names) {
    const { hidden } = this.#conversation(agent);
    const toShow = [...hidden].filter(([name]) => !names.includes(name));
    const toHide = this.#builtins(agent).filter(({ name }) => names.includes(name) && !hidden.has(name));
    let hasChanged = toShow.length > 0;
    for (const [name, { dispose }] of toShow) {
      hidden.delete(name);
      dispose();
    }
    for (const schema of toHide) {
      try {
        hidden.set(schema.name, { schema, dispose: agent.ctx.tools.restrict({ deny: [schema.name] }) });
        hasChanged = true;
      } catch {
        // DSH refuses to hide a tool that belongs to this agent alone, so that one stays visible.
      }
    }
    return hasChanged;
  }

  /**
   * Registers exactly the offered tools with `tools`, and returns true if anything changed.
   * @param {Registrations} registrations
   * @param {Tools} tools
   * @param {Offered[]} offered
   */
  #setRegistered(registrations, tools, offered) {
    const wanted = new Map(offered.map((tool) => [tool.name, JSON.stringify(tool)]));
    const toRemove = [...registrations].filter(([name, { json }]) => wanted.get(name) !== json);
    for (const [name, { dispose }] of toRemove) {
      registrations.delete(name);
      dispose();
    }
    const toAdd = offered.filter(({ name }) => !registrations.has(name));
    for (const tool of toAdd) {
      registrations.set(tool.name, { json: JSON.stringify(tool), dispose: this.#register(tools, tool) });
    }
    return toRemove.length > 0 || toAdd.length > 0;
  }

  /**
   * Registers one tool, and returns the function that removes it again.
   * @param {Tools} tools
   * @param {Offered} offered
   */
  #register(tools, { server, tool, ...schema }) {
    /** @type {import("./dsh.js").Definition["execute"]} */
    const execute = async (args, { agent, signal }) => {
      // A server's tool goes through call_tool, so that it is still validated and subject to the policy.
      const call = server
        ? { name: "call_tool", arguments: { server, tool, args } }
        : { name: schema.name, arguments: args };
      const { result } = await this.ask(agent, "call", call, signal);
      const text = result.content.map(asText).join("\n");
      if (result.isError) throw new Error(text);
      return text;
    };
    /** @type {import("./dsh.js").Definition["output"]} */
    const output = { schema: { type: "string" }, render: (_args, text) => [{ type: "text", text }] };
    try {
      const dispose = tools.register({ ...schema, execute, output });
      this.#registeredNames.add(schema.name);
      return dispose;
    } catch (error) {
      this.warn(`${schema.name} cannot be registered: ${/** @type {Error} */ (error).message}`);
      return () => {};
    }
  }
}

/**
 * Returns the tools that a section of the system prompt is about.
 * A section is named for one tool or for a family: `tool:jobs` is about `job_list` and `job_kill`.
 * @param {string} sectionName
 * @param {string[]} tools
 */
function toolsOfSection(sectionName, tools) {
  const subject = /^tool:(.+)/.exec(sectionName)?.[1] ?? "";
  if (tools.includes(subject)) return [subject];
  const singular = subject.replace(/s$/, "");
  return tools.filter((tool) => tool.split("_").includes(singular));
}

/**
 * Returns a block's text. A block without any, such as an image, is only named.
 * @param {{type: string, text?: string, uri?: string, mimeType?: string, resource?: {text?: string, uri?: string}}} block
 */
function asText({ type, text, uri, mimeType, resource }) {
  return text ?? resource?.text ?? `[${type} ${uri ?? resource?.uri ?? mimeType}, not shown]`;
}
