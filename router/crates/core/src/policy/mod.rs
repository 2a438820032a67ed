//! Applies the user's rules on which tools the model sees and which calls are sent. No rule is on until configured.

pub mod access;
mod hosts;
pub mod injection;
pub mod params;
mod private_addresses;
pub mod question;
pub mod rate;
pub mod ssrf;
mod strings;
mod unmatched;

use crate::breach::{Breach, Rule};
use crate::budget::PastBound;
use crate::json::Json;

#[derive(Default)]
pub struct Policy {
    pub access: access::Access,
    pub params: Vec<params::Restriction>,
    pub ssrf: Option<ssrf::Ssrf>,
    pub injection: Option<injection::Injection>,
    pub rate: rate::Limits,
}

/// This is what the policy can tell from a call's arguments alone, with no I/O.
#[derive(Default)]
pub struct Inspection {
    pub breaches: Vec<Breach>,
    /// The caller must resolve these, and give their addresses to [`ssrf::Ssrf::judge_resolved`].
    pub host_names: Vec<String>,
}

impl Policy {
    pub fn judges_arguments(&self) -> bool {
        !self.params.is_empty() || self.ssrf.is_some() || self.injection.is_some()
    }

    /// Returns the refusal of arguments that are past the bound of validation, if a rule would have to judge them. They
    /// have not been repaired, so the rule may read them differently than the server does.
    pub fn refusal_of_unchecked(&self, server: &str, tool: &str) -> Option<Breach> {
        let rule = if self.params.iter().any(|restriction| restriction.tools.matches_loosely(server, tool)) {
            Rule::ParamRestrictions
        } else if self.ssrf.as_ref().is_some_and(|ssrf| ssrf.blocks) {
            Rule::Ssrf
        } else if self.injection.as_ref().is_some_and(|injection| injection.blocks) {
            Rule::InjectionDetection
        } else {
            return None;
        };
        Some(Breach::blocking(rule, PastBound.to_string()))
    }

    /// Judges the arguments that would be sent.
    pub fn inspect(&self, server: &str, tool: &str, arguments: Json) -> Inspection {
        let mut inspection = Inspection::default();
        for restriction in &self.params {
            if restriction.tools.matches_loosely(server, tool)
                && let Some(breach) = restriction.check(arguments)
            {
                inspection.breaches.push(breach);
            }
        }
        if let Some(ssrf) = &self.ssrf {
            ssrf.inspect(arguments, &mut inspection);
        }
        if let Some(injection) = &self.injection
            && let Some(breach) = injection.check(server, tool, arguments)
        {
            inspection.breaches.push(breach);
        }
        inspection
    }
}
