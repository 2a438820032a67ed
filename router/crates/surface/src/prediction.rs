//! Says what a `tools/call` would come to, for a client's hook that must decide on it first. It does no I/O.

use tool_guardian_core::arguments::Envelope;
use tool_guardian_core::catalogue::names::{self, Resolved};
use tool_guardian_core::catalogue::{Catalogue, Located};
use tool_guardian_core::json::Json;
use tool_guardian_engine::config::Settings;

use crate::definitions::RouterTool;
use crate::{Layout, Plan, Style, ToolLoading};

pub enum Prediction {
    Calls(Located),
    /// The server's tools are not known, so the name is as the call has it.
    CallsUnlisted {
        server: usize,
        tool: String,
    },
    /// It is one of the router's own tools that reach no server.
    LooksUp,
    /// It is a script, or a call that the router will refuse or must first take apart.
    Unknown,
}

pub fn of_call(
    (catalogue, settings, loading): (&Catalogue, &Settings, ToolLoading),
    name: &str,
    arguments: Json,
) -> Prediction {
    let plan = Plan::for_mode(catalogue, settings, loading);
    if let Some(located) = Layout::of(catalogue, settings, &plan, None).direct.get(name) {
        return Prediction::Calls(located.clone());
    }
    let has_unlisted = catalogue.servers.iter().any(|server| server.listing.is_none());
    let listed = RouterTool::listed_as(name, plan.style, settings);
    match listed.or_else(|| RouterTool::unlisted_as(name, plan.style, settings)) {
        Some(RouterTool::Script) => Prediction::Unknown,
        Some(RouterTool::Call | RouterTool::CallReadOnly) => {
            of_envelope(catalogue, Envelope::open(&arguments.members(), catalogue))
        }
        // In `native` the name may be that of a tool which is not known here.
        Some(tool) if plan.style == Style::Native && tool != RouterTool::Read && has_unlisted => Prediction::Unknown,
        Some(_) => Prediction::LooksUp,
        None => of_envelope(catalogue, Envelope::direct(None, name, Json::EMPTY_OBJECT)),
    }
}

fn of_envelope(catalogue: &Catalogue, Envelope { server, tool, .. }: Envelope) -> Prediction {
    let (Ok(named), Some(tool)) = (server.map(|name| names::find_server(catalogue, &name)).transpose(), tool) else {
        return Prediction::Unknown;
    };
    if let Ok(Resolved::Offered(located)) = names::resolve(catalogue, named, &tool) {
        return Prediction::Calls(located);
    }
    match names::qualifying_server(catalogue, &tool).or(named.map(|server| (server, tool.as_str()))) {
        Some((server, tool)) if catalogue.servers[server].listing.is_none() => {
            Prediction::CallsUnlisted { server, tool: tool.to_owned() }
        }
        _ => Prediction::Unknown,
    }
}
