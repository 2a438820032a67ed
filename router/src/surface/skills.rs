//! `list_skills` and `read_skill`.

use super::definitions::RouterTool;
use super::lookups::first_text;
use super::reply::Reply;
use super::{Style, Surface};
use crate::call::ToolResult;
use crate::catalogue::Tool;
use crate::config::Settings;
use crate::json::Object;
use crate::text;

pub(super) const TOOLS: [RouterTool; 2] = [RouterTool::ListSkills, RouterTool::ReadSkill];

pub(crate) fn cost_of_skill_tools(settings: &Settings, count: fn(&str) -> usize) -> usize {
    let tools = TOOLS.iter().filter_map(|tool| Tool::parse(&tool.definition(Style::Router, "", settings).to_string()));
    tools.map(|tool| count(&tool.as_sent_to_model())).sum()
}

pub(super) fn names(settings: &Settings) -> String {
    text::list_within(settings.skills.iter().map(|skill| &skill.name), 1_800)
}

impl Surface {
    pub(super) fn list_skills(&self, arguments: &str) -> ToolResult {
        let lines: Vec<_> = self
            .settings
            .skills
            .iter()
            .map(|skill| format!("{} -- {}", skill.name, text::clip(&skill.description, 400)))
            .collect();
        let query =
            first_text(&Object::parse(arguments).unwrap_or_default(), &["query"]).unwrap_or_default().to_lowercase();
        let matching: Vec<_> = lines.iter().filter(|line| line.to_lowercase().contains(&query)).cloned().collect();
        self.deliver(Reply::ok(
            if matching.is_empty() { lines } else { matching }.join("\n"),
            "use read_skill with the skill that fits.",
        ))
    }

    /// A name is looked up among those found at the start, and so is never a path.
    pub(super) fn read_skill(&self, arguments: &str) -> ToolResult {
        let wanted = first_text(&Object::parse(arguments).unwrap_or_default(), &["skill", "name"]).unwrap_or_default();
        let skills = &self.settings.skills;
        let skill = skills
            .iter()
            .find(|skill| skill.name == wanted)
            .or_else(|| skills.iter().find(|skill| skill.name.eq_ignore_ascii_case(&wanted)));
        match skill.map(|skill| skill.read()) {
            Some(Ok(text)) => ToolResult::of_text(&text, false),
            Some(Err(error)) => {
                self.deliver(Reply::error(format!("the skill cannot be read: {error}."), "tell the user this."))
            }
            None => self.deliver(Reply::error(
                format!("no skill has that name. Skills: {}.", names(&self.settings)),
                "use read_skill with one of these.",
            )),
        }
    }
}
