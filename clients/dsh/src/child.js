// Runs the router as a child process, sends it requests, and starts it again after it has ended.

import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { binary, whyNotStarted } from "./binary.js";

const BRIDGE_VERSION = 1;
/** How long to wait before a restart. The index is the number of failures in a row. */
const RESTART_PAUSES_MS = [0, 0, 1_000, 5_000, 30_000];
/** If the router has run this long, its earlier failures no longer count. */
const HEALTHY_AFTER_MS = 60_000;
/** This applies to every request except a tool call, for which the router has its own timeout. */
const REQUEST_TIMEOUT_MS = 30_000;

/** @typedef {{resolve(result: any): void, reject(error: Error): void}} Waiter */

/** The router as the rest of the bundle sees it: one object, however often the process is restarted. */
export class Child {
  /** @type {RouterProcess | undefined} */
  #process;
  /** @type {Promise<unknown>} */
  #configured = Promise.resolve();
  #starts = 0;
  #failuresInARow = 0;
  #earliestRestart = 0;
  #lastFailure = "";
  #isStopped = false;

  /**
   * @param {() => object} settings Returns the current settings.
   * @param {(line: string) => void} warn Shows a line to the user.
   */
  constructor(settings, warn, timeoutMs = REQUEST_TIMEOUT_MS) {
    this.settings = settings;
    this.warn = warn;
    this.timeoutMs = timeoutMs;
  }

  get restarts() {
    return Math.max(0, this.#starts - 1);
  }

  /** Does nothing if the router is running, was stopped for good, or failed too recently. */
  start() {
    if (this.#process || this.#isStopped || Date.now() < this.#earliestRestart) return;
    const startedAt = Date.now();
    this.#starts += 1;
    this.#process = new RouterProcess((reason) => this.#onEnded(reason, Date.now() - startedAt));
    this.configure();
  }

  /** Sends the current settings. Later requests wait until the router has taken them. */
  configure() {
    const process = this.#process;
    if (!process) return;
    const request = process.request("configure", { settings: this.settings() }, { timeoutMs: this.timeoutMs });
    this.#configured = request.then(
      (answer) => this.#onConfigured(process, answer),
      (error) => process.end(error.message),
    );
  }

  /**
   * Sends a request, after starting the router if need be.
   * A request with a signal is a tool call, so it may take any time.
   * @param {string} method
   * @param {object} params
   * @param {AbortSignal} [signal]
   * @returns {Promise<any>}
   */
  async ask(method, params, signal) {
    this.start();
    await this.#configured;
    if (!this.#process) throw new Error(`Tool Guardian is not running, so nothing was sent: ${this.#lastFailure}`);
    return this.#process.request(method, params, signal ? { signal } : { timeoutMs: this.timeoutMs });
  }

  /**
   * Sends a request whose answer DSH can do without, and returns undefined if it fails.
   * If the router died during the request, it is sent once more, so this must not be used for a tool call.
   * @param {string} method
   * @param {object} params
   */
  async tryAsk(method, params) {
    const startsBefore = this.#starts;
    try {
      return await this.ask(method, params);
    } catch {
      const isRunning = this.#process !== undefined;
      const wasJustStarted = this.#starts > startsBefore;
      if (isRunning || wasJustStarted) return undefined;
      return this.ask(method, params).catch(() => undefined);
    }
  }

  async stop() {
    this.#isStopped = true;
    await this.#process?.close();
  }

  /**
   * @param {RouterProcess} process
   * @param {{version: number, problems: string[]}} answer
   */
  #onConfigured(process, { version, problems }) {
    if (version !== BRIDGE_VERSION) {
      process.end(`${binary()} does not fit this bundle. Update both.`);
      return;
    }
    this.#lastFailure = "";
    for (const problem of problems) this.warn(problem);
  }

  /**
   * @param {string} reason
   * @param {number} ranForMs
   */
  #onEnded(reason, ranForMs) {
    this.#process = undefined;
    if (ranForMs > HEALTHY_AFTER_MS) this.#failuresInARow = 0;
    this.#failuresInARow += 1;
    const pauseMs = RESTART_PAUSES_MS[Math.min(this.#failuresInARow, RESTART_PAUSES_MS.length - 1)];
    this.#earliestRestart = Date.now() + pauseMs;
    // A router that fails at every start would otherwise print the same warning again and again.
    if (reason !== this.#lastFailure && !this.#isStopped) {
      this.warn(`${reason} DSH's own tools go on, and it will be started again.`);
    }
    this.#lastFailure = reason;
  }
}

/** One run of the router's program, which speaks JSON-RPC on its standard input and output. */
class RouterProcess {
  /** @type {Map<number, Waiter>} */
  #waiting = new Map();
  #lastId = 0;
  #stderrTail = "";
  #hasEnded = false;

  /** @param {(reason: string) => void} onEnded */
  constructor(onEnded) {
    this.onEnded = onEnded;
    this.child = spawn(binary(), ["internal-bridge"], { stdio: "pipe", windowsHide: true });
    this.child.on("error", (error) => this.end(whyNotStarted(error)));
    this.child.on("exit", (code, signal) => {
      // "close" comes once all of standard error has been read. The router's servers may hold that pipe open, so the
      // wait for it is short.
      const report = () => this.end(this.#describeExit(code, signal));
      this.child.once("close", report);
      setTimeout(report, 100).unref();
    });
    // Writing to a router that has died fails. The handlers above report that.
    this.child.stdin.on("error", () => {});
    this.child.stderr.setEncoding("utf8").on("data", (text) => {
      this.#stderrTail = (this.#stderrTail + text).slice(-300);
    });
    createInterface({ input: this.child.stdout }).on("line", (line) => this.#receive(line));
  }

  /**
   * @param {string} method
   * @param {object} params
   * @param {{signal?: AbortSignal, timeoutMs?: number}} limits
   * @returns {Promise<any>}
   */
  async request(method, params, { signal, timeoutMs }) {
    signal?.throwIfAborted();
    const id = ++this.#lastId;
    const cancel = () => {
      this.#send({ method: "notifications/cancelled", params: { requestId: id } });
      this.#waiting.get(id)?.reject(new Error("The call was cancelled, and may have run."));
    };
    const timer = timeoutMs ? setTimeout(() => this.end("The router stopped answering."), timeoutMs) : undefined;
    signal?.addEventListener("abort", cancel);
    try {
      return await new Promise((resolve, reject) => {
        this.#waiting.set(id, { resolve, reject });
        this.#send({ id, method: `bridge/${method}`, params });
      });
    } finally {
      this.#waiting.delete(id);
      signal?.removeEventListener("abort", cancel);
      clearTimeout(timer);
    }
  }

  /**
   * Ends the process, and fails every request that still waits for it.
   * @param {string} reason
   */
  end(reason) {
    if (this.#hasEnded) return;
    this.#hasEnded = true;
    this.child.kill();
    setTimeout(() => this.child.kill("SIGKILL"), 5_000).unref();
    this.onEnded(reason);
    for (const waiter of this.#waiting.values()) waiter.reject(new Error(`${reason} A call in flight may have run.`));
  }

  /** Ends the process and waits for its exit, so that it has time to stop its servers. */
  async close() {
    const exited = new Promise((resolve) => this.child.once("exit", resolve).once("error", resolve));
    const isRunning = this.child.exitCode === null && this.child.signalCode === null;
    this.end("DSH is closing.");
    if (isRunning) await exited;
  }

  /**
   * @param {number | null} code
   * @param {string | null} signal
   */
  #describeExit(code, signal) {
    if (signal) return `The router ended (${signal}).`;
    return `The router ended (exit code ${code}). ${this.#stderrTail}`.trim();
  }

  /** @param {object} message */
  #send(message) {
    this.child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  }

  /** @param {string} line */
  #receive(line) {
    let message;
    try {
      message = JSON.parse(line);
    } catch {
      this.end(`${binary()} is not Tool Guardian 0.9 or later.`);
      return;
    }
    const isResponse = message?.method === undefined;
    const waiter = this.#waiting.get(message?.id);
    if (!isResponse || !waiter) return;
    if (message.error) waiter.reject(new Error(message.error.message));
    else waiter.resolve(message.result);
  }
}
