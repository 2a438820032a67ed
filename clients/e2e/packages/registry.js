// An npm registry on loopback, so that npm itself picks the platform's package, as it would from a public one.

import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { createReadStream } from "node:fs";
import { createServer } from "node:http";

/**
 * Serves these packed files for as long as the test runs, and returns the registry's URL.
 * @type {(t: import("node:test").TestContext, files: string[]) => Promise<string>}
 */
export async function serveRegistry(t, files) {
  const manifests = files.map((file) => JSON.parse(`${execFileSync("tar", ["-xOf", file, "package/package.json"])}`));
  const registry = createServer((request, response) => {
    const [, name, download] = (request.url ?? "").split("/");
    const position = manifests.findIndex((manifest) => manifest.name === name);
    if (position < 0) return response.writeHead(404).end("{}");
    if (download) return createReadStream(files[position]).pipe(response);
    const { version } = manifests[position];
    const published = { ...manifests[position], dist: { tarball: `http://${request.headers.host}/${name}/file.tgz` } };
    response.end(JSON.stringify({ name, "dist-tags": { latest: version }, versions: { [version]: published } }));
  });
  await once(registry.listen(0, "127.0.0.1"), "listening");
  t.after(() => registry.close());
  return `http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (registry.address()).port}`;
}
