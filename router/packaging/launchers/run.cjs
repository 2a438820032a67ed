#!/usr/bin/env node
// The npm package's command, which runs the router's binary.

const { spawn } = require("node:child_process");
const { accessSync, constants } = require("node:fs");
const { binaryPath } = require("./binary-path.cjs");

/**
 * @param {unknown} error
 * @returns {never}
 */
function fail(error) {
  console.error(`tool-guardian: ${error instanceof Error ? error.message : error}`);
  process.exit(2);
}

/**
 * Runs the binary as a child, and ends as it ends.
 * @type {(binary: string, args: string[]) => void}
 */
function runAsChild(binary, args) {
  const child = spawn(binary, args, { stdio: "inherit" }).on("error", fail);
  for (const signal of /** @type {const} */ (["SIGINT", "SIGTERM", "SIGHUP"])) {
    // On Windows, Ctrl+C reaches the child by itself, and `kill` would give it no time to stop its servers.
    process.on(signal, () => process.platform === "win32" || child.kill(signal));
  }
  child.on("exit", (code, signal) => {
    if (signal) process.removeAllListeners(signal).kill(process.pid, signal);
    process.exitCode = code ?? 1;
  });
}

// `npx --package` leaves this behind. Each server that starts with npx would look for its command in our package.
delete process.env.npm_config_package;

try {
  const binary = binaryPath();
  const args = process.argv.slice(2);
  // If `execve` fails, Node aborts with a stack dump.
  accessSync(binary, constants.X_OK);
  // From Node 22.15 on, the binary can take this process's place.
  if (process.platform !== "win32" && "execve" in process && typeof process.execve === "function") {
    process.execve(binary, [binary, ...args], process.env);
  }
  runAsChild(binary, args);
} catch (error) {
  fail(error);
}
