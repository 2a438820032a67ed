//! Reads the `fixedArgs` of each server's entry.

use std::collections::BTreeMap;

use serde_json::Value;
use tool_guardian_core::arguments::FixedArguments;
use tool_guardian_core::catalogue::Catalogue;

use super::Environment;
use super::entry::{Entry, EntryMistake};

/// The fixed arguments of the servers that have any, by the servers' names.
#[derive(Clone, Default)]
pub(crate) struct FixedByServer(pub(crate) BTreeMap<String, FixedArguments>);

/// A variable that is not set stops the server, because its name would otherwise be sent as the value.
pub(super) fn resolve(entry: Entry, environment: &Environment) -> Result<Option<FixedArguments>, EntryMistake> {
    let Some(typed) = entry.field("fixedArgs") else { return Ok(None) };
    let not_an_object = || EntryMistake::wrong_value("fixedArgs", r#"an object, such as {"owner": "acme"}"#);
    let mut expansion = entry.expansion();
    let mut fixed = FixedArguments::default();
    for (name, value) in typed.as_object().ok_or_else(not_an_object)? {
        let value = match value {
            Value::String(text) => expansion.expand(text, &|name| environment.referred_to(name)).into(),
            other => other.clone(),
        };
        fixed.0.push((name.clone(), value.into()));
    }
    match expansion.into_unset_variables().into_iter().next() {
        Some(variable) => Err(EntryMistake::FixedArgumentNeedsVariable(variable)),
        None => Ok(Some(fixed).filter(|fixed| !fixed.0.is_empty())),
    }
}

impl FixedByServer {
    /// Returns a warning for each fixed argument that no tool takes, and that therefore restricts nothing.
    pub(crate) fn unmatched(&self, catalogue: &Catalogue) -> Vec<String> {
        let mut warnings = Vec::new();
        for server in catalogue.servers.iter().filter(|server| !server.tools().is_empty()) {
            for (name, _) in self.0.get(&server.name).into_iter().flat_map(|fixed| &fixed.0) {
                if !server.tools().iter().any(|tool| tool.fixed().is_some_and(|fixed| fixed.takes(name))) {
                    warnings.push(format!("fixedArgs names {name}, which no tool of {} takes", server.name));
                }
            }
        }
        warnings
    }
}
