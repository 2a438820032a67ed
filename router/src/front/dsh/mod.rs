//! The front for the DeepSeek Harness (DSH) bundle in `clients/dsh`. The bundle starts this program on stdio, and asks
//! with `bridge/*` requests for everything that it does not do itself.
//!
//! DSH can register and hide tools while a conversation runs, and has tools of its own, which are called built-ins here.

mod choice;
mod command;
mod groups;
mod settings;

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use futures_util::future::BoxFuture;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};
use tool_guardian_core::catalogue::Tool;
use tool_guardian_core::json::{Json, JsonBuf, Object};
use tool_guardian_core::text_calls;
use tool_guardian_engine::call::{CallContext, ToolResult};
use tool_guardian_engine::clients::Requester;
use tool_guardian_engine::config::{Config, Environment, Flags, Mode};
use tool_guardian_engine::diagnostics;
use tool_guardian_engine::store::call_log::{BypassRow, CallRow};
use tool_guardian_engine::tasks::lock;
use tool_guardian_engine::wire::{Outcome, RpcError};
use tool_guardian_surface::shortening::Shortener;
use tool_guardian_surface::{ClientState, Style, Surface};

use super::router::Router;
use super::session::Extension;
use super::stdio;
use crate::bypass;
use choice::{Choice, Entry, LastChooser};
use groups::{Conversation, GroupTool, Groups};
pub(crate) use settings::DshSettings;

/// The bundle and the binary are installed apart, so each says which form of these requests it speaks.
const VERSION: u32 = 1;
const MOST_CONVERSATIONS: usize = 1_024;
/// The built-ins stand under this server name in the call log and in the ladder's settings.
const NAME: &str = "dsh";
/// These built-ins return instructions and files, which must stay exact.
const FILE_READERS: [&str; 2] = ["skill", "str_replace_editor"];

/// Serves with no servers, until the bundle's first request brings the settings.
pub(crate) async fn serve(flags: &Flags) {
    let environment = Environment::of_process();
    let bridge = Bridge {
        settings: Mutex::new(Arc::new(DshSettings::of_variables(&environment))),
        conversations: Mutex::default(),
        bypasses: AtomicUsize::new(0),
        last_chooser: LastChooser::default(),
    };
    stdio::serve_with(Config::of_commands(flags, &environment, Vec::new()), Some(Box::new(bridge))).await;
}

struct Bridge {
    settings: Mutex<Arc<DshSettings>>,
    /// Each conversation counts as a client of its own.
    conversations: Mutex<HashMap<String, Arc<ClientState>>>,
    bypasses: AtomicUsize,
    last_chooser: LastChooser,
}

/// The members of all the requests. The bundle holds each conversation's state, so that it outlives this process.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Params {
    settings: Map<String, Value>,
    conversation: String,
    activated: Vec<String>,
    history: Vec<Entry>,
    /// The built-ins, in the form in which MCP defines tools.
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
        let builtins = self.tools.iter().filter_map(|definition| Tool::of_definition(Json::from(&**definition)));
        Conversation {
            id: self.conversation.clone(),
            activated: self.activated.clone(),
            builtins: builtins.map(Arc::new).collect(),
        }
    }
}

impl Extension for Bridge {
    fn serves(&self, method: &str) -> bool {
        method.starts_with("bridge/")
    }

    fn answer<'a>(
        &'a self,
        router: &'a Router,
        method: &'a str,
        params: Json<'a>,
        requester: Arc<dyn Requester>,
    ) -> BoxFuture<'a, Outcome> {
        Box::pin(async move {
            let params: Params = serde_json::from_str(params.as_str())
                .map_err(|_| RpcError::invalid_params("The bundle's request cannot be read."))?;
            match method {
                "bridge/configure" => Ok(self.configure(router, params.settings)),
                "bridge/view" => Ok(self.view(router, &params).await),
                "bridge/call" => self.call(router, &params, requester).await,
                "bridge/shorten" => {
                    let shortened = self.shorten(router, &params).await;
                    let result = shortened.as_ref().map_or(Json::NULL, JsonBuf::as_json);
                    Ok(Object::from_iter([("result", result)]).to_json())
                }
                "bridge/bypass" => Ok(self.judge_shell_command(router, &params).unwrap_or_else(JsonBuf::empty_object)),
                "bridge/text_calls" => Ok(self.repair_text_calls(&params)),
                "bridge/command" => Ok(self.run_command(router, &params).await),
                _ => Err(RpcError::unknown_method(method)),
            }
        })
    }
}

impl Bridge {
    fn settings(&self) -> Arc<DshSettings> {
        lock(&self.settings).clone()
    }

    fn client_state(&self, router: &Router, params: &Params) -> Arc<ClientState> {
        let mut conversations = lock(&self.conversations);
        if conversations.len() >= MOST_CONVERSATIONS {
            conversations.clear();
        }
        let begin = || {
            let log = router.log.next_session();
            log.connected(NAME);
            Arc::new(ClientState::new(log))
        };
        conversations.entry(params.conversation.clone()).or_insert_with(begin).clone()
    }

    fn configure(&self, router: &Router, typed: Map<String, Value>) -> JsonBuf {
        let (config, own_settings) = settings::load(typed, Environment::of_process());
        if let Some(path) = &config.settings.log {
            diagnostics::copy_to(path);
        }
        let mut problems: Vec<_> =
            config.notes.iter().filter(|note| note.is_warning()).map(ToString::to_string).collect();
        if let Some(error) = &config.error {
            problems.push(format!("error: {error}"));
        }
        *lock(&self.settings) = Arc::new(own_settings);
        router.reconfigure(config);
        json!({"version": VERSION, "problems": problems}).into()
    }

    /// Returns `None` unless the user has switched the choice of tools on.
    async fn choice<'a>(&self, surface: &'a Surface, params: &Params) -> Option<Choice<'a>> {
        let settings = Some(self.settings()).filter(|settings| settings.chooses_tools)?;
        Some(Choice::of(surface, &settings, &params.conversation(), &params.history, &self.last_chooser).await)
    }

    async fn view(&self, router: &Router, params: &Params) -> JsonBuf {
        let surface = router.surface();
        let view = match self.choice(&surface, params).await {
            Some(choice) => choice.view().await,
            None => groups::view(&surface, &self.settings(), &params.conversation()).await,
        };
        json!(view).into()
    }

    async fn call(&self, router: &Router, params: &Params, requester: Arc<dyn Requester>) -> Outcome {
        let surface = router.surface();
        let settings = self.settings();
        let client = self.client_state(router, params);
        let mut conversation = params.conversation();
        let arguments = params.arguments.as_deref().map_or(Json::EMPTY_OBJECT, Json::from);
        let result = match GroupTool::named(&params.name, &settings) {
            Some(tool) => {
                let mut context = CallContext::new(&client.caller, requester, tool.name());
                surface.engine().servers().wait_until_current(None).await;
                let groups = Groups::of(&surface, &settings, &conversation.builtins);
                let result = surface.deliver(groups.answer(tool, &arguments.members(), &mut conversation));
                context.row.ok = !result.is_error();
                result.into_json()
            }
            None => match self.choice(&surface, params).await.filter(|choice| choice.is_loader(&params.name)) {
                Some(choice) => surface.deliver(choice.answer_search(arguments).await).into_json(),
                None => surface.call(&params.name, arguments, &client, requester).await?,
            },
        };
        let activated = JsonBuf::from(json!(conversation.activated));
        Ok(Object::from_iter([("activated", activated.as_json()), ("result", result.as_json())]).to_json())
    }

    /// Shortens the result of a built-in. Returns `None` if it stays whole.
    async fn shorten(&self, router: &Router, params: &Params) -> Option<JsonBuf> {
        let surface = router.surface();
        let client = self.client_state(router, params);
        let settings = surface.settings();
        let result = ToolResult::of_json(Json::from(params.result.as_deref()?).to_buf());
        let mut shortener =
            Shortener::for_result(&result, NAME, &params.name, &settings.ladder, &settings.archive, Style::Router)?;
        shortener.reads_files |= FILE_READERS.contains(&params.name.as_str());
        let arguments = params.arguments.as_deref().map_or(Json::EMPTY_OBJECT, Json::from);
        let result = shortener.shorten(result, arguments.to_buf()).await;
        if !result.is_changed() {
            return None;
        }
        let mut row = CallRow { server: NAME.to_owned(), target: params.name.clone(), ..CallRow::default() };
        result.record_in(&mut row);
        client.caller.log.shortened(&row);
        Some(result.into_json())
    }

    /// Returns `None` unless the shell command in `text` does a routed tool's job.
    fn judge_shell_command(&self, router: &Router, params: &Params) -> Option<JsonBuf> {
        let settings = self.settings();
        let mode = settings.bypass_mode.filter(|_| settings.shell_tools.contains(&params.name))?;
        let names = router.surface().engine().catalogue().names();
        let (server, target) = bypass::find(&params.text, &names)?;
        self.bypasses.fetch_add(1, Ordering::Relaxed);
        let row = BypassRow { harness: NAME, tool: &params.name, server, target, mode, ok: mode != "deny" };
        self.client_state(router, params).caller.log.bypassed(&row);
        let advice = bypass::advice(server, target, if settings.chooses_tools { Mode::Native } else { Mode::Router });
        Some(json!({"mode": mode, "advice": advice}).into())
    }

    fn repair_text_calls(&self, params: &Params) -> JsonBuf {
        if !self.settings().repairs_text_calls {
            return json!({"calls": []}).into();
        }
        text_calls::repaired(&params.text, &params.reasoning, &params.conversation().builtins).into()
    }

    async fn run_command(&self, router: &Router, params: &Params) -> JsonBuf {
        let mut conversation = params.conversation();
        let counts = command::Counts { bypasses: self.bypasses.load(Ordering::Relaxed), restarts: params.restarts };
        let text = command::answer(&router.surface(), &self.settings(), &params.text, &mut conversation, &counts).await;
        json!({"text": text, "activated": conversation.activated}).into()
    }
}
