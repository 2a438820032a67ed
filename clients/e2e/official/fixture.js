// The server behind the router while the official suite tests it. With `stateless` it speaks 2026-07-28 alone, and
// otherwise 2025-11-25 alone.

import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

import { fixedResults, prompts, resources, rounds, text } from "./offerings.js";

/** @typedef {import("./offerings.js").Json} Json */

const isStateless = process.argv[2] === "stateless";
const KEY = "io.modelcontextprotocol/";
const capabilities = {
  tools: { listChanged: true },
  prompts: { listChanged: true },
  resources: { listChanged: true, subscribe: true },
  completions: {},
  logging: {},
};
/** @type {Map<string, (answer: Json) => void>} */
const waiting = new Map();
/** @type {{addedTools: string[], listener?: string | number}} */
const state = { addedTools: [] };

/** @type {(message: Json) => void} */
const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
/** @type {(method: string, params?: Json) => void} */
const notify = (method, params) => send({ method: `notifications/${method}`, params });
/** @type {(method: string, params?: Json) => void} */
const announce = (method, params) =>
  notify(method, isStateless ? { ...params, _meta: { [`${KEY}subscriptionId`]: state.listener } } : params);
/** @type {(name: string) => Json} */
const described = (name) => ({ name, description: `For the scenario that calls ${name}.` });

/** @type {(step: (share: number) => void) => Promise<void>} */
async function inThreeSteps(step) {
  for (const share of [0, 50, 100]) {
    step(share);
    await sleep(50);
  }
}

/** @type {Record<string, (meta: Json) => unknown>} */
const actions = {
  test_tool_with_logging: () => inThreeSteps((data) => notify("message", { level: "info", data })),
  test_logging_tool: () => notify("message", { level: "info", data: "Only for a client that asked." }),
  test_tool_with_progress: ({ progressToken }) =>
    inThreeSteps((progress) => notify("progress", { progressToken, progress, total: 100 })),
  test_trigger_prompt_change: () => announce("prompts/list_changed"),
  test_trigger_tool_change: () => {
    state.addedTools.push(`added_${state.addedTools.length}`);
    announce("tools/list_changed");
  },
};

/**
 * Gives an input-required result, or nothing once every question is answered.
 * @type {(params: Json) => Promise<Json | undefined>}
 */
async function ask({ name, inputResponses, requestState, _meta }) {
  const all = rounds[name] ?? [];
  if (!isStateless) {
    for (const question of all.flatMap(Object.values)) {
      const id = crypto.randomUUID();
      send({ id, ...question });
      const { error } = await new Promise((resolve) => waiting.set(id, resolve));
      if (error) throw error;
    }
    return;
  }
  let round = requestState === undefined ? 0 : ["round 1", "round 2"].indexOf(requestState);
  if (round < 0) throw { code: -32602, message: "The requestState was altered." };
  /** @type {(question: {method: string}) => string} */
  const capability = ({ method }) => method.split("/")[0];
  for (; round < all.length; round += 1) {
    const asked = Object.entries(all[round]);
    const served = asked.filter(([, question]) => _meta[`${KEY}clientCapabilities`][capability(question)]);
    if (served.length === 0) {
      const requiredCapabilities = Object.fromEntries(asked.map(([, question]) => [capability(question), {}]));
      throw { code: -32021, message: "The client lacks a capability.", data: { requiredCapabilities } };
    }
    if (served.some(([key]) => !(inputResponses?.[key] instanceof Object))) {
      return { resultType: "input_required", inputRequests: Object.fromEntries(served), requestState: `round ${round + 1}` };
    }
  }
}

/** @type {Record<string, (params: Json) => Json | Promise<Json>>} */
const handlers = {
  [isStateless ? "server/discover" : "initialize"]: () =>
    isStateless
      ? { supportedVersions: ["2026-07-28"], capabilities }
      : { protocolVersion: "2025-11-25", capabilities, serverInfo: { name: "fixture", version: "1" } },
  "tools/list": () => {
    const names = [fixedResults, actions, rounds].flatMap(Object.keys).concat(state.addedTools);
    return { tools: names.map((name) => ({ ...described(name), inputSchema: { type: "object" } })) };
  },
  "tools/call": async (params) => {
    await actions[params.name]?.(params._meta);
    return (await ask(params)) ?? fixedResults[params.name] ?? { content: [text("Done: state-ok")] };
  },
  "prompts/list": () => ({ prompts: Object.keys(prompts).map(described) }),
  "prompts/get": async (params) =>
    (await ask(params)) ?? { messages: prompts[params.name](params.arguments).map((content) => ({ role: "user", content })) },
  "resources/list": () => ({ resources: Object.keys(resources).map((uri) => ({ uri, ...described(uri) })) }),
  "resources/templates/list": () => ({ resourceTemplates: [{ uriTemplate: "test://template/{id}/data", name: "data" }] }),
  "resources/read": ({ uri }) => {
    const content = resources[uri] ?? (uri.startsWith("test://template/") && { text: `The data at ${uri}` });
    if (!content) throw { code: -32602, message: "No such resource." };
    return { contents: [{ uri, ...content }] };
  },
  "completion/complete": () => ({ completion: { values: [] } }),
  ...Object.fromEntries(["resources/subscribe", "resources/unsubscribe", "logging/setLevel"].map((name) => [name, () => ({})])),
};

createInterface({ input: process.stdin }).on("line", async (line) => {
  const { id, method, params, ...answer } = JSON.parse(line);
  if (method === undefined) return waiting.get(id)?.(answer);
  if (id === undefined) return;
  if (method === "subscriptions/listen") {
    state.listener = id;
    return announce("subscriptions/acknowledged", { notifications: params.notifications });
  }
  try {
    if (!handlers[method]) throw { code: -32601, message: "Method not found" };
    send({ id, result: await handlers[method](params) });
  } catch (error) {
    send({ id, error });
  }
});
