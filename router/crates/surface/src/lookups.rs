//! The tools that only read the catalogue: `list_capabilities`, `describe_tool` and `list_groups_with_costs`.
//!
//! A failure is a reply too. It is returned as `Err` so that `?` can pass it on.

use std::sync::Arc;

use tool_guardian_core::arguments::Envelope;
use tool_guardian_core::catalogue::groups::{self, Group};
use tool_guardian_core::catalogue::{Catalogue, Located, Tool, names};
use tool_guardian_core::json::Object;
use tool_guardian_core::schema::signature;
use tool_guardian_core::{text, tokens};
use tool_guardian_engine::config::{Detail, Settings};
use tool_guardian_engine::status::Status;
use tool_guardian_engine::store::call_log::CallRow;
use tool_guardian_engine::{Engine, tasks};

use crate::given::first_text;
use crate::reply::{self, LONG_SIGNATURE, Reply, SHORT_SIGNATURE};
use crate::returns::Returns;
use crate::{Surface, failures, suggestions};

const INSTRUCTIONS_CHARS: usize = 4_000;

pub(crate) async fn list(engine: &Engine, given: &Object<'_>, row: &mut CallRow) -> Result<Reply, Reply> {
    let name = first_text(given, &["server", "server_name", "serverName", "name", "query"]);
    let server = wait_for_scope(engine, name.as_deref(), row).await?;
    let status = engine.status();
    let settings = engine.settings();
    let Some(position) = server else {
        let lines: Vec<_> =
            (0..status.servers.len()).map(|position| server_lines(&status, position, settings)).collect();
        let next_step = "use call_tool with one of these tools, or search_capabilities to see its args first.";
        return Ok(Reply::ok(lines.join("\n"), next_step));
    };
    let server = &status.servers[position];
    let mut lines = vec![heading(&status, position, settings)];
    lines.extend(reply::server_warning(server));
    if let Some(instructions) = server.listing.as_ref().and_then(|listing| listing.instructions.as_deref()) {
        let room = INSTRUCTIONS_CHARS.min(settings.catalogue_chars / 3);
        lines.push(format!("Its instructions: {}", text::clip(&text::one_line(instructions), room)));
    }
    let catalogue = status.catalogue.clone();
    let settings = settings.clone();
    let returns = Returns::of_server(engine, position);
    let add_tools = move || with_tools(lines.join("\n"), &catalogue, position, &returns, &settings);
    let text = tasks::blocking(add_tools).await;
    Ok(Reply::ok(text, "use call_tool with the tool that fits and its args."))
}

pub(crate) async fn describe(surface: &Surface, given: &Object<'_>, row: &mut CallRow) -> Result<Reply, Reply> {
    let engine = surface.engine();
    let envelope = Envelope::open(given, &engine.catalogue());
    let Some(name) = envelope.tool.as_deref() else {
        return Err(failures::no_tool_named(&engine.catalogue(), envelope.server.as_deref(), surface.style()));
    };
    let server = wait_for_scope(engine, envelope.server.as_deref(), row).await?;
    if names::find_tool(&engine.catalogue(), server, name).is_err() {
        engine.servers().list_again(server).await;
    }
    let status = engine.status();
    let catalogue = &status.catalogue;
    let located = match names::find_tool(catalogue, server, name) {
        Ok(located) => located,
        Err(miss) => {
            let suggested = suggestions::for_unknown_name(surface, &miss, given.to_json().as_json()).await;
            return Err(suggested.unwrap_or_else(|| failures::unknown_name(&status, miss)));
        }
    };
    let tool = &located.tool;
    row.server = catalogue.server_name(&located).to_owned();
    row.target = tool.name.clone();

    let detail = first_text(&envelope.other_members(), &["detail"]).and_then(|detail| Detail::parse(&detail));
    let detail = detail.unwrap_or(surface.settings().describe_detail);
    let (full_name, described) = (catalogue.full_name(&located), tool.clone());
    let returns = Returns::of_server(engine, located.server);
    let mut lines = tasks::blocking(move || description_lines(&full_name, &described, &returns, detail)).await;
    lines.extend(reply::server_warnings(&status, Some(located.server)));
    let next_step = format!("use call_tool with server {}, tool {} and these args.", row.server, tool.name);
    Ok(Reply::ok(lines.join("\n"), next_step))
}

pub(crate) fn description_lines(full_name: &str, tool: &Tool, returns: &Returns, detail: Detail) -> Vec<String> {
    if detail == Detail::Full {
        return vec![tool.definition.as_json().compact().into_string()];
    }
    let mut lines = vec![
        format!("{full_name}: {}", text::one_line(&tool.description)),
        returns.args_and_returns_lines(tool, LONG_SIGNATURE),
    ];
    for (path, description) in signature::descriptions(tool.schema()) {
        lines.push(format!("  {path}: {description}"));
    }
    lines
}

pub(crate) async fn groups(surface: &Surface, given: &Object<'_>) -> Reply {
    surface.engine().servers().wait_until_current(None).await;
    let status = surface.engine().status();
    let wanted = first_text(given, &["group"]);
    let catalogue = status.catalogue.clone();
    let settings = surface.engine().settings().clone();
    let mut lines = tasks::blocking(move || group_lines(&catalogue, &settings, wanted.as_deref())).await;
    let own = surface.layout().cost(tokens::estimate);
    lines.push(format!(
        "The router itself: ~{own} tokens. A group is not loaded; that is what it would add to every request."
    ));
    lines.extend(reply::server_warnings(&status, None));
    Reply::ok(lines.join("\n"), "use search_capabilities to find a tool, then call_tool.")
}

/// Finds the named server and waits for it, or waits for all if none is named. A server with no known tools is an error.
pub(crate) async fn wait_for_scope(
    engine: &Engine,
    name: Option<&str>,
    row: &mut CallRow,
) -> Result<Option<usize>, Reply> {
    let means_all = |name: &str| ["all", "*", "tool_guardian"].contains(&names::normalise(name).as_str());
    let mut server = None;
    if let Some(name) = name {
        match names::find_server(&engine.catalogue(), name) {
            Ok(position) => server = Some(position),
            Err(_) if means_all(name) => {}
            Err(miss) => return Err(failures::unknown_name(&engine.status(), miss)),
        }
    }
    engine.servers().wait_until_current(server).await;
    if let Some(position) = server {
        let status = engine.status();
        let server = &status.servers[position];
        row.server.clone_from(&server.name);
        if server.listing.is_none() {
            return Err(failures::unavailable(server));
        }
    }
    Ok(server)
}

/// Returns a line such as `git (OK, 12 tools; reads a repository)`.
fn heading(status: &Status, position: usize, settings: &Settings) -> String {
    let server = &status.servers[position];
    let description = match &status.catalogue.servers[position].description {
        Some(description) => format!("; {}", text::first_words(description, settings.description_words)),
        None => String::new(),
    };
    format!("{} ({}, {}{description})", server.name, server.state.label(), text::counted(server.tool_count(), "tool"))
}

fn server_lines(status: &Status, position: usize, settings: &Settings) -> String {
    let server = &status.catalogue.servers[position];
    let mut lines = Vec::new();
    if server.listing.is_some() {
        let names = text::list_within(server.tool_names(), settings.catalogue_chars);
        lines.push(format!("{}: {names}", heading(status, position, settings)));
    }
    lines.extend(reply::server_warning(&status.servers[position]));
    lines.join("\n")
}

/// Returns the tool's name with the first `words` of its description's first paragraph.
pub(crate) fn tool_line(catalogue: &Catalogue, located: &Located, words: usize) -> String {
    let description = located.tool.description.trim();
    // A line that starts in lower case goes on with a wrapped sentence.
    let ends_paragraph = |at: &usize| !description[at + 1..].trim_start_matches(' ').starts_with(char::is_lowercase);
    let end = description.match_indices('\n').map(|(at, _)| at).find(ends_paragraph).unwrap_or(description.len());
    format!("{}: {}", catalogue.full_name(located), text::first_words(&description[..end], words)).trim_end().to_owned()
}

/// Adds a server's tools to `text`, as far as `catalogueChars` allows.
fn with_tools(
    mut text: String,
    catalogue: &Catalogue,
    server: usize,
    returns: &Returns,
    settings: &Settings,
) -> String {
    let mut chars = text.chars().count();
    for (shown, located) in catalogue.tools_of(server).enumerate() {
        let summary = tool_line(catalogue, &located, settings.description_words);
        let entry = format!("\n{summary}\n{}", returns.args_and_returns_lines(&located.tool, SHORT_SIGNATURE));
        chars += entry.chars().count();
        if chars > settings.catalogue_chars && shown > 0 {
            let hidden = catalogue.servers[server].tools().len() - shown;
            return format!("{text}\n[+{hidden} more tools not shown; search_capabilities finds them]");
        }
        text += &entry;
    }
    text
}

/// Describes all groups, or the wanted one with its tools.
fn group_lines(catalogue: &Catalogue, settings: &Settings, wanted: Option<&str>) -> Vec<String> {
    let groups = groups::build(catalogue, &settings.groups);
    match groups.iter().find(|group| Some(group.name.as_str()) == wanted) {
        Some(group) => vec![group_line(group, &[]), group_tools_line(catalogue, group, &[])],
        None => groups.iter().map(|group| group_line(group, &[])).collect(),
    }
}

/// `clients_tools` are the client's own tools that belong to the group.
pub fn group_line(group: &Group, clients_tools: &[Arc<Tool>]) -> String {
    let tools = || group.tools.iter().map(|located| &located.tool).chain(clients_tools);
    let cost: usize = tools().map(|tool| tokens::estimate(&tool.as_sent_to_model())).sum();
    let mut line = format!("{}: {}, ~{cost} tokens", group.name, text::counted(tools().count(), "tool"));
    if !group.unmatched.is_empty() {
        line += &format!("; these selectors match nothing: {}", group.unmatched.join(", "));
    }
    line
}

pub fn group_tools_line(catalogue: &Catalogue, group: &Group, clients_tools: &[Arc<Tool>]) -> String {
    let names = group.tools.iter().map(|located| catalogue.full_name(located));
    format!("  {}", text::list_within(names.chain(clients_tools.iter().map(|tool| tool.name.clone())), 8_000))
}
