//! Rewrites a client's references, such as `${workspaceFolder}` or `{env:KEY}`, in a form that the router reads.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;
use tool_guardian_engine::config::Environment;

use super::client::Client;
use super::convert::Obstacle;
use super::source::Source;

/// This matches each way in which clients refer to something outside the entry.
static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"\$\{\{\s*(?:secrets|inputs)\.(?<secret>[\w.-]+)\s*\}\}",
        r"\$\{input:(?<input>[^}]+)\}",
        r"\$\{(?<predefined>workspace\w+|userHome|pathSeparator|/)\}",
        r"(?<dollar>\$)?\{(?<kind>env|file|config|command):(?<name>[^}]+)\}",
    ];
    Regex::new(&forms.join("|")).expect("a fixed pattern")
});

/// Rewrites every string in `entry`, and returns an obstacle for each reference that the router cannot fill in.
pub(super) fn convert(entry: &mut Value, source: &Source, environment: &Environment) -> Vec<Obstacle> {
    let mut rewriter = Rewriter { source, environment, obstacles: Vec::new() };
    rewriter.rewrite(entry);
    rewriter.obstacles
}

struct Rewriter<'a> {
    source: &'a Source,
    environment: &'a Environment,
    obstacles: Vec<Obstacle>,
}

impl Rewriter<'_> {
    fn rewrite(&mut self, value: &mut Value) {
        match value {
            Value::String(text) => {
                *text = REFERENCE.replace_all(text, |found: &Captures| self.replacement(found)).into_owned();
            }
            Value::Array(items) => {
                for item in items {
                    self.rewrite(item);
                }
            }
            Value::Object(members) => {
                for member in members.values_mut() {
                    self.rewrite(member);
                }
            }
            _ => {}
        }
    }

    fn replacement(&mut self, found: &Captures) -> String {
        let group = |name: &str| found.name(name).map(|part| part.as_str());
        let whole = &found[0];
        if let Some(name) = group("secret").or(group("input")) {
            return self.variable_for_secret(name);
        }
        if let Some(name) = group("predefined") {
            return self.predefined_value(name).unwrap_or_else(|| self.leave_unknown(whole));
        }
        let has_dollar = group("dollar").is_some();
        // Only OpenCode writes a reference without the dollar sign. For the others that is plain text.
        if !has_dollar && self.source.client != Some(Client::Opencode) {
            return whole.to_owned();
        }
        match group("kind") {
            Some("env") if has_dollar => whole.to_owned(),
            Some("env") => format!("${{{}}}", &found["name"]),
            _ => self.leave_unknown(whole),
        }
    }

    fn variable_for_secret(&mut self, name: &str) -> String {
        let variable = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let reference = format!("${{{variable}}}");
        if self.environment.filled(&variable).is_none() {
            self.obstacles.push(Obstacle::ValueKeptByClient { name: name.to_owned(), variable });
        }
        reference
    }

    fn predefined_value(&self, name: &str) -> Option<String> {
        let project = self.source.project.as_deref();
        match name {
            "userHome" => Some(self.environment.home().to_string_lossy().into_owned()),
            "pathSeparator" | "/" => Some(std::path::MAIN_SEPARATOR.to_string()),
            "workspaceFolder" | "workspaceRoot" => Some(project?.to_string_lossy().into_owned()),
            "workspaceFolderBasename" => Some(project?.file_name().unwrap_or_default().to_string_lossy().into_owned()),
            _ => None,
        }
    }

    fn leave_unknown(&mut self, reference: &str) -> String {
        self.obstacles.push(Obstacle::UnknownReference(reference.to_owned()));
        reference.to_owned()
    }
}
