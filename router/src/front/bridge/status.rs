//! `/toolguardian`, the bundle's command for the user.

use crate::config::Mode;
use crate::front::hub::Hub;
use crate::store::history;
use crate::surface::{Conversation, Surface};
use crate::text::{self, counted, thousands};
use crate::usage::{bypasses, stats};
use crate::{tasks, tokens, update};

pub(super) struct Counts {
    pub(super) bypasses: usize,
    /// Of this program, as the bundle counts them.
    pub(super) restarts: usize,
}

pub(super) async fn answer(hub: &Hub, input: &str, conversation: &mut Conversation, counts: Counts) -> String {
    let surface = hub.surface();
    surface.fleet.settle(None).await;
    match input.split_whitespace().collect::<Vec<_>>()[..] {
        [] | ["status"] => report(hub, conversation, &counts).await,
        ["restore"] => surface.restore(conversation, None),
        ["bypass"] | ["bypass", "24h"] => bypass_summary(&surface, None),
        ["bypass", "last"] => bypass_summary(&surface, Some("last")),
        _ => "Usage: /toolguardian, /toolguardian bypass [last|24h], /toolguardian restore".to_owned(),
    }
}

fn bypass_summary(surface: &Surface, session: Option<&str>) -> String {
    match surface.settings.call_log.as_deref().map(history::read) {
        None => "The call log is switched off.".to_owned(),
        Some(Err(error)) => format!("The call log cannot be read: {error}."),
        Some(Ok(rows)) => {
            let (rows, period) = bypasses::select(rows, session, None, chrono::Local::now().naive_local());
            bypasses::summary(&rows, &period, Mode::Router)
        }
    }
}

async fn report(hub: &Hub, conversation: &Conversation, counts: &Counts) -> String {
    let surface = hub.surface();
    let (catalogue, fleet, settings) = (surface.fleet.catalogue(), &surface.fleet, surface.settings.clone());
    let mut lines = Vec::from_iter(surface.config_error.as_ref().map(|error| format!("error: {error}")));
    for (position, server) in catalogue.servers.iter().enumerate() {
        let status = fleet.status(position);
        let detail = status.cause().map_or_else(|| text::list_within(server.tool_names(), 200), str::to_owned);
        lines.push(format!("{}: {}, {}: {detail}", server.name, status.label(), counted(server.tools().len(), "tool")));
    }
    if lines.is_empty() {
        lines.push("No server is configured; `tool-guardian setup import` finds yours.".to_owned());
    }

    let view = surface.view(conversation).await;
    let cost_of = |key: &str| {
        view[key].as_array().into_iter().flatten().map(|tool| tokens::estimate(&tool.to_string())).sum::<usize>()
    };
    let is_hidden = |name: &str| view["hidden"].as_array().is_some_and(|names| names.contains(&name.into()));
    let hidden = conversation.builtins.iter().filter(|tool| is_hidden(&tool.name));
    let without =
        catalogue.cost(tokens::estimate) + hidden.map(|tool| tokens::estimate(&tool.as_sent_to_model())).sum::<usize>();
    let with = cost_of("shared") + cost_of("own");
    let verb = if with > without { "added" } else { "saved" };
    lines.push(format!("tokens {verb} on every request: ~{}", thousands(without.abs_diff(with))));

    let (active, offered) = surface.group_status(conversation);
    lines.push(format!("active groups: {}", if active.is_empty() { "none".to_owned() } else { active.join(", ") }));
    lines.extend((!offered.is_empty()).then(|| format!("/toolguardian restore would load: {}", offered.join(", "))));

    let totals = hub.log.totals();
    let shortened = counted(totals.values().map(|totals| totals.shortened).sum(), "result");
    let saved = totals.values().map(|totals| totals.chars_saved).sum::<usize>() / stats::CHARS_PER_TOKEN as usize;
    lines.push(format!("ladder: {shortened} shortened, ~{} tokens saved", thousands(saved)));
    lines.push(format!("bypass ({}): {}", settings.bridge.bypass_mode.unwrap_or("off"), counts.bypasses));
    lines.push(format!("restarts: {} of the router, {} of servers", counts.restarts, fleet.restarts()));
    lines.push(tasks::blocking(move || update::line(&settings)).await);
    lines.join("\n")
}
