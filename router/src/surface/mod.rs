//! What the model sees: the router's tools, and all wording meant for a model.

mod calling;
pub(crate) mod definitions;
mod failures;
mod lookups;
mod overview;
mod reply;
mod retrieval;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use crate::arguments::envelope::Envelope;
use crate::backend::Fleet;
use crate::call::{Caller, ToolResult};
use crate::catalogue::Catalogue;
use crate::config::Settings;
use crate::json::Object;
use crate::search::Index;
use crate::store::call_log::{CallLog, CallRow};
use crate::{arguments, limits, tasks, text};
use definitions::RouterTool;
use reply::Reply;

/// A catalogue this large is indexed before the first search asks for it.
const EAGER_INDEX_TOOLS: usize = 1_000;
const MOST_LOGGED_KEYS: usize = 32;

/// The router's tools as one client uses them.
pub(crate) struct Surface {
    pub(crate) fleet: Arc<Fleet>,
    pub(crate) log: CallLog,
    settings: Arc<Settings>,
    /// Why there are no servers. Every tool answers with it, since desktop clients hide standard error.
    config_error: Option<String>,
    caller: Caller,
    index: tokio::sync::Mutex<Option<(Arc<Catalogue>, Arc<Index>)>>,
    lookups_since_call: AtomicUsize,
}

impl Surface {
    pub(crate) fn new(fleet: Arc<Fleet>, settings: Settings, config_error: Option<String>) -> Self {
        let settings = Arc::new(settings);
        Self {
            log: CallLog::new(settings.call_log.clone()),
            caller: Caller::new(fleet.clone(), settings.clone(), retrieval::notice),
            fleet,
            settings,
            config_error,
            index: tokio::sync::Mutex::default(),
            lookups_since_call: AtomicUsize::new(0),
        }
    }

    pub(crate) fn instructions(&self) -> String {
        definitions::instructions(&self.fleet.catalogue(), self.config_error.as_deref())
    }

    /// The raw array for `tools/list`.
    pub(crate) fn tools(&self) -> String {
        serde_json::Value::from(definitions::fitted(
            &self.fleet.catalogue(),
            &self.settings,
            self.config_error.as_deref(),
        ))
        .to_string()
    }

    /// Runs one `tools/call` and gives its raw result. `arguments` and `meta` are raw.
    pub(crate) async fn call(&self, name: &str, arguments: &str, meta: Option<&str>) -> String {
        let tool = RouterTool::offered(&self.settings).find(|tool| tool.name() == name);
        let mut entry = Entry { log: &self.log, started: Instant::now(), row: CallRow::default() };
        let row = &mut entry.row;
        row.tool = tool.unwrap_or(RouterTool::Call).name();
        let result = match (&self.config_error, arguments::parse_object(arguments)) {
            (Some(error), _) => self.deliver(failures::config(error)),
            (None, Err(unreadable)) => self.deliver(failures::unreadable_envelope(&unreadable)),
            (None, Ok(arguments)) => {
                let keys = Object::of_raw(&arguments).unwrap_or_default();
                row.arg_keys = keys.keys().take(MOST_LOGGED_KEYS).map(|key| text::clip(key, 64).into_owned()).collect();
                row.arg_keys.sort();
                match tool {
                    Some(RouterTool::Call) => {
                        self.call_tool(Envelope::open(&arguments, &self.fleet.catalogue()), meta, row).await
                    }
                    Some(tool) => self.look_up(tool, &arguments, row).await,
                    // A model calls the tool that it found by its own name, and some hosts pass that on.
                    None => self.call_tool(Envelope::of_parts(name, &arguments), meta, row).await,
                }
            }
        };
        (row.ok, row.original_chars, row.final_chars) = (!result.is_error, result.original_chars, result.chars);
        if let Some(record) = &result.shortened {
            (row.rule, row.spill_id) = (record.rule, record.id.as_str().to_owned());
        }
        result.into_raw()
    }

    /// The raw result for a call that finds no free place.
    pub(crate) fn busy(&self) -> String {
        let problem = format!("Not sent: {} calls are already in flight, which is the limit.", limits::CALLS_IN_FLIGHT);
        self.deliver(Reply::error(problem, "wait for some of them to finish, then make this call again.")).into_raw()
    }

    pub(crate) async fn prepare_search(&self) {
        if self.fleet.catalogue().tool_count() >= EAGER_INDEX_TOOLS {
            self.fleet.settle(None).await;
            self.index().await;
        }
    }

    async fn look_up(&self, tool: RouterTool, arguments: &str, row: &mut CallRow) -> ToolResult {
        let (Ok(mut reply) | Err(mut reply)) = match tool {
            RouterTool::Retrieve => return self.retrieve(arguments, row).await,
            RouterTool::Search => self.search(arguments, row).await,
            RouterTool::Describe => self.describe(arguments, row).await,
            RouterTool::Groups => self.groups(arguments).await,
            RouterTool::List | RouterTool::Call => self.list(arguments, row).await,
        };
        let lookups = self.lookups_since_call.fetch_add(1, Ordering::Relaxed) + 1;
        if lookups >= self.settings.discovery_limit && self.settings.hints {
            reply.text += &format!(
                "\nNOTE: {lookups} look-ups and no call yet. Run the closest tool with call_tool, or tell the user what is missing."
            );
        }
        self.deliver(reply)
    }

    fn deliver(&self, reply: Reply) -> ToolResult {
        let hint = if self.settings.hints { format!("\n{}", reply::hint(&reply.next_step)) } else { String::new() };
        ToolResult::of_text(&(reply.text + &hint), reply.is_error)
    }

    /// The index of the current catalogue, with that catalogue.
    async fn index(&self) -> (Arc<Catalogue>, Arc<Index>) {
        let mut cached = self.index.lock().await;
        let catalogue = self.fleet.catalogue();
        if let Some(current) = cached.as_ref().filter(|(indexed, _)| Arc::ptr_eq(indexed, &catalogue)) {
            return current.clone();
        }
        let source = catalogue.clone();
        let index = tasks::blocking(move || Index::build(&source)).await;
        cached.insert((catalogue, Arc::new(index))).clone()
    }
}

/// Writes its row when dropped, so that a cancelled call is logged too.
struct Entry<'a> {
    log: &'a CallLog,
    started: Instant,
    row: CallRow,
}

impl Drop for Entry<'_> {
    fn drop(&mut self) {
        self.row.ms = self.started.elapsed().as_millis();
        self.log.called(&self.row);
    }
}
