import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { connect } from "./connect.js";

test("in native mode a shortened file passes the SDK's checks and comes back exactly", async (context) => {
  const { client, project, close } = await connect(["start", "--mode", "native"]);
  context.after(close);
  assert.ok((await client.listTools()).tools.some((tool) => tool.name === "read_text_file"));
  const path = join(project, "big.log");
  const original = Array.from({ length: 4000 }, (_, number) => `step ${number} is done\n`).join("");
  writeFileSync(path, original);

  const shortened = await client.callTool({ name: "read_text_file", arguments: { path } });
  const [result_ref] = shortened.content[0].text.match(/sp_\w{12}/);
  let joined = "";
  let cursor = 0;
  while (cursor !== null) {
    const { content } = await client.callTool({ name: "read_result", arguments: { result_ref, cursor } });
    joined += content[0].text;
    cursor = JSON.parse(content[1].text).next_cursor;
  }
  assert.equal(joined, original);
});

test("in compact mode a match is enough to make the call", async (context) => {
  const { client, close } = await connect(["start"]);
  context.after(close);
  const found = await client.callTool({ name: "find_tool", arguments: { query: "sum of two numbers" } });
  const [{ tool_ref, inputSchema }] = JSON.parse(found.content[0].text).matches;
  const twos = Object.fromEntries(inputSchema.required.map((name) => [name, 2]));
  const sum = await client.callTool({ name: "call_tool", arguments: { tool_ref, arguments: twos } });
  assert.match(sum.content[0].text, /is 4/);
});
