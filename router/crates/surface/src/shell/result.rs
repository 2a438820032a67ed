//! Takes a tool's result apart into what a command prints and what it saves.

use tool_guardian_core::json::Json;
use tool_guardian_engine::call::ToolResult;

use crate::model_result;
use crate::shortening::parts;

pub enum Part {
    Text(String),
    /// An image, a sound or another file.
    File {
        media_type: String,
        base64: String,
    },
}

/// Nothing is left out: a block of another kind comes as its JSON, and so does data that repeats no block.
pub fn parts_of(result: &ToolResult) -> Vec<Part> {
    let mut parts: Vec<_> = result.blocks().map(of_block).collect();
    let is_repeated = |data: &Json| {
        parts.iter().any(|part| match part {
            Part::Text(text) => model_result::is_copy_of(*data, text),
            Part::File { base64, .. } => !base64.is_empty() && data.as_str().contains(base64),
        })
    };
    if let Some(data) = result.structured().filter(|data| !is_repeated(data)) {
        parts.push(Part::Text(data.as_str().to_owned()));
    }
    parts
}

fn of_block(block: Json) -> Part {
    if let Some(part) = parts::Part::of_block(block) {
        return Part::Text(part.text.into_owned());
    }
    let holder = block.get("resource").unwrap_or(block).members();
    match holder.string("data").or_else(|| holder.string("blob")) {
        Some(base64) => {
            Part::File { media_type: holder.string("mimeType").unwrap_or_default().into(), base64: base64.into() }
        }
        None => Part::Text(block.compact().into_string()),
    }
}
