//! `call_tool`: hands the call to the pipeline, and adds the router's notes to the result.

use std::sync::atomic::Ordering;

use super::definitions::RouterTool;
use super::{Style, Surface, Turn, direct, failures, reply, retrieval};
use crate::arguments::envelope::Envelope;
use crate::call::{Answer, Manner, ToolResult, Unresolved, WARN_FROM};
use crate::catalogue::{Tool, names};
use crate::wire::message::Outcome;

const MOST_SELF_CALLS: usize = 3;

/// The error is an answer of the server's that goes to the client as it is.
type Answered = Result<ToolResult, Outcome>;

impl Surface {
    /// A tool that the host was shown; or one that a model found and calls by name, which some hosts pass on.
    pub(super) async fn call_directly(&self, name: &str, arguments: &str, turn: &mut Turn<'_>) -> Answered {
        if self.style() == Style::Native && !self.layout().direct.contains_key(name) {
            self.wait_for_servers().await;
        }
        let envelope = match self.layout().direct.get(name) {
            Some(shown) => Envelope::direct(
                Some(self.fleet.catalogue().servers[shown.server].name.clone()),
                &shown.tool.name,
                arguments,
            ),
            None => Envelope::direct(None, name, arguments),
        };
        self.call_tool(envelope, false, turn).await
    }

    pub(super) async fn call_tool(
        &self,
        mut envelope: Envelope,
        mut is_read_only: bool,
        turn: &mut Turn<'_>,
    ) -> Answered {
        for _ in 0..MOST_SELF_CALLS {
            let Some(own) = self.own_tool_meant(&envelope) else { break };
            let arguments = match envelope.arguments_for(&Tool::without_schema(own.name())) {
                Ok(arguments) => arguments,
                Err(unreadable) => return Ok(self.deliver(failures::unreadable_envelope(&unreadable))),
            };
            is_read_only |= own == RouterTool::CallReadOnly;
            if !matches!(own, RouterTool::Call | RouterTool::CallReadOnly) {
                turn.row.tool = own.name();
                return Ok(self.look_up(own, &arguments, turn).await);
            }
            envelope = Envelope::open(&arguments, &self.fleet.catalogue());
        }

        turn.visit.lookups_since_call.store(0, Ordering::Relaxed);
        let Some(name) = &envelope.tool else {
            return Ok(self.deliver(self.no_tool_named(envelope.server.as_deref())));
        };
        let mut target = match self.caller.resolve(envelope.server.as_deref(), name).await {
            Ok(target) => target,
            Err(Unresolved::Missing(miss)) => return Ok(self.deliver(self.missing(miss).not_sent())),
            Err(Unresolved::Refused(breach)) => return Ok(self.deliver(failures::refused(&breach))),
            Err(Unresolved::Unavailable { server, status }) => {
                turn.row.server.clone_from(&self.fleet.catalogue().servers[server].name);
                return Ok(self.deliver(self.unavailable(server, &status).not_sent()));
            }
        };
        (turn.row.server, turn.row.target) =
            (self.fleet.catalogue().servers[target.server].name.clone(), target.tool.name.clone());
        let outcome = self
            .caller
            .call(
                &mut target,
                envelope,
                Manner {
                    is_read_only,
                    origin: turn.origin,
                    memory: &turn.visit.memory,
                    notice: retrieval::notice_in(self.style()),
                    ladder: self.ladder(),
                },
            )
            .await;
        let has_output_schema = || {
            direct::keeps_output_schema(&self.fleet.catalogue(), &target, &self.settings)
                && self
                    .layout()
                    .direct
                    .values()
                    .any(|shown| shown.server == target.server && shown.tool.name == target.tool.name)
        };
        match outcome {
            Ok(answer) => Ok(self.annotated(answer, &turn.row.server, has_output_schema)),
            Err(failure) => {
                let mut reply = self.failed(&target, failure)?;
                reply.details.take_if(|_| has_output_schema());
                Ok(self.deliver(reply))
            }
        }
    }

    /// A router tool asked for through `call_tool`, perhaps with a host's prefix. A server's tool of that name wins.
    fn own_tool_meant(&self, envelope: &Envelope) -> Option<RouterTool> {
        let name = envelope.tool.as_deref()?;
        let has_name = |tool: &RouterTool| {
            name.strip_suffix(tool.name()).is_some_and(|prefix| !prefix.ends_with(char::is_alphanumeric))
        };
        let own = RouterTool::offered(self.style(), &self.settings).find(has_name)?;
        let catalogue = self.fleet.catalogue();
        let named = envelope.server.as_deref().and_then(|server| names::find_server(&catalogue, server).ok());
        let implied = named.or_else(|| names::qualifying_server(&catalogue, name).map(|(server, _)| server));
        let may_be_a_servers = implied.is_some_and(|server| catalogue.servers[server].listing.is_none())
            || names::find_tool(&catalogue, named, name).is_ok();
        (!may_be_a_servers).then_some(own)
    }

    /// Where the host holds the tool's `outputSchema`, `structuredContent` must stay.
    fn annotated(&self, answer: Answer, server: &str, has_output_schema: impl Fn() -> bool) -> ToolResult {
        let Answer { mut result, follows_restart, repeats } = answer;
        let mut warn =
            |warning: &str| if has_output_schema() { result.push_text(warning) } else { result.push_warning(warning) };
        if follows_restart {
            warn(&format!("WARNING: {server} was restarted before this call. Its state from earlier calls is gone."));
        }
        if repeats >= WARN_FROM {
            warn(&format!(
                "WARNING: the same call gave the same result {repeats} times in a row. Repeating it is \
                    unlikely to help."
            ));
        }
        let is_empty =
            result.is_empty && !result.is_error && self.settings.empty_nudge && self.style() != Style::Native;
        if is_empty {
            result.push_text("NOTE: the result is empty, which does not prove that nothing exists.");
        }
        if self.settings.hints && self.style() == Style::Router {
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
