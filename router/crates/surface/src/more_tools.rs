//! The tool with which a model asks for tools that were not chosen for it, and that tool's answers.

use serde_json::json;
use tool_guardian_core::choice::{Definition, Toolbox};
use tool_guardian_core::json::Json;
use tool_guardian_core::text;

const NAME: &str = "load_tools";
const CHARS_FOR_NAMES: usize = 600;

/// Returns a name that none of the client's tools has.
pub fn name(toolbox: &Toolbox) -> String {
    let mut name = NAME.to_owned();
    while toolbox.position(&name).is_some() {
        name.push('_');
    }
    name
}

pub fn definition(name: &str) -> Definition {
    let query = json!({"type": "string", "description": "What the tool must do"});
    let schema = json!({"type": "object", "properties": {"query": query}, "required": ["query"]});
    Definition::new(name, "Get more tools. Use only if none of the others fits.".to_owned(), schema)
}

/// Takes the query under any key, since small models rename it.
pub fn query(arguments: &str) -> String {
    let Some(arguments) = Json::parse(arguments) else { return arguments.to_owned() };
    let values = arguments.all_strings().filter(|(_, is_key)| !is_key).filter_map(|(value, _)| value.string());
    values.collect::<Vec<_>>().join(" ")
}

/// `found` has the positions of the tools that fit the query.
pub fn answer(toolbox: &Toolbox, found: &[usize]) -> String {
    if found.is_empty() {
        let all = toolbox.offered().iter().filter(|offered| !offered.stays).map(|offered| &offered.name);
        let all = text::list_within(all, CHARS_FOR_NAMES);
        return format!("No tool matches. Ask again with other words or with a name, or tell the user. Tools: {all}.");
    }
    let names: Vec<_> = found.iter().map(|position| toolbox.offered()[*position].name.as_str()).collect();
    format!("You now have these tools: {}. Call the one that fits.", names.join(", "))
}
