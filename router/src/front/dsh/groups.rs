//! Groups of tools that the model loads when it needs them. A group may hold servers' tools, built-ins, or both.

use std::collections::HashSet;
use std::sync::Arc;

use serde::Serialize;
use serde_json::{Value, json};
use tool_guardian_core::catalogue::groups::{self, Group};
use tool_guardian_core::catalogue::{Catalogue, Located, Selector, Tool, names};
use tool_guardian_core::json::Object;
use tool_guardian_core::{text, tokens};
use tool_guardian_engine::diagnostics;
use tool_guardian_engine::status::Status;
use tool_guardian_engine::store::state;
use tool_guardian_surface::given::first_text;
use tool_guardian_surface::reply::{self, Reply};
use tool_guardian_surface::{Surface, direct, failures, lookups};

use super::DshSettings;
use super::choice::TOOLS_FOR_RESULTS_AND_SKILLS;

/// One conversation, as the bundle describes it.
pub(super) struct Conversation {
    pub(super) id: String,
    /// The groups that were loaded in it, beside those that are always active.
    pub(super) activated: Vec<String>,
    pub(super) builtins: Vec<Arc<Tool>>,
}

/// What the bundle is to show the model.
#[derive(Default, Serialize)]
pub(super) struct View {
    /// Every conversation gets these definitions.
    pub(super) shared: Vec<Value>,
    /// Only this conversation gets these definitions.
    pub(super) own: Vec<Value>,
    /// The names of the built-ins to hide from this conversation.
    pub(super) hidden: Vec<String>,
    /// If the router chooses, the model is shown just these definitions, in this order.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) shown: Option<Vec<Value>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum GroupTool {
    List,
    Activate,
    Restore,
}

/// All groups, for the catalogue as it is now.
pub(super) struct Groups<'a> {
    surface: &'a Surface,
    settings: &'a DshSettings,
    status: Status,
    all: Vec<LoadableGroup>,
}

struct LoadableGroup {
    group: Group,
    builtins: Vec<Arc<Tool>>,
}

pub(super) async fn view(surface: &Surface, settings: &DshSettings, conversation: &Conversation) -> View {
    surface.wait_for_servers().await;
    if !settings.active_groups.is_empty() || !conversation.activated.is_empty() {
        surface.engine().servers().wait_until_current(None).await;
    }
    Groups::of(surface, settings, &conversation.builtins).view(conversation)
}

impl GroupTool {
    pub(super) fn named(name: &str, settings: &DshSettings) -> Option<Self> {
        let tool = [Self::List, Self::Activate, Self::Restore].into_iter().find(|tool| tool.name() == name)?;
        (tool == Self::List || settings.allows_activation).then_some(tool)
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::List => "list_groups_with_costs",
            Self::Activate => "activate_group",
            Self::Restore => "restore_groups",
        }
    }

    fn definition(self, description: &str, required: &[&str]) -> Value {
        let parameters = json!({"type": "object", "properties": {"group": {"type": "string"}}, "required": required});
        json!({"name": self.name(), "description": description, "parameters": parameters})
    }
}

impl<'a> Groups<'a> {
    pub(super) fn of(surface: &'a Surface, settings: &'a DshSettings, builtins: &[Arc<Tool>]) -> Self {
        let status = surface.engine().status();
        let of_servers = groups::build(&status.catalogue, &surface.settings().groups);
        let mut all: Vec<_> =
            of_servers.into_iter().map(|group| LoadableGroup { group, builtins: Vec::new() }).collect();
        for (name, patterns) in &settings.builtin_groups {
            let position = all.iter().position(|known| known.name() == name).unwrap_or_else(|| {
                let group = Group { name: name.clone(), tools: Vec::new(), unmatched: Vec::new() };
                all.push(LoadableGroup { group, builtins: Vec::new() });
                all.len() - 1
            });
            all[position].add_builtins(builtins, patterns);
        }
        Self { surface, settings, status, all }
    }

    pub(super) fn answer(&self, tool: GroupTool, given: &Object, conversation: &mut Conversation) -> Reply {
        if let Some(error) = self.surface.engine().config_error().filter(|_| self.all.is_empty()) {
            return failures::config(error);
        }
        let wanted = first_text(given, &["group", "name", "server"]);
        match tool {
            GroupTool::List => self.list(wanted.as_deref(), conversation),
            GroupTool::Activate => self.activate(wanted.as_deref(), conversation),
            GroupTool::Restore => Reply::ok(self.restore(conversation, wanted.as_deref()), "go on with the task."),
        }
    }

    /// Loads what the last conversation had loaded, or the one wanted group of that.
    pub(super) fn restore(&self, conversation: &mut Conversation, wanted: Option<&str>) -> String {
        let mut restorable = self.restorable(conversation);
        restorable.retain(|group| wanted.is_none_or(|name| group.name() == name));
        if restorable.is_empty() {
            return "There is no group to restore.".to_owned();
        }
        self.load(&restorable, conversation)
    }

    pub(super) fn active_with_costs(&self, conversation: &Conversation) -> Vec<String> {
        let active = self.all.iter().filter(|group| self.is_active(group, conversation));
        let unknown = self.settings.active_groups.iter().filter(|name| self.find(name).is_none());
        active.map(LoadableGroup::name_with_cost).chain(unknown.map(|name| format!("{name} (no such group)"))).collect()
    }

    pub(super) fn active_tools(&self, conversation: &Conversation) -> Vec<Arc<Tool>> {
        let active = self.all.iter().filter(|group| self.is_active(group, conversation));
        active.flat_map(LoadableGroup::tools).cloned().collect()
    }

    pub(super) fn restorable_with_costs(&self, conversation: &Conversation) -> Vec<String> {
        self.restorable(conversation).into_iter().map(LoadableGroup::name_with_cost).collect()
    }

    fn view(&self, conversation: &Conversation) -> View {
        // A tool that is in several groups is defined once.
        let mut defined = HashSet::new();
        let mut definitions_of = |names: &[String]| -> Vec<Value> {
            let groups = self.all.iter().filter(|group| names.contains(&group.group.name));
            let tools = groups
                .flat_map(|group| &group.group.tools)
                .filter(|located| defined.insert(Arc::as_ptr(&located.tool)));
            tools.map(|located| activated_definition(&self.status.catalogue, located)).collect()
        };
        let shared = [self.own_definitions(), definitions_of(&self.settings.active_groups)].concat();
        let is_hidden = |tool: &&Arc<Tool>| {
            let holders: Vec<_> =
                self.all.iter().filter(|group| group.builtins.iter().any(|held| held.name == tool.name)).collect();
            !holders.is_empty() && !holders.iter().any(|group| self.is_active(group, conversation))
        };
        let hidden = conversation.builtins.iter().filter(is_hidden).map(|tool| tool.name.clone()).collect();
        View { shared, own: definitions_of(&conversation.activated), hidden, shown: None }
    }

    /// Returns the router's own tools, without those that would have nothing to work on.
    fn own_definitions(&self) -> Vec<Value> {
        let has_servers = !self.status.servers.is_empty() || self.surface.engine().config_error().is_some();
        let has_groups = !self.all.is_empty();
        let is_useful = |tool: &Tool| {
            has_servers
                || has_groups && tool.name == GroupTool::List.name()
                || TOOLS_FOR_RESULTS_AND_SKILLS.contains(&tool.name.as_str())
        };
        let layout = self.surface.layout();
        let tools = layout.definitions.iter().filter_map(|definition| Tool::of_definition(definition.as_json()));
        let mut definitions: Vec<_> = tools
            .filter(is_useful)
            .map(|tool| json!({"name": tool.name, "description": tool.description, "parameters": tool.schema()}))
            .collect();
        if self.settings.allows_activation && (has_servers || has_groups) {
            // Nothing else tells the model of a hidden built-in.
            let mut description = "Load a group's tools; they then cost tokens on every request.".to_owned();
            for group in self.all.iter().filter(|group| !group.builtins.is_empty()) {
                let names = text::list_within(group.builtins.iter().map(|tool| &tool.name), 200);
                description += &format!(" {}: {names}.", group.name());
            }
            definitions.push(GroupTool::Activate.definition(&description, &["group"]));
            if self.surface.settings().state.is_some() {
                definitions.push(GroupTool::Restore.definition("Load the last conversation's groups.", &[]));
            }
        }
        definitions
    }

    fn list(&self, wanted: Option<&str>, conversation: &Conversation) -> Reply {
        let line = |group: &LoadableGroup| {
            let mark = if self.is_active(group, conversation) { "[active] " } else { "" };
            format!("{mark}{}", lookups::group_line(&group.group, &group.builtins))
        };
        let mut lines = match wanted.and_then(|name| self.find(name)) {
            Some(group) => {
                vec![line(group), lookups::group_tools_line(&self.status.catalogue, &group.group, &group.builtins)]
            }
            None => self.all.iter().map(line).collect(),
        };
        let restorable = self.restorable_with_costs(conversation);
        if self.settings.allows_activation && !restorable.is_empty() {
            let restore = GroupTool::Restore.name();
            lines.push(format!("The last conversation had {}. {restore} loads that again.", restorable.join(", ")));
        }
        lines.extend(reply::server_warnings(&self.status, None));
        let next_step = if self.settings.allows_activation {
            "use call_tool, or activate_group for tools that you will use often."
        } else {
            "use call_tool."
        };
        Reply::ok(lines.join("\n"), next_step)
    }

    fn activate(&self, wanted: Option<&str>, conversation: &mut Conversation) -> Reply {
        let find_loosely =
            |name: &str| self.all.iter().find(|group| names::normalise(group.name()) == names::normalise(name));
        let Some(group) = wanted.and_then(|name| self.find(name).or_else(|| find_loosely(name))) else {
            let all = text::list_within(self.all.iter().map(LoadableGroup::name), 2_000);
            let mut lines = vec![format!("no group has that name. Groups: {all}.")];
            lines.extend(reply::server_warnings(&self.status, None));
            return Reply::error(lines.join("\n"), "use activate_group with one of these.");
        };
        let text = if self.is_active(group, conversation) {
            format!("{} is active already.", group.name())
        } else {
            self.load(&[group], conversation)
        };
        Reply::ok(text, "call the tool that fits by its own name.")
    }

    fn load(&self, groups: &[&LoadableGroup], conversation: &mut Conversation) -> String {
        conversation.activated.extend(groups.iter().map(|group| group.name().to_owned()));
        if let Some(path) = &self.surface.settings().state
            && let Err(error) = state::record_groups(path, &conversation.id, &conversation.activated)
        {
            let path = path.display();
            diagnostics::warn(format_args!("cannot write {path}: {error}; the groups will not be offered again"));
        }
        let line = |group: &&LoadableGroup| {
            let tools = text::counted(group.tools().count(), "tool");
            let cost = text::thousands(group.cost());
            let naming =
                if group.group.tools.is_empty() { "" } else { " A server's tool is named tg__<server>__<tool>." };
            format!("Activated {}: {tools}, ~{cost} tokens on every request from now on.{naming}", group.name())
        };
        groups.iter().map(line).collect::<Vec<_>>().join("\n")
    }

    /// Returns the groups that the last conversation had loaded, and this one has not.
    fn restorable(&self, conversation: &Conversation) -> Vec<&LoadableGroup> {
        let Some(path) = &self.surface.settings().state else { return Vec::new() };
        let earlier = state::last_groups(path, &conversation.id);
        self.all
            .iter()
            .filter(|group| earlier.contains(&group.group.name) && !self.is_active(group, conversation))
            .collect()
    }

    fn find(&self, name: &str) -> Option<&LoadableGroup> {
        self.all.iter().find(|group| group.name() == name)
    }

    fn is_active(&self, group: &LoadableGroup, conversation: &Conversation) -> bool {
        self.settings.active_groups.iter().chain(&conversation.activated).any(|name| name == group.name())
    }
}

impl LoadableGroup {
    fn add_builtins(&mut self, builtins: &[Arc<Tool>], patterns: &[String]) {
        let selectors: Vec<_> = patterns.iter().map(|pattern| Selector::new(pattern)).collect();
        let selected =
            builtins.iter().filter(|tool| selectors.iter().any(|selector| selector.matches_name(&tool.name)));
        self.builtins.extend(selected.cloned());
        let unmatched =
            selectors.iter().filter(|selector| !builtins.iter().any(|tool| selector.matches_name(&tool.name)));
        self.group.unmatched.extend(unmatched.map(|selector| selector.typed().to_owned()));
    }

    fn name(&self) -> &str {
        &self.group.name
    }

    fn tools(&self) -> impl Iterator<Item = &Arc<Tool>> {
        self.group.tools.iter().map(|located| &located.tool).chain(&self.builtins)
    }

    fn cost(&self) -> usize {
        self.tools().map(|tool| tokens::estimate(&tool.as_sent_to_model())).sum()
    }

    fn name_with_cost(&self) -> String {
        format!("{} (~{} tokens)", self.name(), text::thousands(self.cost()))
    }
}

pub(super) fn name_for_model(server: &str, tool: &Tool) -> String {
    direct::unique_name(&format!("tg__{server}__{}", tool.name))
}

pub(super) fn activated_definition(catalogue: &Catalogue, located: &Located) -> Value {
    let server = catalogue.server_name(located);
    let tool = &located.tool;
    json!({
        "name": name_for_model(server, tool),
        "description": tool.description,
        "parameters": direct::input_schema(tool).as_json().to_tree().unwrap_or_else(|| json!({"type": "object"})),
        "server": server,
        "tool": tool.name,
    })
}
