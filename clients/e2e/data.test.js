import assert from "node:assert/strict";
import { mkdirSync, readFileSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";

import { connect } from "./connect.js";

const { client, project, close } = await connect(["--scripts"]);
after(close);

const ask = (name, args) => client.callTool({ name, arguments: args });

test("459 rows go from the memory server into a CSV file, and the client reads none of them", async () => {
  const entities = Array.from({ length: 459 }, (_, n) => ({ name: `n${n}`, entityType: 'a "b", c', observations: [] }));
  await ask("call_tool", { tool: "memory.create_entities", args: { entities }, max_chars: 1 });
  const counted = await ask("call_tool", { tool: "memory.read_graph", select: ".entities | length" });
  assert.equal(counted.content[0].text, "459");
  assert.ok(JSON.stringify(counted).length < 600);

  const [id] = counted.content[1].text.match(/sp_\w+/);
  const path = join(project, "entities.csv");
  const content = { $result: id, select: ".entities[] | [.name, .entityType] | @csv" };
  await ask("call_tool", { tool: "filesystem.write_file", args: { path, content } });
  assert.deepEqual(readFileSync(path, "utf8").split("\n"), entities.map(({ name }) => `"${name}","a ""b"", c"`));
});

test("one script renames 30 files on the filesystem server", async () => {
  const folder = join(project, "photos");
  const stems = Array.from({ length: 30 }, (_, n) => `photo ${n + 10}`);
  mkdirSync(folder);
  for (const stem of stems) writeFileSync(join(folder, `${stem}.jpeg`), "");
  const code = `
    const { content } = await tools.filesystem.search_files({ path: ${JSON.stringify(folder)}, pattern: "*.jpeg" });
    const move = (source) => tools.filesystem.move_file({ source, destination: source.replace(".jpeg", ".jpg") });
    (await Promise.all(content.split("\\n").map(move))).length`;
  assert.equal((await ask("run_script", { code })).content[0].text, "30");
  assert.deepEqual(readdirSync(folder).sort(), stems.map((stem) => `${stem}.jpg`));
});
