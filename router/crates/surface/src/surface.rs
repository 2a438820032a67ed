//! The router's tools under one config, and the way from a `tools/call` to the code that answers it.

use std::pin::Pin;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use tokio::time::Instant;
use tool_guardian_core::arguments;
use tool_guardian_core::catalogue::{Catalogue, Tool};
use tool_guardian_core::json::{Json, JsonBuf};
use tool_guardian_core::limits;
use tool_guardian_engine::Engine;
use tool_guardian_engine::call::{CallContext, CallRequest, Caller, ToolResult};
use tool_guardian_engine::clients::Requester;
use tool_guardian_engine::config::{Config, LadderSettings, Mode, Settings};
use tool_guardian_engine::store::call_log::{CallRow, SessionLog};
use tool_guardian_engine::tasks::{self, lock};
use tool_guardian_engine::wire::Outcome;

use crate::calling::{self, ForClient};
use crate::definitions::RouterTool;
use crate::reply::{self, Reply};
use crate::shown_names::ShownNames;
use crate::{
    Layout, ModelResult, Plan, Style, ToolLoading, failures, find_tool, layout, lookups, retrieval, scripts, searching,
    skills,
};

/// The first `tools/list` waits this long for servers that are not in the cache. Some clients allow little more than
/// 2 s. But several never list again, so a mode whose list is the servers' own tools waits longer.
const ROUTED_LISTING_WAIT: Duration = Duration::from_millis(1_900);
const NATIVE_LISTING_WAIT: Duration = Duration::from_millis(7_900);
const LOOK_UP_BYTES: usize = 128 * 1024;

pub struct Surface {
    engine: Arc<Engine>,
    loading: ToolLoading,
    /// The mode `auto` leaves this unset until it is first needed.
    plan: OnceLock<Plan>,
    listing_deadline: OnceLock<Instant>,
    /// The last layout, with the catalogue that it was made for.
    layout: Mutex<Option<(Arc<Catalogue>, Arc<Layout>)>>,
    pub(crate) shown_names: Arc<ShownNames>,
}

/// What is kept for one client, and shared with no other.
pub struct ClientState {
    pub caller: Caller,
    lookups_since_call: AtomicUsize,
}

impl ClientState {
    pub fn new(log: SessionLog) -> Self {
        Self { caller: Caller::new(log), lookups_since_call: AtomicUsize::new(0) }
    }

    pub(crate) fn note_call(&self) {
        self.lookups_since_call.store(0, Ordering::Relaxed);
    }
}

impl Surface {
    /// Returns the surface for clients that load every tool up front.
    pub fn new(engine: Engine) -> Self {
        Self::of(Arc::new(engine), ToolLoading::UpFront, Arc::default())
    }

    /// Returns the surface over the same engine for another kind of client.
    pub fn for_loading(&self, loading: ToolLoading) -> Self {
        Self::of(self.engine.clone(), loading, self.shown_names.clone())
    }

    /// Returns the surface for a changed config.
    pub fn reconfigured(&self, config: Config) -> Self {
        Self::of(Arc::new(self.engine.reconfigured(config)), self.loading, self.shown_names.clone())
    }

    fn of(engine: Arc<Engine>, loading: ToolLoading, shown_names: Arc<ShownNames>) -> Self {
        let plan = Plan::fixed(engine.settings().mode, loading).map(OnceLock::from).unwrap_or_default();
        Self { engine, loading, plan, listing_deadline: OnceLock::new(), layout: Mutex::default(), shown_names }
    }

    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    pub fn settings(&self) -> &Settings {
        self.engine.settings()
    }

    /// Answers one `tools/call`.
    ///
    /// The future is boxed so that the whole way of a call is compiled and optimised as one piece, in this crate.
    pub fn call<'a>(
        &'a self,
        name: &'a str,
        arguments: Json<'a>,
        client: &'a ClientState,
        requester: Arc<dyn Requester>,
    ) -> Pin<Box<dyn Future<Output = Outcome> + Send + 'a>> {
        Box::pin(self.answer_and_log(name, arguments, client, requester))
    }

    async fn answer_and_log(
        &self,
        name: &str,
        arguments: Json<'_>,
        client: &ClientState,
        requester: Arc<dyn Requester>,
    ) -> Outcome {
        if self.plan.get().is_none() {
            Box::pin(self.wait_for_servers()).await;
        }
        let mut tool = RouterTool::listed_as(name, self.style(), self.settings());
        if tool.is_none()
            && let Some(unlisted) = RouterTool::unlisted_as(name, self.style(), self.settings())
        {
            tool = Box::pin(self.direct_tool(name)).await.is_none().then_some(unlisted);
        }
        let mut context = CallContext::new(&client.caller, requester, tool.unwrap_or(RouterTool::Call).name());
        match self.answer(tool, name, arguments, client, &mut context).await {
            Ok(result) => {
                result.record_in(&mut context.row);
                Ok(result.into_json())
            }
            Err(ForClient(outcome)) => outcome,
        }
    }

    /// `tool` is `None` for a name that is not one of the router's own.
    async fn answer(
        &self,
        tool: Option<RouterTool>,
        name: &str,
        arguments: Json<'_>,
        client: &ClientState,
        context: &mut CallContext<'_>,
    ) -> Result<ModelResult, ForClient> {
        // Desktop clients hide standard error, so the model is the only way to tell the user.
        if let Some(error) = self.engine.config_error().filter(|_| tool.is_none_or(RouterTool::needs_servers)) {
            return Ok(self.deliver(failures::config(error)));
        }
        let recovered;
        let arguments = if arguments.is_object() {
            arguments
        } else {
            let given = arguments.to_buf();
            recovered = match tasks::sized(4 * given.byte_len(), move || arguments::parse_object(given.as_json())).await
            {
                Ok(object) => object,
                Err(unreadable) => return Ok(self.deliver(failures::unreadable_envelope(&unreadable))),
            };
            recovered.as_json()
        };
        let request = match tool {
            Some(tool @ (RouterTool::Call | RouterTool::CallReadOnly)) => {
                let envelope;
                (envelope, context.row.arg_keys) = calling::open_envelope(self, arguments).await;
                CallRequest {
                    must_be_read_only: tool == RouterTool::CallReadOnly,
                    ..CallRequest::of_envelope(envelope)
                }
            }
            Some(RouterTool::Script) => {
                context.row.arg_keys = calling::logged_keys(arguments.entries().map(|(key, _)| key));
                return Ok(
                    Box::pin(scripts::run_script(self, arguments, false, client, context.requester.clone())).await
                );
            }
            // Look-ups are boxed, so that a call of a server's tool does not carry the size of all of them.
            Some(tool) => {
                context.row.arg_keys = calling::logged_keys(arguments.entries().map(|(key, _)| key));
                return Ok(Box::pin(self.look_up(tool, arguments, client, &mut context.row)).await);
            }
            None => {
                context.row.arg_keys = calling::logged_keys(arguments.entries().map(|(key, _)| key));
                calling::direct_request(self, name, arguments, context.requester.shows_apps()).await
            }
        };
        calling::call_tool(self, request, arguments, client, context).await
    }

    /// Answers any of the router's tools that calls no server.
    pub(crate) async fn look_up(
        &self,
        tool: RouterTool,
        arguments: Json<'_>,
        client: &ClientState,
        row: &mut CallRow,
    ) -> ModelResult {
        if arguments.byte_len() > LOOK_UP_BYTES {
            return self.deliver(Reply::error(
                "the arguments of a look-up are over the limit of 128 KiB.",
                "ask again with a few words.",
            ));
        }
        let declared = tool.argument_names(self.style());
        let repaired =
            arguments::repaired_for_own_tool(arguments, &declared.iter().map(String::as_str).collect::<Vec<_>>());
        let given = &repaired.as_json().members();
        let or_reply = |result: Result<ModelResult, Reply>| result.unwrap_or_else(|reply| self.deliver(reply));
        let (Ok(mut reply) | Err(mut reply)) = match tool {
            RouterTool::ListSkills => return self.deliver(skills::list(self.settings(), given)),
            RouterTool::ReadSkill => return or_reply(skills::read(self.settings(), given)),
            RouterTool::Retrieve => return or_reply(retrieval::retrieve(self.settings(), given, row).await),
            RouterTool::Find => return or_reply(find_tool::find_tool(&self.engine, given).await),
            RouterTool::Read => return or_reply(retrieval::read_result(self.settings(), given, row).await),
            RouterTool::Search => searching::search(&self.engine, given, row).await,
            RouterTool::Describe => lookups::describe(self, given, row).await,
            RouterTool::Groups => Ok(lookups::groups(self, given).await),
            RouterTool::List | RouterTool::Call | RouterTool::CallReadOnly | RouterTool::Script => {
                lookups::list(&self.engine, given, row).await
            }
        };
        let lookups = client.lookups_since_call.fetch_add(1, Ordering::Relaxed) + 1;
        if lookups >= self.settings().discovery_limit && self.settings().hints {
            reply.text += &format!(
                "\nNOTE: {lookups} look-ups and no call yet. Run the closest tool with call_tool, or \
                    tell the user what is missing."
            );
        }
        self.deliver(reply)
    }

    /// Turns a reply into a result, with the hint and the details that the mode has.
    pub fn deliver(&self, reply: Reply) -> ModelResult {
        let Reply { mut text, next_step, is_error, details } = reply;
        let next_step = match self.style() {
            Style::Router => Some(next_step),
            Style::Compact => {
                Some(next_step.replace("search_capabilities", "find_tool").replace(" args", " arguments"))
            }
            Style::Native => None,
        };
        if let Some(next_step) = next_step.filter(|_| self.settings().hints) {
            text = format!("{text}\n{}", reply::hint(&next_step));
        }
        let mut result = if is_error { ToolResult::of_error_text(&text) } else { ToolResult::of_text(&text) };
        if let Some(details) = details.filter(|_| self.settings().mode != Mode::Router) {
            let mut json = result.into_json();
            json.set(ToolResult::STRUCTURED_KEY, details.as_json());
            result = ToolResult::of_json(json);
        }
        result.into()
    }

    /// Returns the result for a call that comes while too many are in flight.
    pub fn busy(&self) -> JsonBuf {
        self.deliver(failures::busy(limits::REQUESTS_IN_FLIGHT, "")).into_json()
    }

    /// Gives servers that are not in the cache a bounded time, which is counted from the first wait.
    pub async fn wait_for_servers(&self) {
        let lists_tools = matches!(self.settings().mode, Mode::Native | Mode::Auto);
        let wait = if lists_tools { NATIVE_LISTING_WAIT } else { ROUTED_LISTING_WAIT };
        let deadline = self.listing_deadline.get_or_init(|| Instant::now() + wait);
        self.engine.servers().wait_until_listed(*deadline).await;
    }

    /// Returns the array for `tools/list`.
    pub fn tools(&self) -> JsonBuf {
        JsonBuf::array(self.layout().definitions.iter().map(JsonBuf::as_json))
    }

    /// Notes that a client is being sent the list, so that its names go on working if they change.
    pub fn note_tools_shown(&self) {
        let (catalogue, layout) = self.catalogue_and_layout();
        self.shown_names.add(&layout, &catalogue);
    }

    /// Returns the array for a client that shows apps, and so keeps their own tools from its model.
    pub fn tools_with_apps(&self) -> JsonBuf {
        let layout = self.layout();
        JsonBuf::array(layout.definitions.iter().chain(&layout.app_definitions).map(JsonBuf::as_json))
    }

    /// Returns the server's tool that the client sees under this name.
    pub async fn direct_tool(&self, name: &str) -> Option<Arc<Tool>> {
        let may_show_all = self.plan.get().is_none_or(|plan| plan.style == Style::Native);
        if may_show_all && !self.engine.status().is_complete() {
            self.wait_for_servers().await;
        }
        self.layout().direct.get(name).map(|shown| shown.tool.clone())
    }

    /// The handshake cannot wait, so it does not make `auto` choose before all servers have been heard from.
    pub fn instructions(&self) -> String {
        let can_choose = self.plan.get().is_some() || self.engine.status().is_complete();
        let style = can_choose.then(|| self.style());
        layout::instructions(&self.engine.catalogue(), style, self.loading, self.engine.config_error())
    }

    pub fn layout(&self) -> Arc<Layout> {
        self.catalogue_and_layout().1
    }

    fn catalogue_and_layout(&self) -> (Arc<Catalogue>, Arc<Layout>) {
        let catalogue = self.engine.catalogue();
        let mut cached = lock(&self.layout);
        if let Some((_, layout)) = cached.as_ref().filter(|(source, _)| Arc::ptr_eq(source, &catalogue)) {
            return (catalogue, layout.clone());
        }
        let layout = Arc::new(Layout::of(&catalogue, self.settings(), self.plan(), self.engine.config_error()));
        cached.insert((catalogue, layout)).clone()
    }

    pub(crate) fn style(&self) -> Style {
        self.plan().style
    }

    pub(crate) fn ladder(&self) -> &LadderSettings {
        if self.style() == Style::Native { &self.settings().native_ladder } else { &self.settings().ladder }
    }

    fn plan(&self) -> &Plan {
        self.plan.get_or_init(|| {
            let status = self.engine.status();
            if status.is_complete() {
                Plan::cheapest(&status.catalogue, self.settings(), self.loading)
            } else {
                Plan::for_unknown_size(&status.catalogue, self.settings(), self.loading)
            }
        })
    }
}
