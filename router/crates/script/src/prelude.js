// Gives a script its globals, and keeps its calls. The calls that a script makes are held back until it can only wait.
// So if it fails before that, none of them is sent.

/**
 * @typedef {object} Host
 * @property {(message: string) => void} send Takes a message of `protocol.rs`.
 * @property {(error: unknown) => void} fail Stops the script, whatever it catches.
 * @property {number} calls
 * @property {number} callsAtOnce
 * @property {number} outputChars
 *
 * @typedef {object} Request
 * @property {string} message
 * @property {Error} origin Its stack has the line that made the request.
 * @property {boolean} isAwaited
 * @property {(value: unknown) => void} resolve
 * @property {(error: Error) => void} reject
 */

/* exported start */

/** @type {(host: Host, script: () => Promise<unknown>) => {endTurn: () => boolean, answer: Function}} */
function start(host, script) {
  "use strict";
  const { parse, stringify } = JSON;
  /** @type {Request[]} A request's id is its index. */
  const requests = [];
  /** @type {WeakMap<object, Request>} */
  const requestOf = new WeakMap();
  /** @type {Map<number, () => void>} Their ids follow those of all possible requests. */
  const timers = new Map();
  /** @type {Map<unknown, unknown>} */
  const unhandledRejections = new Map();
  /** @type {WeakSet<object>} */
  const toolFunctions = new WeakSet();
  /** @type {Set<string>} */
  const missingFields = new Set();
  /** @type {{value: string | undefined, late_calls: number} | undefined} */
  let done;
  // Each counts requests: those made before this turn, those sent, and those answered.
  let earlier = 0, sent = 0, answered = 0;
  let lastTimer = host.calls, outputChars = 0;

  /** @type {(message: string, error?: Error) => never} */
  function stop(message, error = new Error()) {
    error.message = message;
    host.fail(error);
    throw error;
  }

  /** @type {(error: Error) => number | undefined} */
  const lineOf = (error) => Number(/script:(\d+)/.exec(error.stack ?? "")?.[1]) || undefined;

  // An integer that a number would round is a BigInt, and is written as the same digits.
  /** @type {(key: string, value: unknown, context?: {source?: string}) => unknown} */
  function keepBigInteger(_key, value, context) {
    const isRounded = typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source ?? "");
    return isRounded ? BigInt(context?.source ?? 0) : value;
  }
  JSON.parse = (text, reviver) => {
    if (!/\d{16}/.test(text)) return parse(text, reviver);
    return parse(text, function (key, value, ...context) {
      const exact = keepBigInteger(key, value, ...context);
      return reviver ? Reflect.apply(reviver, this, [key, exact, ...context]) : exact;
    });
  };
  const { rawJSON } = /** @type {JSON & {rawJSON: (text: string) => object}} */ (JSON);
  Object.assign(BigInt.prototype, { toJSON() { return rawJSON(String(this)); } });

  /** @type {(key: string, value: unknown) => unknown} JSON would have `{}` for each of these. */
  function asData(_key, value) {
    if (typeof value !== "object") return value;
    if (value instanceof Map) return Object.fromEntries(value);
    if (value instanceof Error) return String(value);
    return value instanceof Set || value instanceof Iterator ? [...value] : value;
  }

  /** @type {(key: string, value: unknown) => unknown} */
  function asArgument(key, value) {
    if (typeof value === "number" && !Number.isFinite(value)) throw new TypeError(`the argument ${key} is ${value}`);
    return asData(key, value);
  }

  /** @type {(key: string, value: unknown) => unknown} A sum that went wrong must not pass for null. */
  const asOutput = (key, value) => (typeof value === "number" && !Number.isFinite(value) ? String(value) : asData(key, value));

  /** @type {(value: unknown) => string} */
  function textOf(value) {
    if (value instanceof Error) return `${value} (line ${lineOf(value) ?? "unknown"})`.toWellFormed();
    return (typeof value === "object" ? stringify(value, asOutput) : String(value)).toWellFormed();
  }

  /** @type {(values: unknown[]) => string} */
  function output(values) {
    const text = values.map(textOf).join(" ");
    outputChars += text.length + 1;
    if (outputChars > host.outputChars) stop(`it logs and returns more than ${host.outputChars} characters, which is the limit.`);
    return text;
  }

  /** @type {(promise: object) => never} */
  function stopAtUseOf(promise) {
    const origin = requestOf.get(promise)?.origin;
    stop("await is missing: a promise is used as if it were its value. For a list, use await Promise.all(…).", origin);
  }

  // These would take each promise for true, and none of them can wait.
  for (const name of /** @type {const} */ (["filter", "find", "findIndex", "some", "every", "sort"])) {
    const method = Array.prototype[name];
    Object.defineProperty(Array.prototype, name, {
      /** @type {(callback: any, ...rest: unknown[]) => unknown} */
      value(callback, ...rest) {
        if (callback?.[Symbol.toStringTag] !== "AsyncFunction") return Reflect.apply(method, this, [callback, ...rest]);
        stop(`await is missing: ${name} cannot wait for an async function. Get the answers first, with await Promise.all(list.map(…)).`);
      },
    });
  }

  // Whatever a promise does not have, its value may have. JavaScript would give undefined in silence.
  Object.setPrototypeOf(Promise.prototype, new Proxy({}, {
    get(target, key, promise) {
      if (key in target) return Reflect.get(target, key, promise);
      stopAtUseOf(promise);
    },
  }));

  /** @extends {Promise<unknown>} Unlike a plain promise, it notices an `await`. */
  class Call extends Promise {
    static get [Symbol.species]() {
      return Promise;
    }

    /** @param {(id: number, line: number | undefined) => string} message */
    constructor(message) {
      const origin = new Error();
      if (requests.length >= host.calls) stop(`it makes more than ${host.calls} calls, which is the limit.`);
      const { promise, resolve, reject } = Promise.withResolvers();
      super((settle) => settle(promise));
      const request = { message: message(requests.length, lineOf(origin)), origin, isAwaited: false, resolve, reject };
      requests.push(request);
      requestOf.set(this, request);
      // A spread reads only what the promise itself has.
      Object.defineProperty(this, "value", { enumerable: true, get: () => stopAtUseOf(this) });
    }

    /** @type {Promise<unknown>["then"]} */
    then(onValue, onError) {
      Object.assign(requestOf.get(this) ?? {}, { isAwaited: true });
      return super.then(onValue, onError);
    }
  }

  /** @type {(names: string[], given: unknown[]) => Call} One name is a tool's, and of several the first is a server's. */
  function callTool(names, given) {
    const written = stringify(given[0] ?? {}, asArgument);
    // The router refuses arguments without names, and can say what the names are.
    const args = given.length <= 1 && written?.startsWith("{") ? written : "null";
    const [server, tool] = names.length > 1 ? [names[0], names.slice(1).join(".")] : [undefined, names[0]];
    const call = { server, tool, is_timed_by_others: earlier > answered };
    return new Call((id, line) => `{"call":${stringify({ id, line, ...call }).slice(0, -1)},"args":${args}}}`);
  }

  /** @type {(names: string[]) => object} The router resolves the names, so any name leads on. */
  function toolsUnder(names) {
    const proxy = new Proxy(() => {}, {
      get(target, key) {
        const isOfFunction = typeof key === "symbol" || (names.length > 1 && key in target);
        if (isOfFunction || ["then", "toJSON", "toString", "valueOf"].includes(key)) return Reflect.get(target, key);
        return toolsUnder([...names, key.toWellFormed()]);
      },
      apply(_target, _this, given) {
        if (names.length === 0) throw new TypeError("tools is no function; write tools.SERVER.TOOL({…})");
        return callTool(names, given);
      },
      ownKeys: () => stop("a script cannot list the tools. Look them up before you write it."),
    });
    toolFunctions.add(proxy);
    return proxy;
  }

  /**
   * Parses a result, and notes each field that the code reads from it and that occurs nowhere in it. A guessed name
   * would otherwise give NaN or an empty list in silence.
   * @type {(text: string) => unknown}
   */
  function watched(text) {
    const checked = new Set(["then", "toJSON"]);
    /** @type {ProxyHandler<object>} */
    const handler = {
      get(target, key, receiver) {
        if (typeof key === "string" && !(key in target) && !checked.has(key)) {
          checked.add(key);
          if (/^\D/.test(key) && String(script).includes(key) && !text.includes(stringify(key))) missingFields.add(key);
        }
        return Reflect.get(target, key, receiver);
      },
    };
    const prototype = new Proxy({}, handler);
    const values = [JSON.parse(text)];
    // A mistake shows in the first rows too, and watching all would slow a big result down.
    for (const value of values) {
      if (typeof value !== "object" || value === null) continue;
      const isArray = Array.isArray(value);
      if (values.length < 2000) values.push(...(isArray ? value.slice(0, 50) : Object.values(value).slice(0, 200)));
      if (!isArray) Object.setPrototypeOf(value, prototype);
    }
    return values[0];
  }

  /** @type {(...values: unknown[]) => void} */
  const log = (...values) => host.send(stringify({ log: output(values) }));
  const globals = {
    tools: toolsUnder([]),
    /** @type {(name: unknown) => Call} */
    result: (name) => new Call((id) => stringify({ read: { id, name: textOf(name) } })),
    console: { log, info: log, warn: log, error: log, debug: log, table: log, dir: log },
    /** @type {(callback: Function, ms: unknown, ...given: unknown[]) => number} */
    setTimeout(callback, ms, ...given) {
      const id = ++lastTimer;
      if (id > 3 * host.calls) stop(`it sets more than ${2 * host.calls} timers, which is the limit.`);
      timers.set(id, () => callback(...given));
      host.send(stringify({ wait: { id, ms: Math.max(0, Math.min(Math.round(Number(ms) || 0), 2 ** 31)) } }));
      return id;
    },
    /** @type {(id: number) => void} */
    clearTimeout: (id) => void timers.delete(id),
    /** `source.rs` marks lines with it. */
    $line: 0,
    /** @type {(promise: unknown, reason: unknown, isHandled: boolean) => unknown} `interpreter.rs` calls it. */
    $noteRejection: (promise, reason, isHandled) =>
      isHandled ? unhandledRejections.delete(promise) : unhandledRejections.set(promise, reason),
  };
  Object.assign(globalThis, globals);

  /** @type {(reason: unknown) => void} */
  function fail(reason) {
    host.fail(reason instanceof Error || reason === null ? reason : new Error(textOf(reason)));
  }

  // A script that only defines a function means it to be run.
  async function valueOfScript() {
    const value = await script();
    /** @type {unknown} `source.rs` sets it. */
    const main = value ?? Reflect.get(globalThis, "$main")?.();
    if (typeof main !== "function" || toolFunctions.has(main) || requests.length > 0) return value;
    const [, parameter] = /^(?:async\s*)?(?:function\b[^(]*)?\(?\s*(\{|\w*)/.exec(String(main)) ?? [];
    if (parameter === "tools") return main(globals.tools, globals.result);
    return main.length === 0 || ["{", "ctx", "context", "env"].includes(parameter) ? main(main.length ? globals : undefined) : value;
  }

  valueOfScript()
    .then((value) => {
      const forgotten = requests.find((request, id) => id >= earlier || !request.isAwaited);
      const advice = "Await it, or the function that makes it. For a list, use for…of or await Promise.all(list.map(…)).";
      if (forgotten) stop(`await is missing: the script ends without waiting for this call. ${advice}`, forgotten.origin);
      done = { value: value === undefined ? undefined : output([value]), late_calls: requests.length - answered };
    })
    .catch(fail);

  return {
    /** Sends the calls that may go out now. Returns false if the script has ended. */
    endTurn() {
      earlier = requests.length;
      for (; sent < requests.length && sent - answered < host.callsAtOnce; sent++) {
        host.send(requests[sent].message);
        requests[sent].message = "";
      }
      if (sent > answered || (!done && timers.size > 0)) return true;
      if (unhandledRejections.size > 0) fail(unhandledRejections.values().next().value);
      else if (done) host.send(stringify({ done: { ...done, missing_fields: [...missingFields] } }));
      else stop("it waits for a promise that nothing will settle.");
      return false;
    },

    /** @type {(id: number, isOk: boolean, value: string) => void} */
    answer(id, isOk, value) {
      const [request, timer] = [requests[id], timers.get(id)];
      timers.delete(id);
      if (timer) Promise.resolve().then(timer).catch(fail);
      if (!request) return;
      answered++;
      if (isOk) return request.resolve(watched(value));
      request.reject(Object.assign(request.origin, { message: parse(value) }));
    },
  };
}
