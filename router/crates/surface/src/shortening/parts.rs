//! Takes the texts out of a result's blocks, and puts new ones in. A text is that of a text block or of an embedded
//! resource.

use std::borrow::Cow;

use tool_guardian_core::json::{self, Json, JsonBuf};
use tool_guardian_core::text;
use tool_guardian_ladder::Rules;

/// With less room than this for each long text, the texts are taken as one.
const LEAST_SHARE: usize = 1_500;

pub(crate) struct Part<'a> {
    pub(crate) text: Cow<'a, str>,
    pub(super) chars: usize,
    /// An embedded resource has one.
    pub(super) address: Option<String>,
}

impl<'a> Part<'a> {
    pub(super) fn of_text(text: Cow<'a, str>) -> Self {
        Self { chars: text.chars().count(), text, address: None }
    }

    /// Returns `None` if the block has no text for the model. A resource under `ui:` is a page that the client draws.
    pub(crate) fn of_block(block: Json<'a>) -> Option<Self> {
        let members = block.members();
        match &*members.string("type")? {
            "text" => members.string("text").map(Self::of_text),
            "resource" => {
                let resource = members.object("resource")?;
                let address = text::one_line(&resource.string("uri").unwrap_or_default());
                let text = resource.string("text").filter(|_| !address.starts_with("ui:"))?;
                Some(Self { address: Some(address), ..Self::of_text(text) })
            }
            _ => None,
        }
    }
}

/// Returns the block with another text. A resource keeps its address, but its new text is no longer of the old type.
pub(super) fn with_text(block: Json, text: &str) -> JsonBuf {
    let text = json::quote(text);
    let mut members = block.members();
    let is_resource = members.string("type").is_some_and(|kind| kind == "resource");
    let Some(mut resource) = members.object("resource").filter(|_| is_resource) else {
        members.set("text", text.as_json());
        return members.to_json();
    };
    resource.set("text", text.as_json());
    resource.set("mimeType", Json::literal(r#""text/plain""#));
    let resource = resource.to_json();
    members.set("resource", resource.as_json());
    members.to_json()
}

/// Returns the ceiling for each part under which all stay within the real one. Returns `None` if they are better taken
/// as one text, as a list is that came as one block for each item.
pub(super) fn ceiling_for_each(parts: &[&Part], rules: &Rules) -> Option<usize> {
    let sizes = parts.iter().map(|part| part.chars);
    let (long, short): (Vec<_>, Vec<_>) = sizes.partition(|size| *size >= rules.compact_above_chars);
    let has_resources = parts.iter().any(|part| part.address.is_some());
    let all_fit = long.iter().chain(&short).sum::<usize>() <= rules.ceiling_chars;
    if parts.len() == 1 || all_fit && (has_resources || !long.is_empty()) {
        return Some(rules.ceiling_chars);
    }
    let share = rules.ceiling_chars.saturating_sub(short.iter().sum()).checked_div(long.len())?;
    (share >= LEAST_SHARE).then_some(share)
}

/// A resource is named as `head` names a file, which the ladder knows.
pub(crate) fn joined(parts: &[&Part]) -> Part<'static> {
    let named = |part: &&Part| match &part.address {
        Some(address) => format!("==> {address} <==\n{}", part.text),
        None => part.text.to_string(),
    };
    Part::of_text(parts.iter().map(named).collect::<Vec<_>>().join("\n").into())
}
