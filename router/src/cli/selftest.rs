//! `--selftest`: starts the servers, and sets what they cost when loaded directly against what the router costs.

use std::process::ExitCode;

use comfy_table::{CellAlignment, Table, presets};
use serde::Serialize;

use crate::backend::Fleet;
use crate::config::{Config, Mode, Settings};
use crate::surface::{Layout, Plan, Style};
use crate::{text, tokens};

#[derive(Serialize)]
struct Report {
    ok: bool,
    tokenizer: &'static str,
    mode: String,
    /// What `auto` chooses for these servers, whatever the mode.
    auto: Choice,
    servers: Vec<ServerRow>,
    tools: usize,
    direct_tokens: usize,
    router_tokens: usize,
    /// Negative when the router costs more.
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
    /// Absent, not zero, for a server that failed.
    tools: Option<usize>,
    tokens: Option<usize>,
    error: Option<String>,
}

pub(super) fn run(config: Config, as_json: bool) -> anyhow::Result<ExitCode> {
    let settings = config.settings.clone();
    let report = super::with_started(config, |fleet| measure(fleet, &settings))?;
    super::print(&if as_json { serde_json::to_string_pretty(&report)? } else { render(&report, &settings) })?;
    Ok(if report.ok { ExitCode::SUCCESS } else { ExitCode::from(super::FAILED) })
}

fn measure(fleet: &Fleet, settings: &Settings) -> Report {
    let catalogue = fleet.catalogue();
    let row = |(position, server): (usize, &crate::catalogue::Server)| {
        let status = fleet.status(position);
        let listing = server.listing.as_ref().filter(|_| !status.is_failed());
        ServerRow {
            name: server.name.clone(),
            status: status.label(),
            tools: listing.map(|listing| listing.tools().len()),
            tokens: listing.map(|listing| listing.cost(tokens::exact)),
            error: status.cause().map(str::to_owned),
        }
    };
    let servers: Vec<_> = catalogue.servers.iter().enumerate().map(row).collect();
    let direct_tokens: usize = servers.iter().filter_map(|server| server.tokens).sum();
    let router_tokens =
        Layout::of(&catalogue, settings, &Plan::for_mode(&catalogue, settings, true), None).cost(tokens::exact);
    let auto = Plan::cheapest(&catalogue, &settings.as_auto(), true);
    let saved_tokens = direct_tokens as i64 - router_tokens as i64;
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

fn render(report: &Report, settings: &Settings) -> String {
    let number = |count: Option<usize>| count.map_or_else(|| "-".to_owned(), text::thousands);
    let mut table = Table::new();
    table.load_style(presets::ASCII_BORDERS_ONLY_CONDENSED).set_header(["Server", "Status", "Tools", "Tokens"]);
    for server in &report.servers {
        table.add_row([&server.name, server.status, &number(server.tools), &number(server.tokens)]);
    }
    table.add_row(["Loaded directly", "", &number(Some(report.tools)), &number(Some(report.direct_tokens))]);
    table.add_row(["Through the router", &report.mode, "", &number(Some(report.router_tokens))]);
    table.column_iter_mut().skip(2).for_each(|column| column.set_cell_alignment(CellAlignment::Right));

    let mut lines = vec![table.to_string()];
    lines.extend(
        report
            .servers
            .iter()
            .filter_map(|server| Some(format!("{} is {}. {}", server.name, server.status, server.error.as_ref()?))),
    );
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
    let budget = settings.budget;
    if report.router_tokens > budget
        && settings.pinned.is_empty()
        && !matches!(settings.mode, Mode::Native | Mode::Auto)
    {
        lines.push(format!(
            "The budget of {budget} tokens is too small even for the router's tools and the servers' names."
        ));
    }
    lines.push(crate::update::line(settings));
    lines.join("\n")
}
