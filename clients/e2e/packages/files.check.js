// The packages that need no package manager: the archive and the bundle for Claude Desktop. Also `server.json`.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { globSync, mkdirSync, readFileSync, readdirSync, renameSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { getMcpConfigForManifest } from "@anthropic-ai/mcpb";

import { here } from "../connect.js";
import { PACKAGES, User, assertHasLicences, packageFile } from "./user.js";

const readJson = (path) => JSON.parse(readFileSync(path, "utf8"));
const verifyChecksums = (cwd) => execFileSync("sha256sum", ["--check", "--strict", "SHA256SUMS"], { cwd }).toString();

async function unpackArchive(user) {
  await user.run("tar", "-xf", packageFile(/tar\.gz$/), "--strip-components=1", "--one-top-level=unpacked");
  return user.path("unpacked");
}

test("every package has a checksum", () => {
  assert.equal(verifyChecksums(PACKAGES).match(/: OK$/gm).length, readdirSync(PACKAGES).length - 1);
});

test("the archive has the program, its checksums, completions and man pages", async (t) => {
  const user = new User(t);
  const folder = await unpackArchive(user);
  assert.match(verifyChecksums(folder), /^bin\/tool-guardian: OK$/m);
  assertHasLicences(folder);
  user.env.PATH = `${folder}/bin:${user.env.PATH}`;
  await user.tryRouter("tool-guardian");
  assert.match(await user.run("man", "tool-guardian"), /--selftest/);
  assert.match(await user.run("man", "tool-guardian-install"), /--host/);
  assert.deepEqual(globSync(`${folder}/man/man1/*internal*`), []);
  const complete = `. "$0"; COMP_WORDS=(tool-guardian roll); COMP_CWORD=1
    $(complete -p tool-guardian | grep -o '_tool[^ ]*') tool-guardian roll tool-guardian; echo "$COMPREPLY"`;
  assert.equal(await user.run("bash", "-c", complete, `${folder}/completions/tool-guardian.bash`), "rollback\n");
});

test("the binary runs where glibc 2.28 is the only library", async (t) => {
  const user = new User(t);
  const root = await unpackArchive(user);
  await user.run("cp", "-a", globSync(here("../../target/glibc/*/sysroot/lib64"))[0], root);
  assert.ok(readdirSync(join(root, "lib64")).includes("libc-2.28.so"));
  for (const folder of ["dev", "proc", "tmp", "usr"]) mkdirSync(join(root, folder));
  symlinkSync("../lib64", join(root, "usr/lib64"));
  const enter = `mount --rbind /dev "$0/dev" && mount --rbind /proc "$0/proc" && exec /usr/sbin/chroot "$0" "$@"`;
  const inRoot = (...words) => user.run("unshare", "--map-root-user", "--mount", "sh", "-c", enter, root, ...words);
  assert.match(await inRoot("tool-guardian", "--selftest", "--demo"), /The router saves/);
  assert.match(await inRoot("tool-guardian", "call", "--demo", "memory.search_nodes", "query=Ada"), /Ada/);
  assert.match(await inRoot("tool-guardian-setup", "--help"), /import/);
});

test("the bundle is valid, and starts as Anthropic's library says that Claude Desktop starts it", async (t) => {
  const user = new User(t);
  const folder = user.path("Claude Extensions");
  const mcpb = (...args) => user.run("node", here("node_modules/.bin/mcpb"), ...args);
  await mcpb("unpack", packageFile(/mcpb$/), folder);
  await mcpb("validate", join(folder, "manifest.json"));
  assertHasLicences(folder);
  const manifest = readJson(join(folder, "manifest.json"));
  const entry = (userConfig) =>
    getMcpConfigForManifest({ manifest, extensionPath: folder, systemDirs: {}, userConfig, pathSeparator: "/" });
  assert.deepEqual(await user.callThrough(await entry({})), ["tool-guardian"]);
  await user.callThrough(await entry({ config: "" }));
  renameSync(user.path(".tool-guardian/mcp.json"), user.path("my servers.json"));
  await user.callThrough(await entry({ config: user.path("my servers.json") }));
});

test("server.json names the packages, and they name it, as the registry demands", () => {
  const { name, description, version, packages } = readJson(packageFile(/^server\.json$/));
  assert.match(name, /^[a-zA-Z0-9.-]+\/[a-zA-Z0-9._-]+$/);
  assert.ok(description.length <= 100);
  const launcher = JSON.parse(execFileSync("tar", ["-xOf", packageFile(/rs-[\d.]+tgz$/), "package/package.json"]));
  assert.deepEqual([launcher.mcpName, launcher.version], [name, version]);
  const wheel = execFileSync("unzip", ["-p", packageFile(/whl$/), "*/METADATA"]).toString();
  for (const line of [`Name: ${launcher.name}\n`, `Version: ${version}\n`, `mcp-name: ${name} `]) {
    assert.ok(wheel.includes(line), line);
  }
  assert.deepEqual(
    packages.map((one) => [one.registryType, one.identifier, one.version]),
    ["npm", "pypi"].map((registry) => [registry, launcher.name, version]),
  );
});
