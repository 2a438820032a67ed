/** The router's program, by path or by its name on PATH. */
export function binary() {
  return process.env.TOOL_GUARDIAN_BIN || "tool-guardian";
}

/** @param {Error} error from starting it */
export function whyNotStarted(error) {
  const cause = "code" in error && error.code === "ENOENT" ? "was not found" : `cannot be run (${error.message})`;
  return `${binary()} ${cause}. Install Tool Guardian, or set TOOL_GUARDIAN_BIN to its path.`;
}
