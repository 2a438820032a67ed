//! `tool-guardian validate`: what a config allows and denies. It lists each server's tools, and calls none.

use std::process::ExitCode;

use crate::backend::Fleet;
use crate::config::Config;
use crate::policy::Policy;
use crate::store::audit::Audit;
use crate::text;

pub(super) fn run(config: Config) -> anyhow::Result<ExitCode> {
    let policy = config.settings.policy.clone();
    let (mut lines, mut problems) =
        super::with_started(config, |fleet| (listing(fleet, &policy), failed_servers(fleet)))?;
    problems.extend(policy.audit.as_ref().and_then(|target| Audit::check(target).err()));
    lines.push(format!("Checks on each call: {}.", checks(&policy)));
    lines.extend(problems.iter().map(|problem| format!("problem: {problem}")));
    lines.push(
        if problems.is_empty() { "The config is valid." } else { "The config was read, but has the problems above." }
            .to_owned(),
    );
    super::print(&lines.join("\n"))?;
    Ok(ExitCode::from(if problems.is_empty() { 0 } else { super::FAILED }))
}

fn listing(fleet: &Fleet, policy: &Policy) -> Vec<String> {
    let (catalogue, mut lines) = (fleet.catalogue(), Vec::new());
    for (server, listing) in
        catalogue.servers.iter().filter_map(|server| Some((&server.name, server.listing.as_ref()?)))
    {
        lines.push(format!("{server}: {} allowed, {} denied", listing.tools().len(), listing.withheld.len()));
        lines.extend(listing.tools().iter().map(|tool| format!("  allowed  {server}.{}", tool.name)));
        lines.extend(
            listing
                .withheld
                .iter()
                .map(|held| format!("  denied   {server}.{}  ({}: {})", held.tool.name, held.rule, held.reason)),
        );
    }
    lines.extend(policy.idle_rules(&catalogue).iter().map(|idle| format!("warning: {idle}")));
    lines
}

pub(super) fn failed_servers(fleet: &Fleet) -> Vec<String> {
    let catalogue = fleet.catalogue();
    let failed = |position: usize| {
        let status = fleet.status(position);
        Some(format!("{} is {}. {}", catalogue.servers[position].name, status.label(), status.cause()?))
    };
    fleet.scope(None).filter_map(failed).collect()
}

fn checks(policy: &Policy) -> String {
    let acting = |name: &str, blocks: bool| format!("{name} ({})", if blocks { "block" } else { "log" });
    let checks = [
        (!policy.params.is_empty()).then(|| text::counted(policy.params.len(), "argument restriction")),
        policy.ssrf.as_ref().map(|ssrf| acting("ssrf", ssrf.blocks)),
        policy.injection.as_ref().map(|injection| acting("injection_detection", injection.blocks)),
        (policy.rate.default.is_some() || !policy.rate.particular.is_empty()).then(|| "rate_limit".to_owned()),
        policy.audit.as_ref().map(|_| "audit".to_owned()),
    ];
    Some(checks.into_iter().flatten().collect::<Vec<_>>().join(", "))
        .filter(|checks| !checks.is_empty())
        .unwrap_or_else(|| "none".to_owned())
}
