// Around the calls of DSH's own tools: a look at shell commands before, and the ladder after.

/**
 * @param {import("./dsh.js").Context} ctx
 * @param {import("./child.js").Child} child
 * @param {(tool: string) => boolean} isOurs
 */
export function guardResults(ctx, child, isOurs) {
  /** @type {WeakMap<object, string>} */
  const nudges = new WeakMap();

  ctx.on("tools/pre-execute", async (execution, next) => {
    const { name, agent, arguments: given } = execution;
    if (isOurs(name) || typeof given?.command !== "string") return next();
    const bypass = await child.tryAsk("bypass", { conversation: agent?.id, name, text: given.command });
    if (bypass?.mode === "deny") return { kind: "deny", reason: bypass.advice };
    if (bypass?.mode === "nudge") nudges.set(execution, bypass.advice);
    return next();
  });

  ctx.on("tools/post-execute", async (execution, result, next) => {
    const decision = await next();
    const { name, agent, parent } = execution;
    // A call with a parent answers a program, not the model.
    if (decision.kind !== "accept" || "value" in decision || isOurs(name) || parent) return decision;
    const content = decision.content ?? result.content;
    const answer = await child.tryAsk("shorten", { conversation: agent?.id, name, result: { content, isError: result.isError } });
    const nudge = nudges.has(execution) ? [{ type: "text", text: `\nNOTE: ${nudges.get(execution)}` }] : [];
    if (!answer?.result && nudge.length === 0) return decision;
    return { ...decision, content: [...(answer?.result?.content ?? content), ...nudge] };
  });
}
