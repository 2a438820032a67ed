//! Takes the tools that the policy withholds out of a listing before anything else sees it.

use std::sync::Arc;

use crate::catalogue::{Listing, Tool};
use crate::diagnostics;
use crate::policy::{Breach, Policy};
use crate::store::approvals::Approvals;

pub(crate) const APPROVAL_RULE: &str = "tools.require_approval";

pub(super) fn admitted(policy: &Policy, server: &str, listing: &Listing) -> Arc<Listing> {
    let approved = policy.approvals.as_ref().map(|path| Approvals::at(path).of(server, listing));
    if let Some(Err(error)) = &approved {
        diagnostics::note(format_args!("error: all tools of {server} are held back: {error}"));
    }
    let is_held = |tool: &Tool| {
        approved.as_ref().is_some_and(|approved| !approved.as_ref().is_ok_and(|approved| approved.covers(tool)))
    };
    let held = || {
        Breach::blocking(
            APPROVAL_RULE,
            "the tool is new or changed, and the user must first run `tool-guardian approve`".to_owned(),
        )
    };
    let objection = |tool: &Tool| policy.access.denial(server, tool).or_else(|| is_held(tool).then(held));
    Arc::new(listing.without(|tool| objection(tool).map(|breach| (breach.rule, breach.reason))))
}
