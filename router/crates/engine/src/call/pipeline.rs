//! The steps of a call, in order: resolve the name, prepare the arguments, apply the policy, send.

use std::sync::{Arc, Mutex};

use tool_guardian_core::arguments::Envelope;
use tool_guardian_core::breach::{Breach, Rule};
use tool_guardian_core::catalogue::names::{self, Miss, Resolved};
use tool_guardian_core::catalogue::{AppRole, Catalogue, Located, Tool};
use tool_guardian_core::json::{self, JsonBuf, Object};

use super::loop_guard::{self, AdmittedCall};
use super::preparation::Prepared;
use super::{CallContext, CallError, CallErrorKind, CallRequest, Enforcer, RefusedOnce, ToolOutput, ToolResult};
use crate::backend::{Connection, ServerSet};
use crate::clients::Requester;
use crate::config::Settings;
use crate::resources::Resources;
use crate::sandbox::Denial;
use crate::tasks::{self, lock};
use crate::wire::{Outcome, RpcError, stateless};

/// The parts of the engine that a call uses.
pub(crate) struct Pipeline<'a> {
    pub(crate) servers: &'a ServerSet,
    pub(crate) settings: &'a Arc<Settings>,
    pub(crate) enforcer: &'a Enforcer,
    pub(crate) resources: &'a Resources,
    pub(crate) refused_once: &'a Mutex<RefusedOnce>,
}

impl Pipeline<'_> {
    pub(crate) async fn run(
        &self,
        request: CallRequest,
        context: &mut CallContext<'_>,
    ) -> Result<ToolOutput, CallError> {
        let mut target = match self.resolve(&request.envelope, &request.servers_with_apps).await {
            Ok(target) => target,
            Err(kind) => {
                if let CallErrorKind::Unavailable { server, .. } | CallErrorKind::ServerBusy { server } = kind {
                    context.row.server.clone_from(&self.servers.catalogue().servers[server].name);
                }
                return Err(CallError { kind: Box::new(kind), target: None });
            }
        };
        context.row.server = self.servers.catalogue().server_name(&target).to_owned();
        context.row.target.clone_from(&target.tool.name);
        match self.call(&mut target, request, context).await {
            Ok(output) => {
                context.row.ok = !output.result.is_error;
                context.row.original_chars = output.result.chars;
                context.row.final_chars = output.result.chars;
                Ok(output)
            }
            Err(kind) => {
                context.row.ok = matches!(kind, CallErrorKind::ForClient(Ok(_)));
                Err(CallError { kind: Box::new(kind), target: Some(target) })
            }
        }
    }

    /// A name that is not known yet is looked for again once its server has started, and again after a fresh listing.
    async fn resolve(&self, envelope: &Envelope, servers_with_apps: &[usize]) -> Result<Located, CallErrorKind> {
        let Some(spelling) = envelope.tool.as_deref() else {
            return Err(CallErrorKind::NoToolNamed { server: envelope.server.clone() });
        };
        let catalogue = self.servers.catalogue();
        let named = envelope.server.as_deref().map(|name| names::find_server(&catalogue, name)).transpose();
        let named = named.map_err(CallErrorKind::UnknownName)?;
        let implied = named.or_else(|| names::qualifying_server(&catalogue, spelling).map(|(server, _)| server));
        if implied.is_none() {
            // A bare name is unique only among the servers that have been heard from.
            self.servers.wait_for_starts().await;
        }

        let look_up = || names::resolve(&self.servers.catalogue(), named, spelling);
        let mut found = look_up();
        if let (Err(_), Some(server)) = (&found, implied) {
            let _place = self.servers.admit(server).ok_or(CallErrorKind::ServerBusy { server })?;
            self.servers.connection(server).await.map_err(|state| CallErrorKind::Unavailable { server, state })?;
            found = look_up();
        }
        let fresh_listing_may_help = match &found {
            Err(miss) => matches!(miss, Miss::Tool { .. }),
            // The user may have approved the tool since.
            Ok(Resolved::Withheld(_, breach)) => breach.rule == Rule::RequireApproval,
            Ok(Resolved::Offered(_)) => false,
        };
        if fresh_listing_may_help {
            Box::pin(self.servers.list_again(implied)).await;
            found = look_up();
        }
        match found.map_err(CallErrorKind::UnknownName)? {
            Resolved::Offered(target) => Ok(target),
            Resolved::Withheld(target, breach)
                if servers_with_apps.contains(&target.server) && breach.rule == Rule::AppOnly =>
            {
                Ok(target)
            }
            Resolved::Withheld(target, breach) => Err(self.refuse(&catalogue, &target, breach)),
        }
    }

    /// `target` is brought up to date, in case starting its server has changed the definition.
    async fn call(
        &self,
        target: &mut Located,
        request: CallRequest,
        context: &CallContext<'_>,
    ) -> Result<ToolOutput, CallErrorKind> {
        let position = target.server;
        let _place = self.servers.admit(position).ok_or(CallErrorKind::ServerBusy { server: position })?;
        let connection = self.servers.connection(position).await;
        let connection = connection.map_err(|state| CallErrorKind::Unavailable { server: position, state })?;
        let catalogue = self.servers.catalogue();
        let is_for_app = request.servers_with_apps.contains(&position) && target.tool.app_role() != AppRole::None;
        target.tool = self.current_definition(&catalogue, target)?;
        let server = catalogue.server_name(target);
        if request.must_be_read_only && !target.tool.is_read_only() {
            let breach =
                Breach::blocking(Rule::ReadOnly, "the tool is not annotated as read-only, so it needs call_tool");
            return Err(self.refuse(&catalogue, target, breach));
        }

        let Prepared { arguments, filter, passed, inspection, disputed } =
            self.prepare(request.envelope, &catalogue, target, context.caller.log.id()).await?;
        let tool = target.tool.name.as_str();
        let logged_breach = self.enforcer.judge(server, tool, inspection).await.map_err(CallErrorKind::Refused)?;
        // This comes after the policy, so that the promise to send the call next time holds.
        if let Some((problems, call)) = disputed {
            lock(self.refused_once).add(call);
            return Err(CallErrorKind::DisputedArguments(problems));
        }
        // An app polls on purpose, and cannot read a refusal.
        let (arguments, admitted) = if self.settings.loop_guard && !is_for_app && !request.is_from_script {
            admit_unless_looping((server, tool, &filter), arguments, context).await?
        } else {
            (arguments, None)
        };
        // This comes last, so that the user is not asked about a call that would be refused anyway.
        if let Some(rule) = self.settings.policy.access.rule_that_asks(server, &target.tool) {
            let asked = self.ask_user(rule, (server, tool), arguments.as_json(), &*context.requester);
            Box::pin(asked).await.map_err(CallErrorKind::Refused)?;
        }
        self.enforcer.let_through(server, tool, logged_breach.as_ref()).map_err(CallErrorKind::Refused)?;

        let name = json::quote(tool);
        let mut params = Object::from_iter([("name", name.as_json()), ("arguments", arguments.as_json())]);
        if target.tool.requires_task() {
            connection.ask_for_task(&mut params);
        }
        let mut outcome = match connection.send("tools/call", params, &context.requester).await {
            Ok(outcome) if is_for_client(&outcome, &*context.requester) => {
                connection.note_question_with_client();
                return Err(CallErrorKind::ForClient(outcome));
            }
            Ok(outcome) => outcome,
            Err(error) => {
                lock(&context.caller.loop_guard).start_over();
                return Err(CallErrorKind::NoReply(error));
            }
        };

        if let Ok(result) = &mut outcome {
            self.resources.adopt_links(server, result, &*context.requester).await;
        }
        let (mut result, fingerprint) = read_result(outcome).await;
        let arguments = match target.tool.fixed() {
            Some(fixed) => fixed.without_fixed(arguments.as_json()),
            None => arguments,
        };
        let denial = if result.is_error { denial_in(&result, &arguments, &connection) } else { None };
        if self.settings.has_scripts && !result.is_error && !is_for_app {
            result = Box::pin(self.learn_shape(server, target, arguments.as_json(), result)).await;
        }
        let repeats = admitted.map_or(1, |call| lock(&context.caller.loop_guard).record(call, fingerprint));
        let follows_restart = connection.restarted_at().is_some_and(|at| context.caller.should_hear_of(server, at));
        let target = target.clone();
        Ok(ToolOutput { result, target, arguments, filter, passed, denial, follows_restart, repeats, is_for_app })
    }

    pub(super) fn current_definition(
        &self,
        catalogue: &Catalogue,
        target: &Located,
    ) -> Result<Arc<Tool>, CallErrorKind> {
        let server = &catalogue.servers[target.server];
        if let Some(tool) = server.find(&target.tool.name) {
            return Ok(tool.clone());
        }
        match server.withheld().iter().find(|held| held.tool.name == target.tool.name) {
            // Such a tool gets this far only in a call from an app.
            Some(held) if held.breach.rule == Rule::AppOnly && target.tool.app_role() == AppRole::AppOnly => {
                Ok(held.tool.clone())
            }
            Some(held) => Err(self.refuse(catalogue, target, held.breach.clone())),
            None => Err(CallErrorKind::Withdrawn),
        }
    }

    pub(super) fn refuse(&self, catalogue: &Catalogue, target: &Located, breach: Breach) -> CallErrorKind {
        CallErrorKind::Refused(self.enforcer.refuse(catalogue.server_name(target), &target.tool.name, breach))
    }
}

/// Hands the arguments back, because large ones move to another thread to be hashed. With another filter the model
/// sees another result, so that is another call.
async fn admit_unless_looping(
    names_and_filter: (&str, &str, &Option<JsonBuf>),
    arguments: JsonBuf,
    context: &CallContext<'_>,
) -> Result<(JsonBuf, Option<AdmittedCall>), CallErrorKind> {
    let (names, bytes) = (loop_guard::hash(names_and_filter), arguments.byte_len());
    let hash = move || (loop_guard::hash_of_call(names, arguments.as_json()), arguments);
    let (call, arguments) = tasks::sized(bytes, hash).await;
    let admitted = lock(&context.caller.loop_guard).admit(call).map_err(|_| CallErrorKind::Looping)?;
    Ok((arguments, Some(admitted)))
}

fn denial_in(result: &ToolResult, arguments: &JsonBuf, connection: &Connection) -> Option<Box<Denial>> {
    let reach = connection.reach.get()?;
    result.texts().next().and_then(|text| reach.denial_in_error(&text, arguments.as_str())).map(Box::new)
}

/// Returns whether only the client can act on a server's answer, which must then reach it as it is.
fn is_for_client(outcome: &Outcome, requester: &dyn Requester) -> bool {
    let Some(continuation) = requester.continuation() else {
        return outcome.as_ref().is_err_and(|error| error.code() == Some(RpcError::URL_REQUIRED));
    };
    match outcome {
        Ok(result) => stateless::requires_input(result.as_json()),
        Err(error) => !continuation.is_empty() || error.code() == Some(RpcError::MISSING_CAPABILITY),
    }
}

/// Returns the result, and a number that is equal for equal results whatever their `_meta`.
async fn read_result(outcome: Outcome) -> (ToolResult, u64) {
    let (Ok(payload) | Err(RpcError(payload))) = &outcome;
    tasks::sized(payload.byte_len(), move || {
        let result = match outcome {
            Ok(result) => ToolResult::of_json(result),
            // A failed result is the kind of error that a model gets to see.
            Err(error) => ToolResult::of_error_text(&format!("The server answered with an error: {error}")),
        };
        let fingerprint = loop_guard::hash((result.content(), result.structured()));
        (result, fingerprint)
    })
    .await
}
