//! Runs one task from the user's prompt to the model's answer, as a simple MCP host would.

use anyhow::Result;
use serde_json::{Value, json};

use crate::arm::Tools;
use crate::completion::{Completion, ToolCall};
use crate::endpoint::{Endpoint, RequestError};
use crate::judge::{Cause, Failure};
use crate::truncation::{self, PromptSize};

/// Every arm uses this system prompt, followed by the instructions of its servers.
pub const SYSTEM_PROMPT: &str =
    "You are an assistant with tools. Use them when the request needs them, and then answer briefly.";
/// A model that makes the same call more often than this is stuck in a loop.
const MAX_EQUAL_CALLS: usize = 4;

#[derive(Default)]
pub(crate) struct Transcript {
    pub(crate) messages: Vec<Value>,
    pub(crate) calls: Vec<ToolCall>,
    /// The reply that ended the conversation, if the model ended it.
    pub(crate) final_reply: Option<Completion>,
    /// Why the conversation was stopped, if it has no final reply.
    pub(crate) stopped_by: Option<Failure>,
    pub(crate) requests: u64,
    pub(crate) prompt_tokens: u64,
    pub(crate) completion_tokens: u64,
    /// Whether any of the token counts is our own estimate, and not the endpoint's.
    pub(crate) is_estimated: bool,
}

/// Returns an error only if no task can run on this endpoint. The failure of one task is part of the transcript.
pub(crate) fn run(
    endpoint: &Endpoint,
    tools: &mut Tools,
    prompt: &str,
    seed: u64,
    max_turns: usize,
) -> Result<Transcript> {
    let mut transcript = Transcript::new(&tools.instructions, prompt);
    let functions = tools.functions();
    let mut estimated = estimate_tokens(&functions);
    let mut messages_estimated = 0;
    let mut previous_size = None;
    let mut context_length = None;
    for turn in 0..max_turns {
        estimated += transcript.messages[messages_estimated..].iter().map(estimate_tokens).sum::<u64>();
        messages_estimated = transcript.messages.len();
        transcript.requests += 1;
        let completion = match endpoint.complete(&transcript.messages, &functions, seed, turn == 0) {
            Ok(reply) => Completion::parse(&reply, turn),
            Err(RequestError::EndpointUnusable(error)) => return Err(error),
            Err(RequestError::TaskFailed(failure)) => return Ok(transcript.stop_in_request(estimated, failure)),
        };
        transcript.add_reply(&completion);

        // Ollama knows the context length only once a request has loaded the model.
        if turn == 0 {
            context_length = endpoint.context_length();
        }
        let size = PromptSize { estimated, reported: completion.prompt_tokens };
        if truncation::was_cut(size, previous_size, context_length) {
            let kept = context_length.or(size.reported).unwrap_or_default();
            let detail = format!("the endpoint silently cut a prompt of about {estimated} tokens to fit {kept}");
            return Ok(transcript.stop_in_request(estimated.max(kept), Failure::new(Cause::ContextOverflow, detail)));
        }
        previous_size = Some(size);
        transcript.is_estimated |= size.reported.is_none();
        transcript.prompt_tokens += size.reported.unwrap_or(estimated);

        let is_cut_in_call = completion.is_cut && completion.calls.iter().any(|call| call.arguments.is_none());
        if completion.calls.is_empty() || is_cut_in_call {
            transcript.final_reply = Some(completion);
            return Ok(transcript);
        }
        if let Err(failure) = make_calls(completion.calls, tools, &mut transcript) {
            return Ok(transcript.stop(failure));
        }
    }
    Ok(transcript.stop(Failure::new(Cause::Loop, format!("it gave no answer in {max_turns} requests"))))
}

/// Adds each call's result to the transcript. Fails if the model has repeated a call too often.
fn make_calls(calls: Vec<ToolCall>, tools: &mut Tools, transcript: &mut Transcript) -> Result<(), Failure> {
    for call in calls {
        let content = match &call.arguments {
            Some(arguments) => tools.call(&call.name, arguments),
            None => "Error: the arguments are not a JSON object.".to_owned(),
        };
        transcript.messages.push(json!({"role": "tool", "tool_call_id": call.id, "content": content}));
        let is_equal = |earlier: &&ToolCall| earlier.name == call.name && earlier.arguments == call.arguments;
        if transcript.calls.iter().filter(is_equal).count() >= MAX_EQUAL_CALLS {
            return Err(Failure::new(Cause::Loop, format!("it made the same call to {} five times", call.name)));
        }
        transcript.calls.push(call);
    }
    Ok(())
}

impl Transcript {
    fn new(instructions: &str, prompt: &str) -> Self {
        let system = json!({"role": "system", "content": format!("{SYSTEM_PROMPT}{instructions}")});
        let user = json!({"role": "user", "content": prompt});
        Self { messages: vec![system, user], ..Self::default() }
    }

    fn add_reply(&mut self, completion: &Completion) {
        self.messages.push(completion.message.clone());
        self.is_estimated |= completion.completion_tokens.is_none();
        self.completion_tokens += completion.completion_tokens.unwrap_or_else(|| estimate_tokens(&completion.message));
    }

    fn stop(self, failure: Failure) -> Self {
        Self { stopped_by: Some(failure), ..self }
    }

    /// The request that failed counts at its full size, so that an arm does not look cheap for having failed.
    fn stop_in_request(mut self, estimated_tokens: u64, failure: Failure) -> Self {
        self.prompt_tokens += estimated_tokens;
        self.is_estimated = true;
        self.stop(failure)
    }
}

/// Counts the cl100k tokens of a message or of the list of tools.
fn estimate_tokens(part: &Value) -> u64 {
    let count = |text: &str| tiktoken_rs::cl100k_base_singleton().encode_ordinary(text).len() as u64;
    match part["content"].as_str() {
        Some(content) => count(content) + count(&part["tool_calls"].to_string()),
        None => count(&part.to_string()),
    }
}
