//! `search_capabilities`, and its preview for the `search` command.

use serde_json::json;
use tool_guardian_core::catalogue::{Catalogue, names};
use tool_guardian_core::json::{JsonBuf, Object};
use tool_guardian_core::search::{Hit, Query};
use tool_guardian_engine::store::call_log::CallRow;
use tool_guardian_engine::{Engine, tasks};

use crate::given::{self, first_text};
use crate::reply::{self, Reply, SHORT_SIGNATURE};
use crate::returns::Returns;
use crate::{ModelResult, Style, Surface, find_tool, lookups};

const DEFAULT_HITS: usize = 5;
const MOST_HITS: usize = 25;
const HITS_WITH_SIGNATURE: usize = 3;

pub(crate) async fn search(engine: &Engine, given: &Object<'_>, row: &mut CallRow) -> Result<Reply, Reply> {
    let mut query = first_text(given, &["query", "q", "keywords", "keyword", "search"]);
    let mut server = first_text(given, &["server", "server_name", "serverName"]);
    match first_text(given, &["name"]) {
        Some(name) if query.is_none() => query = Some(name),
        Some(name) if server.is_none() && names::find_server(&engine.catalogue(), &name).is_ok() => server = Some(name),
        _ => {}
    }
    let Some(query) = query else {
        return Err(Reply::error(
            "query is missing.",
            "use search_capabilities with a few words for what you want to do.",
        ));
    };
    let limit = hit_limit(given::count(given, "limit"));
    let server = lookups::wait_for_scope(engine, server.as_deref(), row).await?;
    let (indexed, matches) = engine.search().rank(Query { text: &query, server, limit }).await;
    let catalogue = &indexed.catalogue;

    let mut lines = hit_lines(engine, catalogue, &matches.best).await;
    if matches.best.is_empty() {
        lines.push(format!("No tool matches. {}", reply::alternatives(catalogue, server)));
    } else if matches.are_doubtful {
        lines.push("(No tool has the rest of the query's words, so none of these may fit)".to_owned());
    } else if matches.total > limit {
        lines.push(format!("({} more match less well)", matches.total - limit));
    }
    lines.extend(reply::server_warnings(&engine.status(), server));
    // Small models search for their task's data, or on a server that they have picked at random.
    let next_step = match server {
        _ if !matches.best.is_empty() => "use call_tool with the tool that fits and its args.",
        Some(_) => "use search_capabilities now with no server, and with what the tool must do as the query.",
        None => "use search_capabilities now with what the tool must do as the query. It finds tools, not data.",
    };
    Ok(Reply::ok(lines.join("\n"), next_step))
}

/// Returns a line for each hit, and another with the arguments of each of the first few.
pub(crate) async fn hit_lines(engine: &Engine, catalogue: &Catalogue, hits: &[Hit]) -> Vec<String> {
    let with_returns = |Hit { located, .. }: &Hit| (Returns::of_server(engine, located.server), located.tool.clone());
    let first: Vec<_> = hits.iter().take(HITS_WITH_SIGNATURE).map(with_returns).collect();
    let render = move || {
        first.iter().map(|(returns, tool)| returns.args_and_returns_lines(tool, SHORT_SIGNATURE)).collect::<Vec<_>>()
    };
    let mut signatures = tasks::blocking(render).await.into_iter();
    let mut lines = Vec::new();
    for hit in hits {
        lines.push(lookups::tool_line(catalogue, &hit.located, engine.settings().description_words));
        lines.extend(signatures.next());
    }
    lines
}

/// Returns how many hits a search gives when `wanted` are asked for.
pub fn hit_limit(wanted: Option<usize>) -> usize {
    wanted.unwrap_or(DEFAULT_HITS).clamp(1, MOST_HITS)
}

/// Returns what the model would get, and logs nothing. `find_tool` takes no server or limit, so with either of them
/// this shows `search_capabilities` in every mode.
pub async fn preview(surface: &Surface, query: &str, server: Option<&str>, limit: Option<usize>) -> ModelResult {
    if surface.style() == Style::Compact && server.is_none() && limit.is_none() {
        let given = JsonBuf::from(json!({"query": query}));
        let found = find_tool::find_tool(surface.engine(), &given.as_json().members()).await;
        return found.unwrap_or_else(|reply| surface.deliver(reply));
    }
    let given = JsonBuf::from(json!({"query": query, "server": server, "limit": limit}));
    let (Ok(reply) | Err(reply)) = search(surface.engine(), &given.as_json().members(), &mut CallRow::default()).await;
    surface.deliver(reply)
}
