//! Reads and replaces the text of a content block, which is a text block or an embedded resource.

use tool_guardian_core::json::{self, Json, JsonBuf};
use tool_guardian_engine::call::ToolResult;

/// Returns the text as a JSON string, or `None` if the block has none for the model.
pub(crate) fn text(block: Json<'_>) -> Option<Json<'_>> {
    ToolResult::text_of_block(block).or_else(|| text_of_resource(block))
}

/// A resource under `ui:` is a page that the client draws, and must stay whole.
pub(crate) fn text_of_resource(block: Json<'_>) -> Option<Json<'_>> {
    let resource =
        block.get("resource").filter(|_| block.get("type").is_some_and(|kind| kind.as_str() == r#""resource""#))?;
    let is_drawn = resource.get("uri").and_then(Json::string).is_some_and(|uri| uri.starts_with("ui:"));
    resource.get("text").filter(|text| text.is_string() && !is_drawn)
}

/// A resource keeps its address. Its new text is no longer of the old type.
pub(crate) fn with_text(block: Json, text: &str) -> JsonBuf {
    let text = json::quote(text);
    let mut members = block.members();
    let Some(mut resource) = members.object("resource").filter(|_| ToolResult::text_of_block(block).is_none()) else {
        members.set("text", text.as_json());
        return members.to_json();
    };
    resource.set("text", text.as_json());
    resource.set("mimeType", Json::literal(r#""text/plain""#));
    let resource = resource.to_json();
    members.set("resource", resource.as_json());
    members.to_json()
}
