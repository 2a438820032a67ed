// `tool-guardian login` against the official SDKs' own authorization servers, each of which requires a scope.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { test } from "node:test";

import { DemoInMemoryAuthProvider } from "@modelcontextprotocol/sdk/examples/server/demoInMemoryOAuthProvider.js";
import { requireBearerAuth } from "@modelcontextprotocol/sdk/server/auth/middleware/bearerAuth.js";
import { getOAuthProtectedResourceMetadataUrl, mcpAuthRouter } from "@modelcontextprotocol/sdk/server/auth/router.js";
import { createMcpExpressApp } from "@modelcontextprotocol/sdk/server/express.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";

import { connectTo, freePort, here, makeHome, spawnRouter, waitForServer } from "./connect.js";

/** Logs in as a browser would, and then calls the server's tool through the router. */
async function logInAndCall(context, port, oauth) {
  const { home, remove } = makeHome({ notes: { url: `http://127.0.0.1:${port}/mcp`, oauth } });
  const login = spawnRouter(home, ["login", "notes", "--no-browser"]);
  let errors = "";
  login.stderr.on("data", (text) => (errors += text));
  createInterface({ input: login.stdout }).on("line", (line) => line.startsWith("http") && fetch(line));
  assert.deepEqual(await once(login, "close"), [0, null], errors);

  const client = await connectTo(home);
  context.after(() => client.close().finally(remove));
  const result = await client.callTool({ name: "call_tool", arguments: { tool: "notes.hello" } });
  assert.equal(result.content[0].text, "logged in");
}

for (const isConfigured of [false, true]) {
  const kind = isConfigured ? "configured" : "new";
  const redirectUri = `http://127.0.0.1:${await freePort()}/callback`;
  const oauth = isConfigured ? { clientId: "mine", clientSecret: "made-up", redirectUri } : undefined;

  test(`the Python SDK, with a ${kind} client`, async (context) => {
    const port = await freePort();
    const python = here("../../target/time-server/bin/python");
    const server = spawn(python, [here("login-server.py"), String(port), redirectUri], { stdio: "ignore" });
    context.after(() => server.kill());
    await waitForServer(`http://127.0.0.1:${port}`);
    await logInAndCall(context, port, oauth);
  });

  test(`the TypeScript SDK, with a ${kind} client`, async (context) => {
    const port = await freePort();
    const provider = new DemoInMemoryAuthProvider();
    const mine = { client_id: "mine", client_secret: "made-up", redirect_uris: [redirectUri] };
    await provider.clientsStore.registerClient(mine);

    const issuerUrl = new URL(`http://127.0.0.1:${port}`);
    const resourceServerUrl = new URL("/mcp", issuerUrl);
    const resourceMetadataUrl = getOAuthProtectedResourceMetadataUrl(resourceServerUrl);
    const app = createMcpExpressApp();
    app.use(mcpAuthRouter({ provider, issuerUrl, resourceServerUrl, scopesSupported: ["notes"] }));
    app.use(requireBearerAuth({ verifier: provider, requiredScopes: ["notes"], resourceMetadataUrl }));
    app.post("/mcp", async (request, response) => {
      const server = new McpServer({ name: "notes", version: "1" });
      server.registerTool("hello", {}, () => ({ content: [{ type: "text", text: "logged in" }] }));
      const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
      await server.connect(transport);
      await transport.handleRequest(request, response, request.body);
    });
    const listener = app.listen(port, "127.0.0.1");
    context.after(() => listener.close().closeAllConnections());
    await logInAndCall(context, port, oauth);
  });
}
