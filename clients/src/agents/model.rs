//! The scripted model. It keeps no state: the number of tool results in a request tells it which step comes next.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::Size;
use super::chat_api::{Action, ChatApi, ModelRequest};
use crate::loopback::{Reply, Server};

/// One step of a script, which chooses the model's reply to a request.
pub(super) type Step = Box<dyn Fn(&ModelRequest) -> Action + Send>;

pub(super) struct Model(Server);

impl Model {
    pub(super) fn start(steps: Vec<Step>) -> Result<Self> {
        let server = Server::start(move |http_request| {
            let Some(api) = ChatApi::of(&http_request.path) else { return Reply::json(404, &json!({})) };
            let request = api.read(&http_request.body);
            let step_index = request.results.len();
            // A request without tools is not part of the turn. It asks for something else, such as a title.
            let action = match steps.get(step_index) {
                Some(step) if !request.tools.is_empty() => step(&request),
                _ => Action::Say("Done.".to_owned()),
            };
            api.write(&action, step_index)
        })?;
        Ok(Self(server))
    }

    pub(super) fn origin(&self) -> &str {
        &self.0.origin
    }

    /// Returns the requests so far that offered tools.
    pub(super) fn requests(&self) -> Vec<ModelRequest> {
        let mut requests = Vec::new();
        for http_request in self.0.requests() {
            if let Some(api) = ChatApi::of(&http_request.path) {
                requests.push(api.read(&http_request.body));
            }
        }
        requests.retain(|request| !request.tools.is_empty());
        requests
    }

    pub(super) fn first_request_size(&self) -> Result<Size> {
        let first = self.requests().into_iter().next().context("the model got no request with tools")?;
        Ok(Size {
            tools: first.tools.len(),
            tool_tokens: count(&first.body["tools"]),
            request_tokens: count(&first.body),
        })
    }

    /// Returns the tokens of all requests that offered tools.
    pub(super) fn input_tokens(&self) -> usize {
        self.requests().iter().map(|request| count(&request.body)).sum()
    }
}

fn count(part: &Value) -> usize {
    tiktoken_rs::cl100k_base_singleton().encode_ordinary(&part.to_string()).len()
}

pub(super) fn always(action: Action) -> Step {
    Box::new(move |_| action.clone())
}

/// Returns a step that calls the offered tool with this name, under whatever prefix the client gives it.
pub(super) fn call(tool: &'static str, arguments: impl Fn(&ModelRequest) -> Value + Send + 'static) -> Step {
    Box::new(move |request| {
        let exact = request.tools.iter().find(|offered| offered.name == tool);
        match exact.or_else(|| request.tools.iter().find(|offered| offered.name.ends_with(tool))) {
            Some(offered) => Action::Call(offered.clone(), arguments(request)),
            None => Action::Say(format!("{tool} was not offered.")),
        }
    })
}
