//! Savings, habits and failures over the whole call log.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use serde::Serialize;

use tool_guardian_core::text::{counted, thousands};
use tool_guardian_engine::store::history::Row;

/// The log holds sizes and no text, so tokens are estimated.
pub(crate) const CHARS_PER_TOKEN: i64 = 4;
const MOST_TOOLS: usize = 10;
const FEWEST_RETRIEVALS: usize = 3;

#[derive(Serialize)]
pub(crate) struct Stats {
    connections: usize,
    calls: usize,
    /// By shortening, less what was retrieved. Each counts once, though a result is resent with every later request.
    pub(crate) result_tokens_saved: i64,
    /// From the cached catalogues, if there are any.
    pub(crate) definition_tokens_saved_per_request: Option<i64>,
    most_used: Vec<Used>,
    servers: Vec<ServerStats>,
    often_retrieved: Vec<Retrieved>,
}

#[derive(Serialize)]
struct Used {
    tool: String,
    calls: usize,
}

#[derive(Serialize)]
struct ServerStats {
    server: String,
    calls: usize,
    failures: usize,
    median_ms: u64,
    slowest_ms: u64,
}

#[derive(Serialize)]
struct Retrieved {
    tool: String,
    shortened: usize,
    retrieved: usize,
    setting: String,
}

impl Stats {
    pub(crate) fn of(rows: &[Row]) -> Self {
        let (mut by_tool, mut by_server) = (BTreeMap::<String, Vec<&Row>>::new(), BTreeMap::<&str, Vec<&Row>>::new());
        for row in rows.iter().filter(|row| row.is_call() && !row.server.is_empty()) {
            by_server.entry(&row.server).or_default().push(row);
            if !row.target.is_empty() {
                by_tool.entry(format!("{}.{}", row.server, row.target)).or_default().push(row);
            }
        }
        let mut most_used: Vec<_> =
            by_tool.iter().map(|(tool, rows)| Used { tool: tool.clone(), calls: rows.len() }).collect();
        most_used.sort_by_key(|used| Reverse(used.calls));
        most_used.truncate(MOST_TOOLS);

        let read_back: HashSet<_> = rows.iter().filter(|row| row.is_retrieval()).map(|row| &row.spill_id).collect();
        let retrieved = |(tool, rows): (&String, &Vec<&Row>)| {
            let shortened: Vec<_> = rows.iter().filter(|row| !row.spill_id.is_empty()).collect();
            let retrieved = shortened.iter().filter(|row| read_back.contains(&row.spill_id)).count();
            let setting = serde_json::json!({"toolGuardian": {"ladder": {"exempt_tools": [tool]}}}).to_string();
            (retrieved >= FEWEST_RETRIEVALS && 2 * retrieved >= shortened.len()).then(|| Retrieved {
                tool: tool.clone(),
                shortened: shortened.len(),
                retrieved,
                setting,
            })
        };
        let server = |(server, rows): (&&str, &Vec<&Row>)| {
            let mut times: Vec<_> = rows.iter().map(|row| row.ms).collect();
            times.sort_unstable();
            let failures = rows.iter().filter(|row| !row.ok).count();
            ServerStats {
                server: (*server).to_owned(),
                calls: rows.len(),
                failures,
                median_ms: times[times.len() / 2],
                slowest_ms: times[times.len() - 1],
            }
        };
        let saved = |row: &Row| {
            if row.is_retrieval() {
                -(row.final_chars as i64)
            } else {
                row.original_chars.saturating_sub(row.final_chars) as i64
            }
        };
        Self {
            connections: rows
                .iter()
                .filter(|row| row.kind != "bypass")
                .map(|row| &row.session)
                .collect::<HashSet<_>>()
                .len(),
            calls: rows.iter().filter(|row| row.is_call()).count(),
            result_tokens_saved: rows.iter().map(saved).sum::<i64>() / CHARS_PER_TOKEN,
            definition_tokens_saved_per_request: None,
            servers: by_server.iter().map(server).collect(),
            often_retrieved: by_tool.iter().filter_map(retrieved).collect(),
            most_used,
        }
    }

    pub(crate) fn render(&self) -> String {
        let signed =
            |tokens: i64| format!("{}{}", if tokens < 0 { "-" } else { "" }, thousands(tokens.unsigned_abs() as usize));
        let mut lines = vec![
            format!("{} in {}.", counted(self.calls, "call"), counted(self.connections, "connection")),
            format!(
                "Tokens saved by shortening results, less those retrieved: about {}.",
                signed(self.result_tokens_saved)
            ),
        ];
        lines.extend(
            self.definition_tokens_saved_per_request
                .map(|saved| format!("Tokens saved on tool definitions: {} on every request.", signed(saved))),
        );
        let mut section = |title: &str, items: Vec<String>| {
            lines.extend((!items.is_empty()).then(|| format!("\n{title}\n  {}", items.join("\n  "))))
        };
        section("Most used:", self.most_used.iter().map(|used| format!("{:>5}  {}", used.calls, used.tool)).collect());
        let server = |ServerStats { server, calls, failures, median_ms, slowest_ms }: &ServerStats| {
            format!(
                "{server}: {}, {failures} failed, median {median_ms} ms, slowest {slowest_ms} ms",
                counted(*calls, "call")
            )
        };
        section("Servers:", self.servers.iter().map(server).collect());
        let retrieved = |Retrieved { tool, shortened, retrieved, setting }: &Retrieved| {
            format!("{tool}: {retrieved} of {shortened}. To exempt it: {setting}")
        };
        section("Shortened results that keep being retrieved:", self.often_retrieved.iter().map(retrieved).collect());
        lines.join("\n")
    }
}
