//! The outcome of running one task once, in one arm, and its transcript in a form for reading.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::failure::{Cause, Failure};
use crate::meter::MeasuredCost;
use crate::plan::PlannedTrial;

#[derive(Deserialize, Serialize)]
pub(crate) struct Trial {
    pub(crate) task: String,
    pub(crate) kind: String,
    pub(crate) arm: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) router_command: Option<String>,
    pub(crate) round: u64,
    pub(crate) passed: bool,
    #[serde(flatten)]
    pub(crate) failure: Option<Failure>,
    #[serde(flatten)]
    pub(crate) measured: MeasuredCost,
    pub(crate) seconds: f64,
    pub(crate) transcript: Vec<Value>,
    /// The transcript shows what the client saw. These lines say which tools the proxy gave the model.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) proxy_log: Vec<String>,
}

/// One message of a transcript, as a person reads it.
pub(crate) struct ShownMessage<'a> {
    pub(crate) role: &'a str,
    pub(crate) text: String,
    /// This is the trial's failure, if this message shows its cause.
    pub(crate) failure: Option<&'a Failure>,
}

impl Trial {
    pub(crate) fn is_of(&self, planned: &PlannedTrial) -> bool {
        self.round == planned.round
            && self.task == planned.task.id
            && self.arm == planned.arm.name()
            && self.router_command == planned.arm.router_command()
    }

    /// Returns true if the trial failed for a passing reason, which says nothing about the model or the arm.
    pub(crate) fn is_worth_repeating(&self) -> bool {
        matches!(self.cause(), Some(Cause::EndpointError | Cause::TimedOut))
    }

    pub(crate) fn got_no_reply(&self) -> bool {
        self.measured.cost.requests == 1 && self.is_worth_repeating()
    }

    pub(crate) fn cause(&self) -> Option<Cause> {
        self.failure.as_ref().map(|failure| failure.cause)
    }

    /// Returns the line that is printed when the trial ends, with a second line for the cause of a failure.
    pub(crate) fn line(&self) -> String {
        let verdict = if self.passed { "PASS" } else { "FAIL" };
        let mut line = format!("{verdict}  {:<19} {:<8} {}", self.task, self.arm, self.figures());
        if let Some(failure) = &self.failure {
            // A model chooses some of these words, and must not start a line of its own with them.
            line += &format!("\n      {}: {}", failure.cause, failure.detail.replace(char::is_control, " "));
        }
        line
    }

    pub(crate) fn figures(&self) -> String {
        let cost = self.measured.cost;
        format!(
            "requests {}, tokens {} prompt + {} completion{}, {:.1} s",
            cost.requests,
            cost.prompt_tokens,
            cost.completion_tokens,
            estimate_mark(self.measured.is_estimated),
            self.seconds
        )
    }

    pub(crate) fn shown_messages(&self) -> impl Iterator<Item = ShownMessage<'_>> {
        let last_index = self.transcript.len().saturating_sub(1);
        self.transcript.iter().enumerate().map(move |(index, message)| ShownMessage {
            role: message["role"].as_str().unwrap_or_default(),
            text: message_text(message),
            failure: self.failure.as_ref().filter(|failure| failure.message_index.unwrap_or(last_index) == index),
        })
    }

    pub(crate) fn transcript_text(&self) -> String {
        let mut text = format!("{}\n", self.line());
        for message in self.shown_messages() {
            let mark = message.failure.map(|failure| format!(" ({})", failure.cause)).unwrap_or_default();
            text += &format!("\n--- {}{mark}\n{}\n", message.role, message.text);
        }
        if !self.proxy_log.is_empty() {
            text += &format!("\n--- the proxy's log\n{}\n", self.proxy_log.join("\n"));
        }
        text
    }
}

fn message_text(message: &Value) -> String {
    let text_of = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let mut parts = Vec::new();
    let thinking = text_of(&message["reasoning"]) + &text_of(&message["reasoning_content"]);
    if !thinking.is_empty() {
        parts.push(format!("(thinking) {thinking}"));
    }
    parts.extend(Some(text_of(&message["content"])).filter(|content| !content.is_empty()));
    for call in message["tool_calls"].as_array().into_iter().flatten() {
        parts.push(format!(
            "(calls) {} {}",
            text_of(&call["function"]["name"]),
            text_of(&call["function"]["arguments"])
        ));
    }
    parts.join("\n")
}

pub(crate) fn estimate_mark(is_estimated: bool) -> &'static str {
    if is_estimated { " (estimated)" } else { "" }
}
