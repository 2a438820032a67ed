//! Tells the model what it can do with a result that is in the archive.

use tool_guardian_core::text::thousands;
use tool_guardian_engine::store::archive::SpillId;

use crate::Style;

/// Words the line above a shortened text. `structured` is the archived `structuredContent`, if it has its own id.
pub(super) fn of_shortened(
    style: Style,
    [original_chars, chars]: [usize; 2],
    id: &SpillId,
    structured: Option<&SpillId>,
    can_select: bool,
) -> String {
    let structured = structured.map(|id| format!("; structuredContent: {}", id.as_str())).unwrap_or_default();
    let sizes = format!("from {} to {} chars", thousands(original_chars), thousands(chars));
    format!("[Shortened {sizes}. {}{structured}] {}", way_back(Some(style), id), passing_on(style, can_select))
}

/// `style` is `None` if the model has no tool that reads the archive.
pub(crate) fn way_back(style: Option<Style>, id: &SpillId) -> String {
    let words = match style {
        Some(Style::Router) => "retrieve_spill has it all, id",
        Some(Style::Compact | Style::Native) => "read_result has it all, result_ref",
        None => "The archive has it all, id",
    };
    format!("{words} {}", id.as_str())
}

/// The client's own tools know nothing of the archive, so this says which tools do. The id is not repeated, because
/// programs count the ids in a result.
pub(crate) fn passing_on(style: Style, can_select: bool) -> String {
    let place = if style == Style::Native { "of any tool of tool-guardian" } else { "in call_tool" };
    let part = if can_select { r#"; add "select" for a part"# } else { "" };
    format!(r#"[As an argument {place}, {{"$result":"<id>"}} passes it all on{part}]"#)
}
