//! Finds out which revision a server speaks, and opens the conversation in it. Errors are sentences for the user.
//!
//! The specification has `server/discover` go first. Some older servers ignore it, and some exit or hang on it.

use std::future::pending;
use std::pin::pin;
use std::sync::OnceLock;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::connection::{Terms, own_meta};
use super::handshake::{self, ask};
use super::{Connection, Offers};
use crate::catalogue::Traits;
use crate::json::{self, Object};
use crate::wire::peer::NoReply;
use crate::wire::{self, message, modern};

/// After both openings have been read, before a server counts as hung by the first.
const HUNG_AFTER: Duration = Duration::from_secs(2);

/// How to probe over one transport.
pub(super) struct Probe<F> {
    /// Ends when the server has taken what was sent. A slow start is no reason to hurry.
    pub(super) taken: F,
    /// From then until `initialize` goes out as well.
    pub(super) patience: Duration,
    /// Whether `taken` is known for a fact, so that silence after it means a hang.
    pub(super) is_sure: bool,
}

pub(super) async fn open(
    connection: &Connection,
    offers: Offers,
    probe: Option<Probe<impl Future>>,
) -> Result<Terms, String> {
    // A newer server that wants a login refuses `initialize` too, and that refusal would hide the cause.
    let login_demand = OnceLock::new();
    let discovery = discover(connection, &offers, &login_demand);
    let terms = negotiate(connection, &offers, probe, discovery).await;
    terms.map_err(|cause| login_demand.into_inner().unwrap_or(cause))
}

async fn negotiate(
    connection: &Connection,
    offers: &Offers,
    probe: Option<Probe<impl Future>>,
    discovery: impl Future<Output = Option<Terms>>,
) -> Result<Terms, String> {
    let mut discovery = pin!(discovery);
    let Some(probe) = probe else {
        // What was remembered may be out of date.
        return match initialize(connection, offers).await {
            Err(refusal) if refusal.starts_with(handshake::REFUSED) || refusal.contains("HTTP 400") => {
                in_time(discovery).await.ok_or(refusal)
            }
            terms => terms,
        };
    };
    tokio::select! {
        biased;
        terms = &mut discovery => return match terms {
            Some(terms) => Ok(terms),
            None => initialize(connection, offers).await,
        },
        () = async { probe.taken.await; sleep(probe.patience).await } => {}
    }
    // A server that speaks both may hold to either now, and its answer to `initialize` says which.
    let hang = async {
        let heard = handshake::messages_received(connection);
        sleep(HUNG_AFTER).await;
        if !probe.is_sure || handshake::messages_received(connection) > heard {
            pending::<()>().await;
        }
    };
    tokio::select! {
        () = hang => Err("It answered nothing after server/discover.".to_owned()),
        terms = initialize(connection, offers) => match terms {
            Ok(terms) => Ok(terms),
            Err(refusal) => in_time(discovery).await.ok_or(refusal),
        },
    }
}

async fn in_time(discovery: impl Future<Output = Option<Terms>>) -> Option<Terms> {
    timeout(HUNG_AFTER, discovery).await.ok()?
}

async fn discover(connection: &Connection, offers: &Offers, login_demand: &OnceLock<String>) -> Option<Terms> {
    let params = format!(r#"{{"_meta":{}}}"#, own_meta(offers));
    let lists_ours = |versions: Option<&str>| {
        versions
            .and_then(json::items)
            .is_some_and(|versions| versions.contains(&json::quote(modern::REVISION).as_str()))
    };
    for _ in 0..2 {
        let mut request = connection.peer.request("server/discover", |_| params.clone());
        request.forbid_cancelling();
        let reply = request.reply().await;
        if let Err(NoReply::Lost { cause, .. }) = &reply
            && cause.contains("tool-guardian login")
        {
            login_demand.get_or_init(|| cause.clone());
        }
        match reply.ok()? {
            Ok(result) => {
                let result = Object::parse(&result).filter(|result| lists_ours(result.get("supportedVersions")))?;
                return Some(terms(&result, offers, true));
            }
            // A refusal that names our revision as supported invites one more try.
            Err(error) if message::code_of(&error) == Some(modern::UNSUPPORTED_VERSION) => {
                lists_ours(Object::parse(&error)?.object("data")?.get("supported")).then_some(())?;
            }
            Err(_) => break,
        }
    }
    None
}

async fn initialize(connection: &Connection, offers: &Offers) -> Result<Terms, String> {
    let params = format!(
        r#"{{"protocolVersion":"{}","capabilities":{},"clientInfo":{}}}"#,
        wire::LATEST_REVISION,
        offers.to_raw(),
        wire::implementation()
    );
    // Whatever revision it answers with, listing and calling work alike.
    let result = ask(connection, "initialize", params).await?;
    let result = Object::parse(&result).ok_or("Its answer to initialize is not an object.")?;
    connection.peer.notify("notifications/initialized", "{}");
    Ok(terms(&result, offers, false))
}

fn terms(greeting: &Object, offers: &Offers, is_stateless: bool) -> Terms {
    let capabilities = greeting.object("capabilities").unwrap_or_default();
    let has = |name| capabilities.object(name).is_some();
    let says = |name, flag| capabilities.object(name).is_some_and(|capability| capability.get(flag) == Some("true"));
    Terms {
        is_stateless,
        traits: Traits {
            needs_handshake: !is_stateless,
            resources: has("resources"),
            subscriptions: says("resources", "subscribe"),
            prompts: has("prompts"),
            completions: has("completions"),
            logs: has("logging"),
        },
        offers: offers.clone(),
        instructions: greeting.string("instructions").map(String::from),
        declares_tools: has("tools"),
        announces_changes: ["tools", "prompts", "resources"].into_iter().any(|name| says(name, "listChanged")),
    }
}
