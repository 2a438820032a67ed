// The Dockerfile, built and run by Podman with the commands that docs/docker.md gives for Docker. It needs root.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { here } from "../connect.js";
import { User } from "./user.js";

const STORE = here("../../target/podman");
// crun does not work with mixed versions of cgroups.
const PODMAN = ["podman", "--root", STORE, "--runroot", `${STORE}-run`, "--runtime=runc", "--cgroup-manager=cgroupfs"];
// Podman would ask for higher limits than a confined machine gives.
const RUN = [...PODMAN, "run", "--rm", "--network=none", "--ulimit=nofile=1024", "--ulimit=nproc=1024"];
const CONFIG = "/home/guardian/.tool-guardian/mcp.json";

const podman = (...args) => execFileSync(PODMAN[0], [...PODMAN.slice(1), ...args], { encoding: "utf8" });

// Debian's own packages stand in for the base image, so that no registry of images is needed.
podman("import", "--quiet", here("../../target/debian.tar"), "docker.io/library/debian:bookworm-slim");
podman("build", "--pull=never", "--network=host", "--tag", "tool-guardian", here("../.."));
test.after(() => podman("rmi", "--all", "--force"));

/** The image has no Node, so the real server runs on this machine's. */
function userWithMounts(t) {
  const user = new User(t);
  user.env.PATH += ":/usr/sbin";
  const folders = [here("../../target/node"), here("node_modules")].map((folder) => `--volume=${folder}:${folder}:ro`);
  return [user, [`--volume=${user.path(".tool-guardian/mcp.json")}:${CONFIG}:ro`, ...folders]];
}

test("the image serves a client on stdio", async (t) => {
  const [user, mounts] = userWithMounts(t);
  assert.match(await user.run(...RUN, "tool-guardian", "--selftest", "--demo"), /The router saves/);
  const [command, ...args] = [...RUN, "-i", ...mounts, "tool-guardian", "start", "--mode", "router"];
  await user.callThrough({ command, args });
});

test("the image serves HTTP by default, and only with a token", async (t) => {
  const [user, mounts] = userWithMounts(t);
  await assert.rejects(user.run(...RUN, ...mounts, "tool-guardian"), { stderr: /TOOL_GUARDIAN_HTTP_TOKEN/ });
  const token = "--env=TOOL_GUARDIAN_HTTP_TOKEN=a-secret";
  const id = (await user.run(...RUN, "--detach", ...mounts, token, "tool-guardian")).trim();
  t.after(() => podman("stop", id));
  // The port is 8765 in hexadecimal. If the router has ended, `exec` fails.
  while (!podman("exec", id, "cat", "/proc/net/tcp").includes(":223D ")) await sleep(50);
  const call = ["tool-guardian", "call", "everything.get-sum", "a=2", "b=3", "--url", "8765"];
  assert.match(podman("exec", id, ...call), /The sum of 2 and 3 is 5/);
});
