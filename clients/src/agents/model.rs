//! The scripted model. It takes its next step from the number of results that it has been sent.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::Size;
use super::dialect::{Dialect, Move, Seen};
use crate::loopback::{Reply, Server};

pub(super) type Step = Box<dyn Fn(&Seen) -> Move + Send>;

pub(super) struct Model(Server);

impl Model {
    pub(super) fn start(steps: Vec<Step>) -> Result<Self> {
        let server = Server::start(move |request| {
            let Some(dialect) = Dialect::of(&request.path) else { return Reply::json(404, &json!({})) };
            let seen = dialect.read(&request.body);
            // A request without tools asks for something on the side, such as a title.
            let step = steps.get(seen.results.len()).filter(|_| !seen.tools.is_empty());
            dialect.write(&step.map_or_else(|| Move::Say("Done.".to_owned()), |step| step(&seen)), seen.results.len())
        });
        server.map(Self)
    }

    pub(super) fn origin(&self) -> &str {
        &self.0.origin
    }

    /// Those that offered tools.
    pub(super) fn requests(&self) -> Vec<Seen> {
        let all =
            self.0.requests().into_iter().filter_map(|request| Some(Dialect::of(&request.path)?.read(&request.body)));
        all.filter(|seen| !seen.tools.is_empty()).collect()
    }

    pub(super) fn first_size(&self) -> Result<Size> {
        let first = self.requests().into_iter().next().context("the model got no request with tools")?;
        let count = |part: &Value| tiktoken_rs::cl100k_base_singleton().encode_ordinary(&part.to_string()).len();
        Ok(Size {
            tools: first.tools.len(),
            tool_tokens: count(&first.body["tools"]),
            request_tokens: count(&first.body),
        })
    }
}

/// Calls the offered tool with this name, under whatever prefix the client gives it.
pub(super) fn call(tool: &'static str, arguments: impl Fn(&Seen) -> Value + Send + 'static) -> Step {
    Box::new(move |seen| {
        let exact = seen.tools.iter().find(|offered| offered.name == tool);
        match exact.or_else(|| seen.tools.iter().find(|offered| offered.name.ends_with(tool))) {
            Some(offered) => Move::Call(offered.clone(), arguments(seen)),
            None => Move::Say(format!("{tool} was not offered.")),
        }
    })
}

impl Seen {
    /// The archive's id in the latest result that has one.
    pub(super) fn spill_id(&self) -> &str {
        self.results.iter().rev().find_map(|result| result.get(result.find("sp_")?..)?.get(..15)).unwrap_or_default()
    }
}
