//! Claude Code's permission rules as they stand now, for the hook, which applies them to the tools behind the router.

use std::cell::LazyCell;
use std::path::Path;

use serde_json::Value;
use tool_guardian_engine::config::Environment;

use super::{claude_code, front_matter, names, wildcard};
use crate::setup::client::Client::ClaudeCode;
use crate::setup::draft::read_if_present;
use crate::setup::values::items;
use crate::setup::{locations, repository};

const SHARED_FILE: &str = ".claude/settings.json";
const LOCAL_FILE: &str = ".claude/settings.local.json";

/// Of several rules for one tool, the greatest wins.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(crate) enum Permission {
    Allow,
    Ask,
    Deny,
}

#[derive(Default)]
pub(crate) struct PermissionRules(Vec<Rule>);

struct Rule {
    permission: Permission,
    pattern: String,
}

impl PermissionRules {
    /// The `environment`'s folder is the one in which Claude Code is started.
    pub(crate) fn read(environment: &Environment) -> Self {
        let project = &environment.absolute("");
        let own = locations::user_folder(ClaudeCode, environment);
        let mut is_all_read = true;
        let mut read = |path: &Path| read_if_present(path).inspect_err(|_| is_all_read = false).unwrap_or_default();
        let managed: Vec<_> = claude_code::managed_files(&own).iter().map(|path| read(path)).collect();
        let users_may_allow = !managed.iter().any(|settings| settings["allowManagedPermissionRulesOnly"] == true);

        let mut rules = Self::default();
        for settings in &managed {
            rules.add(settings, true);
        }
        rules.add(&read(&own.join("settings.json")), users_may_allow);
        let root = repository::main_root(project);
        let is_trusted = LazyCell::new(|| is_trusted(&root, environment));
        let in_root = (root != *project).then_some((&root, LOCAL_FILE));
        for (folder, name) in [(project, SHARED_FILE), (project, LOCAL_FILE)].into_iter().chain(in_root) {
            let settings = read(&folder.join(name));
            // Until a folder is trusted, Claude Code takes no allowance from a file that came with its repository.
            let may_allow = users_may_allow
                && !settings["permissions"]["allow"].is_null()
                && (*is_trusted || name == LOCAL_FILE && !repository::may_track(folder, name));
            rules.add(&settings, may_allow);
        }
        // A file that cannot be read may ask about the tool.
        rules.0.retain(|rule| is_all_read || rule.permission != Permission::Allow);
        rules
    }

    /// Returns what the rules would say if Claude Code ran the server itself.
    pub(crate) fn for_tool(&self, server: &str, tool: &str) -> Option<Permission> {
        let (prefix, name) = (&tool_prefix(server), &names::full_names(ClaudeCode, server, tool)[0]);
        // An allowance counts only if it names its server in full.
        let applies = |rule: &&Rule| {
            wildcard::matches(&rule.pattern, name)
                && (rule.permission != Permission::Allow || rule.pattern.starts_with(prefix))
        };
        self.0.iter().filter(applies).map(|rule| rule.permission).max()
    }

    /// Returns the greatest permission that the rules may give any tool of the server.
    pub(crate) fn for_any_tool(&self, server: &str) -> Option<Permission> {
        let prefix = tool_prefix(server);
        let may_apply = |rule: &&Rule| wildcard::remainders(&rule.pattern, &prefix).iter().any(|rest| !rest.is_empty());
        self.0.iter().filter(may_apply).map(|rule| rule.permission).max()
    }

    fn add(&mut self, settings: &Value, may_allow: bool) {
        for (key, listed) in [("allow", Permission::Allow), ("ask", Permission::Ask), ("deny", Permission::Deny)] {
            for typed in items(&settings["permissions"][key]).iter().filter_map(Value::as_str) {
                let (patterns, has_condition) = claude_code::parse_rule(typed);
                let permission = match listed {
                    Permission::Allow if has_condition || !may_allow => continue,
                    // The condition is not judged here, so the user must decide.
                    Permission::Deny if has_condition => Permission::Ask,
                    other => other,
                };
                self.0.extend(patterns.into_iter().map(|pattern| Rule { permission, pattern }));
            }
        }
    }
}

fn is_trusted(root: &Path, environment: &Environment) -> bool {
    let state = locations::user_files(ClaudeCode, environment).first().and_then(|path| read_if_present(path).ok());
    state.is_some_and(|state| state["projects"][repository::claude_code_key(root)]["hasTrustDialogAccepted"] == true)
}

/// Returns whether the file of any agent names a tool of the server.
pub(crate) fn is_named_by_an_agent(server: &str, environment: &Environment) -> bool {
    let folders = [locations::user_folder(ClaudeCode, environment), environment.absolute(".claude")];
    let mut files = folders.iter().flat_map(|folder| front_matter::files_below(&folder.join("agents")));
    let name = tool_prefix(server);
    files.any(|path| {
        String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).contains(name.trim_end_matches('_'))
    })
}

/// Returns how Claude Code's names for a server's tools begin.
pub(crate) fn tool_prefix(server: &str) -> String {
    names::prefixes(ClaudeCode, server).swap_remove(0)
}
