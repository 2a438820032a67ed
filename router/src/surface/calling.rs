//! `call_tool`: hands the call to the pipeline, and adds the router's notes to the result.

use std::sync::atomic::Ordering;

use super::definitions::RouterTool;
use super::{Surface, failures, reply};
use crate::arguments::envelope::Envelope;
use crate::call::{Answer, ToolResult, Unresolved, WARN_FROM};
use crate::catalogue::{Tool, names};
use crate::store::call_log::CallRow;

const MOST_SELF_CALLS: usize = 3;

impl Surface {
    pub(super) async fn call_tool(&self, mut envelope: Envelope, meta: Option<&str>, row: &mut CallRow) -> ToolResult {
        for _ in 0..MOST_SELF_CALLS {
            let Some(own) = self.own_tool_meant(&envelope) else { break };
            let arguments = match envelope.arguments_for(&Tool::without_schema(own.name())) {
                Ok(arguments) => arguments,
                Err(unreadable) => return self.deliver(failures::unreadable_envelope(&unreadable)),
            };
            if own != RouterTool::Call {
                row.tool = own.name();
                return self.look_up(own, &arguments, row).await;
            }
            envelope = Envelope::open(&arguments, &self.fleet.catalogue());
        }

        self.lookups_since_call.store(0, Ordering::Relaxed);
        let Some(name) = &envelope.tool else { return self.deliver(self.no_tool_named(envelope.server.as_deref())) };
        let mut target = match self.caller.resolve(envelope.server.as_deref(), name).await {
            Ok(target) => target,
            Err(Unresolved::Missing(miss)) => return self.deliver(self.missing(miss).not_sent()),
            Err(Unresolved::Unavailable { server, status }) => {
                row.server.clone_from(&self.fleet.catalogue().servers[server].name);
                return self.deliver(self.unavailable(server, &status).not_sent());
            }
        };
        (row.server, row.target) =
            (self.fleet.catalogue().servers[target.server].name.clone(), target.tool.name.clone());
        match self.caller.call(&mut target, envelope, meta).await {
            Ok(answer) => self.annotated(answer, &row.server),
            Err(failure) => self.deliver(self.failed(&target, failure)),
        }
    }

    /// A router tool asked for through `call_tool`, perhaps with a host's prefix. A server's tool of that name wins.
    fn own_tool_meant(&self, envelope: &Envelope) -> Option<RouterTool> {
        let name = envelope.tool.as_deref()?;
        let has_name = |tool: &RouterTool| {
            name.strip_suffix(tool.name()).is_some_and(|prefix| !prefix.ends_with(char::is_alphanumeric))
        };
        let own = RouterTool::offered(&self.settings).find(has_name)?;
        let catalogue = self.fleet.catalogue();
        let named = envelope.server.as_deref().and_then(|server| names::find_server(&catalogue, server).ok());
        let implied = named.or_else(|| names::qualifying_server(&catalogue, name).map(|(server, _)| server));
        let may_be_a_servers = implied.is_some_and(|server| catalogue.servers[server].listing.is_none())
            || names::find_tool(&catalogue, named, name).is_ok();
        (!may_be_a_servers).then_some(own)
    }

    fn annotated(&self, answer: Answer, server: &str) -> ToolResult {
        let Answer { mut result, follows_restart, repeats } = answer;
        if follows_restart {
            result.push_warning(&format!(
                "WARNING: {server} was restarted before this call. Its state from earlier calls is gone."
            ));
        }
        if repeats >= WARN_FROM {
            result.push_warning(&format!("WARNING: the same call gave the same result {repeats} times in a row. Repeating it is unlikely to help."));
        }
        let is_empty = result.is_empty && !result.is_error && self.settings.empty_nudge;
        if is_empty {
            result.push_text("NOTE: the result is empty, which does not prove that nothing exists.");
        }
        if self.settings.hints {
            result.push_text(&reply::hint(match (result.is_error, is_empty) {
                (true, _) => "the tool failed; correct the call, or tell the user.",
                (false, true) => "if you expected data, try other args or another tool before you answer.",
                (false, false) if result.shortened.is_some() => {
                    "answer from this if it is enough; else use retrieve_spill with grep or select."
                }
                (false, false) => "answer the user from this result, or make the next call.",
            }));
        }
        result
    }
}
