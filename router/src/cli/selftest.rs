//! `--selftest` starts the servers, and compares what they cost when loaded directly with what the router costs.

use std::process::ExitCode;

use anyhow::Result;
use comfy_table::{CellAlignment, Table, presets};
use serde::Serialize;
use tool_guardian_core::{text, tokens};
use tool_guardian_engine::config::{Config, Mode, Settings};
use tool_guardian_engine::status::{ServerStatus, Status};
use tool_guardian_surface::{Layout, Plan, Style, ToolLoading};

use super::args::Args;
use super::terminal::print;
use super::{runtime, success_if};
use crate::update;

#[derive(Serialize)]
struct Report {
    ok: bool,
    tokenizer: &'static str,
    mode: &'static str,
    /// What `auto` chooses for these servers, whatever the mode.
    auto: Choice,
    servers: Vec<ServerRow>,
    tools: usize,
    direct_tokens: usize,
    router_tokens: usize,
    /// This is negative when the router costs more.
    saved_tokens: i64,
    saved_percent: Option<f64>,
}

#[derive(Serialize)]
struct Choice {
    mode: &'static str,
    reason: String,
}

#[derive(Serialize)]
struct ServerRow {
    name: String,
    status: &'static str,
    /// This is absent, not zero, for a server that failed.
    tools: Option<usize>,
    tokens: Option<usize>,
    /// The resident memory of a local server, with all the processes that it has started.
    memory_bytes: Option<u64>,
    /// The time from its launch to the list of its tools, while the other servers start too.
    start_ms: Option<u128>,
    error: Option<String>,
    /// The variables that the server's entry uses and that are not set.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unset_variables: Vec<String>,
}

pub(super) fn run(config: Config, args: &Args) -> Result<ExitCode> {
    let settings = config.settings.clone();
    let report = measure(&runtime::try_servers(config)?, &settings);
    if args.json {
        print(&serde_json::to_string_pretty(&report)?)?;
    } else {
        let update = runtime::block_on(update::line(&settings))?;
        let mut lines = conclusions(&report, &settings);
        if args.demo {
            lines.insert(0, "These servers are recordings. The real ones take more memory and time.".to_owned());
        }
        print(&format!("{}\n{}\n{update}", table(&report), lines.join("\n")))?;
    }
    Ok(success_if(report.ok))
}

fn measure(status: &Status, settings: &Settings) -> Report {
    let servers: Vec<_> = status.servers.iter().map(measure_server).collect();
    let direct_tokens: usize = servers.iter().filter_map(|server| server.tokens).sum();
    let router_tokens = Layout::for_mode(&status.catalogue, settings).cost(tokens::exact);
    let saved_tokens = direct_tokens as i64 - router_tokens as i64;
    let auto = Plan::cheapest(&status.catalogue, &settings.as_auto(), ToolLoading::UpFront);
    Report {
        ok: servers.iter().all(|server| server.error.is_none()),
        tokenizer: "cl100k",
        mode: settings.mode.name(),
        auto: Choice { mode: if auto.style == Style::Native { "native" } else { "router" }, reason: auto.reason },
        tools: servers.iter().filter_map(|server| server.tools).sum(),
        saved_percent: (direct_tokens > 0)
            .then(|| (1000.0 * saved_tokens as f64 / direct_tokens as f64).round() / 10.0),
        servers,
        direct_tokens,
        router_tokens,
        saved_tokens,
    }
}

fn measure_server(server: &ServerStatus) -> ServerRow {
    let listing = server.listing.as_ref().filter(|_| !server.state.is_failed());
    ServerRow {
        name: server.name.clone(),
        status: server.state.label(),
        tools: listing.map(|listing| listing.tools().len()),
        tokens: listing.map(|listing| listing.cost(tokens::exact)),
        memory_bytes: server.memory_bytes,
        start_ms: server.start_time.map(|time| time.as_millis()),
        error: server.state.error().map(ToString::to_string),
        unset_variables: server.unset_variables.clone(),
    }
}

fn table(report: &Report) -> Table {
    let number = |count: Option<usize>| count.map_or_else(|| "-".to_owned(), text::thousands);
    let with_unit = |count: Option<usize>, unit: &str| match count {
        Some(count) => format!("{} {unit}", text::thousands(count)),
        None => "-".to_owned(),
    };
    let mut table = Table::new();
    table
        .load_style(presets::ASCII_BORDERS_ONLY_CONDENSED)
        .set_header(["Server", "Status", "Tools", "Tokens", "Memory", "Start"]);
    for server in &report.servers {
        let [tools, tokens] = [server.tools, server.tokens].map(number);
        let memory = with_unit(server.memory_bytes.map(|bytes| bytes.div_ceil(1_000_000) as usize), "MB");
        let start = with_unit(server.start_ms.map(|ms| ms as usize), "ms");
        table.add_row([&server.name, server.status, &tools, &tokens, &memory, &start]);
    }
    table.add_row(["Loaded directly", "", &number(Some(report.tools)), &number(Some(report.direct_tokens))]);
    table.add_row(["Through the router", report.mode, "", &number(Some(report.router_tokens))]);
    for column in table.column_iter_mut().skip(2) {
        column.set_cell_alignment(CellAlignment::Right);
    }
    table
}

fn conclusions(report: &Report, settings: &Settings) -> Vec<String> {
    let mut lines = Vec::new();
    for server in &report.servers {
        if let Some(error) = &server.error {
            lines.push(format!("{} is {}. {error}", server.name, server.status));
        }
    }
    let difference = text::thousands(report.saved_tokens.unsigned_abs() as usize);
    lines.push(match report.saved_percent {
        None => "No server offers a tool, so there is nothing to save.".to_owned(),
        Some(percent) if report.saved_tokens > 0 => {
            format!("The router saves {difference} tokens on every request ({percent}%), counted with cl100k.")
        }
        Some(_) => format!(
            "The router would cost more than it saves: {difference} more tokens on every request \
            than loading these servers directly."
        ),
    });
    let verb = if settings.mode == Mode::Auto { "chooses" } else { "would choose" };
    lines.push(format!("Mode auto {verb} {}: {}.", report.auto.mode, report.auto.reason));

    lines.push(
        "This does not show whether your model will use the router. `tool-guardian --prove` tests that.".to_owned(),
    );

    let budget = settings.budget;
    let has_more_on_top = !settings.pinned.is_empty() || settings.has_scripts;
    let budget_applies = !has_more_on_top && !matches!(settings.mode, Mode::Native | Mode::Auto);
    if budget_applies && report.router_tokens > budget {
        lines.push(format!(
            "The budget of {budget} tokens is too small even for the router's tools and the servers' names."
        ));
    }
    lines
}
