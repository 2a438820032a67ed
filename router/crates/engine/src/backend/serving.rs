//! What happens on a connection over any transport: the handshake, the first listing, and then the upkeep.

use std::convert::Infallible;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};
use tool_guardian_core::catalogue::Listing;
use tool_guardian_core::schema::header_arguments;

use super::handshake::{self, Probe, ServerInfo};
use super::managed_server::Current;
use super::transport::Run;
use super::{
    Connection, ServerError, ServerErrorKind, ServerState, idleness, last_run, requests, roots, subscriptions,
};
use crate::clients::ServerEvent;
use crate::config::Launch;
use crate::{diagnostics, tasks};

/// This keeps a server that announces a change after every listing from spinning.
const PAUSE_BETWEEN_LISTINGS: Duration = Duration::from_millis(200);
/// A server that gives no `ttlMs` but says when its tools change is believed for this long.
const TTL_WITH_ANNOUNCEMENTS: Duration = Duration::from_secs(60);

/// Returns only to say why the server cannot be used.
pub(super) async fn serve(run: &Run, probe: Option<Probe<impl Future>>) -> ServerError {
    let Run { server, connection, .. } = run;
    let info = match start(run, probe).await {
        Ok(info) => info,
        Err(error) => return error,
    };
    connection.start_time.get_or_init(|| run.began.elapsed());
    roots::wait_for_first(server, connection, info).await;
    // A command stops the server as soon as it has started, and must leave the lists for the next router.
    if let Some(last_run) = server.last_run.as_ref().filter(|last_run| !last_run.has_lists() || !server.has_calls()) {
        last_run.fetch_lists(connection, info.traits).await;
    }
    if let Some(level) = connection.clients.sole().and_then(|client| client.log_level()) {
        connection.lower_log_level(level);
    }
    server.current.send_replace(Current { state: ServerState::Ok, connection: Some(connection.clone()) });
    connection.clients.announce(ServerEvent::StartedOrRemoved(info.traits));
    tokio::select! {
        never = follow_tool_changes(run, info) => match never {},
        never = subscriptions::follow(server, connection) => match never {},
        never = connection.expire_overdue_calls() => match never {},
        never = last_run::follow(server, connection, info.traits) => match never {},
        error = idleness::wait_until_unused(server, connection) => error,
        error = watch_for_hang(connection) => error,
    }
}

async fn start(run: &Run, probe: Option<Probe<impl Future>>) -> Result<&ServerInfo, ServerError> {
    let capabilities = run.connection.clients.wait_for_capabilities().await;
    let handshake_and_listing = async {
        let info = handshake::run(&run.connection, &capabilities, probe).await?;
        let info = run.connection.server_info.get_or_init(|| info);
        refresh_listing(run, info).await?;
        Ok(info)
    };
    let limit = run.server.config.start_timeout;
    timeout(limit, handshake_and_listing).await.unwrap_or_else(|_| {
        let message = format!("It did not start within {} s (startTimeout).", limit.as_secs_f64());
        Err(ServerError::new(ServerErrorKind::StartTimeout, message))
    })
}

async fn follow_tool_changes(run: &Run, info: &ServerInfo) -> Infallible {
    let Run { server, connection, .. } = run;
    let mut last_change = None::<Instant>;
    loop {
        connection.wait_for_upkeep(|upkeep| upkeep.listings_wanted > upkeep.listings_done).await;
        let Ok(Ok(has_changed)) = timeout(server.config.start_timeout, refresh_listing(run, info)).await else {
            let name = server.name();
            diagnostics::warn(format_args!("server {name}: its tools could not be listed again; the last list stays"));
            connection.upkeep.send_modify(|upkeep| upkeep.listings_done = upkeep.listings_wanted);
            continue;
        };
        let is_wanted_again = {
            let upkeep = connection.upkeep.borrow();
            upkeep.listings_wanted > upkeep.listings_done
        };
        let keeps_changing = has_changed
            && last_change.replace(Instant::now()).is_some_and(|last| last.elapsed() < 2 * PAUSE_BETWEEN_LISTINGS);
        if is_wanted_again && !has_changed || keeps_changing {
            sleep(PAUSE_BETWEEN_LISTINGS).await;
        }
    }
}

/// Returns whether the listing changed.
async fn refresh_listing(run: &Run, info: &ServerInfo) -> Result<bool, ServerError> {
    let Run { server, connection, .. } = run;
    let wanted = connection.upkeep.borrow().listings_wanted;
    let (mut listing, ttl) = requests::list_tools(connection, info).await?;
    if info.is_stateless && matches!(server.config.launch, Launch::Remote(_)) {
        listing = without_invalid_header_marks(&listing, server.name());
    }
    let has_changed = server.publish(listing)?;
    let is_first_of_run = wanted == 0;
    if has_changed || is_first_of_run {
        let server = server.clone();
        tasks::blocking(move || {
            if has_changed || !server.is_cached_for_this_entry {
                server.write_cache();
            }
            server.write_state_file();
        })
        .await;
    }
    let usual_ttl = if info.announces_tool_changes { TTL_WITH_ANNOUNCEMENTS } else { Duration::ZERO };
    connection.upkeep.send_modify(|upkeep| {
        upkeep.listings_done = wanted;
        upkeep.listing_owed_since.take_if(|_| upkeep.listings_wanted == wanted);
        upkeep.listing_fresh_until = Some(Instant::now() + ttl.unwrap_or(usual_ttl));
        upkeep.states_ttl = ttl.is_some();
    });
    Ok(has_changed)
}

fn without_invalid_header_marks(listing: &Listing, server: &str) -> Listing {
    let (usable, skipped) = listing.without(|tool| header_arguments::of_tool(tool).is_err());
    for tool in skipped {
        let name = &tool.name;
        diagnostics::warn(format_args!("server {server}: skipped {name}, whose x-mcp-header breaks the specification"));
    }
    usable
}

async fn watch_for_hang(connection: &Connection) -> ServerError {
    loop {
        connection.wait_for_upkeep(|upkeep| upkeep.needs_health_check).await;
        if !requests::is_alive(connection).await {
            let message = "It answered no ping after a call timed out, and was stopped.";
            return ServerError::new(ServerErrorKind::Unresponsive, message);
        }
        connection.upkeep.send_modify(|upkeep| upkeep.needs_health_check = false);
    }
}
