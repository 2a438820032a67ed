//! `call_tool`: reads the call, and hands it to the engine or to the router's own tool that it names.

use tool_guardian_core::arguments::{Envelope, Unreadable};
use tool_guardian_core::catalogue::{Tool, names};
use tool_guardian_core::json::{Json, JsonBuf, Object};
use tool_guardian_core::text;
use tool_guardian_engine::call::{CallContext, CallErrorKind, CallRequest};
use tool_guardian_engine::tasks;
use tool_guardian_engine::wire::Outcome;

use crate::definitions::RouterTool;
use crate::presenting::{client_holds_output_schema, note_on_denial, present};
use crate::{ClientState, ModelResult, Style, Surface, failures, scripts, suggestions};

/// How many `call_tool`s inside one another are taken apart.
const MOST_NESTED_CALLS: usize = 3;
const MOST_LOGGED_KEYS: usize = 32;
const INLINE_ENVELOPE_BYTES: usize = 32 * 1024;

/// An answer of the server's that goes to the client as it is, and is not for the model.
pub(crate) struct ForClient(pub(crate) Outcome);

/// Makes the request for a tool that is called by its own name. The client may have been shown it. Or a model has
/// found it with a look-up, and the client passes the call on all the same.
pub(crate) async fn direct_request(
    surface: &Surface,
    name: &str,
    arguments: Json<'_>,
    shows_apps: bool,
) -> CallRequest {
    let mut layout = surface.layout();
    if surface.style() == Style::Native && !layout.direct.contains_key(name) {
        Box::pin(surface.wait_for_servers()).await;
        layout = surface.layout();
    }
    let request = match layout.direct.get(name).or_else(|| layout.app_tools.get(name)) {
        Some(shown) => {
            CallRequest::new(Some(surface.engine().catalogue().server_name(shown)), &shown.tool.name, arguments)
        }
        None => match surface.shown_names.server_and_tool(name) {
            Some((server, tool)) => CallRequest::new(Some(&server), &tool, arguments),
            None => CallRequest::new(None, name, arguments),
        },
    };
    CallRequest { servers_with_apps: if shows_apps { layout.servers_with_apps.clone() } else { Vec::new() }, ..request }
}

/// Reads the object that `call_tool` was given. Also returns its keys, for the call log.
pub(crate) async fn open_envelope(surface: &Surface, arguments: Json<'_>) -> (Envelope, Vec<String>) {
    let catalogue = surface.engine().catalogue();
    let open = move |arguments: Json| {
        let given = arguments.members();
        (Envelope::open(&given, &catalogue), logged_keys(given.keys()))
    };
    if arguments.byte_len() < INLINE_ENVELOPE_BYTES {
        return open(arguments);
    }
    let arguments = arguments.to_buf();
    Box::pin(tasks::blocking(move || open(arguments.as_json()))).await
}

pub(crate) fn logged_keys(keys: impl Iterator<Item = impl AsRef<str>>) -> Vec<String> {
    let mut keys: Vec<_> = keys.take(MOST_LOGGED_KEYS).map(|key| text::clip(key.as_ref(), 64).into_owned()).collect();
    keys.sort();
    keys
}

/// `given` is what the model sent, of which the request was made.
pub(crate) async fn call_tool(
    surface: &Surface,
    mut request: CallRequest,
    given: Json<'_>,
    client: &ClientState,
    context: &mut CallContext<'_>,
) -> Result<ModelResult, ForClient> {
    for _ in 0..MOST_NESTED_CALLS {
        let Some(own) = own_tool_meant(surface, &request.envelope) else { break };
        let CallRequest { envelope, must_be_read_only, .. } = request;
        let unpack = tasks::sized(4 * envelope.byte_len(), move || arguments_for_own_tool(envelope, own));
        let arguments = match Box::pin(unpack).await {
            Ok(arguments) => arguments,
            Err(unreadable) => return Ok(surface.deliver(failures::unreadable_envelope(&unreadable))),
        };
        if own == RouterTool::Script {
            context.row.tool = own.name();
            let (arguments, requester) = (arguments.as_json(), context.requester.clone());
            return Ok(Box::pin(scripts::run_script(surface, arguments, must_be_read_only, client, requester)).await);
        }
        if !matches!(own, RouterTool::Call | RouterTool::CallReadOnly) {
            context.row.tool = own.name();
            return Ok(Box::pin(surface.look_up(own, arguments.as_json(), client, &mut context.row)).await);
        }
        let (envelope, _) = Box::pin(open_envelope(surface, arguments.as_json())).await;
        let must_be_read_only = must_be_read_only || own == RouterTool::CallReadOnly;
        request = CallRequest { must_be_read_only, ..CallRequest::of_envelope(envelope) };
    }

    client.note_call();
    let is_for_program = context.requester.is_program();
    request.is_from_script = is_for_program;
    match surface.engine().invoke(request, context).await {
        Ok(output) => {
            let mut result = if is_for_program && output.filter.is_none() {
                let mut whole = ModelResult::from(output.result);
                if let Some(denial) = &output.denial {
                    whole.push_text(&note_on_denial(denial));
                }
                whole
            } else {
                present(surface, output, &context.row.server).await
            };
            if context.requester.continuation().is_none() {
                result.make_structured_data_an_object();
            }
            Ok(result)
        }
        Err(error) => {
            if let CallErrorKind::UnknownName(miss) = &*error.kind
                && let Some(reply) = Box::pin(suggestions::for_unknown_name(surface, miss, given)).await
            {
                return Ok(surface.deliver(reply.not_sent()));
            }
            let has_output_schema =
                error.target.as_ref().is_some_and(|target| client_holds_output_schema(surface, target));
            let mut reply = Box::pin(failures::of_call(surface, error)).await?;
            // The details would not fit the schema, and the client would refuse the whole result.
            if has_output_schema {
                reply.details = None;
            }
            Ok(surface.deliver(reply))
        }
    }
}

/// A filter that stands beside the arguments is one of them, for a tool that takes one.
fn arguments_for_own_tool(mut envelope: Envelope, own: RouterTool) -> Result<JsonBuf, Unreadable> {
    let tool = Tool::without_schema(own.name());
    let takes_filter =
        matches!(own, RouterTool::Call | RouterTool::CallReadOnly | RouterTool::Retrieve | RouterTool::Read);
    let filter = takes_filter.then(|| envelope.take_result_filter(&tool)).flatten();
    let arguments = envelope.into_arguments(&tool)?;
    let Some(filter) = filter else { return Ok(arguments) };
    let added = filter.as_json().entries().filter(|(key, _)| arguments.as_json().get(key).is_none());
    Ok(arguments.as_json().entries().chain(added).collect::<Object>().to_json())
}

/// Finds a router tool that is asked for through `call_tool`, perhaps with a client's prefix. A server's tool of that
/// name wins.
fn own_tool_meant(surface: &Surface, envelope: &Envelope) -> Option<RouterTool> {
    let name = envelope.tool.as_deref()?;
    let has_name = |tool: &RouterTool| {
        name.strip_suffix(tool.name()).is_some_and(|prefix| !prefix.ends_with(char::is_alphanumeric))
    };
    let own = RouterTool::offered(surface.style(), surface.settings()).find(has_name)?;
    let catalogue = surface.engine().catalogue();
    let named = envelope.server.as_deref().and_then(|server| names::find_server(&catalogue, server).ok());
    let implied = named.or_else(|| names::qualifying_server(&catalogue, name).map(|(server, _)| server));
    let may_be_a_servers = implied.is_some_and(|server| catalogue.servers[server].listing.is_none())
        || names::find_tool(&catalogue, named, name).is_ok();
    if may_be_a_servers { None } else { Some(own) }
}
