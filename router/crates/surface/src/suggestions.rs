//! Finds the tools that a call may have been meant for, when no tool is spelt like the one that it names.
//!
//! A small model invents a name, or gives a server's, and then gives up if it is only told so. But the call's other
//! words usually show what it wants.

use tool_guardian_core::catalogue::names::Miss;
use tool_guardian_core::json::Json;
use tool_guardian_core::search::Query;
use tool_guardian_core::text;

use crate::reply::Reply;
use crate::{Style, Surface, searching};

const SUGGESTED_TOOLS: usize = 3;
const MOST_STRINGS: usize = 32;
const CHARS_PER_STRING: usize = 60;
const KEYS_OF_THE_CALL: [&str; 6] = ["server", "tool", "tool_ref", "args", "arguments", "detail"];

/// `given` is all that the model sent. Returns `None` if there is nothing better to say than which names exist.
pub(crate) async fn for_unknown_name(surface: &Surface, miss: &Miss, given: Json<'_>) -> Option<Reply> {
    let status = surface.engine().status();
    let problem = match miss {
        Miss::Server { near } if near.is_empty() => {
            let servers = text::list_within(status.servers.iter().map(|server| &server.name), 2_000);
            format!("no server has that name. Servers: {servers}.")
        }
        Miss::Tool { server: Some(server), near } if near.is_empty() => {
            format!("{} has no such tool.", status.servers[*server].name)
        }
        Miss::Tool { server: None, near } if near.is_empty() => "no known tool has that name.".to_owned(),
        _ => return None,
    };
    // A tool that the model means may be on a server that is not running, and `native` shows all tools anyway.
    if surface.style() == Style::Native || !crate::reply::server_warnings(&status, None).is_empty() {
        return None;
    }
    let strings = given.all_strings().take(MOST_STRINGS).filter_map(|(string, _)| string.string());
    let words = strings.filter(|word| !KEYS_OF_THE_CALL.contains(&&**word));
    let words: Vec<_> = words.map(|word| text::prefix(&word, CHARS_PER_STRING).to_owned()).collect();
    // The values are the user's data, and must not go to an embeddings endpoint.
    let query = Query { text: &words.join(" "), server: None, limit: SUGGESTED_TOOLS };
    let (indexed, matches) = surface.engine().search().rank_by_words(query).await;
    let best = &matches.best.first()?.located;
    let (server, tool) = (indexed.catalogue.server_name(best), &best.tool.name);
    let first = match surface.style() {
        Style::Compact => format!("tool_ref {server}.{tool}"),
        _ => format!("server {server}, tool {tool}"),
    };
    let lines = searching::hit_lines(surface.engine(), &indexed.catalogue, &matches.best).await;
    Some(Reply::error(
        format!("{problem} These may fit:\n{}", lines.join("\n")),
        format!(
            "use call_tool now with one of these and its args, such as {first}. If none fits, use search_capabilities."
        ),
    ))
}
