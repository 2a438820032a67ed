// Hooks into the calls of DSH's own tools. Before a call, the router checks whether a shell command bypasses it. After
// a call, the router shortens the result.

/**
 * @param {import("./dsh.js").Context} ctx
 * @param {import("./child.js").Child} child
 * @param {(tool: string) => boolean} isRouterTool
 */
export function hookBuiltinCalls(ctx, child, isRouterTool) {
  /**
   * The advice to append to the result of a call, for each call that bypassed the router and was allowed to run.
   * @type {WeakMap<object, string>}
   */
  const pendingAdvice = new WeakMap();

  ctx.on("tools/pre-execute", async (execution, next) => {
    const { name, agent } = execution;
    const command = execution.arguments?.command;
    if (isRouterTool(name) || typeof command !== "string") return next();
    const bypass = await child.tryAsk("bypass", { conversation: agent?.id, name, text: command });
    if (bypass?.mode === "deny") return { kind: "deny", reason: bypass.advice };
    if (bypass?.mode === "nudge") pendingAdvice.set(execution, bypass.advice);
    return next();
  });

  ctx.on("tools/post-execute", async (execution, result, next) => {
    const decision = await next();
    const { name, agent, parent } = execution;
    // A call with a parent answers a program, not the model.
    if (decision.kind !== "accept" || "value" in decision || isRouterTool(name) || parent) return decision;

    const original = { content: decision.content ?? result.content, isError: result.isError };
    const request = { conversation: agent?.id, name, arguments: execution.arguments, result: original };
    const answer = await child.tryAsk("shorten", request);
    const shortened = answer?.result;
    const hasAdvice = pendingAdvice.has(execution);
    if (!shortened && !hasAdvice) return decision;

    const content = [...(shortened?.content ?? original.content)];
    if (hasAdvice) content.push({ type: "text", text: `\nNOTE: ${pendingAdvice.get(execution)}` });
    return { ...decision, content };
  });
}
