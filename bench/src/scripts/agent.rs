//! A scripted agent for the tasks with much data. It counts what a model would read and write for each step.

use anyhow::{Context as _, Result};
use serde_json::{Value, json};
use tool_guardian_core::tokens;
use tool_guardian_prove::SYSTEM_PROMPT;
use tool_guardian_prove::arm::Tools;
use tool_guardian_prove::cost::Cost;

use crate::context::{ANSWER_TOKENS, Context};
use crate::interface::{self, OfferedCall};

/// Enough of a result to show its first row.
const PEEK_CHARS: usize = 200;

pub(super) struct Agent {
    tools: Tools,
    context: Context,
}

/// A call of a server's tool.
#[derive(Clone)]
pub(super) struct Step {
    pub(super) server: &'static str,
    pub(super) tool: &'static str,
    pub(super) args: Value,
}

impl Step {
    pub(super) fn in_script(&self) -> String {
        format!("await tools.{}.{}({})", self.server, self.tool, self.args)
    }
}

impl Agent {
    pub(super) fn new(tools: Tools, prompt: &str) -> Self {
        let mut context = Context::with_prefix(tokens::exact(SYSTEM_PROMPT) + interface::surface_tokens(&tools));
        context.add(tokens::exact(prompt));
        Self { tools, context }
    }

    /// Behind a router, it must be shown a tool's arguments before it can give any.
    pub(super) fn look_up(&mut self, tool: &str) {
        if let Some(search) = interface::offered(&self.tools, "search_capabilities", json!({"query": tool})) {
            self.request(&[search]);
        }
    }

    pub(super) fn call(&mut self, step: &Step) -> Result<String> {
        self.call_together(std::slice::from_ref(step))
    }

    pub(super) fn call_together(&mut self, steps: &[Step]) -> Result<String> {
        let calls = steps.iter().map(|step| self.offered_call(step)).collect::<Result<Vec<_>>>()?;
        Ok(self.request(&calls))
    }

    /// Calls a tool only to see what its result looks like, and to get its id.
    pub(super) fn peek(&mut self, step: &Step) -> Result<String> {
        let mut call = self.offered_call(step)?;
        call.arguments["max_chars"] = json!(PEEK_CHARS);
        Ok(self.request(&[call]))
    }

    /// Uses one of the router's own tools, and returns the first line of the reply.
    pub(super) fn ask(&mut self, name: &str, arguments: Value) -> Result<String> {
        let call =
            interface::offered(&self.tools, name, arguments).with_context(|| format!("{name} is not offered"))?;
        Ok(self.request(&[call]).lines().next().unwrap_or_default().to_owned())
    }

    pub(super) fn run_script(&mut self, code: &str) -> Result<String> {
        self.ask("run_script", json!({"code": code}))
    }

    pub(super) fn answer(mut self) -> Cost {
        self.context.request(ANSWER_TOKENS);
        self.context.cost
    }

    fn offered_call(&self, Step { server, tool, args }: &Step) -> Result<OfferedCall> {
        let direct = interface::offered_for(&self.tools, server, tool, args);
        direct.or_else(|| interface::through_router(&self.tools, server, tool, args)).context("the tool is not offered")
    }

    fn request(&mut self, calls: &[OfferedCall]) -> String {
        self.context.request(calls.iter().map(OfferedCall::tokens).sum());
        let replies: Vec<_> = calls.iter().map(|call| self.tools.call(&call.name, &call.arguments)).collect();
        self.context.add(replies.iter().map(|reply| tokens::exact(reply)).sum());
        replies.join("\n")
    }
}
