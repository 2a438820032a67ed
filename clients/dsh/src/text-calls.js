// Turns calls that a model wrote as text into real ones, once its reply is complete.

import { randomUUID } from "node:crypto";

/** @typedef {import("./dsh.js").Chunk} Chunk */
/**
 * The calls that were found in a reply, and the text that is left without them.
 * @typedef {{calls: {name: string, arguments: string}[], text: string}} Repair
 */

/**
 * Passes on the chunks of a reply, and ends it with real calls if `repair` finds any in its text.
 *
 * Deltas pass at once, so the user sees the text as it streams. The end of a text block is held back, because DSH takes
 * the block's final text from it. The usage is held too, so that it still comes after every block.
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
    const endedBlock = chunk.type === "block-end" ? chunk.block?.type : undefined;
    if (endedBlock === "text" || endedBlock === "reasoning") written[endedBlock] += chunk.block?.text;
    if (!hasRealCall && (endedBlock === "text" || chunk.type === "usage")) {
      held.push(chunk);
      continue;
    }
    if (!hasRealCall && chunk.reason?.kind === "stop") {
      const found = await repair(written);
      if (found?.calls.length) {
        yield* repairedEnding(held, found, nextIndex);
        return;
      }
    }
    // From here on nothing can be repaired, so the held chunks are let go.
    if (hasRealCall || chunk.type === "finish") yield* held.splice(0);
    yield chunk;
  }
  yield* held;
}

/**
 * Yields the end of the reply as if the model had made the calls properly.
 * @param {Chunk[]} held
 * @param {Repair} repair
 * @param {number} firstIndex
 * @returns {Generator<Chunk>}
 */
function* repairedEnding(held, { calls, text }, firstIndex) {
  // The remaining text of the whole reply goes into the first text block, and any others become empty.
  const blockEnds = held.filter(({ type }) => type === "block-end");
  for (const [position, blockEnd] of blockEnds.entries()) {
    yield { ...blockEnd, block: { type: "text", text: position === 0 ? text : "" } };
  }
  for (const [position, call] of calls.entries()) {
    const index = firstIndex + position;
    const id = `call_${randomUUID().replaceAll("-", "").slice(0, 24)}`;
    yield { type: "block-start", index, blockType: "tool-call" };
    yield { type: "tool-call-delta", index, id, name: call.name, argumentsDelta: call.arguments };
    yield { type: "block-end", index, block: { type: "tool-call", id, ...call } };
  }
  yield* held.filter(({ type }) => type === "usage");
  yield { type: "finish", reason: { kind: "tool-calls" } };
}
