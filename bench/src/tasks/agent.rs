//! The scripted agent. It recognises the right tool when it sees its name, and otherwise knows only its context.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use tool_guardian_core::tokens;
use tool_guardian_fixtures::tasks::{Call, Task};
use tool_guardian_prove::SYSTEM_PROMPT;
use tool_guardian_prove::arm::Tools;

/// What each task with a big result asks for, as a pattern.
const NEEDLES: [(&str, &str); 3] = [("console_error", "failed"), ("failed_order", "failed"), ("negative_amount", ",-")];

#[derive(Clone, Copy, Default)]
pub(super) struct Cost {
    pub(super) requests: usize,
    pub(super) tokens: usize,
}

pub(super) struct Agent<'a> {
    tools: &'a mut Tools,
    task: &'a Task,
    /// The descriptions and every reply.
    seen: Vec<String>,
    context_tokens: usize,
    cost: Cost,
}

/// As `reports/tokens.md` counts them.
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

    /// The cost, and whether the answer is in the context at the end.
    pub(super) fn work(mut self) -> (Cost, bool) {
        let task = self.task;
        let mut last = String::new();
        let has_made_all = task.calls.iter().all(|call| self.make(call).map(|result| last = result).is_some());
        let is_answered = |text: &str| task.no_call || task.answer.iter().all(|value| text.contains(value));
        if has_made_all && !is_answered(&last) {
            last = self.retrieve(&last).unwrap_or_default();
        }
        self.request();
        (self.cost, has_made_all && is_answered(&last))
    }

    fn request(&mut self) {
        self.cost = Cost { requests: self.cost.requests + 1, tokens: self.cost.tokens + self.context_tokens };
    }

    /// One request, in which it calls a tool that the host offers. `None` if there is no such tool.
    fn call(&mut self, name: &str, arguments: Value) -> Option<String> {
        self.offered(name)?;
        self.request();
        let reply = self.tools.call(name, &arguments);
        self.context_tokens +=
            tokens::exact(&json!({"name": name, "arguments": arguments}).to_string()) + tokens::exact(&reply);
        self.seen.push(reply.clone());
        Some(reply)
    }

    fn offered(&self, name: &str) -> Option<&Value> {
        self.tools.definitions.iter().find(|tool| tool["name"] == name)
    }

    /// mcp-compressor puts the server's name first, if it has several.
    fn wrapper(&self, server: &str, name: &str) -> String {
        Some(format!("{server}_{name}")).filter(|name| self.offered(name).is_some()).unwrap_or_else(|| name.to_owned())
    }

    fn make(&mut self, call: &Call) -> Option<String> {
        let (server, _) = call.tool.split_once('.')?;
        let names = || call.tools().filter_map(|tool| Some(tool.split_once('.')?.1));
        let right = as_sent(&call.args);
        if let Some(name) = names().map(|name| self.wrapper(server, name)).find(|name| self.offered(name).is_some()) {
            return self.call(&name, right);
        }
        let tool = self.find(&names().collect::<Vec<_>>())?;
        let wanted = keys(&right);
        let shows_arguments = |text: &str| wanted.iter().all(|key| has_word(text, key));
        let entries = || self.seen.iter().flat_map(|text| entries(text));
        let is_explained = entries().any(|entry| has_word(entry, tool) && shows_arguments(entry));
        let guessed = as_worded(&right, &self.task.prompt);
        if !is_explained && guessed != right {
            let error = self.run(server, tool, guessed)?;
            if !shows_arguments(&error) {
                self.describe(server, tool).filter(|description| shows_arguments(description))?;
            }
            self.seen.push(format!("{tool} {}", json!(wanted)));
        }
        self.run(server, tool, right)
    }

    /// The first of `names` to be seen.
    fn find<'n>(&mut self, names: &[&'n str]) -> Option<&'n str> {
        let prompt = self.task.prompt.as_str();
        let search =
            |query: &str| [("search_capabilities", json!({"query": query})), ("find_tool", json!({"query": query}))];
        let clauses =
            prompt.split(". ").flat_map(|sentence| sentence.split(": ")).flat_map(|part| part.split(", and "));
        let mut moves = search(prompt)
            .into_iter()
            .chain([("list_capabilities", json!({}))])
            .chain(clauses.filter(|clause| *clause != prompt).flat_map(search));
        loop {
            if let Some(name) = names.iter().find(|name| self.seen.iter().any(|text| has_word(text, name))) {
                return Some(name);
            }
            let (tool, arguments) = moves.next()?;
            self.call(tool, arguments);
        }
    }

    fn run(&mut self, server: &str, tool: &str, args: Value) -> Option<String> {
        match self.offered("call_tool").map(|tool| tool["inputSchema"]["properties"].get("tool_ref").is_some()) {
            Some(true) => self.call("call_tool", json!({"tool_ref": format!("{server}.{tool}"), "arguments": args})),
            Some(false) => self.call("call_tool", json!({"server": server, "tool": tool, "args": args})),
            None => self.call(&self.wrapper(server, "invoke_tool"), json!({"tool_name": tool, "tool_input": args})),
        }
    }

    fn describe(&mut self, server: &str, tool: &str) -> Option<String> {
        self.call("describe_tool", json!({"server": server, "tool": tool, "detail": "full"}))
            .or_else(|| self.call("find_tool", json!({"query": format!("{server}.{tool}")})))
            .or_else(|| self.call(&self.wrapper(server, "get_tool_schema"), json!({"tool_name": tool})))
    }

    fn retrieve(&mut self, result: &str) -> Option<String> {
        let id = result.get(result.find("sp_")?..)?.get(..15)?;
        let (_, needle) = NEEDLES.iter().find(|(task, _)| *task == self.task.id)?;
        self.call("retrieve_spill", json!({"id": id, "grep": needle}))
            .or_else(|| self.call("read_result", json!({"result_ref": id, "query": needle})))
    }
}

/// A reply's parts, of which each is about one tool: a line with those indented under it, or a match of `find_tool`.
fn entries(text: &str) -> Vec<&str> {
    let starts_entry = |at: &usize| {
        text[*at..].starts_with(r#"{"tool_ref""#) || text[..*at].ends_with('\n') && !text[*at..].starts_with(' ')
    };
    let starts: Vec<_> = text.char_indices().map(|(at, _)| at).filter(starts_entry).collect();
    [0].iter().chain(&starts).zip(starts.iter().chain([&text.len()])).map(|(start, end)| &text[*start..*end]).collect()
}

fn has_word(text: &str, word: &str) -> bool {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|own| own.eq_ignore_ascii_case(word))
}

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

/// An argument whose name is not in the task is called by the task's word before its value.
fn as_worded(arguments: &Value, prompt: &str) -> Value {
    let name = |number: usize, key: &str, value: &Value| {
        let before = prompt.split_once(&value.as_str().map_or_else(|| value.to_string(), str::to_owned));
        let word =
            before.and_then(|(before, _)| before.rsplit(|c: char| !c.is_alphabetic()).find(|word| !word.is_empty()));
        if has_word(prompt, key) {
            key.to_owned()
        } else {
            word.map_or_else(|| format!("value{number}"), str::to_lowercase)
        }
    };
    match arguments {
        Value::Object(members) => (1..)
            .zip(members)
            .map(|(number, (key, value))| (name(number, key, value), as_worded(value, prompt)))
            .collect(),
        Value::Array(items) => items.iter().map(|item| as_worded(item, prompt)).collect(),
        other => other.clone(),
    }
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
