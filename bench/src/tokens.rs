//! Measures what tool definitions add to every request, loaded directly and through the router.

use std::collections::HashSet;

use serde_json::Value;
use tool_guardian_core::text::thousands;
use tool_guardian_core::tokens;
use tool_guardian_fixtures::{Recording, SEVEN};

use crate::catalogues::{recorded, setups};
use crate::report::{Report, percent};
use crate::row;
use crate::servers::{Servers, Shown};

const METHOD: &str = "\
Written by `cargo bench`. Tokens are cl100k over the compact JSON of each tool's `name`, `description` and
`inputSchema`, plus the server's `instructions`. The catalogues are those in `fixtures/catalogues`. \"The seven\" are
everything, filesystem, github, memory, n8n-mcp, playwright and sequential-thinking.

This is the cost of one request. Look-ups add requests, so it is not the cost of a task.";

pub fn report() -> Report {
    let mut report = Report::new("tokens", "Tokens on every request", METHOD);
    report.table(
        "Through the router",
        &["Servers", "Tools", "Direct", "Router", "Saved, %", "Tool names visible", "Preset small"],
        setups().iter().map(|(label, names)| savings_row(label, &recorded(names))).collect(),
    );
    report.table(
        "Each mode, with an empty call log",
        &["Servers", "Direct", "router", "compact", "extreme", "native", "auto", "auto chooses"],
        setups().iter().map(|(label, names)| modes_row(label, &recorded(names))).collect(),
    );
    report.table(
        "Each server, loaded directly",
        &["Server", "Version", "Tools", "Definitions", "Instructions"],
        tool_guardian_fixtures::names().filter_map(Recording::named).map(server_row).collect(),
    );
    add_headlines(&mut report);
    report
}

fn savings_row(label: &str, servers: &Servers) -> Vec<Value> {
    let direct = servers.direct_tokens();
    let usual = servers.shown(&[]);
    let small = servers.shown(&[("TOOL_GUARDIAN_PRESET", "small")]);
    let saved = percent(direct.saturating_sub(usual.tokens), direct);
    row![label, servers.tool_names().len(), direct, usual.tokens, saved, names_visible(servers, &usual), small.tokens]
}

fn modes_row(label: &str, servers: &Servers) -> Vec<Value> {
    let [router, compact, extreme, native, auto] =
        ["router", "compact", "extreme", "native", "auto"].map(|mode| servers.shown(&[("TOOL_GUARDIAN_MODE", mode)]));
    let choice = if auto.tools == native.tools { "native" } else { "router" };
    let direct = servers.direct_tokens();
    row![label, direct, router.tokens, compact.tokens, extreme.tokens, native.tokens, auto.tokens, choice]
}

fn server_row(recording: Recording) -> Vec<Value> {
    let instructions = recording.instructions.as_deref().map_or(0, tokens::exact);
    let definitions = recorded(&[&recording.server]).direct_tokens() - instructions;
    row![recording.server, recording.version, recording.definitions().len(), definitions, instructions]
}

fn add_headlines(report: &mut Report) {
    let seven = recorded(&SEVEN);
    let shown = seven.shown(&[]);
    let tools = seven.tool_names().len();
    let direct = thousands(seven.direct_tokens());
    let visible = names_visible(&seven, &shown);
    report.headline(
        &format!("Tokens on every request, seven servers with {tools} tools"),
        format!("{direct} direct, **{}** through the router, with {visible} tool names visible", shown.tokens),
    );
    report.headline("The same in `compact` mode", seven.shown(&[("TOOL_GUARDIAN_MODE", "compact")]).tokens.to_string());
}

fn names_visible(servers: &Servers, shown: &Shown) -> usize {
    let words: HashSet<_> = shown.descriptions.split_whitespace().collect();
    servers.tool_names().into_iter().filter(|name| words.contains(name)).count()
}
