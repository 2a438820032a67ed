//! One task, from the user's prompt to the model's answer, as a plain host would run it.

use anyhow::Result;
use serde_json::{Value, json};

use crate::arm::Tools;
use crate::completion::{Completion, ToolCall};
use crate::endpoint::{Endpoint, Refusal};
use crate::judge::{Cause, Failure};
use crate::truncation::{self, Size};

/// The same in every arm.
pub const SYSTEM_PROMPT: &str =
    "You are an assistant with tools. Use them when the request needs them, and then answer briefly.";
const MOST_EQUAL_CALLS: usize = 4;

#[derive(Default)]
pub(crate) struct Transcript {
    pub(crate) messages: Vec<Value>,
    pub(crate) calls: Vec<ToolCall>,
    /// The reply that ended it, if one did.
    pub(crate) last: Option<Completion>,
    /// Why it ended without one.
    pub(crate) breakdown: Option<Failure>,
    pub(crate) requests: u64,
    pub(crate) prompt_tokens: u64,
    pub(crate) completion_tokens: u64,
    pub(crate) is_estimated: bool,
}

/// The error is for an endpoint on which no task can run.
pub(crate) fn hold(
    endpoint: &Endpoint,
    tools: &mut Tools,
    prompt: &str,
    seed: u64,
    max_turns: usize,
) -> Result<Transcript> {
    let system = json!({"role": "system", "content": format!("{SYSTEM_PROMPT}{}", tools.instructions)});
    let mut transcript =
        Transcript { messages: vec![system, json!({"role": "user", "content": prompt})], ..Transcript::default() };
    let functions = tools.functions();
    let (mut estimated, mut counted) = (estimate(&functions), 0);
    let (mut before, mut context_length) = (None, None);
    for turn in 0..max_turns {
        estimated += transcript.messages[counted..].iter().map(estimate).sum::<u64>();
        counted = transcript.messages.len();
        transcript.requests += 1;
        let completion = match endpoint.complete(&transcript.messages, &functions, seed, turn == 0) {
            Ok(reply) => Completion::read(&reply, turn),
            Err(Refusal::Unusable(error)) => return Err(error),
            Err(Refusal::Task(failure)) => return Ok(transcript.broken_at(estimated, failure)),
        };
        transcript.messages.push(completion.message.clone());
        transcript.is_estimated |= completion.completion_tokens.is_none();
        transcript.completion_tokens += completion.completion_tokens.unwrap_or_else(|| estimate(&completion.message));

        if turn == 0 {
            context_length = endpoint.context_length();
        }
        let size = Size { estimated, reported: completion.prompt_tokens };
        if truncation::was_cut(size, before.replace(size), context_length) {
            let kept = context_length.or(size.reported).unwrap_or_default();
            let detail = format!("the endpoint silently cut a prompt of about {estimated} tokens to fit {kept}");
            return Ok(transcript.broken_at(estimated.max(kept), Failure::new(Cause::ContextOverflow, detail)));
        }
        transcript.is_estimated |= size.reported.is_none();
        transcript.prompt_tokens += size.reported.unwrap_or(estimated);

        let is_cut_in_call = completion.is_cut && completion.calls.iter().any(|call| call.arguments.is_none());
        if completion.calls.is_empty() || is_cut_in_call {
            return Ok(Transcript { last: Some(completion), ..transcript });
        }
        for call in completion.calls {
            let content = call.arguments.as_ref().map_or_else(
                || "Error: the arguments are not a JSON object.".to_owned(),
                |arguments| tools.call(&call.name, arguments),
            );
            transcript.messages.push(json!({"role": "tool", "tool_call_id": call.id, "content": content}));
            let is_equal = |earlier: &&ToolCall| earlier.name == call.name && earlier.arguments == call.arguments;
            if transcript.calls.iter().filter(is_equal).count() >= MOST_EQUAL_CALLS {
                let failure = Failure::new(Cause::Loop, format!("it made the same call to {} five times", call.name));
                return Ok(Transcript { breakdown: Some(failure), ..transcript });
            }
            transcript.calls.push(call);
        }
    }
    let failure = Failure::new(Cause::Loop, format!("it gave no answer in {max_turns} requests"));
    Ok(Transcript { breakdown: Some(failure), ..transcript })
}

impl Transcript {
    /// The request counts at its full size, so that an arm does not look cheap for having failed.
    fn broken_at(self, estimated: u64, failure: Failure) -> Self {
        Self { prompt_tokens: self.prompt_tokens + estimated, is_estimated: true, breakdown: Some(failure), ..self }
    }
}

fn estimate(part: &Value) -> u64 {
    let count = |text: &str| tiktoken_rs::cl100k_base_singleton().encode_ordinary(text).len() as u64;
    match part["content"].as_str() {
        Some(content) => count(content) + count(&part["tool_calls"].to_string()),
        None => count(&part.to_string()),
    }
}
