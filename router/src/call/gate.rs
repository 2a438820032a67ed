//! Puts a call before the policy, with what that needs from outside: name look-ups, the clock and the audit trail.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::task::JoinSet;

use crate::policy::{Breach, Inspection, Policy};
use crate::store::audit::Audit;

const LOOKUP_WAIT: Duration = Duration::from_secs(3);

pub(super) struct Gate {
    policy: Arc<Policy>,
    audit: Option<Audit>,
}

impl Gate {
    pub(super) fn new(policy: Arc<Policy>) -> Self {
        Self { audit: policy.audit.as_ref().map(Audit::open), policy }
    }

    /// Gives what rules that only log have objected to, for [`Self::pass`].
    pub(super) async fn judge(&self, server: &str, tool: &str, inspection: Inspection) -> Result<Vec<Breach>, Breach> {
        let Inspection { mut breaches, names } = inspection;
        if let Some(ssrf) =
            self.policy.ssrf.as_ref().filter(|_| !names.is_empty() && !breaches.iter().any(|breach| breach.blocks))
        {
            breaches.extend(ssrf.judge_resolved(&addresses_of(names).await));
        }
        match breaches.iter().position(|breach| breach.blocks) {
            Some(at) => Err(self.refuse(server, tool, breaches.swap_remove(at))),
            None => Ok(breaches),
        }
    }

    /// The last step before sending, so that only calls that are sent count toward a rate.
    pub(super) fn pass(&self, server: &str, tool: &str, flags: &[Breach]) -> Result<(), Breach> {
        self.policy.rate.admit(server, tool, Instant::now()).map_err(|breach| self.refuse(server, tool, breach))?;
        self.record(server, tool, flags.first());
        Ok(())
    }

    pub(super) fn refuse(&self, server: &str, tool: &str, breach: Breach) -> Breach {
        self.record(server, tool, Some(&breach));
        breach
    }

    fn record(&self, server: &str, tool: &str, breach: Option<&Breach>) {
        let decision = breach.map_or("allow", |breach| if breach.blocks { "deny" } else { "flag" });
        let objection = breach.map(|breach| (breach.rule, breach.reason.as_str()));
        self.audit.iter().for_each(|audit| audit.record(server, tool, decision, objection));
    }
}

/// A name that does not resolve in time has no address to object to.
async fn addresses_of(names: Vec<String>) -> Vec<IpAddr> {
    let mut lookups: JoinSet<_> = names.into_iter().map(|name| tokio::net::lookup_host((name, 0))).collect();
    let (deadline, mut addresses) = (tokio::time::Instant::now() + LOOKUP_WAIT, Vec::new());
    while let Ok(Some(found)) = tokio::time::timeout_at(deadline, lookups.join_next()).await {
        addresses.extend(found.into_iter().flatten().flatten().map(|socket| socket.ip()));
    }
    addresses
}
