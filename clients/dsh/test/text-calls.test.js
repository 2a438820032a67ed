import assert from "node:assert/strict";
import { test } from "node:test";
import { withTextCalls } from "../src/text-calls.js";

const reply = (kind = "stop") => [
  { type: "block-start", index: 0, blockType: "text" },
  { type: "text-delta", index: 0, text: "Look. CALL" },
  { type: "block-end", index: 0, block: { type: "text", text: "Look. CALL" } },
  { type: "usage", usage: {} },
  { type: "finish", reason: { kind } },
];
const findsOneCall = async () => ({ text: "Look.", calls: [{ name: "head", arguments: "{}" }] });

async function collect(chunks, repair) {
  const all = [];
  for await (const chunk of withTextCalls(chunks, repair)) all.push(chunk);
  return all;
}

test("text streams before the reply has ended", async () => {
  async function* unfinished() {
    yield* reply().slice(0, 2);
    await new Promise(() => {});
  }
  const stream = withTextCalls(unfinished(), findsOneCall);
  await stream.next();
  assert.equal((await stream.next()).value.text, "Look. CALL");
});

test("a written call replaces its text and ends the reply as a call", async () => {
  const chunks = await collect(reply(), findsOneCall);
  const blocks = chunks.filter(({ block }) => block).map(({ block }) => block.text ?? block.name);
  assert.deepEqual(blocks, ["Look.", "head"]);
  assert.deepEqual(chunks.slice(-2), [{ type: "usage", usage: {} }, { type: "finish", reason: { kind: "tool-calls" } }]);
});

test("an ordinary reply, a cut one and one with a real call pass unchanged", async () => {
  assert.deepEqual(await collect(reply(), async () => undefined), reply());
  assert.deepEqual(await collect(reply("max-tokens"), findsOneCall), reply("max-tokens"));
  const real = reply().toSpliced(3, 0, { type: "block-start", index: 1, blockType: "tool-call" });
  assert.deepEqual(await collect(real, findsOneCall), real);
});
