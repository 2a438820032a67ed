//! The user's rules on which tools exist for the model and which calls are sent. Nothing is on until configured.
//!
//! A breach names the rule and perhaps an argument, never a value.

pub(crate) mod access;
mod idle;
pub(crate) mod injection;
pub(crate) mod params;
pub(crate) mod rate;
pub(crate) mod ssrf;
mod strings;

use std::path::PathBuf;

use crate::store::audit::AuditTarget;

#[derive(Default)]
pub(crate) struct Policy {
    pub(crate) access: access::Access,
    pub(crate) params: Vec<params::Restriction>,
    pub(crate) ssrf: Option<ssrf::Ssrf>,
    pub(crate) injection: Option<injection::Injection>,
    pub(crate) rate: rate::Limits,
    pub(crate) audit: Option<AuditTarget>,
    /// Where approved definitions are kept, if changed ones are held back.
    pub(crate) approvals: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Breach {
    /// Its place in the config, such as `tools.deny`.
    pub(crate) rule: &'static str,
    pub(crate) reason: String,
    /// False where the rule only logs.
    pub(crate) blocks: bool,
}

/// What can be said of a call without asking anyone.
#[derive(Default)]
pub(crate) struct Inspection {
    pub(crate) breaches: Vec<Breach>,
    /// Host names whose addresses decide.
    pub(crate) names: Vec<String>,
}

impl Breach {
    pub(crate) fn blocking(rule: &'static str, reason: String) -> Self {
        Self { rule, reason, blocks: true }
    }
}

impl Policy {
    /// `arguments` is the raw object that would be sent.
    pub(crate) fn inspect(&self, server: &str, tool: &str, arguments: &str) -> Inspection {
        let mut inspection = Inspection::default();
        let restrictions = self.params.iter().filter(|restriction| restriction.tools.matches_loosely(server, tool));
        inspection.breaches.extend(restrictions.filter_map(|restriction| restriction.check(arguments)));
        if let Some(ssrf) = &self.ssrf {
            ssrf.inspect(arguments, &mut inspection);
        }
        inspection
            .breaches
            .extend(self.injection.as_ref().and_then(|injection| injection.check(server, tool, arguments)));
        inspection
    }
}
