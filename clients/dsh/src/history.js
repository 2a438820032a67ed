// Tells the router what has happened in a conversation, so that it can choose the tools that fit.

/** @typedef {import("./dsh.js").Agent} Agent */
/** @typedef {import("./dsh.js").Message} Message */
/** @typedef {{said: string} | {called: string, arguments: string}} Entry */

/** The router reads only the arguments of a search for tools, which are short. */
const LONGEST_ARGUMENTS = 2000;

export class History {
  /**
   * DSH picks the tools for a request before it adds the user's new messages to the session, so they are kept here.
   * @type {WeakMap<Agent, Message[]>}
   */
  #arriving = new WeakMap();

  /**
   * @param {Agent} agent
   * @param {Message} message
   */
  noteArriving(agent, message) {
    this.#arriving.set(agent, [...(this.#arriving.get(agent) ?? []), message]);
  }

  /**
   * Forgets the arriving messages, which the session has from now on unless they were rejected.
   * @param {Agent} agent
   */
  noteArrived(agent) {
    this.#arriving.delete(agent);
  }

  /**
   * Returns the user's words and the model's calls, in their order.
   * @param {Agent} agent
   * @returns {Entry[]}
   */
  of(agent) {
    return [...(agent.session?.deriveMessages() ?? []), ...(this.#arriving.get(agent) ?? [])].flatMap(entriesOf);
  }
}

/**
 * @param {Message} message
 * @returns {Entry[]}
 */
function entriesOf({ role, content, source }) {
  if (role === "user" && source.kind !== "plugin" && source.kind !== "tool") {
    return [{ said: content.map(({ text }) => text ?? "").join("\n") }];
  }
  const calls = content.filter(({ type }) => type === "tool-call");
  return calls.map((call) => ({ called: String(call.name), arguments: String(call.arguments).slice(0, LONGEST_ARGUMENTS) }));
}
