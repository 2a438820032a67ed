//! The calls with which a model uses a server's tool through each of the routers that are measured. Which router it is
//! shows in the tools that it offers.

use serde_json::{Value, json};
use tool_guardian_clients::archive::find_id;
use tool_guardian_core::tokens;
use tool_guardian_prove::arm::Tools;

/// A call to one of the tools that the model is offered.
#[derive(Clone)]
pub(crate) struct OfferedCall {
    pub(crate) name: String,
    pub(crate) arguments: Value,
}

impl OfferedCall {
    /// Returns the tokens that the model writes for it.
    pub(crate) fn tokens(&self) -> usize {
        tokens::exact(&json!({"name": self.name, "arguments": self.arguments}).to_string())
    }
}

/// Returns the tokens of the definitions and the instructions, as `reports/tokens.md` counts them.
pub(crate) fn surface_tokens(tools: &Tools) -> usize {
    tools.definitions.iter().map(definition_tokens).sum::<usize>() + tokens::exact(tools.instructions.trim_start())
}

pub(crate) fn definition_tokens(tool: &Value) -> usize {
    let sent = json!({"name": tool["name"], "description": tool["description"], "inputSchema": tool["inputSchema"]});
    tokens::exact(&sent.to_string())
}

pub(crate) fn descriptions(tools: &Tools) -> Vec<String> {
    tools.definitions.iter().map(|tool| tool["description"].as_str().unwrap_or_default().to_owned()).collect()
}

pub(crate) fn definition<'a>(tools: &'a Tools, name: &str) -> Option<&'a Value> {
    tools.definitions.iter().find(|tool| tool["name"] == name)
}

/// Returns the call, if a tool of that name is offered.
pub(crate) fn offered(tools: &Tools, name: &str, arguments: Value) -> Option<OfferedCall> {
    definition(tools, name).map(|_| OfferedCall { name: name.to_owned(), arguments })
}

/// Does the same for a name before which the server's name may stand, as it does when names clash.
pub(crate) fn offered_for(tools: &Tools, server: &str, name: &str, arguments: &Value) -> Option<OfferedCall> {
    [format!("{server}_{name}"), name.to_owned()].iter().find_map(|name| offered(tools, name, arguments.clone()))
}

pub(crate) fn through_router(tools: &Tools, server: &str, tool: &str, args: &Value) -> Option<OfferedCall> {
    let Some(call_tool) = definition(tools, "call_tool") else {
        return offered_for(tools, server, "invoke_tool", &json!({"tool_name": tool, "tool_input": args}));
    };
    if call_tool["inputSchema"]["properties"].get("tool_ref").is_some() {
        offered(tools, "call_tool", json!({"tool_ref": format!("{server}.{tool}"), "arguments": args}))
    } else {
        offered(tools, "call_tool", json!({"server": server, "tool": tool, "args": args}))
    }
}

pub(crate) fn describe(tools: &Tools, server: &str, tool: &str) -> Option<OfferedCall> {
    offered(tools, "describe_tool", json!({"server": server, "tool": tool, "detail": "full"}))
        .or_else(|| offered(tools, "find_tool", json!({"query": format!("{server}.{tool}")})))
        .or_else(|| offered_for(tools, server, "get_tool_schema", &json!({"tool_name": tool})))
}

/// Returns the call that searches the original of a shortened result.
pub(crate) fn search_original(tools: &Tools, shortened: &str, pattern: &str) -> Option<OfferedCall> {
    let id = find_id(shortened)?;
    offered(tools, "retrieve_spill", json!({"id": id, "grep": pattern}))
        .or_else(|| offered(tools, "read_result", json!({"result_ref": id, "query": pattern})))
}

#[derive(Clone, Copy)]
pub(crate) enum PageSize {
    /// As many lines as the router allows, within its usual number of characters.
    Usual,
    Largest,
}

/// Returns the call for the start of a shortened result's original.
pub(crate) fn first_page(tools: &Tools, call: &OfferedCall, shortened: &str, size: PageSize) -> Option<OfferedCall> {
    if definition(tools, &call.name)?["inputSchema"]["properties"].get("full").is_some() {
        let mut whole = call.clone();
        whole.arguments["full"] = json!(true);
        return Some(whole);
    }
    let id = find_id(shortened)?;
    let mut page = offered(tools, "retrieve_spill", json!({"id": id}))
        .or_else(|| offered(tools, "read_result", json!({"result_ref": id})))?;
    let takes_max_chars = definition(tools, &page.name)?["inputSchema"]["properties"].get("max_chars").is_some();
    match size {
        PageSize::Largest if takes_max_chars => page.arguments["max_chars"] = json!(100_000),
        _ if page.name == "retrieve_spill" => page.arguments["max_lines"] = json!(2_000),
        _ => {}
    }
    Some(page)
}

/// Returns the call for the page after `page`, whose end says where that starts.
pub(crate) fn next_page(call: &OfferedCall, page: &str) -> Option<OfferedCall> {
    const FOOTER_BYTES: usize = 200;
    let footer = &page[page.floor_char_boundary(page.len().saturating_sub(FOOTER_BYTES))..];
    let (said, argument) =
        if call.name == "read_result" { ("next_cursor", "cursor") } else { ("start_line", "start_line") };
    let after = footer.rsplit_once(said)?.1.trim_start_matches(['"', ':', '=', ' ']);
    let start: u64 = after.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()?;
    let mut next = call.clone();
    next.arguments[argument] = json!(start);
    (Some(start) > call.arguments[argument].as_u64()).then_some(next)
}

/// Returns true if one of the texts has the tool's name together with the name of each of these arguments.
pub(crate) fn is_explained(seen: &[String], tool: &str, args: &Value) -> bool {
    let mut entries = seen.iter().filter(|text| text.contains(tool)).flat_map(|text| entries(text));
    entries.any(|entry| has_word(entry, tool) && names_arguments(entry, args))
}

/// Returns true if the text has the keys of every depth.
pub(crate) fn names_arguments(text: &str, args: &Value) -> bool {
    match args {
        Value::Object(members) => {
            members.iter().all(|(key, value)| has_word(text, key) && names_arguments(text, value))
        }
        Value::Array(items) => items.iter().all(|item| names_arguments(text, item)),
        _ => true,
    }
}

/// Splits a reply into parts that are each about one tool. A part is a line with those indented under it, or a match of
/// `find_tool`.
fn entries(text: &str) -> Vec<&str> {
    let mut entries = Vec::new();
    let mut start = 0;
    for (at, _) in text.char_indices() {
        let (before, rest) = text.split_at(at);
        let starts_unindented_line = before.ends_with('\n') && !rest.starts_with(' ');
        if starts_unindented_line || rest.starts_with(r#"{"tool_ref""#) {
            entries.push(&text[start..at]);
            start = at;
        }
    }
    entries.push(&text[start..]);
    entries
}

pub(crate) fn has_word(text: &str, word: &str) -> bool {
    let is_separator = |c: char| !c.is_alphanumeric() && c != '_' && !word.contains(c);
    text.split(is_separator).any(|own| own.eq_ignore_ascii_case(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signature_belongs_to_the_tool_above_it() {
        let seen = ["a.get-one: x\n  args: path\na.two: y".to_owned()];
        let args = json!({"path": "/"});
        assert!(is_explained(&seen, "get-one", &args) && !is_explained(&seen, "two", &args));
    }

    #[test]
    fn each_routers_page_says_where_the_next_starts() {
        let next = |name: &str, page: &str| {
            next_page(&OfferedCall { name: name.to_owned(), arguments: json!({}) }, page).map(|call| call.arguments)
        };
        assert_eq!(next("retrieve_spill", "ask the same with start_line=251]"), Some(json!({"start_line": 251})));
        assert_eq!(next("retrieve_spill", "and start_line 401, or narrow it"), Some(json!({"start_line": 401})));
        assert_eq!(next("read_result", r#"{"next_cursor":9600}"#), Some(json!({"cursor": 9600})));
        assert_eq!(next("read_result", r#"{"next_cursor":null}"#), None);
    }
}
