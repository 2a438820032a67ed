//! Changes the client's settings beside its list of servers: the hook, and how it runs shell commands.

use anyhow::Result;
use tool_guardian_engine::config::Environment;

use super::Change;
use crate::setup::client::{Client, Scope};
use crate::setup::draft::Draft;
use crate::setup::guards::claude_code_rules::PermissionRules;
use crate::setup::target::Target;
use crate::setup::{client_variables, hook, locations, router_config, shell};

impl Change {
    pub(super) fn edit_client_settings(&mut self, target: &Target, environment: &Environment) -> Result<()> {
        let needs_hook = self.needs_hook(target, environment);
        if !needs_hook && !target.wires_shell {
            return Ok(());
        }
        let program = &self.program.path;
        if target.client == Client::ClaudeCode {
            self.client_files.push(claude_code_settings(target.scope, environment)?);
        }
        // The other clients have their settings in the file with the router's entry.
        let position = if target.client == Client::ClaudeCode { self.client_files.len() - 1 } else { 0 };
        let settings = &mut self.client_files[position].value;
        if needs_hook {
            hook::add(settings, program, &self.registration.name, target.hook)?;
            let note = "A hook applies Claude Code's rules for each server's tools to the calls through the router.";
            self.notes.push(note.to_owned());
        }
        if target.wires_shell {
            let environment = client_variables::environment_of(target.client, environment);
            self.wrapper = shell::wire(target.client, settings, program, &environment)?;
            self.notes.push(match &self.wrapper {
                Some(wrapper) => {
                    format!("The script {} shortens long output of shell commands.", wrapper.path.display())
                }
                None => "A hook shortens long output of shell commands that fail.".to_owned(),
            });
            if settings["sandbox"]["enabled"] == true {
                let note = "In the sandbox, output stays whole until you create ~/.tool-guardian/spill and add it to \
                    sandbox.filesystem.allowWrite.";
                self.notes.push(note.to_owned());
            }
        }
        Ok(())
    }

    fn needs_hook(&self, target: &Target, environment: &Environment) -> bool {
        if target.client != Client::ClaudeCode || !self.has_servers() {
            return false;
        }
        // The allowances may be those of another project, and a rule for a server that has moved may have come since.
        let has_allowances = self.moved.iter().chain(&self.gained).any(|(_, moved)| moved.has_allowances);
        let rules = PermissionRules::read(environment);
        let has_rules =
            router_config::entries(&self.config.value).any(|(server, _)| rules.for_any_tool(server).is_some());
        let has_questions = target.measured.is_some_and(|measured| measured.has_questions);
        target.hook.is_some() || has_allowances || has_rules || has_questions
    }
}

/// The changes have local paths, so they go in a file that is not shared with other people.
fn claude_code_settings(scope: Scope, environment: &Environment) -> Result<Draft> {
    Draft::open(&match scope {
        Scope::User => locations::user_folder(Client::ClaudeCode, environment).join("settings.json"),
        Scope::Project => {
            locations::project_folder(Client::ClaudeCode, environment).join(".claude/settings.local.json")
        }
    })
}
