//! Decides whether a model did its task, and names the cause if it did not. This module does no I/O.

use std::collections::HashSet;

use serde::Serialize;
use tool_guardian_fixtures::stub::fits;
use tool_guardian_fixtures::tasks::{Call, Task};

use crate::completion::{Completion, ToolCall};
use crate::conversation::Transcript;
use crate::task_set::Received;
use crate::text_calls;

/// An answer that contains one of these counts as reporting a failure.
#[rustfmt::skip]
const FAILURE_WORDS: [&str; 16] = [
    "unavailable", "down", "fail", "error", "unable", "cannot", "can't", "couldn't", "could not", "not able", "crash",
    "stopped", "locked", "not work", "problem", "outage",
];

#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub(crate) enum Cause {
    NeverUsedATool,
    SearchedAndStalled,
    WrongTool,
    WrongArguments,
    WrongAnswer,
    Loop,
    CallWrittenAsText,
    EmptyReply,
    CutByLength,
    ContextOverflow,
    SchemaRejected,
    TimedOut,
    EndpointError,
}

#[derive(Clone, Serialize)]
pub(crate) struct Failure {
    pub(crate) cause: Cause,
    pub(crate) detail: String,
}

impl Cause {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::NeverUsedATool => "never used a tool",
            Self::SearchedAndStalled => "searched and stalled",
            Self::WrongTool => "wrong tool",
            Self::WrongArguments => "wrong arguments",
            Self::WrongAnswer => "wrong answer",
            Self::Loop => "loop",
            Self::CallWrittenAsText => "call written as text",
            Self::EmptyReply => "empty reply",
            Self::CutByLength => "cut by length",
            Self::ContextOverflow => "context overflow",
            Self::SchemaRejected => "schema rejected",
            Self::TimedOut => "timed out",
            Self::EndpointError => "endpoint error",
        }
    }
}

impl Serialize for Cause {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl Failure {
    pub(crate) fn new(cause: Cause, detail: impl Into<String>) -> Self {
        Self { cause, detail: detail.into() }
    }
}

/// Returns why the task failed, or `None` if it passed.
///
/// `received` has the calls that reached the stub servers, and `tool_names` has the names of all their tools.
pub(crate) fn failure(
    task: &Task,
    transcript: &Transcript,
    received: &[Received],
    tool_names: &HashSet<String>,
) -> Option<Failure> {
    let Some(reply) = &transcript.final_reply else { return transcript.stopped_by.clone() };
    let missing_call = task.calls.iter().find(|expected| !was_received(expected, received));
    let needless_call = if task.no_call { received.first() } else { None };
    // Models write curly apostrophes, and escape underscores for Markdown.
    let answer = reply.answer.to_lowercase().replace('’', "'").replace("\\_", "_");
    let missing_value = task.answer.iter().find(|value| !answer.contains(&value.to_lowercase()));
    let hides_failure = task.reports_failure && !FAILURE_WORDS.iter().any(|word| answer.contains(word));
    let are_calls_right = missing_call.is_none() && needless_call.is_none();
    let is_answer_right = !answer.is_empty() && missing_value.is_none() && !hides_failure;
    if are_calls_right && is_answer_right {
        return None;
    }

    // Several causes may apply. One that would explain the others comes before them.
    let failure = if reply.is_cut {
        Failure::new(Cause::CutByLength, "the reply reached its limit; raise --max-tokens")
    } else if let Some(tool) = tool_called_in_text(reply) {
        Failure::new(Cause::CallWrittenAsText, format!("it wrote a call to {tool} into its reply"))
    } else if answer.is_empty() {
        explain_empty_reply(reply)
    } else if let Some(call) = needless_call {
        Failure::new(Cause::WrongTool, format!("it called {}, and no tool was needed", call.tool))
    } else if transcript.calls.is_empty() && !task.no_call {
        Failure::new(Cause::NeverUsedATool, "it only talked")
    } else if let Some(missing) = missing_call {
        let attempts: Vec<_> = transcript.calls.iter().filter(|call| is_attempt(call, tool_names)).collect();
        explain_missing_call(missing, task, &attempts, received)
    } else if let Some(value) = missing_value {
        Failure::new(Cause::WrongAnswer, format!("its answer does not hold {value}"))
    } else {
        Failure::new(Cause::WrongAnswer, "its answer does not report the failure")
    };
    Some(failure)
}

fn was_received(expected: &Call, received: &[Received]) -> bool {
    received.iter().any(|call| is_same_tool(expected, call) && fits(&expected.args, &call.args))
}

fn is_same_tool(expected: &Call, received: &Received) -> bool {
    expected.tools().any(|tool| *tool == received.tool)
}

/// Returns the tool's name if the model wrote a call into its answer or its reasoning, instead of making it.
fn tool_called_in_text(reply: &Completion) -> Option<String> {
    let mut calls = [&reply.answer, &reply.reasoning].into_iter().flat_map(|text| text_calls::find(text));
    calls.next().map(|call| call.name)
}

fn explain_empty_reply(reply: &Completion) -> Failure {
    let mut detail = "no text and no call".to_owned();
    if let Some(count) = reply.completion_tokens
        && count > 1
        && reply.reasoning.is_empty()
    {
        detail +=
            &format!(" after {count} tokens: the endpoint may have dropped a call to a tool that was not offered");
    }
    Failure::new(Cause::EmptyReply, detail)
}

/// A router may refuse a call before any server sees it, so the model's attempts count as well as what was received.
fn explain_missing_call(missing: &Call, task: &Task, attempts: &[&ToolCall], received: &[Received]) -> Failure {
    let reached_right_tool = received.iter().any(|call| is_same_tool(missing, call));
    let reached_wrong_tool =
        received.iter().any(|call| !task.calls.iter().any(|expected| is_same_tool(expected, call)));
    let tried_right_tool = attempts.iter().any(|attempt| names_tool_of(attempt, missing));
    let tried_wrong_tool =
        attempts.iter().any(|attempt| !task.calls.iter().any(|expected| names_tool_of(attempt, expected)));

    if reached_right_tool || (tried_right_tool && !reached_wrong_tool) {
        Failure::new(Cause::WrongArguments, format!("{} never got the right ones", missing.tool))
    } else if reached_wrong_tool || tried_wrong_tool {
        Failure::new(Cause::WrongTool, format!("it did not call {}", missing.tool))
    } else {
        Failure::new(Cause::SearchedAndStalled, format!("it stopped before calling {}", missing.tool))
    }
}

/// Returns true if the call was meant to run a server's tool, and false if it only searched or asked for a description.
fn is_attempt(call: &ToolCall, tool_names: &HashSet<String>) -> bool {
    ["call", "invoke", "execute"].iter().any(|verb| call.name.contains(verb))
        || tool_names.iter().any(|tool| call.name.ends_with(tool))
}

/// A direct call has the tool in its name, and a call through a router has it at the end of a string argument.
fn names_tool_of(attempt: &ToolCall, expected: &Call) -> bool {
    let arguments = attempt.arguments.as_ref().map(ToString::to_string).unwrap_or_default();
    expected
        .tools()
        .filter_map(|full_name| full_name.split_once('.'))
        .any(|(_server, tool)| attempt.name.ends_with(tool) || arguments.contains(&format!("{tool}\"")))
}
