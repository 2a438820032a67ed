//! Prints what `tools` shows: every server's tools, one server's with their arguments, or all about one tool.

use std::process::ExitCode;

use anyhow::Result;
use tool_guardian_core::catalogue::names::{self, Miss};
use tool_guardian_core::catalogue::{Catalogue, Located};
use tool_guardian_core::json::{self, JsonBuf};
use tool_guardian_core::text;
use tool_guardian_engine::diagnostics;
use tool_guardian_surface::shell;

use super::Failure;
use crate::cli::{success_if, terminal};
use crate::front::catalogue_request::{self, Inventory};

/// `name` is in the form `server` or `server.tool`.
pub(super) fn print(
    Inventory { catalogue, failures }: &Inventory,
    name: Option<&str>,
    as_json: bool,
) -> Result<ExitCode> {
    let server = name.and_then(|name| catalogue_request::server_in(catalogue, name));
    let failures = &failures[catalogue.positions(server)];
    if let (Some(_), [Some(failure)]) = (server, failures) {
        return Err(Failure(failure.clone()).into());
    }
    let (tools, describe): (Vec<_>, fn(&Catalogue, &Located) -> String) = match name {
        None => (catalogue.tools().collect(), shell::tool_line),
        Some(name) => match names::find_server(catalogue, name) {
            Ok(server) => (catalogue.tools_of(server).collect(), shell::tool_with_arguments),
            Err(_) => (
                vec![names::find_tool(catalogue, None, name).map_err(|miss| unknown(name, miss))?],
                shell::tool_in_full,
            ),
        },
    };
    if as_json {
        let definitions: Vec<_> = tools.iter().map(|located| with_server(catalogue, located)).collect();
        terminal::print(JsonBuf::array(definitions.iter().map(JsonBuf::as_json)).as_str())?;
    } else {
        tools.iter().try_for_each(|located| terminal::print(&describe(catalogue, located)))?;
    }
    for failure in failures.iter().flatten() {
        diagnostics::error(failure);
    }
    Ok(success_if(failures.iter().all(Option::is_none)))
}

fn with_server(catalogue: &Catalogue, located: &Located) -> JsonBuf {
    let mut definition = located.tool.definition.as_json().compact();
    definition.set("server", json::quote(catalogue.server_name(located)).as_json());
    definition
}

fn unknown(name: &str, miss: Miss) -> Failure {
    let (Miss::Server { near } | Miss::Tool { near, .. } | Miss::Ambiguous(near)) = miss;
    let guess =
        if near.is_empty() { String::new() } else { format!(" Did you mean {}?", text::list_within(near, 300)) };
    Failure(format!("no allowed tool is called {name}.{guess} `tool-guardian tools` lists them"))
}
