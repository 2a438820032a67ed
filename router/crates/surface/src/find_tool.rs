//! `find_tool`. Programs read its reply, so no hint is added to one that succeeds.

use serde_json::json;
use tool_guardian_core::arguments::CLIENT_KEYS;
use tool_guardian_core::catalogue::{Catalogue, Located};
use tool_guardian_core::json::{self, JsonBuf, Object};
use tool_guardian_core::search::{Hit, Query};
use tool_guardian_engine::call::ToolResult;
use tool_guardian_engine::status::ServerStatus;
use tool_guardian_engine::{Engine, tasks};

use crate::reply::{self, Reply, SHORT_SIGNATURE};
use crate::returns::Returns;
use crate::{ModelResult, direct};

const MOST_MATCHES: usize = 3;
const LONGEST_QUERY: usize = 256;

pub(crate) async fn find_tool(engine: &Engine, given: &Object<'_>) -> Result<ModelResult, Reply> {
    let wrong = |problem: &str| Reply::error(problem, "use find_tool again, with only a query of a few words.");
    if given.keys().any(|key| key != "query" && !CLIENT_KEYS.contains(&key)) {
        return Err(wrong("find_tool has an unknown field: it takes only query."));
    }
    let Some(query) = given.string("query").filter(|query| !query.trim().is_empty()) else {
        return Err(wrong("query must be some text."));
    };
    if query.chars().count() > LONGEST_QUERY {
        return Err(wrong(&format!("query is longer than {LONGEST_QUERY} characters.")));
    }
    engine.servers().wait_until_current(None).await;
    let (indexed, matches) = engine.search().rank(Query { text: &query, server: None, limit: MOST_MATCHES }).await;

    let mut found = Vec::new();
    for Hit { located, .. } in &matches.best {
        let mut entry = as_match(&indexed.catalogue, located);
        if engine.settings().has_scripts {
            let (returns, tool) = (Returns::of_server(engine, located.server), located.tool.clone());
            if let Some(shape) = tasks::blocking(move || returns.shape(&tool, SHORT_SIGNATURE)).await {
                entry.set("returns", json::quote(&shape).as_json());
            }
        }
        found.push(entry);
    }
    let mut reply = JsonBuf::empty_object();
    reply.set("matches", JsonBuf::array(found.iter().map(JsonBuf::as_json)).as_json());
    let unavailable: Vec<_> = engine.status().servers.iter().filter_map(as_unavailable).collect();
    if !unavailable.is_empty() {
        reply.set("unavailable", JsonBuf::from(json!(unavailable)).as_json());
    }
    if found.is_empty() {
        let note = format!("No tool matches. {}", reply::alternatives(&indexed.catalogue, None));
        reply.set("note", JsonBuf::from(json!(note)).as_json());
    }
    Ok(ToolResult::of_text(reply.as_str()).into())
}

fn as_match(catalogue: &Catalogue, located: &Located) -> JsonBuf {
    let tool = &located.tool;
    let mut found = JsonBuf::from(
        json!({"tool_ref": catalogue.full_name(located), "name": tool.name, "description": tool.description}),
    );
    found.set("inputSchema", direct::input_schema(tool).as_json().compact().as_json());
    found
}

fn as_unavailable(server: &ServerStatus) -> Option<serde_json::Value> {
    Some(json!({"server": server.name, "status": server.state.label(), "reason": reply::server_warning(server)?}))
}
