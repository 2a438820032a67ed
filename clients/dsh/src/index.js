// Connects each seam of DeepSeek Harness to the router. If that fails, DSH goes on as it would without the bundle.

import { Child } from "./child.js";
import { guardResults } from "./results.js";
import { withTextCalls } from "./text-calls.js";
import { Toolbox, asMcpTool } from "./toolbox.js";

export const name = "tool-guardian";
export const inject = ["tools", "settings", "commands", "systemPrompt"];

// The router checks the values. A real schema would need an import that a linked bundle cannot make.
const schema = Object.assign((/** @type {object} */ value) => ({ ...value }), { toJSON: () => ({ type: "any" }) });

/**
 * @param {import("./dsh.js").Context} ctx
 * @param {object} [config]
 */
export function apply(ctx, config = {}) {
  const settings = ctx.settings.register(name, schema, { base: config });
  const child = new Child(() => settings.get(), tell);
  const toolbox = new Toolbox(ctx.tools, child, tell);
  ctx.effect(() => {
    child.start();
    return () => child.stop();
  });
  settings.watch(() => child.configure());

  ctx.on("system-prompt/assemble", async (_assembly, context, next) => {
    if (!context.agent) return next();
    // This assembly holds the tools as they were before the change.
    if (await toolbox.refresh(context.agent)) return ctx.systemPrompt.assemble(context);
    const assembly = await next();
    return { ...assembly, sections: assembly.sections.filter(toolbox.keepsSection(context.agent)) };
  });

  guardResults(ctx, child, (tool) => toolbox.owns(tool));

  ctx.on("llm/stream", ({ tools }, next) => {
    if (!tools?.length) return next();
    return withTextCalls(next(), (written) => child.tryAsk("text_calls", { ...written, tools: tools.map(asMcpTool) }));
  });

  ctx.commands.register({
    name: "toolguardian",
    description: "Show Tool Guardian's servers and savings",
    input: { hint: "[bypass [last|24h] | restore]" },
    async handler({ agent, rawInput }) {
      try {
        const { text } = await toolbox.ask(agent, "command", { text: rawInput, restarts: child.restarts });
        return { kind: "success", text };
      } catch (error) {
        return { kind: "error", text: /** @type {Error} */ (error).message };
      }
    },
  });
}

/** @param {string} line */
function tell(line) {
  process.stderr.write(`tool-guardian: ${line}\n`);
}
