// `npm run setup`: finds the binary, offers to import the user's servers, and runs the doctor.

import { spawnSync } from "node:child_process";
import { binary, whyNotStarted } from "./binary.js";

/**
 * Runs the router in the folder where the user ran npm, and returns its exit code.
 * @param {string[]} args
 */
function run(args) {
  const { status, error } = spawnSync(binary(), args, { stdio: "inherit", cwd: process.env.INIT_CWD });
  if (error) {
    console.error(whyNotStarted(error));
    process.exit(2);
  }
  return status ?? 1;
}

if (run(["--version"]) !== 0) {
  console.error(`${binary()} is not Tool Guardian 0.9 or later. Set TOOL_GUARDIAN_BIN to that program.`);
  process.exit(2);
}
const flags = process.argv.slice(2);
if (process.stdin.isTTY || flags.includes("--yes")) {
  run(["setup", "import", ...flags]);
} else {
  console.log("There is no terminal to ask on. To import your clients' servers: npm run setup -- --yes");
}
process.exitCode = run(["doctor"]);
