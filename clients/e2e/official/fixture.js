// This server runs behind the router while the official suite tests the router. With the argument `stateless` it speaks
// only revision 2026-07-28, and otherwise only 2025-11-25.

import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

import { fixedResults, prompts, resources, rounds, text } from "./offerings.js";

/** @typedef {import("./offerings.js").Json} Json */

const isStateless = process.argv[2] === "stateless";
const META_PREFIX = "io.modelcontextprotocol/";
const capabilities = {
  tools: { listChanged: true },
  prompts: { listChanged: true },
  resources: { listChanged: true, subscribe: true },
  completions: {},
  logging: {},
};
/** @type {Map<string, (answer: Json) => void>} */
const waiting = new Map();
/** @type {{addedTools: string[], subscriptionId?: string | number}} */
const state = { addedTools: [] };

/** @type {(message: Json) => void} */
const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
/** @type {(method: string, params?: Json) => void} */
const notify = (method, params) => send({ method: `notifications/${method}`, params });
/**
 * Sends a notification that, in revision 2026-07-28, has to name the subscription which it belongs to.
 * @type {(method: string, params?: Json) => void}
 */
const announce = (method, params) =>
  notify(method, isStateless ? { ...params, _meta: { [`${META_PREFIX}subscriptionId`]: state.subscriptionId } } : params);
/** @type {(name: string) => Json} */
const described = (name) => ({ name, description: `For the scenario that calls ${name}.` });

/** @type {(step: (share: number) => void) => Promise<void>} */
async function inThreeSteps(step) {
  for (const share of [0, 50, 100]) {
    step(share);
    await sleep(50);
  }
}

/**
 * What each of these tools does before it answers.
 * @type {Record<string, (meta: Json) => unknown>}
 */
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
 * Asks the client the questions of a tool or prompt, if it has any.
 * Returns an input-required result, or nothing once every question is answered.
 * @type {(params: Json) => Promise<Json | undefined>}
 */
async function ask(params) {
  if (isStateless) return nextInputRequest(params);
  for (const round of rounds[params.name] ?? []) {
    // As in the stateless form, a round goes out at once, and it is enough that the client can answer part of it.
    const answers = await Promise.all(Object.values(round).map(request));
    if (answers.every(({ error }) => error)) throw answers[0].error;
  }
}

/** @type {(question: Json) => Promise<Json>} */
function request(question) {
  const id = crypto.randomUUID();
  send({ id, ...question });
  return new Promise((resolve) => waiting.set(id, resolve));
}

/**
 * A stateless server cannot send requests. It returns each round of questions as a result, and the client repeats its
 * request with the answers and with `requestState`, which says what round they belong to.
 * @type {(params: Json) => Json | undefined}
 */
function nextInputRequest({ name, inputResponses, requestState, _meta }) {
  const allRounds = rounds[name] ?? [];
  const currentRound = requestState === undefined ? 0 : ["round 1", "round 2"].indexOf(requestState);
  if (currentRound < 0) throw { code: -32602, message: "The requestState was altered." };
  /** @type {(question: {method: string}) => string} */
  const capability = ({ method }) => method.split("/")[0];
  for (let round = currentRound; round < allRounds.length; round += 1) {
    const questions = Object.entries(allRounds[round]);
    const supported = questions.filter(([, question]) => _meta[`${META_PREFIX}clientCapabilities`][capability(question)]);
    if (supported.length === 0) {
      const requiredCapabilities = Object.fromEntries(questions.map(([, question]) => [capability(question), {}]));
      throw { code: -32021, message: "The client lacks a capability.", data: { requiredCapabilities } };
    }
    const areAllAnswered = supported.every(([key]) => inputResponses?.[key] instanceof Object);
    if (!areAllAnswered) {
      const inputRequests = Object.fromEntries(supported);
      return { resultType: "input_required", inputRequests, requestState: `round ${round + 1}` };
    }
  }
}

/** @type {Record<string, (params: Json) => Json | Promise<Json>>} */
const handlers = {
  "tools/list": () => {
    const names = [fixedResults, actions, rounds].flatMap(Object.keys).concat(state.addedTools);
    return { tools: names.map((name) => ({ ...described(name), inputSchema: { type: "object" } })) };
  },
  "tools/call": async (params) => {
    await actions[params.name]?.(params._meta);
    return (await ask(params)) ?? fixedResults[params.name] ?? { content: [text("Done: state-ok")] };
  },
  "prompts/list": () => ({ prompts: Object.keys(prompts).map(described) }),
  "prompts/get": async (params) => {
    const inputRequest = await ask(params);
    if (inputRequest) return inputRequest;
    const contents = prompts[params.name](params.arguments);
    return { messages: contents.map((content) => ({ role: "user", content })) };
  },
  "resources/list": () => ({ resources: Object.keys(resources).map((uri) => ({ uri, ...described(uri) })) }),
  "resources/templates/list": () => ({
    resourceTemplates: [{ uriTemplate: "test://template/{id}/data", name: "data" }],
  }),
  "resources/read": ({ uri }) => {
    if (resources[uri]) return { contents: [{ uri, ...resources[uri] }] };
    if (uri.startsWith("test://template/")) return { contents: [{ uri, text: `The data at ${uri}` }] };
    throw { code: -32602, message: "No such resource." };
  },
  "resources/subscribe": () => ({}),
  "resources/unsubscribe": () => ({}),
  "completion/complete": () => ({ completion: { values: [] } }),
  "logging/setLevel": () => ({}),
};
if (isStateless) {
  handlers["server/discover"] = () => ({ supportedVersions: ["2026-07-28"], capabilities });
} else {
  const serverInfo = { name: "fixture", version: "1" };
  handlers.initialize = () => ({ protocolVersion: "2025-11-25", capabilities, serverInfo });
}

createInterface({ input: process.stdin }).on("line", async (line) => {
  const { id, method, params, ...answer } = JSON.parse(line);
  if (method === undefined) return waiting.get(id)?.(answer);
  if (id === undefined) return;
  if (method === "subscriptions/listen") {
    state.subscriptionId = id;
    return announce("subscriptions/acknowledged", { notifications: params.notifications });
  }
  try {
    if (!handlers[method]) throw { code: -32601, message: "Method not found" };
    send({ id, result: await handlers[method](params) });
  } catch (error) {
    send({ id, error });
  }
});
