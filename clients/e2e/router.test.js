import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";

import { connect } from "./connect.js";

const { client, project, close } = await connect();
after(close);

const ask = (name, args, options) => client.callTool({ name, arguments: args }, undefined, options);
const call = (tool, args, options) => ask("call_tool", { tool, args }, options);

test("a search leads to a call that returns an image", async () => {
  assert.ok((await client.listTools()).tools.some((tool) => tool.name === "search_capabilities"));
  const hits = await ask("search_capabilities", { query: "a tiny image" });
  const [bestTool] = hits.content[0].text.split(":");
  const { content } = await call(bestTool, {});
  const image = content.find((block) => block.type === "image");
  assert.equal(Buffer.from(image.data, "base64").toString("latin1", 1, 4), "PNG");
});

test("the filesystem server works in the client's root", async () => {
  const path = join(project, "note.txt");
  await call("filesystem.write_file", { path, content: "one\ntwo\n" });
  assert.equal(readFileSync(path, "utf8"), "one\ntwo\n");
  assert.equal((await call("read_text_file", { path, head: "1" })).content[0].text, "one");
});

test("a repaired call reaches the memory server, and its structured result comes back", async () => {
  await call("memory.create_entities", { entities: { name: "router", entityType: "program", observations: "small" } });
  const { structuredContent } = await call("memory.read_graph", {});
  assert.deepEqual(structuredContent.entities, [{ name: "router", entityType: "program", observations: ["small"] }]);
});

test("progress and a question reach the client", async () => {
  const steps = [];
  const onprogress = ({ progress }) => steps.push(progress);
  await call("trigger-long-running-operation", { duration: 1, steps: 4 }, { onprogress });
  assert.deepEqual(steps.slice(0, 3), [1, 2, 3]);
  assert.match((await call("everything.trigger-elicitation-request", {})).content[0].text, /declined/);
});
