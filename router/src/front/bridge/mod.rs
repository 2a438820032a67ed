//! The `bridge/*` requests, with which the DeepSeek Harness bundle asks for everything that it does not do itself.

mod status;
pub(super) mod text_calls;

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::hub::Hub;
use crate::backend::Origin;
use crate::bypass;
use crate::catalogue::Tool;
use crate::config::{Config, Environment, Mode};
use crate::store::call_log::{BypassRow, CallRow};
use crate::store::files;
use crate::surface::{Conversation, Surface, Visit};
use crate::tasks::lock;
use crate::wire::message::{self, Outcome};

/// The bundle and the binary are installed apart, so each says which form of these requests it speaks.
const VERSION: u32 = 1;
const MOST_CONVERSATIONS: usize = 1_024;

#[derive(Default)]
pub(crate) struct Bridge {
    visits: Mutex<HashMap<String, Arc<Visit>>>,
    bypasses: AtomicUsize,
}

/// The members of all the requests. The bundle holds each conversation's state, which so outlives this process.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Params {
    settings: Map<String, Value>,
    conversation: String,
    activated: Vec<String>,
    /// The host's, as MCP defines tools.
    tools: Vec<Box<RawValue>>,
    name: String,
    arguments: Option<Box<RawValue>>,
    result: Option<Box<RawValue>>,
    text: String,
    reasoning: String,
    restarts: usize,
}

impl Params {
    fn conversation(&self) -> Conversation {
        let builtins = self.tools.iter().filter_map(|raw| Tool::parse(raw.get())).map(Arc::new).collect();
        Conversation { id: self.conversation.clone(), activated: self.activated.clone(), builtins }
    }
}

impl Bridge {
    pub(super) async fn answer(&self, hub: &Hub, method: &str, params: &str, origin: &Arc<Origin>) -> Outcome {
        let params: Params = serde_json::from_str(params)
            .map_err(|_| message::error(message::INVALID_PARAMS, "The bundle's request cannot be read."))?;
        let surface = hub.surface();
        match method {
            "bridge/configure" => Ok(configure(hub, params.settings).to_string()),
            "bridge/view" => Ok(surface.view(&params.conversation()).await.to_string()),
            "bridge/call" => call(&surface, &params, &self.visit(hub, &params), origin).await,
            "bridge/shorten" => {
                let (visit, raw) =
                    (self.visit(hub, &params), params.result.map_or_else(String::new, |raw| raw.get().to_owned()));
                Ok(format!(
                    r#"{{"result":{}}}"#,
                    surface.shorten_builtin(&params.name, raw, &visit).await.as_deref().unwrap_or("null")
                ))
            }
            "bridge/bypass" => Ok(self.judge_command(hub, &params).unwrap_or_else(|| json!({})).to_string()),
            "bridge/text_calls" if !surface.settings.bridge.repairs_text_calls => Ok(json!({"calls": []}).to_string()),
            "bridge/text_calls" => {
                Ok(text_calls::repaired(&params.text, &params.reasoning, &params.conversation().builtins).to_string())
            }
            "bridge/command" => {
                let mut conversation = params.conversation();
                let counts =
                    status::Counts { bypasses: self.bypasses.load(Ordering::Relaxed), restarts: params.restarts };
                let text = status::answer(hub, params.text.trim(), &mut conversation, counts).await;
                Ok(json!({"text": text, "activated": conversation.activated}).to_string())
            }
            _ => Err(message::unknown_method(method)),
        }
    }

    fn visit(&self, hub: &Hub, params: &Params) -> Arc<Visit> {
        let mut visits = lock(&self.visits);
        if visits.len() >= MOST_CONVERSATIONS {
            visits.clear();
        }
        let begin = || {
            let log = hub.log.for_session();
            log.connected("dsh");
            Arc::new(Visit::new(log))
        };
        visits.entry(params.conversation.clone()).or_insert_with(begin).clone()
    }

    /// `None` unless the shell command in `text` does a routed tool's job.
    fn judge_command(&self, hub: &Hub, params: &Params) -> Option<Value> {
        let surface = hub.surface();
        let settings = &surface.settings.bridge;
        let mode = settings.bypass_mode.filter(|_| settings.shell_tools.contains(&params.name))?;
        let names = surface.fleet.catalogue().names();
        let (server, target) = bypass::find(&params.text, &names)?;
        self.bypasses.fetch_add(1, Ordering::Relaxed);
        let row = BypassRow { harness: "dsh", tool: &params.name, server, target, mode, ok: mode != "deny" };
        self.visit(hub, params).log.bypassed(&row);
        Some(json!({"mode": mode, "advice": bypass::advice(server, target, Mode::Router)}))
    }
}

fn configure(hub: &Hub, settings: Map<String, Value>) -> Value {
    let config = Config::of_bridge(settings, Environment::of_process());
    files::copy_diagnostics_to(config.settings.log.as_deref());
    let warnings = config.notes.iter().filter(|note| note.starts_with("warning")).cloned();
    let problems: Vec<_> = warnings.chain(config.error.iter().map(|error| format!("error: {error}"))).collect();
    hub.reconfigure(config);
    json!({"version": VERSION, "problems": problems})
}

async fn call(surface: &Surface, params: &Params, visit: &Visit, origin: &Arc<Origin>) -> Outcome {
    let (mut conversation, arguments) =
        (params.conversation(), params.arguments.as_deref().map_or("{}", RawValue::get));
    let result = match surface.call_for_groups(&params.name, arguments, &mut conversation).await {
        Some((tool, result)) => {
            visit.log.called(&CallRow { tool, ok: !result.ends_with(r#""isError":true}"#), ..CallRow::default() });
            result
        }
        None => surface.call(&params.name, arguments, visit, origin).await?,
    };
    Ok(format!(r#"{{"activated":{},"result":{result}}}"#, json!(conversation.activated)))
}
