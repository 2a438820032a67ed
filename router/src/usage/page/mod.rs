//! The page of `stats --html`. It has no script and makes no request, and every text from the log is escaped.

mod advice;
mod savings;

use tool_guardian_core::catalogue::Catalogue;
use tool_guardian_core::text::{counted, list_within, thousands};
use tool_guardian_engine::config::Config;
use tool_guardian_engine::store::history::Row;
use tool_guardian_prove::html::{document, escaped};

use super::stats::{CHARS_PER_TOKEN, Stats, signed_thousands};
use advice::Advice;

const TITLE: &str = "What Tool Guardian saved, and what to change";
const CALLS_TO_JUDGE_BY: usize = 100;
const MOST_NAME_CHARS: usize = 2_000;

enum Cell {
    Text(String),
    Number(String),
    Advice(Advice),
}

/// `catalogue` has the tools that each server had when it last ran.
pub(crate) fn render(rows: &[Row], stats: &Stats, config: &Config, catalogue: &Catalogue) -> String {
    let summary = escaped(&summary(stats, config));
    let savings = savings_section(rows, stats, config);
    let servers = servers_section(rows, stats, config);
    let unused = unused_section(rows, stats, catalogue);
    let retrieved = retrieved_section(stats, config);
    let body = format!(
        "<main>\n<h1>{TITLE}</h1>\n<p>{summary}</p>\n<h2>Tokens saved over time</h2>\n{savings}<h2>Servers</h2>\n{servers}\
         <h2>Tools never used</h2>\n{unused}<h2>Results shortened and then fetched again</h2>\n{retrieved}</main>\n"
    );
    document(TITLE, &body)
}

fn summary(stats: &Stats, config: &Config) -> String {
    let (calls, connections) = (counted(stats.calls, "call"), counted(stats.connections, "connection"));
    let place =
        config.path.as_ref().map_or_else(|| "the router's config".to_owned(), |path| path.display().to_string());
    format!(
        "The call log has {calls} in {connections}. The settings on this page go into {place}. Where a key is there already, add to its value and do not replace it."
    )
}

fn savings_section(rows: &[Row], stats: &Stats, config: &Config) -> String {
    let saved = signed_thousands(stats.result_tokens_saved);
    let mut section = paragraph(&format!(
        "Shortening saved about {saved} tokens, after taking off what was fetched again. That is an estimate at \
         {CHARS_PER_TOKEN} characters a token. Each result counts once, although it is sent again with every later request."
    ));
    section += &savings::figure(rows);
    if let Some(saved) = stats.definition_tokens_saved_per_request {
        let (saved, mode) = (signed_thousands(saved), config.settings.mode.name());
        section += &paragraph(&format!(
            "If your client uses the mode {mode}, the tool definitions save another {saved} tokens on every request. The \
             mode native, which install often chooses, saves none. The log does not show a model's requests, so these \
             tokens are not in the chart."
        ));
    }
    section + &format!("<p>{}</p>\n", advice_html(&advice::for_savings(&config.settings)))
}

fn servers_section(rows: &[Row], stats: &Stats, config: &Config) -> String {
    let number = |count: usize| Cell::Number(thousands(count));
    let time = |ms: u64| Cell::Number(format!("{} ms", thousands(ms as usize)));
    let mut lines = Vec::new();
    for used in &stats.servers {
        let advice =
            advice::for_used_server(used, config.servers.iter().find(|server| server.name == used.server), rows);
        let name = Cell::Text(used.server.clone());
        lines.push(vec![
            name,
            number(used.calls),
            number(used.failures),
            time(used.median_ms),
            time(used.slowest_ms),
            Cell::Advice(advice),
        ]);
    }
    for server in config.servers.iter().filter(|server| !stats.servers.iter().any(|used| used.server == server.name)) {
        let none = || Cell::Number("-".to_owned());
        let advice = Cell::Advice(advice::for_unused_server(server));
        lines.push(vec![Cell::Text(server.name.clone()), number(0), number(0), none(), none(), advice]);
    }
    table(
        &["Server", "Calls", "Failed", "Median", "Slowest", "Setting in its entry"],
        lines,
        "No server has been called yet.",
    )
}

fn unused_section(rows: &[Row], stats: &Stats, catalogue: &Catalogue) -> String {
    if stats.calls == 0 {
        return paragraph("No tool has been called yet, so it is too early to say.");
    }
    let calls = rows.iter().filter(|row| row.is_call());
    let called: std::collections::HashSet<_> = calls.map(|row| (row.server.as_str(), row.target.as_str())).collect();
    let mut lines = Vec::new();
    for server in &catalogue.servers {
        let (used, unused): (Vec<_>, Vec<_>) =
            server.tool_names().partition(|tool| called.contains(&(&server.name, tool)));
        if !unused.is_empty() {
            let share = format!("{} of {}", thousands(unused.len()), thousands(server.tools().len()));
            let (names, advice) = (list_within(&unused, MOST_NAME_CHARS), advice::for_unused_tools(&used, &unused));
            lines.push(vec![
                Cell::Text(server.name.clone()),
                Cell::Number(share),
                Cell::Text(names),
                Cell::Advice(advice),
            ]);
        }
    }
    let unknown: Vec<_> =
        catalogue.servers.iter().filter(|server| server.listing.is_none()).map(|server| &server.name).collect();
    let mut section =
        table(&["Server", "Unused", "Tools", "Setting in its entry"], lines, "No known tool has gone unused.");
    if stats.calls < CALLS_TO_JUDGE_BY {
        let calls = counted(stats.calls, "call");
        section.insert_str(0, &paragraph(&format!("The log has only {calls}. Wait for more before you hide a tool.")));
    }
    if !unknown.is_empty() {
        let unknown = list_within(unknown, MOST_NAME_CHARS);
        section += &paragraph(&format!(
            "The tools of {unknown} are not in the cache. To list them, run tool-guardian doctor first."
        ));
    }
    section
}

fn retrieved_section(stats: &Stats, config: &Config) -> String {
    let mut tools: Vec<_> = stats.retrieved.iter().collect();
    tools.sort_by_key(|tool| std::cmp::Reverse(tool.retrieved));
    let lines = tools.into_iter().map(|tool| {
        let [shortened, retrieved] = [tool.shortened, tool.retrieved].map(|count| Cell::Number(thousands(count)));
        vec![
            Cell::Text(tool.tool.clone()),
            shortened,
            retrieved,
            Cell::Advice(advice::for_retrieved(tool, &config.settings)),
        ]
    });
    table(&["Tool", "Shortened", "Fetched again", "Setting"], lines.collect(), "No shortened result was fetched again.")
}

fn table(columns: &[&str], lines: Vec<Vec<Cell>>, if_empty: &str) -> String {
    let Some(first) = lines.first() else { return paragraph(if_empty) };
    let class = |cell: &Cell| if matches!(cell, Cell::Number(_)) { r#" class="number""# } else { "" };
    let header: String =
        columns.iter().zip(first).map(|(name, cell)| format!("<th{}>{name}</th>", class(cell))).collect();
    let cell = |cell: &Cell| {
        let content = match cell {
            Cell::Text(text) | Cell::Number(text) => escaped(text),
            Cell::Advice(advice) => advice_html(advice),
        };
        format!("<td{}>{content}</td>", class(cell))
    };
    let body: String =
        lines.iter().map(|line| format!("<tr>{}</tr>\n", line.iter().map(cell).collect::<String>())).collect();
    format!("<div class=\"wide\"><table class=\"settings\">\n<tr>{header}</tr>\n{body}</table></div>\n")
}

fn advice_html(Advice { reason, setting }: &Advice) -> String {
    let setting = setting.as_ref().map(|setting| format!(" <code>{}</code>", escaped(setting)));
    format!("{}{}", escaped(reason), setting.unwrap_or_default())
}

fn paragraph(text: &str) -> String {
    format!("<p>{}</p>\n", escaped(text))
}
