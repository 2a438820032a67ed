import { existsSync, realpathSync } from "node:fs";
import { createRequire } from "node:module";
import { delimiter, join } from "node:path";

const COMMAND = "tool-guardian";

/** Returns the path of the router's program, or the name under which it is found on PATH. */
export function binary() {
  return process.env.TOOL_GUARDIAN_BIN || inNpmPackage(import.meta.url) || behindNpmCommand() || COMMAND;
}

/** The command that npm puts on PATH is a Node script, which Windows cannot start, and which may stay running. */
function behindNpmCommand() {
  const commands = (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, COMMAND));
  const command = commands.find(existsSync);
  return command && inNpmPackage(realpathSync(command));
}

/**
 * Returns the binary of the npm package that a module at `place` would load, if there is one.
 * @param {string} place
 * @returns {string | undefined}
 */
function inNpmPackage(place) {
  try {
    return createRequire(place)("tool-guardian-rs").binaryPath();
  } catch {
    return undefined;
  }
}

/**
 * Turns the error from starting the router into advice for the user.
 * @param {Error} error
 */
export function whyNotStarted(error) {
  const cause = "code" in error && error.code === "ENOENT" ? "was not found" : `cannot be run (${error.message})`;
  return `${binary()} ${cause}. Install Tool Guardian, or set TOOL_GUARDIAN_BIN to its path.`;
}
