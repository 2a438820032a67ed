//! Decides on the servers of the router's config that do not come from the client. None of them may offer a way around
//! one of the client's guards, and the decision must change nothing for another client.

use anyhow::Result;
use serde_json::{Value, json};
use tool_guardian_core::text;
use tool_guardian_engine::config::is_for_client;

use super::Change;
use crate::setup::transfer::{Moved, ReasonToStay, Transfer};
use crate::setup::{router_config, values};

#[derive(Clone, Copy)]
pub(super) struct ConfigUse {
    /// Whether the client's entry for the router names this config already.
    pub(super) by_this_client: bool,
    pub(super) by_others: bool,
}

#[derive(Debug, thiserror::Error)]
enum ReasonToLeaveOut {
    #[error("the client keeps its own.")]
    HasOwn,
    #[error(transparent)]
    Guard(#[from] ReasonToStay),
    #[error(
        "the client denies or asks about some of its tools, and other clients would get those rules too. Add them to its \
         excludeTools or askTools, or give this client a config of its own with --config."
    )]
    SharedFilters,
    #[error("the router's entry has --without for it. To change that, name it with --force.")]
    LeftOutBefore,
}

impl Change {
    /// The client gets the servers that are for every client, and if it has none of its own, those of the other
    /// clients too.
    pub(super) fn choose_other_servers(&mut self, transfer: &Transfer, usage: ConfigUse) -> Result<()> {
        let gets_all = !usage.by_this_client && self.moved.is_empty() && self.staying.is_empty();
        let is_own = |name: &String, entry: &Value| {
            values::lists_name(&entry["clients"], &self.client)
                || self.moved.iter().any(|(_, moved)| moved.name_in_router == *name)
        };
        let is_wanted = |entry: &Value| is_for_client(entry, &self.client) || gets_all && entry["clients"] != json!([]);
        let others = router_config::entries(&self.config.value)
            .filter(|(name, entry)| entry.is_object() && !is_own(name, entry) && is_wanted(entry));
        for (name, mut entry) in Vec::from_iter(others.map(|(name, entry)| (name.clone(), entry.clone()))) {
            match self.admit(&name, &mut entry, transfer, usage) {
                Ok(gained) => {
                    router_config::add_client(&mut entry, &self.client);
                    router_config::block(&mut self.config.value, &name)?[&name] = entry;
                    self.registration.left_out.remove(&name);
                    self.gained.extend(gained.map(|gained| (name, gained)));
                }
                Err(reason) => {
                    let shown = text::one_line(&name);
                    self.notes.push(format!("The client does not get the router's server {shown}: {reason}"));
                    self.registration.left_out.insert(name);
                }
            }
        }
        Ok(())
    }

    /// Adds the client's denials to `entry`. Returns `None` if the client gets the server already.
    fn admit(
        &self,
        name: &str,
        entry: &mut Value,
        transfer: &Transfer,
        usage: ConfigUse,
    ) -> Result<Option<Moved>, ReasonToLeaveOut> {
        let is_twin = |(own, typed): &(String, Value)| {
            let (has_name, has_launch) = (own == name, router_config::may_be_same_server(entry, typed));
            if usage.by_this_client {
                // Its servers may be the client's own, from a release that did not note that.
                has_name && has_launch
            } else {
                has_launch || has_name && !self.registration.is_adopted
            }
        };
        if self.staying.iter().any(is_twin) {
            return Err(ReasonToLeaveOut::HasOwn);
        }
        let was_left_out = self.registration.left_out.contains(name);
        if usage.by_this_client && !was_left_out {
            return Ok(None);
        }
        let unguarded = entry.clone();
        let gained = transfer.guard(name, entry)?;
        if *entry != unguarded && (usage.by_others || !entry["clients"].is_null()) {
            Err(ReasonToLeaveOut::SharedFilters)
        } else if was_left_out && !transfer.is_forced(name) {
            // The user may have written that flag.
            Err(ReasonToLeaveOut::LeftOutBefore)
        } else {
            Ok(Some(gained))
        }
    }
}
