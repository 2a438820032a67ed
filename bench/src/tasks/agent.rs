//! The scripted agent recognises the right tool when it sees its name, and otherwise knows only its context.

use serde_json::{Map, Value, json};
use tool_guardian_core::tokens;
use tool_guardian_fixtures::tasks::{Call, Task};
use tool_guardian_prove::SYSTEM_PROMPT;
use tool_guardian_prove::arm::Tools;
use tool_guardian_prove::cost::Cost;
use tool_guardian_prove::task_set::TaskSetup;

use super::deferred;
use crate::context::{ANSWER_TOKENS, Context};
use crate::interface::{self, OfferedCall, has_word};

/// Gives, for each task with a big result, a pattern for what the task asks.
const GREP_PATTERNS: [(&str, &str); 3] =
    [("console_error", "failed"), ("failed_order", "failed"), ("negative_amount", ",-")];

/// How the agent comes to know a tool.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Discovery {
    /// It takes a name from the definitions if one is there, and otherwise searches.
    ByName,
    /// It searches even if the definitions name the tool, as a careful model does.
    BySearch,
    /// The client shows only names, and loads definitions on request.
    Deferred,
}

pub(super) struct TaskOutcome {
    pub(super) cost: Cost,
    /// These are the tokens of the system prompt and the definitions.
    pub(super) prefix_tokens: usize,
    pub(super) look_ups: usize,
    pub(super) is_finished: bool,
    pub(super) has_big_result: bool,
}

struct Agent<'a> {
    tools: &'a mut Tools,
    task: &'a Task,
    /// This holds the tools' descriptions, and every reply so far.
    seen: Vec<String>,
    context: Context,
    look_ups: usize,
}

pub(super) fn run_task(tools: &mut Tools, setup: &TaskSetup, discovery: Discovery) -> TaskOutcome {
    let task = &setup.task;
    let is_deferred = discovery == Discovery::Deferred;
    let surface_tokens =
        if is_deferred { deferred::surface_tokens(tools, setup) } else { interface::surface_tokens(tools) };
    let prefix_tokens = tokens::exact(SYSTEM_PROMPT) + surface_tokens;
    let seen = if discovery == Discovery::BySearch { Vec::new() } else { interface::descriptions(tools) };
    let mut agent = Agent { tools, task, seen, context: Context::with_prefix(prefix_tokens), look_ups: 0 };
    agent.context.add(tokens::exact(&task.prompt));
    if is_deferred && let Some((search, definition_tokens)) = deferred::search(agent.tools, setup) {
        agent.context.request(search.tokens());
        agent.context.add(definition_tokens);
        agent.look_ups += 1;
    }
    let is_answered = agent.find_answer();
    agent.context.request(ANSWER_TOKENS);
    TaskOutcome {
        cost: agent.context.cost,
        prefix_tokens,
        look_ups: agent.look_ups,
        is_finished: is_answered && setup.has_received_all(),
        has_big_result: task.calls.iter().any(|call| call.buried_in.is_some()),
    }
}

impl Agent<'_> {
    /// Returns whether the answer is in the context at the end.
    fn find_answer(&mut self) -> bool {
        let task = self.task;
        let mut result = String::new();
        for call in &task.calls {
            let Some(offered) = self.work_out(call) else { return false };
            result = self.call(&offered);
        }
        let has_answer = |text: &str| task.no_call || task.answer.iter().all(|value| text.contains(value));
        has_answer(&result) || self.retrieve(&result).is_some_and(|found| has_answer(&found))
    }

    /// Makes a call, which costs one request.
    fn call(&mut self, call: &OfferedCall) -> String {
        self.context.request(call.tokens());
        let reply = self.tools.call(&call.name, &call.arguments);
        self.context.add(tokens::exact(&reply));
        self.seen.push(reply.clone());
        reply
    }

    fn look_up(&mut self, call: &OfferedCall) -> String {
        self.look_ups += 1;
        self.call(call)
    }

    /// Returns the right form of one of the task's calls, after whatever look-ups and wrong guesses it takes.
    fn work_out(&mut self, call: &Call) -> Option<OfferedCall> {
        let (server, _) = call.tool.split_once('.')?;
        let names: Vec<_> = call.tools().filter_map(|tool| tool.split_once('.')).map(|(_, name)| name).collect();
        let right = as_sent(&call.args);
        if let Some(direct) = names.iter().find_map(|name| interface::offered_for(self.tools, server, name, &right)) {
            return Some(direct);
        }
        let tool = self.search_for(&names)?;
        let guessed = as_worded(&right, &self.task.prompt);
        if !interface::is_explained(&self.seen, tool, &right) && guessed != right {
            let mut explanation = self.call(&interface::through_router(self.tools, server, tool, &guessed)?);
            if !interface::names_arguments(&explanation, &right) {
                explanation = self.look_up(&interface::describe(self.tools, server, tool)?);
            }
            if !interface::names_arguments(&explanation, &right) {
                return None;
            }
            self.seen.push(format!("{tool} {right}"));
        }
        interface::through_router(self.tools, server, tool, &right)
    }

    /// Makes look-ups until one of `names` has been seen, and returns that name.
    fn search_for<'n>(&mut self, names: &[&'n str]) -> Option<&'n str> {
        let mut look_ups = look_ups(&self.task.prompt).into_iter();
        loop {
            if let Some(name) = names.iter().find(|name| self.seen.iter().any(|text| has_word(text, name))) {
                return Some(name);
            }
            let (tool, arguments) = look_ups.next()?;
            if let Some(look_up) = interface::offered(self.tools, tool, arguments) {
                self.look_up(&look_up);
            }
        }
    }

    fn retrieve(&mut self, result: &str) -> Option<String> {
        let (_, pattern) = GREP_PATTERNS.iter().find(|(task, _)| *task == self.task.id)?;
        Some(self.call(&interface::search_original(self.tools, result, pattern)?))
    }
}

/// Returns the calls that may reveal a tool's name, in the order to try them. One that is not offered costs nothing.
fn look_ups(prompt: &str) -> Vec<(&'static str, Value)> {
    let searches = |query: &str| ["search_capabilities", "find_tool"].map(|tool| (tool, json!({"query": query})));
    let mut look_ups = Vec::from(searches(prompt));
    look_ups.push(("list_capabilities", json!({})));
    let clauses = prompt.split(". ").flat_map(|sentence| sentence.split(": ")).flat_map(|part| part.split(", and "));
    for clause in clauses {
        if clause != prompt {
            look_ups.extend(searches(clause));
        }
    }
    look_ups
}

/// A task's `*text*` stands for anything that holds the text.
fn as_sent(arguments: &Value) -> Value {
    match arguments {
        Value::Null => json!({}),
        Value::Object(members) => members.iter().map(|(key, value)| (key.clone(), as_sent(value))).collect(),
        Value::Array(items) => items.iter().map(as_sent).collect(),
        Value::String(text) => json!(text.trim_matches('*')),
        other => other.clone(),
    }
}

/// Returns the arguments with the names that the agent would guess from the task's words alone.
fn as_worded(arguments: &Value, prompt: &str) -> Value {
    match arguments {
        Value::Object(members) => {
            let mut worded = Map::new();
            for (number, (key, value)) in (1..).zip(members) {
                let name = guessed_name(key, value, prompt).unwrap_or_else(|| format!("value{number}"));
                worded.insert(name, as_worded(value, prompt));
            }
            Value::Object(worded)
        }
        Value::Array(items) => items.iter().map(|item| as_worded(item, prompt)).collect(),
        other => other.clone(),
    }
}

/// An argument whose name is not in the task is called by the task's word before its value.
fn guessed_name(key: &str, value: &Value, prompt: &str) -> Option<String> {
    if has_word(prompt, key) {
        return Some(key.to_owned());
    }
    let written = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let (before, _) = prompt.split_once(&written)?;
    before.rsplit(|c: char| !c.is_alphabetic()).find(|word| !word.is_empty()).map(str::to_lowercase)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_cannot_know_a_name_that_the_task_does_not_give() {
        let right = json!({"owner": "acme", "issue_number": 42, "labels": [{"id": "x"}]});
        assert_eq!(
            as_worded(&right, "Close issue 42 of the owner acme."),
            json!({"owner": "acme", "issue": 42, "value3": [{"value1": "x"}]})
        );
    }
}
