// Turns calls that a model wrote as text into real ones, once its reply is complete.

import { randomUUID } from "node:crypto";

/** @typedef {import("./dsh.js").Chunk} Chunk */
/** @typedef {{calls: {name: string, arguments: string}[], text: string}} Repair */

/**
 * Every delta passes at once. Only the end of a text block waits, since DSH takes the block's final text from it.
 * @param {AsyncIterable<Chunk>} chunks
 * @param {(written: {text: string, reasoning: string}) => Promise<Repair | undefined>} repair
 * @returns {AsyncGenerator<Chunk>}
 */
export async function* withTextCalls(chunks, repair) {
  const written = { text: "", reasoning: "" };
  /** @type {Chunk[]} */
  const held = [];
  let nextIndex = 0;
  let hasRealCall = false;

  for await (const chunk of chunks) {
    nextIndex = Math.max(nextIndex, (chunk.index ?? -1) + 1);
    hasRealCall ||= chunk.blockType === "tool-call";
    const kind = chunk.type === "block-end" ? chunk.block?.type : undefined;
    if (kind === "text" || kind === "reasoning") written[kind] += chunk.block?.text;
    if (!hasRealCall && (kind === "text" || chunk.type === "usage")) {
      held.push(chunk);
      continue;
    }
    const found = chunk.reason?.kind === "stop" && !hasRealCall ? await repair(written) : undefined;
    if (found?.calls.length) return yield* repairedEnding(held, found, nextIndex);
    if (hasRealCall || chunk.type === "finish") yield* held.splice(0);
    yield chunk;
  }
  yield* held;
}

/**
 * @param {Chunk[]} held
 * @param {Repair} repair
 * @param {number} firstIndex
 * @returns {Generator<Chunk>}
 */
function* repairedEnding(held, { calls, text }, firstIndex) {
  const ends = held.filter(({ type }) => type === "block-end");
  yield* ends.map((end, at) => ({ ...end, block: { type: "text", text: at === 0 ? text : "" } }));
  for (const [at, call] of calls.entries()) {
    const [index, id] = [firstIndex + at, `call_${randomUUID().replaceAll("-", "").slice(0, 24)}`];
    yield { type: "block-start", index, blockType: "tool-call" };
    yield { type: "tool-call-delta", index, id, name: call.name, argumentsDelta: call.arguments };
    yield { type: "block-end", index, block: { type: "tool-call", id, ...call } };
  }
  yield* held.filter(({ type }) => type === "usage");
  yield { type: "finish", reason: { kind: "tool-calls" } };
}
