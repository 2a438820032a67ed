//! Applies the policy to a call, with what its rules need from outside: name look-ups, the clock and the audit trail.

use std::net::IpAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::{Instant, timeout_at};
use tool_guardian_core::breach::Breach;
use tool_guardian_core::policy::rate::RecentCalls;
use tool_guardian_core::policy::{Inspection, Policy};

use crate::config::Settings;
use crate::store::audit::Audit;
use crate::tasks::lock;
use crate::web;

const WAIT_FOR_ADDRESSES: Duration = Duration::from_secs(3);

pub(crate) struct Enforcer {
    policy: Arc<Policy>,
    audit: Option<Audit>,
    recent_calls: Arc<Mutex<RecentCalls>>,
}

impl Enforcer {
    pub(crate) fn new(settings: &Settings) -> Self {
        let audit = settings.audit.as_ref().map(Audit::open);
        Self { policy: settings.policy.clone(), audit, recent_calls: Arc::default() }
    }

    /// A changed config does not start the counts of the rate limits again.
    pub(crate) fn reconfigured(&self, settings: &Settings) -> Self {
        Self { recent_calls: self.recent_calls.clone(), ..Self::new(settings) }
    }

    /// Refuses the call if a rule blocks it. Otherwise it returns the first breach of a rule that only logs, if any.
    pub(super) async fn judge(
        &self,
        server: &str,
        tool: &str,
        inspection: Inspection,
    ) -> Result<Option<Breach>, Breach> {
        let Inspection { mut breaches, host_names } = inspection;
        if let Some(ssrf) = &self.policy.ssrf
            && !host_names.is_empty()
            && !breaches.iter().any(|breach| breach.blocks)
        {
            breaches.extend(ssrf.judge_resolved(&Box::pin(addresses_of(host_names)).await));
        }
        match breaches.iter().position(|breach| breach.blocks) {
            Some(position) => Err(self.refuse(server, tool, breaches.swap_remove(position))),
            None => Ok(breaches.into_iter().next()),
        }
    }

    /// This is the last step before sending, so that only calls that are sent count toward a rate limit.
    pub(super) fn let_through(&self, server: &str, tool: &str, logged_breach: Option<&Breach>) -> Result<(), Breach> {
        if !self.policy.rate.is_empty() {
            let admitted = lock(&self.recent_calls).admit(&self.policy.rate, server, tool, Instant::now().into_std());
            admitted.map_err(|breach| self.refuse(server, tool, breach))?;
        }
        if let Some(audit) = &self.audit {
            audit.record(server, tool, logged_breach);
        }
        Ok(())
    }

    /// Records a refusal in the audit trail, and hands the breach back.
    pub(super) fn refuse(&self, server: &str, tool: &str, breach: Breach) -> Breach {
        if let Some(audit) = &self.audit {
            audit.record(server, tool, Some(&breach));
        }
        breach
    }
}

/// A name that does not resolve in time has no address to object to.
async fn addresses_of(names: Vec<String>) -> Vec<IpAddr> {
    let mut lookups: JoinSet<_> = names.into_iter().map(|name| async move { web::resolve(&name, 0).await }).collect();
    let deadline = Instant::now() + WAIT_FOR_ADDRESSES;
    let mut addresses = Vec::new();
    while let Ok(Some(finished)) = timeout_at(deadline, lookups.join_next()).await {
        if let Ok(Ok(sockets)) = finished {
            addresses.extend(sockets.iter().map(|socket| socket.ip()));
        }
    }
    addresses
}
