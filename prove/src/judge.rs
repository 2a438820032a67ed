//! Decides from the evidence whether a task was done, and names the cause if it was not. Pure.

use std::collections::HashSet;

use serde::Serialize;
use tool_guardian_fixtures::stub::fits;
use tool_guardian_fixtures::tasks::{Call, Task};

use crate::completion::ToolCall;
use crate::conversation::Transcript;
use crate::text_calls;
use crate::world::Received;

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

/// `None` is a pass. `tool_names` are those of all the servers.
pub(crate) fn failure(
    task: &Task,
    transcript: &Transcript,
    received: &[Received],
    tool_names: &HashSet<String>,
) -> Option<Failure> {
    let Some(last) = &transcript.last else { return transcript.breakdown.clone() };
    let reached = |call: &Call, got: &Received| call.tools().any(|tool| *tool == got.tool);
    let missing_call =
        task.calls.iter().find(|call| !received.iter().any(|got| reached(call, got) && fits(&call.args, &got.args)));
    let needless_call = received.first().filter(|_| task.no_call);
    let answer = last.answer.to_lowercase().replace('’', "'").replace("\\_", "_");
    let missing_value = task.answer.iter().find(|value| !answer.contains(&value.to_lowercase()));
    let hides_failure = task.reports_failure && !FAILURE_WORDS.iter().any(|word| answer.contains(word));
    if missing_call.is_none()
        && needless_call.is_none()
        && missing_value.is_none()
        && !hides_failure
        && !answer.is_empty()
    {
        return None;
    }

    let written = [&last.answer, &last.reasoning].into_iter().flat_map(|text| text_calls::find(text)).next();
    let attempts: Vec<_> = transcript.calls.iter().filter(|call| is_attempt(call, tool_names)).collect();
    let (cause, detail) = if last.is_cut {
        (Cause::CutByLength, "the reply reached its limit; raise --max-tokens".to_owned())
    } else if let Some(call) = written {
        (Cause::CallWrittenAsText, format!("it wrote a call to {} into its reply", call.name))
    } else if answer.is_empty() {
        let spent = last.completion_tokens.filter(|count| *count > 1 && last.reasoning.is_empty());
        let hint = spent.map(|count| {
            format!(" after {count} tokens: the endpoint may have dropped a call to a tool that was not offered")
        });
        (Cause::EmptyReply, format!("no text and no call{}", hint.unwrap_or_default()))
    } else if let Some(call) = needless_call {
        (Cause::WrongTool, format!("it called {}, and no tool was needed", call.tool))
    } else if transcript.calls.is_empty() && !task.no_call {
        (Cause::NeverUsedATool, "it only talked".to_owned())
    } else if let Some(call) = missing_call {
        let is_planned = |attempt: &&ToolCall| task.calls.iter().any(|planned| aims_at(attempt, planned));
        let clash = received.iter().any(|got| !task.calls.iter().any(|planned| reached(planned, got)));
        if received.iter().any(|got| reached(call, got))
            || !clash && attempts.iter().any(|attempt| aims_at(attempt, call))
        {
            (Cause::WrongArguments, format!("{} never got the right ones", call.tool))
        } else if clash || !attempts.iter().all(is_planned) {
            (Cause::WrongTool, format!("it did not call {}", call.tool))
        } else {
            (Cause::SearchedAndStalled, format!("it stopped before calling {}", call.tool))
        }
    } else {
        let lacking = missing_value.map_or_else(|| "report the failure".to_owned(), |value| format!("hold {value}"));
        (Cause::WrongAnswer, format!("its answer does not {lacking}"))
    };
    Some(Failure { cause, detail })
}

/// Whether it was meant for a server's tool, and is no look-up.
fn is_attempt(call: &ToolCall, tool_names: &HashSet<String>) -> bool {
    ["call", "invoke", "execute"].iter().any(|verb| call.name.contains(verb))
        || tool_names.iter().any(|tool| call.name.ends_with(tool))
}

fn aims_at(attempt: &ToolCall, planned: &Call) -> bool {
    let arguments = attempt.arguments.as_ref().map(ToString::to_string).unwrap_or_default();
    let mut names = planned.tools().filter_map(|tool| Some(tool.split_once('.')?.1));
    names.any(|name| attempt.name.ends_with(name) || arguments.contains(&format!("{name}\"")))
}
