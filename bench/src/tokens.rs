//! What tool definitions add to every request, loaded directly and through the router.

use std::collections::HashSet;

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
    let setup = |(label, names): (&str, Vec<&str>)| {
        let servers = recorded(&names);
        let (direct, usual) = (servers.direct_tokens(), servers.shown(&[]));
        let small = servers.shown(&[("TOOL_GUARDIAN_PRESET", "small")]);
        let saved = percent(direct.saturating_sub(usual.tokens), direct);
        row![
            label,
            servers.tool_names().len(),
            direct,
            usual.tokens,
            saved,
            names_visible(&servers, &usual),
            small.tokens
        ]
    };
    report.table(
        "Through the router",
        &["Servers", "Tools", "Direct", "Router", "Saved, %", "Tool names visible", "Preset small"],
        setups().into_iter().map(setup).collect(),
    );

    let in_each_mode = |(label, names): (&str, Vec<&str>)| {
        let servers = recorded(&names);
        let [router, compact, extreme, native, auto] = ["router", "compact", "extreme", "native", "auto"]
            .map(|mode| servers.shown(&[("TOOL_GUARDIAN_MODE", mode)]));
        let choice = if auto.tools == native.tools { "native" } else { "router" };
        row![
            label,
            servers.direct_tokens(),
            router.tokens,
            compact.tokens,
            extreme.tokens,
            native.tokens,
            auto.tokens,
            choice
        ]
    };
    report.table(
        "Each mode, with an empty call log",
        &["Servers", "Direct", "router", "compact", "extreme", "native", "auto", "auto chooses"],
        setups().into_iter().map(in_each_mode).collect(),
    );

    let server = |recording: Recording| {
        let instructions = recording.instructions.as_deref().map_or(0, tokens::exact);
        let definitions = recorded(&[&recording.server]).direct_tokens() - instructions;
        row![recording.server, recording.version, recording.definitions().len(), definitions, instructions]
    };
    report.table(
        "Each server, loaded directly",
        &["Server", "Version", "Tools", "Definitions", "Instructions"],
        tool_guardian_fixtures::names().filter_map(Recording::named).map(server).collect(),
    );

    let seven = recorded(&SEVEN);
    let (shown, tools) = (seven.shown(&[]), seven.tool_names().len());
    report.headline(&format!("Tokens on every request, seven servers with {tools} tools"), {
        let (direct, visible) = (thousands(seven.direct_tokens()), names_visible(&seven, &shown));
        format!("{direct} direct, **{}** through the router, with {visible} tool names visible", shown.tokens)
    });
    report.headline("The same in `compact` mode", seven.shown(&[("TOOL_GUARDIAN_MODE", "compact")]).tokens.to_string());
    report
}

fn names_visible(servers: &Servers, shown: &Shown) -> usize {
    let words: HashSet<_> = shown.descriptions.split_whitespace().collect();
    servers.tool_names().into_iter().filter(|name| words.contains(name)).count()
}
