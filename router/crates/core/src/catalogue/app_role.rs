//! What a tool has to do with an MCP App, which is a page that a client shows beside a tool's result.

use crate::json::Json;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AppRole {
    None,
    /// The model may call the tool, and an app shows its result or calls it too.
    Shared,
    /// Only an app may call the tool.
    AppOnly,
}

impl AppRole {
    pub(super) fn of(meta: Json) -> Self {
        let meta = meta.members();
        let ui = meta.object("ui").unwrap_or_default();
        let is_visible_to = |wanted: &str| {
            let mut audience = ui.get("visibility")?.items()?;
            Some(audience.any(|name| name.string().is_some_and(|name| name == wanted)))
        };
        // `ui/resourceUri` is the spelling of the extension's first version.
        let has_page = ui.get("resourceUri").or(meta.get("ui/resourceUri")).is_some();
        if is_visible_to("model") == Some(false) {
            Self::AppOnly
        } else if has_page || is_visible_to("app") == Some(true) {
            Self::Shared
        } else {
            Self::None
        }
    }
}
