// The one router process: its requests, and starting it again when it has gone.

import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { binary, whyNotStarted } from "./binary.js";

const BRIDGE_VERSION = 1;
/** Before each start that follows failures in a row. */
const PAUSES_MS = [0, 0, 1_000, 5_000, 30_000];
const HEALTHY_AFTER_MS = 60_000;
/** For all but a tool's call, which has the router's own timeout. */
const PATIENCE_MS = 30_000;

/** @typedef {{resolve(result: any): void, reject(error: Error): void}} Waiter */

export class Child {
  /** @type {Process | undefined} */
  #process;
  /** @type {Promise<unknown>} */
  #configured = Promise.resolve();
  #starts = 0;
  #failures = 0;
  #nextStart = 0;
  #trouble = "";
  #isStopped = false;

  /**
   * @param {() => object} settings
   * @param {(line: string) => void} tell
   */
  constructor(settings, tell, patienceMs = PATIENCE_MS) {
    this.settings = settings;
    this.tell = tell;
    this.patienceMs = patienceMs;
  }

  get restarts() {
    return Math.max(0, this.#starts - 1);
  }

  start() {
    if (this.#process || this.#isStopped || Date.now() < this.#nextStart) return;
    const started = Date.now();
    this.#starts += 1;
    this.#process = new Process((why) => {
      this.#process = undefined;
      this.#failures = Date.now() - started > HEALTHY_AFTER_MS ? 1 : this.#failures + 1;
      this.#nextStart = Date.now() + PAUSES_MS[Math.min(this.#failures, PAUSES_MS.length - 1)];
      if (why !== this.#trouble && !this.#isStopped) this.tell(`${why} DSH's own tools go on, and it will be started again.`);
      this.#trouble = why;
    });
    this.configure();
  }

  configure() {
    const process = this.#process;
    if (!process) return;
    const check = (/** @type {{version: number, problems: string[]}} */ { version, problems }) => {
      if (version !== BRIDGE_VERSION) return process.end(`${binary()} does not fit this bundle. Update both.`);
      this.#trouble = "";
      problems.forEach((problem) => this.tell(problem));
    };
    const configuring = process.request("configure", { settings: this.settings() }, { patienceMs: this.patienceMs });
    this.#configured = configuring.then(check, (error) => process.end(error.message));
  }

  /**
   * A request with a signal is a call: it may take any time, and is never sent twice.
   * @param {string} method
   * @param {object} params
   * @param {AbortSignal} [signal]
   * @returns {Promise<any>}
   */
  async ask(method, params, signal) {
    this.start();
    await this.#configured;
    if (!this.#process) throw new Error(`Tool Guardian is not running, so nothing was sent: ${this.#trouble}`);
    return this.#process.request(method, params, signal ? { signal } : { patienceMs: this.patienceMs });
  }

  /**
   * For a question that DSH can do without. It is asked once more if the router died under it.
   * @param {string} method
   * @param {object} params
   */
  async tryAsk(method, params) {
    const starts = this.#starts;
    const again = () => (this.#process || this.#starts > starts ? undefined : this.ask(method, params));
    return this.ask(method, params).catch(again).catch(() => undefined);
  }

  async stop() {
    this.#isStopped = true;
    await this.#process?.close();
  }
}

class Process {
  /** @type {Map<number, Waiter>} */
  #waiting = new Map();
  #lastId = 0;
  #lastWords = "";
  #hasEnded = false;

  /** @param {(why: string) => void} ended */
  constructor(ended) {
    this.ended = ended;
    this.child = spawn(binary(), ["internal-bridge"], { stdio: "pipe", windowsHide: true });
    this.child.on("error", (error) => this.end(whyNotStarted(error)));
    this.child.on("exit", (code, signal) => {
      // Its servers may hold its pipes open, so the last words get only a moment.
      const report = () => this.end(`The router ended (${signal ?? `exit code ${code}`}). ${signal ? "" : this.#lastWords}`.trim());
      this.child.once("close", report);
      setTimeout(report, 100).unref();
    });
    this.child.stdin.on("error", () => {});
    this.child.stderr.setEncoding("utf8").on("data", (text) => (this.#lastWords = (this.#lastWords + text).slice(-300)));
    createInterface({ input: this.child.stdout }).on("line", (line) => this.#receive(line));
  }

  /**
   * @param {string} method
   * @param {object} params
   * @param {{signal?: AbortSignal, patienceMs?: number}} limits
   * @returns {Promise<any>}
   */
  async request(method, params, { signal, patienceMs }) {
    signal?.throwIfAborted();
    const id = ++this.#lastId;
    const cancel = () => {
      this.#send({ method: "notifications/cancelled", params: { requestId: id } });
      this.#waiting.get(id)?.reject(new Error("The call was cancelled, and may have run."));
    };
    const timer = patienceMs && setTimeout(() => this.end("The router stopped answering."), patienceMs);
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

  /** @param {string} why */
  end(why) {
    if (this.#hasEnded) return;
    this.#hasEnded = true;
    this.child.kill();
    setTimeout(() => this.child.kill("SIGKILL"), 5_000).unref();
    this.ended(why);
    this.#waiting.forEach(({ reject }) => reject(new Error(`${why} A call in flight may have run.`)));
  }

  /** The router stops its servers before it exits. */
  async close() {
    const exited = new Promise((resolve) => this.child.once("exit", resolve).once("error", resolve));
    const isRunning = this.child.exitCode === null && this.child.signalCode === null;
    this.end("DSH is closing.");
    if (isRunning) await exited;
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
      return this.end(`${binary()} is not Tool Guardian 0.9 or later.`);
    }
    const waiter = message?.method === undefined ? this.#waiting.get(message?.id) : undefined;
    if (message?.error) waiter?.reject(new Error(message.error.message));
    else waiter?.resolve(message.result);
  }
}
