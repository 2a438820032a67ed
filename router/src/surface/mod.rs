//! What the model sees: the router's tools, and all wording meant for a model.

mod activation;
mod calling;
mod compact;
mod definitions;
mod direct;
mod failures;
mod layout;
mod lookups;
mod overview;
mod plan;
mod reply;
mod retrieval;
mod searching;
mod skills;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use crate::arguments::envelope::Envelope;
use crate::backend::{Fleet, Origin};
use crate::call::{Caller, Memory, ToolResult};
use crate::catalogue::{Catalogue, Tool};
use crate::config::{LadderSettings, Mode, Settings};
use crate::json::Object;
use crate::relay::Relay;
use crate::search::Index;
use crate::semantic::Semantic;
use crate::store::call_log::{CallLog, CallRow};
use crate::wire::message::Outcome;
use crate::{arguments, limits, tasks, text};
pub(crate) use activation::Conversation;
use definitions::RouterTool;
pub(crate) use layout::Layout;
pub(crate) use plan::{Plan, Style};
use reply::Reply;
pub(crate) use skills::cost_of_skill_tools;

/// For the first `tools/list` with no cache. Some clients allow little more than 2 s; but several never list again, so
/// a mode whose list is the tools themselves waits longer.
const ROUTED_LISTING_WAIT: Duration = Duration::from_millis(1_900);
const NATIVE_LISTING_WAIT: Duration = Duration::from_millis(7_900);
const MOST_LOGGED_KEYS: usize = 32;

/// The router's tools under one config.
pub(crate) struct Surface {
    pub(crate) fleet: Arc<Fleet>,
    pub(crate) relay: Arc<Relay>,
    pub(crate) settings: Arc<Settings>,
    /// Why there are no servers. Every tool answers with it, since desktop clients hide standard error.
    pub(crate) config_error: Option<String>,
    /// Only where it is switched on.
    pub(crate) semantic: Option<Arc<Semantic>>,
    caller: Caller,
    plan: OnceLock<Plan>,
    listing_deadline: OnceLock<tokio::time::Instant>,
    layout: Mutex<Option<(Arc<Catalogue>, Arc<Layout>)>>,
    index: tokio::sync::Mutex<Option<(Arc<Catalogue>, Arc<Index>)>>,
}

/// What is kept for one client, and shared with no other.
pub(crate) struct Visit {
    pub(crate) log: CallLog,
    memory: Memory,
    lookups_since_call: AtomicUsize,
}

impl Visit {
    pub(crate) fn new(log: CallLog) -> Self {
        Self { log, memory: Memory::new(), lookups_since_call: AtomicUsize::new(0) }
    }
}

/// One `tools/call`. Writes its row when dropped, so that a cancelled call is logged too.
struct Turn<'a> {
    visit: &'a Visit,
    origin: &'a Arc<Origin>,
    started: Instant,
    row: CallRow,
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.row.ms = self.started.elapsed().as_millis();
        self.visit.log.called(&self.row);
    }
}

impl Surface {
    pub(crate) fn new(fleet: Fleet, settings: Settings, config_error: Option<String>) -> Self {
        let (fleet, settings) = (Arc::new(fleet), Arc::new(settings));
        let relay = Arc::new(Relay::new(fleet.clone()));
        Self {
            caller: Caller::new(fleet.clone(), settings.clone(), relay.clone()),
            relay,
            plan: Plan::fixed(settings.mode).map(OnceLock::from).unwrap_or_default(),
            semantic: settings.semantic.is_on.then(|| Arc::new(Semantic::new(&settings))),
            listing_deadline: OnceLock::new(),
            layout: Mutex::default(),
            fleet,
            settings,
            config_error,
            index: tokio::sync::Mutex::default(),
        }
    }

    /// A server's tool that the host can call directly.
    pub(crate) async fn tool_shown_as(&self, name: &str) -> Option<Arc<Tool>> {
        if self.plan.get().is_none_or(|plan| plan.style == Style::Native) && !self.fleet.is_complete() {
            self.wait_for_servers().await;
        }
        self.layout().direct.get(name).map(|shown| shown.tool.clone())
    }

    pub(crate) fn instructions(&self) -> String {
        let plan = self.plan.get().or_else(|| self.fleet.is_complete().then(|| self.plan()));
        layout::instructions(&self.fleet.catalogue(), plan.map(|plan| plan.style), self.config_error.as_deref())
    }

    /// Gives servers that are not in the cache a bounded time, counted from the first wait.
    pub(crate) async fn wait_for_servers(&self) {
        let lists_tools = matches!(self.settings.mode, Mode::Native | Mode::Auto);
        let wait = if lists_tools { NATIVE_LISTING_WAIT } else { ROUTED_LISTING_WAIT };
        self.fleet.listed(*self.listing_deadline.get_or_init(|| tokio::time::Instant::now() + wait)).await;
    }

    /// The raw array for `tools/list`.
    pub(crate) fn tools(&self) -> String {
        format!("[{}]", self.layout().definitions.join(","))
    }

    /// `auto` chooses the first time that it is asked.
    fn plan(&self) -> &Plan {
        self.plan.get_or_init(|| Plan::cheapest(&self.fleet.catalogue(), &self.settings, self.fleet.is_complete()))
    }

    fn style(&self) -> Style {
        self.plan().style
    }

    fn ladder(&self) -> &LadderSettings {
        if self.style() == Style::Native { &self.settings.native_ladder } else { &self.settings.ladder }
    }

    fn layout(&self) -> Arc<Layout> {
        let (mut cached, catalogue) = (tasks::lock(&self.layout), self.fleet.catalogue());
        cached.take_if(|(source, _)| !Arc::ptr_eq(source, &catalogue));
        let build = || {
            (
                catalogue.clone(),
                Arc::new(Layout::of(&catalogue, &self.settings, self.plan(), self.config_error.as_deref())),
            )
        };
        cached.get_or_insert_with(build).1.clone()
    }

    /// Runs one `tools/call`. `arguments` is raw.
    pub(crate) async fn call(&self, name: &str, arguments: &str, visit: &Visit, origin: &Arc<Origin>) -> Outcome {
        if self.plan.get().is_none() {
            self.wait_for_servers().await;
        }
        let tool = RouterTool::offered(self.style(), &self.settings).find(|tool| tool.name() == name);
        let turn = &mut Turn { visit, origin, started: Instant::now(), row: CallRow::default() };
        turn.row.tool = tool.unwrap_or(RouterTool::Call).name();
        let config_error = self.config_error.as_ref().filter(|_| tool.is_none_or(RouterTool::needs_servers));
        let answered = match (config_error, arguments::parse_object(arguments)) {
            (Some(error), _) => Ok(self.deliver(failures::config(error))),
            (None, Err(unreadable)) => Ok(self.deliver(failures::unreadable_envelope(&unreadable))),
            (None, Ok(arguments)) => {
                let keys = Object::of_raw(&arguments).unwrap_or_default();
                turn.row.arg_keys =
                    keys.keys().take(MOST_LOGGED_KEYS).map(|key| text::clip(key, 64).into_owned()).collect();
                turn.row.arg_keys.sort();
                match tool {
                    Some(tool @ (RouterTool::Call | RouterTool::CallReadOnly)) => {
                        let envelope = Envelope::open(&arguments, &self.fleet.catalogue());
                        self.call_tool(envelope, tool == RouterTool::CallReadOnly, turn).await
                    }
                    Some(tool) => Ok(self.look_up(tool, &arguments, turn).await),
                    None => self.call_directly(name, &arguments, turn).await,
                }
            }
        };
        let row = &mut turn.row;
        match answered {
            Ok(result) => {
                (row.ok, row.original_chars, row.final_chars) = (!result.is_error, result.original_chars, result.chars);
                if let Some(record) = &result.shortened {
                    (row.rule, row.spill_id) = (record.rule, record.id.as_str().to_owned());
                }
                Ok(result.into_raw())
            }
            Err(interim) => {
                row.ok = interim.is_ok();
                interim
            }
        }
    }

    /// The raw result for a call that finds no free place.
    pub(crate) fn busy(&self) -> String {
        let problem = format!("Not sent: {} calls are already in flight, which is the limit.", limits::CALLS_IN_FLIGHT);
        self.deliver(Reply::error(problem, "wait for some of them to finish, then make this call again.")).into_raw()
    }

    async fn look_up(&self, tool: RouterTool, arguments: &str, turn: &mut Turn<'_>) -> ToolResult {
        // Boxed, so that each call of a server's tool does not carry the size of every look-up.
        Box::pin(self.look_up_unboxed(tool, arguments, turn)).await
    }

    async fn look_up_unboxed(&self, tool: RouterTool, arguments: &str, turn: &mut Turn<'_>) -> ToolResult {
        let row = &mut turn.row;
        let (Ok(mut reply) | Err(mut reply)) = match tool {
            RouterTool::ListSkills => return self.list_skills(arguments),
            RouterTool::ReadSkill => return self.read_skill(arguments),
            RouterTool::Retrieve => return self.retrieve(arguments, row).await,
            RouterTool::Find => return self.find(arguments).await.unwrap_or_else(|reply| self.deliver(reply)),
            RouterTool::Read => {
                return self.read_result(arguments, row).await.unwrap_or_else(|reply| self.deliver(reply));
            }
            RouterTool::Search => self.search(arguments, row).await,
            RouterTool::Describe => self.describe(arguments, row).await,
            RouterTool::Groups => self.groups(arguments).await,
            RouterTool::List | RouterTool::Call | RouterTool::CallReadOnly => self.list(arguments, row).await,
        };
        let lookups = turn.visit.lookups_since_call.fetch_add(1, Ordering::Relaxed) + 1;
        if lookups >= self.settings.discovery_limit && self.settings.hints {
            reply.text += &format!(
                "\nNOTE: {lookups} look-ups and no call yet. Run the closest tool with call_tool, or \
                    tell the user what is missing."
            );
        }
        self.deliver(reply)
    }

    fn deliver(&self, reply: Reply) -> ToolResult {
        let next_step = match self.style() {
            _ if !self.settings.hints => None,
            Style::Router => Some(reply.next_step),
            Style::Compact => {
                Some(reply.next_step.replace("search_capabilities", "find_tool").replace(" args", " arguments"))
            }
            Style::Native => None,
        };
        let hint = next_step.map(|next_step| format!("\n{}", reply::hint(&next_step))).unwrap_or_default();
        let result = ToolResult::of_text(&(reply.text + &hint), reply.is_error);
        match reply.details.filter(|_| self.settings.mode != Mode::Router) {
            Some(details) => result.with_structured(&details),
            None => result,
        }
    }
}
