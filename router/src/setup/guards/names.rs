//! How each client names a server's tools in its rules and hooks, and which of them a hook's matcher picks.

use regex::Regex;

use crate::setup::client::Client;

/// Returns what the client's rules may have before a tool's own name.
pub(super) fn prefixes(client: Client, server: &str) -> Vec<String> {
    let plain = sanitized(client, server);
    match client {
        Client::ClaudeCode | Client::Codex => vec![format!("mcp__{plain}__")],
        // Older releases of Gemini CLI wrote the second form, and users' rules still have it.
        Client::Gemini => vec![format!("mcp_{}_", plain.trim_start_matches("mcp_")), format!("{plain}__")],
        Client::Opencode => vec![format!("{plain}_")],
        Client::Cline => vec![format!("{plain}__")],
        Client::Cursor => vec![format!("{server}:")],
        Client::Vscode => vec![format!("{server}/"), format!("{}/", server.to_lowercase().replace(' ', "-"))],
        Client::Zed => vec![format!("mcp:{server}:")],
        _ => vec![String::new()],
    }
}

/// Returns the names by which the client's rules know a tool.
pub(super) fn full_names(client: Client, server: &str, tool: &str) -> Vec<String> {
    let names = prefixes(client, server).into_iter().map(|prefix| prefix + &sanitized(client, tool));
    let shortened = |name: String| match client {
        Client::Gemini if name.len() > 63 => format!("{}...{}", &name[..30], &name[name.len() - 30..]),
        _ => name,
    };
    names.map(shortened).collect()
}

/// Returns whether a hook with this matcher runs for one of the server's `tools`. If they are not known, it returns
/// whether it may.
pub(super) fn is_picked(client: Client, matcher: &str, server: &str, tools: Option<&[String]>) -> bool {
    // These editors take a matcher in Claude Code's form.
    let namer = if matches!(client, Client::Cursor | Client::Vscode) { Client::ClaudeCode } else { client };
    if is_for_every_tool(matcher) || prefixes(namer, server).iter().take(1).any(|prefix| matcher.contains(prefix)) {
        return true;
    }
    // A tool may be called like any word of a matcher that is about MCP tools.
    let is_about_mcp = matcher.to_lowercase().contains("mcp") || matcher.starts_with(".*");
    let words = matcher.split(|c: char| !c.is_alphanumeric() && c != '_').flat_map(|word| word.split("__"));
    let guessed: Vec<_> = words.filter(|_| is_about_mcp).map(str::to_owned).collect();
    let mut names = Vec::new();
    for tool in tools.unwrap_or(&guessed) {
        names.extend(full_names(namer, server, tool));
        names.extend((client == Client::Cursor).then(|| format!("MCP:{tool}")));
    }

    let list_signs = match client {
        Client::ClaudeCode => Some("_|, -"),
        Client::Codex => Some("_|"),
        _ => None,
    };
    if list_signs.is_some_and(|signs| matcher.chars().all(|c| c.is_ascii_alphanumeric() || signs.contains(c))) {
        return matcher.split(['|', ',']).any(|listed| names.iter().any(|name| name == listed.trim()));
    }
    // JavaScript's patterns can do more than ours, such as look ahead, so one that is not understood may match.
    Regex::new(matcher).map_or(true, |pattern| names.iter().any(|name| pattern.is_match(name)))
}

pub(super) fn is_for_every_tool(matcher: &str) -> bool {
    ["", "*", ".*"].contains(&matcher.trim())
}

fn sanitized(client: Client, name: &str) -> String {
    let kept = match client {
        Client::Codex => "_",
        Client::ClaudeCode | Client::Opencode | Client::Cline => "_-",
        Client::Gemini => "_-.:",
        _ => return name.to_owned(),
    };
    name.replace(|c: char| !c.is_ascii_alphanumeric() && !kept.contains(c), "_")
}
