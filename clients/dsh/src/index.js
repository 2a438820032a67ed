// The bundle's entry point, which connects the hooks of DeepSeek Harness (DSH) to the router.
// If the router fails, DSH goes on as it would without the bundle.

import { Child } from "./child.js";
import { History } from "./history.js";
import { ToolRegistry, asMcpTool } from "./registry.js";
import { hookBuiltinCalls } from "./results.js";
import { withTextCalls } from "./text-calls.js";

export const name = "tool-guardian";
export const inject = ["tools", "settings", "commands", "systemPrompt"];

// DSH wants a schema for the settings. A real one would need an import that a linked bundle cannot make, so this one
// accepts anything, and the router checks the values.
const schema = Object.assign((/** @type {object} */ value) => ({ ...value }), { toJSON: () => ({ type: "any" }) });

/**
 * @param {import("./dsh.js").Context} ctx
 * @param {object} [config]
 */
export function apply(ctx, config = {}) {
  const settings = ctx.settings.register(name, schema, { base: config });
  const child = new Child(() => settings.get(), warn);
  const history = new History();
  const registry = new ToolRegistry(ctx.tools, child, warn);
  ctx.effect(() => {
    child.start();
    return () => child.stop();
  });
  settings.watch(() => child.configure());

  ctx.on("agent/inbox/claimed", ({ agent, message }) => history.noteArriving(agent, message));
  ctx.on("agent/pre-step", ({ agent }, next) => {
    history.noteArrived(agent);
    return next();
  });

  ctx.on("system-prompt/assemble", async (_assembly, context, next) => {
    if (!context.agent) return next();
    const haveToolsChanged = await registry.refresh(context.agent, history.of(context.agent));
    // This assembly still holds the tools as they were before the change, so DSH has to make a new one.
    if (haveToolsChanged) return ctx.systemPrompt.assemble(context);
    const assembly = await next();
    const sections = assembly.sections.filter(registry.sectionFilter(context.agent));
    return { ...assembly, sections, tools: registry.shownOf(context.agent, assembly.tools) };
  });

  hookBuiltinCalls(ctx, child, (tool) => registry.owns(tool));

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
        const { text } = await registry.ask(agent, "command", { text: rawInput, restarts: child.restarts });
        return { kind: "success", text };
      } catch (error) {
        return { kind: "error", text: /** @type {Error} */ (error).message };
      }
    },
  });
}

/**
 * Shows a line to the user.
 * @param {string} line
 */
function warn(line) {
  process.stderr.write(`tool-guardian: ${line}\n`);
}
