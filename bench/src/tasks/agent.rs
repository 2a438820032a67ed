//! The scripted agent recognises the right tool when it sees its name, and otherwise knows only its context.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};
use tool_guardian_core::tokens;
use tool_guardian_fixtures::tasks::{Call, Task};
use tool_guardian_prove::SYSTEM_PROMPT;
use tool_guardian_prove::arm::Tools;

/// Gives, for each task with a big result, a pattern for what the task asks.
const GREP_PATTERNS: [(&str, &str); 3] =
    [("console_error", "failed"), ("failed_order", "failed"), ("negative_amount", ",-")];

#[derive(Clone, Copy, Default)]
pub(super) struct Cost {
    pub(super) requests: usize,
    pub(super) tokens: usize,
}

pub(super) struct Agent<'a> {
    tools: &'a mut Tools,
    task: &'a Task,
    /// This holds the tools' descriptions, and every reply so far.
    seen: Vec<String>,
    context_tokens: usize,
    cost: Cost,
}

/// Returns the tokens of the definitions and the instructions, as `reports/tokens.md` counts them.
pub(super) fn surface_tokens(tools: &Tools) -> usize {
    let sent = |tool: &Value| json!({"name": tool["name"], "description": tool["description"], "inputSchema": tool["inputSchema"]});
    tools.definitions.iter().map(|tool| tokens::exact(&sent(tool).to_string())).sum::<usize>()
        + tokens::exact(tools.instructions.trim_start())
}

impl<'a> Agent<'a> {
    pub(super) fn new(tools: &'a mut Tools, task: &'a Task) -> Self {
        let seen =
            tools.definitions.iter().map(|tool| tool["description"].as_str().unwrap_or_default().to_owned()).collect();
        let context_tokens = tokens::exact(SYSTEM_PROMPT) + surface_tokens(tools) + tokens::exact(&task.prompt);
        Self { tools, task, seen, context_tokens, cost: Cost::default() }
    }

    /// Returns the cost, and whether the answer is in the context at the end.
    pub(super) fn run_task(mut self) -> (Cost, bool) {
        let is_answered = self.find_answer();
        // The model's final answer is a request too.
        self.count_request();
        (self.cost, is_answered)
    }

    fn find_answer(&mut self) -> bool {
        let task = self.task;
        let mut last_result = String::new();
        for call in &task.calls {
            let Some(result) = self.make_task_call(call) else { return false };
            last_result = result;
        }
        let has_answer = |text: &str| task.no_call || task.answer.iter().all(|value| text.contains(value));
        has_answer(&last_result) || has_answer(&self.retrieve(&last_result).unwrap_or_default())
    }

    fn count_request(&mut self) {
        self.cost.requests += 1;
        self.cost.tokens += self.context_tokens;
    }

    /// Calls a tool that the host offers, which costs one request. Returns `None` if there is no such tool.
    fn call(&mut self, name: &str, arguments: Value) -> Option<String> {
        self.offered(name)?;
        self.count_request();
        let reply = self.tools.call(name, &arguments);
        self.context_tokens +=
            tokens::exact(&json!({"name": name, "arguments": arguments}).to_string()) + tokens::exact(&reply);
        self.seen.push(reply.clone());
        Some(reply)
    }

    fn offered(&self, name: &str) -> Option<&Value> {
        self.tools.definitions.iter().find(|tool| tool["name"] == name)
    }

    /// mcp-compressor puts the server's name before a tool's, if it has several servers.
    fn offered_name(&self, server: &str, name: &str) -> String {
        let prefixed = format!("{server}_{name}");
        if self.offered(&prefixed).is_some() { prefixed } else { name.to_owned() }
    }

    /// Makes one of the task's calls, after whatever look-ups and wrong guesses it takes. Returns the result.
    fn make_task_call(&mut self, call: &Call) -> Option<String> {
        let (server, _) = call.tool.split_once('.')?;
        let names: Vec<_> = call.tools().filter_map(|tool| tool.split_once('.')).map(|(_, name)| name).collect();
        let right = as_sent(&call.args);
        for name in &names {
            let name = self.offered_name(server, name);
            if self.offered(&name).is_some() {
                return self.call(&name, right);
            }
        }
        let tool = self.search_for(&names)?;
        let wanted = keys(&right);
        let shows_arguments = |text: &str| wanted.iter().all(|key| has_word(text, key));
        let explains = |entry: &str| has_word(entry, tool) && shows_arguments(entry);
        let is_explained = self.seen.iter().flat_map(|text| entries(text)).any(explains);
        let guessed = as_worded(&right, &self.task.prompt);
        if !is_explained && guessed != right {
            let error = self.call_through_router(server, tool, guessed)?;
            if !shows_arguments(&error) && !shows_arguments(&self.describe(server, tool)?) {
                return None;
            }
            self.seen.push(format!("{tool} {}", json!(wanted)));
        }
        self.call_through_router(server, tool, right)
    }

    /// Makes look-ups until one of `names` has been seen, and returns that name.
    fn search_for<'n>(&mut self, names: &[&'n str]) -> Option<&'n str> {
        let mut look_ups = look_ups(&self.task.prompt).into_iter();
        loop {
            if let Some(name) = names.iter().find(|name| self.seen.iter().any(|text| has_word(text, name))) {
                return Some(name);
            }
            let (tool, arguments) = look_ups.next()?;
            self.call(tool, arguments);
        }
    }

    fn call_through_router(&mut self, server: &str, tool: &str, args: Value) -> Option<String> {
        let Some(call_tool) = self.offered("call_tool") else {
            return self
                .call(&self.offered_name(server, "invoke_tool"), json!({"tool_name": tool, "tool_input": args}));
        };
        if call_tool["inputSchema"]["properties"].get("tool_ref").is_some() {
            self.call("call_tool", json!({"tool_ref": format!("{server}.{tool}"), "arguments": args}))
        } else {
            self.call("call_tool", json!({"server": server, "tool": tool, "args": args}))
        }
    }

    fn describe(&mut self, server: &str, tool: &str) -> Option<String> {
        self.call("describe_tool", json!({"server": server, "tool": tool, "detail": "full"}))
            .or_else(|| self.call("find_tool", json!({"query": format!("{server}.{tool}")})))
            .or_else(|| self.call(&self.offered_name(server, "get_tool_schema"), json!({"tool_name": tool})))
    }

    fn retrieve(&mut self, result: &str) -> Option<String> {
        const ID_BYTES: usize = 15;
        let id_start = result.find("sp_")?;
        let id = result.get(id_start..id_start + ID_BYTES)?;
        let (_, pattern) = GREP_PATTERNS.iter().find(|(task, _)| *task == self.task.id)?;
        self.call("retrieve_spill", json!({"id": id, "grep": pattern}))
            .or_else(|| self.call("read_result", json!({"result_ref": id, "query": pattern})))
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

/// Splits a reply into parts that are each about one tool. A part is a line with those indented under it, or a match of
/// `find_tool`.
fn entries(text: &str) -> Vec<&str> {
    let mut entries = Vec::new();
    let mut start = 0;
    for (at, _) in text.char_indices() {
        let (before, rest) = text.split_at(at);
        let starts_unindented_line = before.ends_with('\n') && !rest.starts_with(' ');
        if starts_unindented_line || rest.starts_with(r#"{"tool_ref""#) {
            entries.push(&text[start..at]);
            start = at;
        }
    }
    entries.push(&text[start..]);
    entries
}

fn has_word(text: &str, word: &str) -> bool {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|own| own.eq_ignore_ascii_case(word))
}

/// Returns the keys at every depth.
fn keys(arguments: &Value) -> BTreeSet<String> {
    match arguments {
        Value::Object(members) => members.keys().cloned().chain(members.values().flat_map(keys)).collect(),
        Value::Array(items) => items.iter().flat_map(keys).collect(),
        _ => BTreeSet::new(),
    }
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

    #[test]
    fn a_signature_belongs_to_the_tool_above_it() {
        assert_eq!(entries("a.one: x\n  args: path\na.two: y"), ["a.one: x\n  args: path\n", "a.two: y"]);
    }
}
