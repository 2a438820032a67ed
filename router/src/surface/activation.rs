//! For a host that can register tools as it goes: groups that are loaded on request, its own tools among them.

use std::sync::Arc;

use serde_json::{Value, json};

use super::lookups::{first_text, group_line};
use super::reply::Reply;
use super::{Surface, direct, failures};
use crate::catalogue::groups::{self, Group};
use crate::catalogue::{Catalogue, Located, Selector, Tool, names};
use crate::json::Object;
use crate::store::state;
use crate::{diagnostics, text, tokens};

const ACTIVATE: &str = "activate_group";
const RESTORE: &str = "restore_groups";
const LIST: &str = "list_groups_with_costs";

/// One conversation, as the host describes it.
pub(crate) struct Conversation {
    pub(crate) id: String,
    /// Those that were loaded in it, beside the configured ones.
    pub(crate) activated: Vec<String>,
    pub(crate) builtins: Vec<Arc<Tool>>,
}

/// A group with the host's tools that belong to it.
struct Kit {
    group: Group,
    builtins: Vec<Arc<Tool>>,
}

impl Kit {
    fn tools(&self) -> impl Iterator<Item = &Arc<Tool>> {
        self.group.tools.iter().map(|located| &located.tool).chain(&self.builtins)
    }

    fn cost(&self) -> usize {
        self.tools().map(|tool| tokens::estimate(&tool.as_sent_to_model())).sum()
    }
}

impl Surface {
    /// The tools for every conversation, those for this one alone, and the host's tools to hide from it.
    pub(crate) async fn view(&self, conversation: &Conversation) -> Value {
        self.wait_for_servers().await;
        let configured = &self.settings.bridge.active_groups;
        if !configured.is_empty() || !conversation.activated.is_empty() {
            self.fleet.settle(None).await;
        }
        let catalogue = self.fleet.catalogue();
        let kits = self.kits(&catalogue, conversation);
        let mut taken = std::collections::HashSet::new();
        let mut tools_of = |names: &[String]| -> Vec<Value> {
            let tools = kits.iter().filter(|kit| names.contains(&kit.group.name)).flat_map(|kit| &kit.group.tools);
            let distinct = tools.filter(|located| taken.insert(Arc::as_ptr(&located.tool)));
            distinct.map(|located| activated_definition(&catalogue, located)).collect()
        };
        let shared = [self.own_definitions(&kits), tools_of(configured)].concat();
        let is_wanted = |tool: &Arc<Tool>| {
            let mut holders =
                kits.iter().filter(|kit| kit.builtins.iter().any(|held| held.name == tool.name)).peekable();
            holders.peek().is_none() || holders.any(|kit| self.is_active(kit, conversation))
        };
        let hidden: Vec<_> =
            conversation.builtins.iter().filter(|tool| !is_wanted(tool)).map(|tool| &tool.name).collect();
        json!({"shared": shared, "own": tools_of(&conversation.activated), "hidden": hidden})
    }

    /// The raw result, if `name` is one of the tools for groups.
    pub(crate) async fn call_for_groups(
        &self,
        name: &str,
        arguments: &str,
        conversation: &mut Conversation,
    ) -> Option<(&'static str, String)> {
        let allowed = if self.settings.bridge.allows_activation { 3 } else { 1 };
        let name = [LIST, ACTIVATE, RESTORE].into_iter().take(allowed).find(|known| *known == name)?;
        let wanted = first_text(&Object::parse(arguments).unwrap_or_default(), &["group", "name", "server"]);
        self.fleet.settle(None).await;
        let catalogue = self.fleet.catalogue();
        let kits = self.kits(&catalogue, conversation);
        let reply = match (&self.config_error, name) {
            (Some(error), _) if kits.is_empty() => failures::config(error),
            (_, ACTIVATE) => self.activate(&catalogue, &kits, wanted.as_deref(), conversation),
            (_, RESTORE) => Reply::ok(self.restore(conversation, wanted.as_deref()), "go on with the task."),
            _ => self.list_kits(&catalogue, &kits, wanted.as_deref(), conversation),
        };
        Some((name, self.deliver(reply).into_raw()))
    }

    /// Loads what the last conversation had loaded, or the one wanted group of that.
    pub(crate) fn restore(&self, conversation: &mut Conversation, wanted: Option<&str>) -> String {
        let kits = self.kits(&self.fleet.catalogue(), conversation);
        let mut offered = self.on_offer(&kits, conversation);
        offered.retain(|kit| wanted.is_none_or(|name| kit.group.name == name));
        if offered.is_empty() {
            return "There is no group to restore.".to_owned();
        }
        self.load(&offered, conversation)
    }

    /// For the user: the active groups and the offer.
    pub(crate) fn group_status(&self, conversation: &Conversation) -> (Vec<String>, Vec<String>) {
        let kits = self.kits(&self.fleet.catalogue(), conversation);
        let priced = |kit: &Kit| format!("{} (~{} tokens)", kit.group.name, text::thousands(kit.cost()));
        let unknown =
            self.settings.bridge.active_groups.iter().filter(|name| !kits.iter().any(|kit| kit.group.name == **name));
        let active = kits.iter().filter(|kit| self.is_active(kit, conversation)).map(priced);
        (
            active.chain(unknown.map(|name| format!("{name} (no such group)"))).collect(),
            self.on_offer(&kits, conversation).into_iter().map(priced).collect(),
        )
    }

    fn kits(&self, catalogue: &Catalogue, conversation: &Conversation) -> Vec<Kit> {
        let of_servers = groups::build(catalogue, &self.settings.groups);
        let mut kits: Vec<_> = of_servers.into_iter().map(|group| Kit { group, builtins: Vec::new() }).collect();
        for (name, patterns) in &self.settings.bridge.builtin_groups {
            let at = kits.iter().position(|kit| kit.group.name == *name).unwrap_or_else(|| {
                let group = Group { name: name.clone(), tools: Vec::new(), unmatched: Vec::new() };
                kits.push(Kit { group, builtins: Vec::new() });
                kits.len() - 1
            });
            let selectors: Vec<_> = patterns.iter().map(|pattern| Selector::new(pattern)).collect();
            let (all, kit) = (&conversation.builtins, &mut kits[at]);
            kit.builtins
                .extend(all.iter().filter(|tool| selectors.iter().any(|one| one.matches_name(&tool.name))).cloned());
            let idle = selectors.iter().filter(|selector| !all.iter().any(|tool| selector.matches_name(&tool.name)));
            kit.group.unmatched.extend(idle.map(|selector| selector.typed().to_owned()));
        }
        kits
    }

    fn is_active(&self, kit: &Kit, conversation: &Conversation) -> bool {
        self.settings.bridge.active_groups.iter().chain(&conversation.activated).any(|name| *name == kit.group.name)
    }

    fn on_offer<'a>(&self, kits: &'a [Kit], conversation: &Conversation) -> Vec<&'a Kit> {
        let earlier =
            self.settings.state.as_deref().map(|path| state::last_groups(path, &conversation.id)).unwrap_or_default();
        kits.iter().filter(|kit| earlier.contains(&kit.group.name) && !self.is_active(kit, conversation)).collect()
    }

    fn own_definitions(&self, kits: &[Kit]) -> Vec<Value> {
        let has_servers = !self.fleet.catalogue().servers.is_empty() || self.config_error.is_some();
        let needs_no_server = |name: &str| {
            name == LIST && !kits.is_empty() || ["retrieve_spill", "list_skills", "read_skill"].contains(&name)
        };
        let layout = self.layout();
        let tools = layout.definitions.iter().filter_map(|raw| Tool::parse(raw));
        let mut definitions: Vec<_> = tools
            .filter(|tool| has_servers || needs_no_server(&tool.name))
            .map(|tool| json!({"name": tool.name, "description": tool.description, "parameters": tool.schema()}))
            .collect();
        if !self.settings.bridge.allows_activation || !has_servers && kits.is_empty() {
            return definitions;
        }
        // Nothing else tells the model of a hidden tool.
        let named = |kit: &Kit| {
            format!(" {}: {}.", kit.group.name, text::list_within(kit.builtins.iter().map(|tool| &tool.name), 200))
        };
        let hidden: String = kits.iter().filter(|kit| !kit.builtins.is_empty()).map(named).collect();
        let define = |name: &str, purpose: &str, required: &[&str]| {
            let parameters =
                json!({"type": "object", "properties": {"group": {"type": "string"}}, "required": required});
            json!({"name": name, "description": purpose, "parameters": parameters})
        };
        definitions.push(define(
            ACTIVATE,
            &format!("Load a group's tools; they then cost tokens on every request.{hidden}"),
            &["group"],
        ));
        definitions
            .extend(self.settings.state.as_ref().map(|_| define(RESTORE, "Load the last conversation's groups.", &[])));
        definitions
    }

    fn list_kits(
        &self,
        catalogue: &Catalogue,
        kits: &[Kit],
        wanted: Option<&str>,
        conversation: &Conversation,
    ) -> Reply {
        let wanted = wanted.filter(|name| kits.iter().any(|kit| kit.group.name == *name));
        let line = |kit: &Kit| {
            let line = group_line(catalogue, &kit.group, &kit.builtins, wanted.is_some());
            if self.is_active(kit, conversation) { format!("[active] {line}") } else { line }
        };
        let mut lines: Vec<_> =
            kits.iter().filter(|kit| wanted.is_none_or(|name| kit.group.name == name)).map(line).collect();
        let (_, offered) = self.group_status(conversation);
        let allows = self.settings.bridge.allows_activation;
        if allows && !offered.is_empty() {
            lines.push(format!("The last conversation had {}. {RESTORE} loads that again.", offered.join(", ")));
        }
        lines.extend(self.troubles(catalogue, None));
        let next_step = if allows {
            "use call_tool, or activate_group for tools that you will use often."
        } else {
            "use call_tool."
        };
        Reply::ok(lines.join("\n"), next_step)
    }

    fn activate(
        &self,
        catalogue: &Catalogue,
        kits: &[Kit],
        wanted: Option<&str>,
        conversation: &mut Conversation,
    ) -> Reply {
        let exact = kits.iter().find(|kit| Some(kit.group.name.as_str()) == wanted);
        let loose = || kits.iter().find(|kit| Some(names::normalise(&kit.group.name)) == wanted.map(names::normalise));
        let Some(kit) = exact.or_else(loose) else {
            let all = text::list_within(kits.iter().map(|kit| &kit.group.name), 2_000);
            let lines =
                [vec![format!("no group has that name. Groups: {all}.")], self.troubles(catalogue, None)].concat();
            return Reply::error(lines.join("\n"), "use activate_group with one of these.");
        };
        let said = if self.is_active(kit, conversation) {
            format!("{} is active already.", kit.group.name)
        } else {
            self.load(&[kit], conversation)
        };
        Reply::ok(said, "call the tool that fits by its own name.")
    }

    fn load(&self, kits: &[&Kit], conversation: &mut Conversation) -> String {
        conversation.activated.extend(kits.iter().map(|kit| kit.group.name.clone()));
        if let Some(path) = &self.settings.state
            && let Err(error) = state::record_groups(path, &conversation.id, &conversation.activated)
        {
            diagnostics::warn(format_args!(
                "cannot write {}: {error}; the groups will not be offered again",
                path.display()
            ));
        }
        let line = |kit: &&Kit| {
            let (count, cost) = (text::counted(kit.tools().count(), "tool"), text::thousands(kit.cost()));
            let naming =
                if kit.group.tools.is_empty() { "" } else { " A server's tool is named tg__<server>__<tool>." };
            format!("Activated {}: {count}, ~{cost} tokens on every request from now on.{naming}", kit.group.name)
        };
        kits.iter().map(line).collect::<Vec<_>>().join("\n")
    }
}

fn activated_definition(catalogue: &Catalogue, located: &Located) -> Value {
    let (server, tool) = (&catalogue.servers[located.server].name, &located.tool);
    json!({
        "name": direct::unique_name(&format!("tg__{server}__{}", tool.name)),
        "description": tool.description,
        "parameters": serde_json::from_str::<Value>(&direct::input_schema(located)).unwrap_or_else(|_| json!({"type": "object"})),
        "server": server,
        "tool": tool.name,
    })
}
