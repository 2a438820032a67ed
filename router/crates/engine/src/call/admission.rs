//! Withholds what the policy forbids, and the tools that are not for a model, before anything else sees a listing. It also
//! takes fixed arguments out of the schemas.

use std::path::Path;

use tool_guardian_core::breach::{Breach, Rule};
use tool_guardian_core::catalogue::{AppRole, Listing};
use tool_guardian_core::policy::Policy;

use crate::backend::ListingFilter;
use crate::config::Settings;
use crate::diagnostics;
use crate::store::approvals::{Approvals, Approved};

pub(crate) fn filter(settings: &Settings) -> ListingFilter {
    let policy = settings.policy.clone();
    let approvals = settings.approvals.clone();
    let fixed_arguments = settings.fixed_arguments.clone();
    Box::new(move |server, listing| {
        let mut admitted = admitted(&policy, approvals.as_deref(), server, listing);
        if let Some(fixed) = fixed_arguments.0.get(server) {
            admitted.fix_arguments(fixed);
        }
        admitted
    })
}

fn admitted(policy: &Policy, approvals: Option<&Path>, server: &str, listing: &Listing) -> Listing {
    let approved = approvals.map(|path| {
        Approvals::at(path).of(server, listing).unwrap_or_else(|error| {
            diagnostics::error(format_args!("all tools of {server} are held back: {error}"));
            Approved::default()
        })
    });
    let mut admitted = listing.withholding(|tool| {
        let objection = policy.access.denial(server, tool).or_else(|| {
            let is_unapproved = approved.as_ref().is_some_and(|approved| !approved.covers(tool));
            let reason = "the tool is new or changed, and the user must first run `tool-guardian approve`";
            is_unapproved.then(|| Breach::blocking(Rule::RequireApproval, reason))
        });
        // This comes last, so that a tool which is withheld for this reason has passed the policy.
        let is_app_only = || tool.app_role() == AppRole::AppOnly;
        objection
            .or_else(|| is_app_only().then(|| Breach::blocking(Rule::AppOnly, "the tool is only for its server's app")))
    });
    if let Some(denial) = policy.access.denial_of_server(server, listing) {
        admitted.deny(denial);
    }
    admitted
}
