//! `validate` shows what a config allows and denies. It lists each server's tools, and calls none.

use std::process::ExitCode;

use anyhow::Result;
use tool_guardian_core::catalogue::Listing;
use tool_guardian_core::text;
use tool_guardian_engine::config::{Config, Settings};

use super::terminal::print;
use super::{runtime, success_if};

pub(super) fn run(config: Config) -> Result<ExitCode> {
    let settings = config.settings.clone();
    let status = runtime::try_servers(config)?;
    let mut problems = status.problems();
    if let Some(Err(error)) = settings.audit.as_ref().map(|target| target.check()) {
        problems.push(error.to_string());
    }

    let mut lines = Vec::new();
    for server in &status.servers {
        if let Some(listing) = &server.listing {
            lines.extend(allowed_and_denied(&server.name, listing, &settings));
        }
    }
    lines.extend(settings.unmatched_rules(&status.catalogue).iter().map(|rule| format!("warning: {rule}")));
    lines.push(format!("Checks on each call: {}.", checks(&settings)));
    lines.push(format!("Validation of arguments (validateArgs): {}.", settings.validation.general().name()));
    lines.extend(problems.iter().map(|problem| format!("problem: {problem}")));
    let verdict =
        if problems.is_empty() { "The config is valid." } else { "The config was read, but has the problems above." };
    print(&format!("{}\n{verdict}", lines.join("\n")))?;
    Ok(success_if(problems.is_empty()))
}

fn allowed_and_denied(server: &str, listing: &Listing, settings: &Settings) -> Vec<String> {
    let validation = &settings.validation;
    let mut lines = vec![format!("{server}: {} allowed, {} denied", listing.tools().len(), listing.withheld().len())];
    for tool in listing.tools() {
        let own = Some(validation.for_tool(server, &tool.name)).filter(|own| *own != validation.general());
        let remark = own.map(|own| format!("  (validateArgs: {})", own.name())).unwrap_or_default();
        lines.push(match settings.policy.access.rule_that_asks(server, tool) {
            Some(rule) => format!("  asks     {server}.{}  ({rule}){remark}", tool.name),
            None => format!("  allowed  {server}.{}{remark}", tool.name),
        });
    }
    for held in listing.withheld() {
        lines.push(format!("  denied   {server}.{}  ({}: {})", held.tool.name, held.breach.rule, held.breach.reason));
    }
    if let Some(denial) = &listing.denial {
        lines.push(format!("  denied   any resources and prompts  ({}: {})", denial.rule, denial.reason));
    }
    lines
}

fn checks(settings: &Settings) -> String {
    let policy = &settings.policy;
    let action = |blocks: bool| if blocks { "block" } else { "log" };
    let mut checks = Vec::new();
    if !policy.params.is_empty() {
        checks.push(text::counted(policy.params.len(), "argument restriction"));
    }
    if let Some(ssrf) = &policy.ssrf {
        checks.push(format!("ssrf ({})", action(ssrf.blocks)));
    }
    if let Some(injection) = &policy.injection {
        checks.push(format!("injection_detection ({})", action(injection.blocks)));
    }
    if !policy.rate.is_empty() {
        checks.push("rate_limit".to_owned());
    }
    if settings.audit.is_some() {
        checks.push("audit".to_owned());
    }
    if checks.is_empty() { "none".to_owned() } else { checks.join(", ") }
}
