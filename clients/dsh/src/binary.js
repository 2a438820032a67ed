/** Returns the path of the router's program, or the name under which it is found on PATH. */
export function binary() {
  return process.env.TOOL_GUARDIAN_BIN || "tool-guardian";
}

/**
 * Turns the error from starting the router into advice for the user.
 * @param {Error} error
 */
export function whyNotStarted(error) {
  const cause = "code" in error && error.code === "ENOENT" ? "was not found" : `cannot be run (${error.message})`;
  return `${binary()} ${cause}. Install Tool Guardian, or set TOOL_GUARDIAN_BIN to its path.`;
}
