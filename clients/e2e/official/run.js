// Runs the official conformance suite against the router in both roles. Prints JSON, and exits 1 if a scored scenario
// fails.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, readdirSync } from "node:fs";
import { dirname, join, relative } from "node:path";

import { here, makeHome, serveHttp } from "../connect.js";

const SUITE = here("node_modules/@modelcontextprotocol/conformance");

/**
 * The scenarios that the suite scores for one role and revision.
 * @type {(role: string, revision: string) => string[]}
 */
function scored(role, revision) {
  const lines = readFileSync(join(SUITE, "requirements", `${revision}.yaml`), "utf8");
  const section = lines.split(`\n${role}:`)[1].split(/\n\w/)[0];
  return [...section.matchAll(/^\s*- (\S+)/gm)].map(([, name]) => name);
}

/** @type {(role: string, revision: string, backend: string) => Promise<{failed: string[]}>} */
async function run(role, revision, backend) {
  const fixture = { command: process.execPath, args: [here("official/fixture.js"), backend === "2026-07-28" ? "stateless" : ""] };
  const { home, remove } = makeHome({ fixture });
  const router = role === "server" ? await serveHttp(home, ["--mode", "native"]) : undefined;
  const target = router ? ["--url", router.url] : ["--command", `node ${relative(process.cwd(), here("official/client.js"))}`];
  const [results, env] = [join(home, "results"), { ...process.env, HOME: home }];
  const args = [join(SUITE, "dist/index.js"), role, ...target, "--requirements", revision, "-o", results];
  await once(spawn(process.execPath, args, { env, stdio: "ignore" }), "exit");
  await router?.stop();

  const files = readdirSync(results, { recursive: true, encoding: "utf8" }).filter((file) => file.endsWith("checks.json"));
  const names = scored(role, revision);
  const failed = names.filter((name) => {
    const file = files.find((file) => dirname(file).replace(/-\d{4}-\d\d-\d\dT.*/, "") === (router ? `server-${name}` : name));
    /** @type {{status: string, id: string, description: string}[]} */
    const checks = file ? JSON.parse(readFileSync(join(results, file), "utf8")) : [];
    const faults = checks.filter(({ status }) => status === "FAILURE" || status === "WARNING");
    faults.forEach(({ id, description }) => console.error(`${role} ${revision} ${name}: ${id}: ${description}`));
    return faults.length > 0 || checks.length === 0;
  });
  remove();
  return Object.assign({ role, revision, backend, scenarios: names.length }, { failed });
}

const outcomes = [
  await run("server", "2025-11-25", "2025-11-25"),
  await run("server", "2025-11-25", "2026-07-28"),
  await run("server", "2026-07-28", "2026-07-28"),
  await run("client", "2025-11-25", "2025-11-25"),
  await run("client", "2026-07-28", "2026-07-28"),
];
console.log(JSON.stringify(outcomes));
process.exitCode = Number(outcomes.some(({ failed }) => failed.length > 0));
