//! Runs one task from the user's first prompt to the model's last answer, as a simple MCP host would.

use anyhow::Result;
use serde_json::{Value, json};

use crate::arm::{Arm, Tools};
use crate::completion::{Completion, ToolCall};
use crate::endpoint::{Endpoint, RequestError};
use crate::failure::{Cause, Failure};
use crate::meter::{MeasuredCost, Meter};
use crate::prompt::SYSTEM_PROMPT;
use crate::proxy::Proxy;
use crate::suite::PreparedTask;
use crate::truncation::{self, PromptSize};

/// A model that makes the same call more often than this in one turn is stuck in a loop.
const MAX_EQUAL_CALLS: usize = 4;

#[derive(Default)]
pub struct Transcript {
    pub(crate) messages: Vec<Value>,
    pub(crate) calls: Vec<ToolCall>,
    /// The reply with which the model ended each turn.
    pub(crate) answers: Vec<Completion>,
    /// Why the conversation was stopped, if the model did not end every turn.
    pub(crate) stopped_by: Option<Failure>,
    pub(crate) measured: MeasuredCost,
    pub(crate) proxy_log: Vec<String>,
}

impl Transcript {
    /// Returns the text of each tool result.
    pub(crate) fn results(&self) -> impl Iterator<Item = &str> {
        let results = self.messages.iter().filter(|message| message["role"] == "tool");
        results.filter_map(|message| message["content"].as_str())
    }
}

/// Plays the client between a model and its tools, for one task after another.
pub(crate) struct Host {
    pub(crate) endpoint: Endpoint,
    pub(crate) client_prompt: String,
    /// The most requests that the model gets for one turn of the user's.
    pub(crate) max_requests: usize,
    pub(crate) meter: Meter,
}

impl Host {
    /// Returns an error only if the run cannot go on. The failure of one task is part of the transcript.
    pub(crate) fn converse(&mut self, arm: &Arm, task: &dyn PreparedTask, seed: u64) -> Result<Transcript> {
        let transcript = Transcript { messages: vec![Value::Null], ..Transcript::default() };
        let proxy = arm.proxy_program().map(|program| Proxy::start(program, task.sandbox())).transpose()?;
        let mut conversation =
            Conversation { host: self, proxy: proxy.as_ref(), seed, transcript, last_size: None, context_length: None };
        let mut tools = Tools::default();
        for (turn, prompt) in task.prompts().into_iter().enumerate() {
            if let Some(servers) = task.begin_turn(turn)? {
                // The old servers end first, because the new ones use the same files.
                drop(tools);
                tools = arm.open_servers(task.sandbox(), &servers)?;
                conversation.set_system_message(&tools.instructions);
            }
            match conversation.take_turn(&prompt, &mut tools) {
                Ok(answer) => conversation.transcript.answers.push(answer),
                Err(RequestError::EndpointUnusable(error)) => return Err(error),
                Err(RequestError::TaskFailed(failure)) => {
                    conversation.transcript.stopped_by = Some(failure);
                    break;
                }
            }
        }
        Ok(Transcript { proxy_log: proxy.as_ref().map(Proxy::log).unwrap_or_default(), ..conversation.transcript })
    }
}

struct Conversation<'a> {
    host: &'a mut Host,
    proxy: Option<&'a Proxy>,
    seed: u64,
    transcript: Transcript,
    last_size: Option<PromptSize>,
    context_length: Option<u64>,
}

impl Conversation<'_> {
    fn set_system_message(&mut self, instructions: &str) {
        let client_prompt = &self.host.client_prompt;
        let gap = if client_prompt.is_empty() { "" } else { "\n\n" };
        let content = format!("{client_prompt}{gap}{SYSTEM_PROMPT}{instructions}");
        self.transcript.messages[0] = json!({"role": "system", "content": content});
    }

    /// Returns the reply with which the model ends the turn.
    fn take_turn(&mut self, prompt: &str, tools: &mut Tools) -> Result<Completion, RequestError> {
        self.transcript.messages.push(json!({"role": "user", "content": prompt}));
        let functions = tools.functions();
        let earlier_calls = self.transcript.calls.len();
        for _ in 0..self.host.max_requests {
            let completion = self.request(&functions)?;
            let is_cut_in_call = completion.is_cut && completion.calls.iter().any(|call| call.arguments.is_none());
            if completion.calls.is_empty() {
                return Ok(completion);
            } else if is_cut_in_call {
                return Err(Failure::new(Cause::CutByLength, "a call reached the limit; raise --max-tokens").into());
            }
            for call in completion.calls {
                self.make_call(call, tools, earlier_calls)?;
            }
        }
        Err(Failure::new(Cause::Loop, format!("it gave no answer in {} requests", self.host.max_requests)).into())
    }

    fn request(&mut self, functions: &Value) -> Result<Completion, RequestError> {
        let messages = self.transcript.messages.clone();
        let reply = match self.proxy {
            None => self.ask_model(&messages, functions)?,
            Some(proxy) => proxy.complete(&json!({"messages": messages, "tools": functions}), |request| {
                self.ask_model(request["messages"].as_array().unwrap_or(&messages), &request["tools"])
            })?,
        };
        let completion = Completion::parse(&reply, messages.len());
        self.transcript.messages.push(completion.message.clone());
        Ok(completion)
    }

    /// Sends one request to the model, counts its tokens, and returns the reply's body.
    fn ask_model(&mut self, messages: &[Value], functions: &Value) -> Result<Value, RequestError> {
        let Host { endpoint, meter, .. } = &mut *self.host;
        let measured = &mut self.transcript.measured;
        let is_first = measured.cost.requests == 0;
        let estimated = meter.begin_request(functions, messages);
        let reply = endpoint.complete(messages, functions, self.seed, is_first).inspect_err(|_| {
            meter.add_failed_request(measured, PromptSize { estimated, reported: None });
        })?;
        let completion = Completion::parse(&reply, messages.len());

        // Ollama knows the context length only once a request has loaded the model.
        if is_first {
            self.context_length = endpoint.context_length();
        }
        let size = PromptSize { estimated, reported: completion.usage.prompt_tokens };
        if truncation::was_cut(size, self.last_size.replace(size), self.context_length) {
            meter.add_failed_request(measured, size);
            self.transcript.messages.push(completion.message);
            let kept = self.context_length.or(size.reported).unwrap_or_default();
            let detail = format!("the endpoint silently cut a prompt of about {estimated} tokens to fit {kept}");
            return Err(Failure::new(Cause::ContextOverflow, detail).into());
        }
        meter.add_reply(measured, &completion);
        Ok(reply)
    }

    /// Adds the call's result to the transcript. Fails if the call was repeated too often since `earlier_calls`.
    fn make_call(&mut self, call: ToolCall, tools: &mut Tools, earlier_calls: usize) -> Result<(), Failure> {
        let content = match &call.arguments {
            Some(arguments) => tools.call(&call.name, arguments),
            None => "Error: the arguments are not a JSON object.".to_owned(),
        };
        self.transcript.messages.push(json!({"role": "tool", "tool_call_id": call.id, "content": content}));
        let is_equal = |earlier: &&ToolCall| earlier.name == call.name && earlier.arguments == call.arguments;
        if self.transcript.calls[earlier_calls..].iter().filter(is_equal).count() >= MAX_EQUAL_CALLS {
            let detail = format!("it made the same call to {} five times", call.name);
            return Err(Failure::new(Cause::Loop, detail).at(Some(call.message_index)));
        }
        self.transcript.calls.push(call);
        Ok(())
    }
}
