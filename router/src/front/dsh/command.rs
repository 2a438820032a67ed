//! `/toolguardian`, the bundle's command for the user.

use serde_json::Value;
use tool_guardian_core::text::{self, counted, thousands};
use tool_guardian_core::tokens;
use tool_guardian_engine::config::{Mode, Settings};
use tool_guardian_engine::status::Status;
use tool_guardian_engine::store::history;
use tool_guardian_surface::Surface;

use super::DshSettings;
use super::groups::{self, Conversation, Groups, View};
use crate::update;
use crate::usage::{bypasses, stats};

pub(super) struct Counts {
    pub(super) bypasses: usize,
    /// How often the bundle has restarted this program.
    pub(super) restarts: usize,
}

pub(super) async fn answer(
    surface: &Surface,
    settings: &DshSettings,
    input: &str,
    conversation: &mut Conversation,
    counts: &Counts,
) -> String {
    surface.engine().servers().wait_until_current(None).await;
    match input.split_whitespace().collect::<Vec<_>>()[..] {
        [] | ["status"] => report(surface, settings, conversation, counts).await,
        ["restore"] => Groups::of(surface, settings, &conversation.builtins).restore(conversation, None),
        ["bypass"] | ["bypass", "24h"] => bypass_summary(surface.settings(), None),
        ["bypass", "last"] => bypass_summary(surface.settings(), Some("last")),
        _ => "Usage: /toolguardian, /toolguardian bypass [last|24h], /toolguardian restore".to_owned(),
    }
}

fn bypass_summary(settings: &Settings, session: Option<&str>) -> String {
    match settings.call_log.as_deref().map(history::read) {
        None => "The call log is switched off.".to_owned(),
        Some(Err(error)) => format!("The call log cannot be read: {error}."),
        Some(Ok(rows)) => {
            let (rows, period) = bypasses::select(rows, session, None, chrono::Local::now().naive_local());
            bypasses::summary(&rows, &period, Mode::Router)
        }
    }
}

async fn report(surface: &Surface, settings: &DshSettings, conversation: &Conversation, counts: &Counts) -> String {
    let view = groups::view(surface, settings, conversation).await;
    let status = surface.engine().status();
    let mut lines = Vec::from_iter(surface.engine().config_error().map(|error| format!("error: {error}")));
    for (server, entry) in status.servers.iter().zip(&status.catalogue.servers) {
        let detail =
            server.state.error().map_or_else(|| text::list_within(entry.tool_names(), 200), ToString::to_string);
        lines.push(format!(
            "{}: {}, {}: {detail}",
            server.name,
            server.state.label(),
            counted(server.tool_count(), "tool")
        ));
    }
    if lines.is_empty() {
        lines.push("No server is configured; `tool-guardian setup import` finds yours.".to_owned());
    }
    lines.push(saving_line(&status, &view, conversation));

    let groups = Groups::of(surface, settings, &conversation.builtins);
    let active = groups.active_with_costs(conversation);
    lines.push(format!("active groups: {}", if active.is_empty() { "none".to_owned() } else { active.join(", ") }));
    let restorable = groups.restorable_with_costs(conversation);
    if !restorable.is_empty() {
        lines.push(format!("/toolguardian restore would load: {}", restorable.join(", ")));
    }

    let shortened = counted(status.calls.values().map(|totals| totals.shortened).sum(), "result");
    let chars_saved: usize = status.calls.values().map(|totals| totals.chars_saved).sum();
    let server_restarts: usize = status.servers.iter().map(|server| server.restarts).sum();
    lines.extend([
        format!(
            "ladder: {shortened} shortened, ~{} tokens saved",
            thousands(chars_saved / stats::CHARS_PER_TOKEN as usize)
        ),
        format!("bypass ({}): {}", settings.bypass_mode.unwrap_or("off"), counts.bypasses),
        format!("restarts: {} of the router, {server_restarts} of servers", counts.restarts),
        update::line(surface.settings()).await,
    ]);
    lines.join("\n")
}

fn saving_line(status: &Status, view: &View, conversation: &Conversation) -> String {
    let hidden = conversation.builtins.iter().filter(|tool| view.hidden.contains(&tool.name));
    let without_router = status.catalogue.cost(tokens::estimate)
        + hidden.map(|tool| tokens::estimate(&tool.as_sent_to_model())).sum::<usize>();
    let with_router: usize =
        view.shared.iter().chain(&view.own).map(|tool: &Value| tokens::estimate(&tool.to_string())).sum();
    let verb = if with_router > without_router { "added" } else { "saved" };
    format!("tokens {verb} on every request: ~{}", thousands(without_router.abs_diff(with_router)))
}
