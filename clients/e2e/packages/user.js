// A new user's machine: an empty home outside the checkout, with Node and Python on PATH, and no Rust.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdirSync, readFileSync, readdirSync, readlinkSync, symlinkSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { promisify } from "node:util";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

import { here, makeHome, server } from "../connect.js";

export const PACKAGES = here("../../target/packages");

/**
 * Returns the path of the one package whose file name matches.
 * @param {RegExp} pattern
 */
export function packageFile(pattern) {
  const names = readdirSync(PACKAGES).filter((name) => pattern.test(name));
  assert.equal(names.length, 1, `${pattern} in ${PACKAGES}; run .ci/package`);
  return join(PACKAGES, names[0]);
}

/** @param {string} folder */
export function assertHasLicences(folder) {
  assert.match(readFileSync(join(folder, "LICENSE"), "utf8"), /^MIT License/);
  const notices = readFileSync(join(folder, "THIRD-PARTY-NOTICES.txt"), "utf8");
  for (const part of [/^tokio \d/m, /quickjs\/LICENSE/, /aws-lc\/LICENSE/, /Apache License/, /@playwright\/mcp/]) {
    assert.match(notices, part);
  }
}

/** @typedef {{command: string, args?: string[]}} Entry */

export class User {
  /**
   * The router's config has the real everything server.
   * @param {import("node:test").TestContext} t
   * @param {string} node The Node that this user has.
   */
  constructor(t, node = process.execPath) {
    const { home, remove } = makeHome({ everything: server("everything") });
    t.after(remove);
    this.home = home;
    const programs = this.path("programs");
    mkdirSync(programs);
    symlinkSync(node, join(programs, "node"));
    for (const name of ["npm", "npx"]) symlinkSync(join(dirname(node), name), join(programs, name));
    for (const name of ["uv", "uvx"]) symlinkSync(here(`../../target/uv/bin/${name}`), join(programs, name));
    /** @type {Record<string, string>} */
    this.env = {
      HOME: home,
      PATH: `${home}/.local/bin:${programs}:/usr/bin:/bin`,
      UV_OFFLINE: "1",
      npm_config_audit: "false",
      npm_config_prefix: this.path(".local"),
      npm_config_update_notifier: "false",
    };
  }

  /** @param {string} relative */
  path(relative) {
    return join(this.home, relative);
  }

  /** @type {(relative: string, value: object) => void} */
  writeJson(relative, value) {
    mkdirSync(dirname(this.path(relative)), { recursive: true });
    writeFileSync(this.path(relative), JSON.stringify(value));
  }

  /**
   * Runs a command that must succeed, and returns its standard output.
   * @param {string[]} words
   */
  async run(...words) {
    const [command, ...args] = words;
    return (await promisify(execFile)(command, args, { cwd: this.home, env: this.env })).stdout;
  }

  /**
   * Starts the router as a client would, and has it call the real server. Returns the programs that ran between the
   * client and that server.
   * @param {Entry} entry
   */
  async callThrough({ command, args }) {
    const client = new Client({ name: "e2e", version: "1" });
    const transport = new StdioClientTransport({ command, args, cwd: this.home, env: this.env, stderr: "ignore" });
    await client.connect(transport);
    try {
      const sum = { server: "everything", tool: "get-sum", args: { a: 2, b: 3 } };
      const result = await client.callTool({ name: "call_tool", arguments: sum });
      assert.match(JSON.stringify(result.content), /The sum of 2 and 3 is 5/);
      return programsDownToRouter(transport.pid ?? 0);
    } finally {
      await client.close();
    }
  }

  /**
   * Runs the demo and a real call with this command line, and returns what `callThrough` does.
   * @param {string[]} words
   */
  async tryRouter(...words) {
    assert.match(await this.run(...words, "--selftest", "--demo"), /The router saves 13,\d+ tokens/);
    return this.callThrough({ command: words[0], args: words.slice(1) });
  }

  /**
   * Moves the real server from Cursor's config behind the router, and returns the entry that was written.
   * @param {string[]} words
   * @returns {Promise<Entry>}
   */
  async install(...words) {
    this.writeJson(".tool-guardian/mcp.json", {});
    this.writeJson(".cursor/mcp.json", { mcpServers: { everything: server("everything") } });
    await this.run(...words, "install", "--host", "cursor", "--mode", "router", "--yes");
    return JSON.parse(readFileSync(this.path(".cursor/mcp.json"), "utf8")).mcpServers["tool-guardian"];
  }
}

/** @type {(pid: number) => string[]} */
function programsDownToRouter(pid) {
  const program = basename(readlinkSync(`/proc/${pid}/exe`));
  if (program === "tool-guardian") return [program];
  const childrenOf = (/** @type {string} */ task) => readFileSync(`/proc/${pid}/task/${task}/children`, "utf8");
  const [child] = readdirSync(`/proc/${pid}/task`).map(childrenOf).join("").split(" ");
  return child ? [program, ...programsDownToRouter(Number(child))] : [program];
}
