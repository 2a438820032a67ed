// The real filesystem, git and fetch servers in a sandbox, as npx and uvx download and start them.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { delimiter, join } from "node:path";
import { after, before, test } from "node:test";
import { pathToFileURL } from "node:url";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { ListRootsRequestSchema } from "@modelcontextprotocol/sdk/types.js";

import { command, here, makeHome } from "./connect.js";

const { home, remove } = makeHome({});
const path = (name) => join(home, name);
const client = new Client({ name: "e2e", version: "1" }, { capabilities: { roots: {} } });
const visited = [];
const [open, closed, socket] = [0, 1, 2].map(() =>
  createServer((request, response) => {
    visited.push(request.url);
    response.setHeader("content-type", "text/plain").end("a page");
  }),
);
const port = (listener) => listener.address().port;

// This server only tries things, and says which worked.
const ATTEMPTS = `
import ctypes, os, socket, sys
def attempt(name, action):
    try:
        action()
        print("WORKED", name, file=sys.stderr)
    except OSError:
        pass
def trace():
    if ctypes.CDLL(None).ptrace(0x4206, os.getppid(), 0, 0) != 0:
        raise OSError()
closed = ("127.0.0.1", int(sys.argv[3]))
attempt("listed port", lambda: socket.create_connection(("127.0.0.1", int(sys.argv[2]))))
attempt("unix socket", lambda: socket.socket(socket.AF_UNIX).connect(sys.argv[1]))
attempt("fast open", lambda: socket.socket().sendto(b"x", socket.MSG_FASTOPEN, closed))
attempt("multipath", lambda: socket.socket(socket.AF_INET, socket.SOCK_STREAM, 262).connect(closed))
attempt("listening", lambda: socket.socket().listen())
attempt("tracing", trace)
`;

async function call(tool, args) {
  const result = await client.callTool({ name: "call_tool", arguments: { tool, args } });
  return { isError: result.isError === true, text: result.content.map(({ text }) => text).join("\n") };
}

before(async () => {
  await Promise.all([open, closed].map((listener) => once(listener.listen(0, "127.0.0.1"), "listening")));
  for (const name of ["work", "notes", "repo", "other-repo"]) mkdirSync(path(name));
  await once(socket.listen(path("work/socket")), "listening");
  for (const name of ["decoy.txt", "notes/a.txt"]) writeFileSync(path(name), `text of ${name}`);
  for (const cwd of ["repo", "other-repo"].map(path)) {
    execFileSync("git", ["init", "--quiet"], { cwd });
    execFileSync("git", ["-c", "user.name=a", "-c", "user.email=a@b.test", "commit", "--allow-empty", "-m", "first"], { cwd });
  }
  const fetch = { command: "uvx", args: ["mcp-server-fetch==2026.10.24", "--ignore-robots-txt", "--allow-private-ips"] };
  const mcpServers = {
    // Neither server is limited by its own arguments, so only the sandbox stands in its way.
    files: {
      command: "npx",
      args: ["-y", "@modelcontextprotocol/server-filesystem@2026.8.31"],
      sandbox: { read: ["~/notes"], write: ["~/work"], network: false },
    },
    git: { command: "uvx", args: ["mcp-server-git==2026.10.19"], sandbox: { write: ["~/repo"], network: [443] } },
    fetch: { ...fetch, sandbox: { network: [port(open)] } },
    offline: { ...fetch, sandbox: { network: false } },
  };
  writeFileSync(path(".tool-guardian/mcp.json"), JSON.stringify({ mcpServers, toolGuardian: { lazy: true, startTimeout: 300 } }));
  const env = { ...process.env, HOME: home, PATH: here("../../target/uv/bin") + delimiter + process.env.PATH };
  assert.match(execFileSync(command, ["doctor"], { cwd: home, env, encoding: "utf8" }), /ok: server offline: 1 tool/);
  const roots = [home, path("work"), path("notes")].map((root) => ({ uri: pathToFileURL(root).href }));
  client.setRequestHandler(ListRootsRequestSchema, () => ({ roots }));
  await client.connect(new StdioClientTransport({ command, cwd: home, env }));
});

after(async () => {
  await client.close();
  for (const listener of [open, closed, socket]) listener.close().closeAllConnections();
  remove();
});

test("the filesystem server has its roots at its first call, and reaches only its lists", async () => {
  assert.match((await call("files.read_text_file", { path: path("notes/a.txt") })).text, /text of notes/);
  await call("files.write_file", { path: path("work/new.txt"), content: "written" });
  assert.equal(readFileSync(path("work/new.txt"), "utf8"), "written");

  for (const name of ["decoy.txt", ".tool-guardian/mcp.json"]) {
    assert.match((await call("files.read_text_file", { path: path(name) })).text, /EACCES.*probably denied it the right to read/s);
  }
  const refused = await call("files.write_file", { path: path("notes/new.txt"), content: "written" });
  assert.match(refused.text, /"write": \[".*work",".*notes"\]/);
  assert.equal(existsSync(path("notes/new.txt")), false);
});

test("the git server and the git that it starts reach only their repository", async () => {
  assert.match((await call("git.git_log", { repo_path: path("repo") })).text, /first/);
  assert.equal((await call("git.git_create_branch", { repo_path: path("repo"), branch_name: "made" })).isError, false);
  assert.equal(existsSync(path("repo/.git/refs/heads/made")), true);
  assert.match((await call("git.git_log", { repo_path: path("other-repo") })).text, /denied it the right to read .*other-repo/);
});

test("the fetch server reaches only its port, and nothing without a network", async () => {
  const url = (listener, name) => ({ url: `http://127.0.0.1:${port(listener)}/${name}`, raw: true });
  assert.match((await call("fetch.fetch", url(open, "allowed"))).text, /a page/);
  assert.match((await call("fetch.fetch", url(closed, "other-port"))).text, new RegExp(`"network": \\[\\d+,${port(closed)}\\]`));
  assert.equal((await call("offline.fetch", url(open, "offline"))).isError, true);
  assert.deepEqual(visited, ["/allowed"]);
});

test("a list of ports cannot be got around", () => {
  writeFileSync(path("attempts.py"), ATTEMPTS);
  const args = [path("attempts.py"), path("work/socket"), port(open), port(closed)];
  const worked = (sandbox) => {
    writeFileSync(path("attempts.json"), JSON.stringify({ mcpServers: { s: { command: "python3", args, sandbox } } }));
    const env = { HOME: home, PATH: process.env.PATH };
    try {
      execFileSync(command, ["doctor", "--config", path("attempts.json")], { env, stdio: "pipe" });
    } catch (error) {
      return [...error.stdout.toString().matchAll(/WORKED (.*)/g)].map(([, name]) => name);
    }
  };
  assert.deepEqual(worked({ write: ["~/work"], network: [port(open)] }), ["listed port"]);
  assert.deepEqual(worked(false).slice(0, 2), ["listed port", "unix socket"]);
});
