// Runs the official conformance suite against the router in both roles. Prints JSON, and exits 1 if a scored scenario
// fails that could pass, or passes that is listed as unable to.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, readdirSync } from "node:fs";
import { dirname, join, relative } from "node:path";

import { here, makeHome, serveHttp } from "../connect.js";

const SUITE = here("node_modules/@modelcontextprotocol/conformance");

/**
 * The scenarios of revision 2026-07-28 that no router can pass in front of an older server, each with the reason.
 * @type {Record<string, string>}
 */
const BEYOND_AN_OLDER_SERVER = {
  "input-required-result-basic-elicitation":
    "It wants the question under the key `user_name`. An older server's questions have no keys, so the router numbers them.",
  "input-required-result-ignore-extra-params":
    "It sends an answer under that key before any question, and wants a final result. The router cannot tell what it answers.",
};

/**
 * Returns the names of the scenarios that the suite scores for one role and revision.
 * @type {(role: string, revision: string) => string[]}
 */
function scored(role, revision) {
  const yaml = readFileSync(join(SUITE, "requirements", `${revision}.yaml`), "utf8");
  // The role's list runs from its own key to the next key that is not indented.
  const [, afterKey] = yaml.split(`\n${role}:`);
  const [list] = afterKey.split(/\n\w/);
  return [...list.matchAll(/^\s*- (\S+)/gm)].map(([, name]) => name);
}

/**
 * Returns the checks that the suite recorded for a scenario, in a folder named for it and for the time of the run.
 * @type {(results: string, scenario: string) => {status: string, id: string, description: string}[]}
 */
function recordedChecks(results, scenario) {
  for (const file of readdirSync(results, { recursive: true, encoding: "utf8" })) {
    const folderWithoutTime = dirname(file).replace(/-\d{4}-\d\d-\d\dT.*/, "");
    if (file.endsWith("checks.json") && folderWithoutTime === scenario) {
      return JSON.parse(readFileSync(join(results, file), "utf8"));
    }
  }
  return [];
}

/**
 * Tests the router as a "server" or a "client" of one revision. `backend` is the revision of the server behind it.
 * @param {string} role
 * @param {string} revision
 * @param {string} backend
 */
async function run(role, revision, backend) {
  const fixtureArgs = [here("official/fixture.js"), backend === "2026-07-28" ? "stateless" : ""];
  const { home, remove } = makeHome({ fixture: { command: process.execPath, args: fixtureArgs } });
  const router = role === "server" ? await serveHttp(home, ["--mode", "native"]) : undefined;
  const clientCommand = `node ${relative(process.cwd(), here("official/client.js"))}`;
  const target = router ? ["--url", router.url] : ["--command", clientCommand];
  const results = join(home, "results");
  const args = [join(SUITE, "dist/index.js"), role, ...target, "--requirements", revision, "-o", results];
  await once(spawn(process.execPath, args, { env: { ...process.env, HOME: home }, stdio: "ignore" }), "exit");
  await router?.stop();

  const names = scored(role, revision);
  const failed = [];
  for (const name of names) {
    const checks = recordedChecks(results, role === "server" ? `server-${name}` : name);
    const faults = checks.filter(({ status }) => status === "FAILURE" || status === "WARNING");
    for (const { id, description } of faults) console.error(`${role} ${revision} ${name}: ${id}: ${description}`);
    // A scenario without any check did not run, which is no pass.
    if (faults.length > 0 || checks.length === 0) failed.push(name);
  }
  remove();
  const cannotPass = role === "server" && revision > backend ? BEYOND_AN_OLDER_SERVER : {};
  return { role, revision, backend, scenarios: names, failed, cannotPass };
}

const outcomes = [
  await run("server", "2025-11-25", "2025-11-25"),
  await run("server", "2025-11-25", "2026-07-28"),
  await run("server", "2026-07-28", "2026-07-28"),
  await run("server", "2026-07-28", "2025-11-25"),
  await run("client", "2025-11-25", "2025-11-25"),
  await run("client", "2026-07-28", "2026-07-28"),
];
console.log(JSON.stringify(outcomes));
process.exitCode = outcomes.some(({ failed, cannotPass }) => failed.join() !== Object.keys(cannotPass).join()) ? 1 : 0;
