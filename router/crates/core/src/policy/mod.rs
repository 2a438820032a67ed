//! The user's rules on which tools exist for the model and which calls are sent. Nothing is on until configured.

pub mod access;
pub mod injection;
pub mod params;
pub mod rate;
pub mod ssrf;
mod strings;
mod unmatched;

use crate::breach::Breach;
use crate::json::Json;

#[derive(Default)]
pub struct Policy {
    pub access: access::Access,
    pub params: Vec<params::Restriction>,
    pub ssrf: Option<ssrf::Ssrf>,
    pub injection: Option<injection::Injection>,
    pub rate: rate::Limits,
}

/// What can be said of a call from its arguments alone.
#[derive(Default)]
pub struct Inspection {
    pub breaches: Vec<Breach>,
    /// The caller must resolve these, and give their addresses to [`ssrf::Ssrf::judge_resolved`].
    pub host_names: Vec<String>,
}

impl Policy {
    /// Judges the arguments that would be sent.
    pub fn inspect(&self, server: &str, tool: &str, arguments: Json) -> Inspection {
        let mut inspection = Inspection::default();
        let restrictions = self.params.iter().filter(|restriction| restriction.tools.matches_loosely(server, tool));
        inspection.breaches.extend(restrictions.filter_map(|restriction| restriction.check(arguments)));
        if let Some(ssrf) = &self.ssrf {
            ssrf.inspect(arguments, &mut inspection);
        }
        if let Some(injection) = &self.injection {
            inspection.breaches.extend(injection.check(server, tool, arguments));
        }
        inspection
    }
}
