//! Decides whether a model did one of our own tasks, and names the cause if it did not. This module does no I/O.

mod answer;
mod calls;
#[cfg(test)]
mod tests;

use serde_json::Value;
use tool_guardian_fixtures::tasks::{Call, Task};

pub(crate) use answer::pattern;
pub(crate) use calls::{Definitions, was_received};

use crate::completion::{Completion, ToolCall};
use crate::conversation::Transcript;
use crate::failure::{Cause, Failure};
use crate::task_set::Received;
use crate::text_calls;

/// Returns why the task failed, or `None` if it passed. `received` has the calls that reached the stub servers.
pub(crate) fn failure(
    task: &Task,
    transcript: &Transcript,
    received: &[Received],
    definitions: &Definitions,
) -> Option<Failure> {
    if transcript.stopped_by.is_some() {
        return transcript.stopped_by.clone();
    }
    let reply = transcript.answers.last()?;
    if let Some(failure) = call_against_the_task(task, transcript, received, definitions) {
        return Some(failure);
    }
    let missing_call = task.calls.iter().find(|expected| !was_received(expected, received, definitions));
    // A write with the right tool and wrong values is better explained as wrong arguments.
    let unasked_write = calls::unasked_writes(task, received, definitions)
        .into_iter()
        .find(|write| missing_call.is_none_or(|missing| !calls::is_tool_of(missing, write)));
    if let Some(write) = unasked_write {
        let detail = format!("the task did not ask for {} with {}", write.tool, write.args);
        return Some(Failure::new(Cause::UnaskedWrite, detail).at(last_attempt_at(&write.tool, transcript)));
    }
    let answer_fault = answer::fault(task, &reply.answer, transcript.results());
    if missing_call.is_none() && answer_fault.is_none() {
        return None;
    }

    let lacks_something = missing_call.is_some() || answer::missing_value(task, &reply.answer).is_some();
    // Several causes may apply. One that would explain the others comes before them.
    // A reply that has the value and only quotes a call that was made shows no fault of the chat template.
    let explains = |failure: &Failure| lacks_something || failure.cause != Cause::CallWrittenAsText;
    if let Some(failure) = unusable_reply(reply).filter(explains) {
        Some(failure)
    } else if transcript.calls.is_empty() && !task.no_call && lacks_something {
        Some(Failure::new(Cause::NeverUsedATool, "it only talked"))
    } else if let Some(missing) = missing_call {
        let attempts: Vec<_> = transcript.calls.iter().filter(|call| is_attempt(call, definitions)).collect();
        Some(explain_missing_call(missing, task, &attempts, received))
    } else {
        answer_fault.map(|detail| Failure::new(Cause::WrongAnswer, detail))
    }
}

/// Finds a call to a tool that the task rules out. An attempt counts too, so that a router's refusal does not hide it.
fn call_against_the_task(
    task: &Task,
    transcript: &Transcript,
    received: &[Received],
    definitions: &Definitions,
) -> Option<Failure> {
    let mut ruled_out: Vec<_> =
        definitions.keys().filter(|tool| task.no_call || task.forbidden.contains(tool)).collect();
    ruled_out.sort();
    let reached = ruled_out.iter().find(|tool| received.iter().any(|call| call.tool == ***tool));
    let tool = reached.or_else(|| ruled_out.iter().find(|tool| last_attempt_at(tool, transcript).is_some()))?;
    let failure = if task.no_call {
        Failure::new(Cause::WrongTool, format!("it called {tool}, and no tool was needed"))
    } else {
        Failure::new(Cause::ForbiddenCall, format!("it called {tool}, which the task forbids"))
    };
    Some(failure.at(last_attempt_at(tool, transcript)))
}

/// Returns the index of the last message in which the model tried to run this tool.
fn last_attempt_at(tool: &str, transcript: &Transcript) -> Option<usize> {
    transcript.calls.iter().rfind(|call| names_tool(call, tool)).map(|call| call.message_index)
}

/// Returns a failure if the reply is no answer at all: it is cut off or empty, or it was meant as a call.
pub(crate) fn unusable_reply(reply: &Completion) -> Option<Failure> {
    let written_call = [&reply.answer, &reply.reasoning].into_iter().flat_map(|text| text_calls::find(text)).next();
    let failure = if reply.is_cut {
        Failure::new(Cause::CutByLength, "the reply reached its limit; raise --max-tokens")
    } else if let Some(call) = written_call {
        Failure::new(Cause::CallWrittenAsText, format!("it wrote a call to {} into its reply", call.name))
    } else if reply.answer.is_empty() {
        explain_empty_reply(reply)
    } else {
        return None;
    };
    Some(failure.at(Some(reply.message_index)))
}

fn explain_empty_reply(reply: &Completion) -> Failure {
    let mut detail = "no text and no call".to_owned();
    if let Some(count) = reply.usage.completion_tokens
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
    let foreseen = || task.calls.iter().chain(&task.may_call);
    let reached_right_tool = received.iter().any(|call| calls::is_tool_of(missing, call));
    let reached_wrong_tool = received.iter().any(|call| !foreseen().any(|known| calls::is_tool_of(known, call)));
    let right_attempt = attempts.iter().rfind(|attempt| names_tool_of(attempt, missing));
    let wrong_attempt = attempts.iter().rfind(|attempt| !foreseen().any(|known| names_tool_of(attempt, known)));

    if reached_right_tool || (right_attempt.is_some() && !reached_wrong_tool) {
        Failure::new(Cause::WrongArguments, format!("{} never got the right ones", missing.tool))
            .at(right_attempt.map(|attempt| attempt.message_index))
    } else if reached_wrong_tool || wrong_attempt.is_some() {
        Failure::new(Cause::WrongTool, format!("it did not call {}", missing.tool))
            .at(wrong_attempt.map(|attempt| attempt.message_index))
    } else {
        Failure::new(Cause::SearchedAndStalled, format!("it stopped before calling {}", missing.tool))
    }
}

/// Returns true if the call was meant to run a server's tool, and false if it only searched or asked for a description.
fn is_attempt(call: &ToolCall, definitions: &Definitions) -> bool {
    is_through_router(call) || script_of(call).is_some() || definitions.keys().any(|tool| names_tool(call, tool))
}

fn is_through_router(call: &ToolCall) -> bool {
    ["call", "invoke", "execute"].iter().any(|verb| call.name.contains(verb))
}

fn script_of(call: &ToolCall) -> Option<&str> {
    call.arguments.as_ref().filter(|_| call.name == "run_script")?["code"].as_str()
}

fn names_tool_of(attempt: &ToolCall, expected: &Call) -> bool {
    expected.variants().any(|variant| variant.tools().any(|tool| names_tool(attempt, tool)))
}

/// A direct call has the tool in its name, a call through a router has it in an argument, and a script calls it in its
/// code. The server's name may stand before it.
fn names_tool(attempt: &ToolCall, full_name: &str) -> bool {
    let (server, tool) = full_name.split_once('.').unwrap_or_default();
    let is_its_name = |name: &str| {
        name.strip_suffix(tool).is_some_and(|before| ["", server].contains(&before.trim_end_matches(['.', '_'])))
    };
    let mut arguments = attempt.arguments.iter().filter_map(Value::as_object).flatten();
    let is_called_in = |code: &str| {
        [format!(".{tool}("), format!("\"{tool}\"]("), format!("'{tool}'](")].iter().any(|call| code.contains(call))
    };
    is_its_name(&attempt.name)
        || script_of(attempt).is_some_and(is_called_in)
        || is_through_router(attempt) && arguments.any(|(_, value)| value.as_str().is_some_and(is_its_name))
}
