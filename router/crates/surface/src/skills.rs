//! `list_skills` and `read_skill`.

use tool_guardian_core::json::Object;
use tool_guardian_core::text;
use tool_guardian_engine::call::ToolResult;
use tool_guardian_engine::config::Settings;

use crate::definitions::RouterTool;
use crate::given::first_text;
use crate::reply::Reply;
use crate::{ModelResult, Style, layout};

pub(crate) const TOOLS: [RouterTool; 2] = [RouterTool::ListSkills, RouterTool::ReadSkill];

/// Returns the tokens that the two tools add to every request.
pub fn cost_of_tools(settings: &Settings, count_tokens: fn(&str) -> usize) -> usize {
    layout::cost_of_definitions(&TOOLS.map(|tool| tool.definition(Style::Router, "", settings)), count_tokens)
}

pub(crate) fn names(settings: &Settings) -> String {
    text::list_within(settings.skills.iter().map(|skill| &skill.name), 1_800)
}

/// A query that matches nothing gets the whole list.
pub(crate) fn list(settings: &Settings, given: &Object) -> Reply {
    let skills = settings.skills.iter();
    let mut lines: Vec<_> =
        skills.map(|skill| format!("{} -- {}", skill.name, text::clip(&skill.description, 400))).collect();
    let query = first_text(given, &["query"]).unwrap_or_default().to_lowercase();
    let matches = |line: &String| line.to_lowercase().contains(&query);
    if lines.iter().any(matches) {
        lines.retain(matches);
    }
    Reply::ok(lines.join("\n"), "use read_skill with the skill that fits.")
}

/// The name is looked up among those found at the start, and so is never used as a path.
pub(crate) fn read(settings: &Settings, given: &Object) -> Result<ModelResult, Reply> {
    let wanted = first_text(given, &["skill", "name"]).unwrap_or_default();
    let exact = settings.skills.iter().find(|skill| skill.name == wanted);
    let Some(skill) = exact.or_else(|| settings.skills.iter().find(|skill| skill.name.eq_ignore_ascii_case(&wanted)))
    else {
        let problem = format!("no skill has that name. Skills: {}.", names(settings));
        return Err(Reply::error(problem, "use read_skill with one of these."));
    };
    match skill.read() {
        Ok(text) => Ok(ToolResult::of_text(&text).into()),
        Err(error) => Err(Reply::error(format!("the skill cannot be read: {error}."), "tell the user this.")),
    }
}
