//! The client, as the servers see it through the router.

use tokio::sync::watch;

use crate::json::Object;
use crate::wire::peer::Peer;

#[derive(Default)]
pub(crate) struct Host {
    pub(crate) peer: Peer,
    /// `None` until the client has finished its handshake.
    offers: watch::Sender<Option<Offers>>,
}

/// The client's capabilities that the router relays, raw.
#[derive(Clone, Default)]
pub(crate) struct Offers {
    roots: Option<String>,
    elicitation: Option<String>,
}

impl Host {
    /// For commands, which have no client.
    pub(crate) fn absent() -> Self {
        let host = Self::default();
        host.announce(&Offers::default());
        host
    }

    /// Lets the servers' handshakes begin. Only the first call counts.
    pub(crate) fn announce(&self, offers: &Offers) {
        if self.offers.borrow().is_none() {
            self.offers.send_replace(Some(offers.clone()));
        }
    }

    /// A server is told only of what the client really serves, so its handshake waits for the client's.
    pub(super) async fn offers(&self) -> Offers {
        let mut offers = self.offers.subscribe();
        offers.wait_for(Option::is_some).await.ok().and_then(|offers| offers.clone()).unwrap_or_default()
    }

    pub(super) fn serves(&self, method: &str) -> bool {
        self.offers.borrow().as_ref().is_some_and(|offers| match method {
            "roots/list" => offers.roots.is_some(),
            "elicitation/create" => offers.elicitation.is_some(),
            _ => false,
        })
    }
}

impl Offers {
    pub(crate) fn of_capabilities(capabilities: &Object) -> Self {
        let offered = |key| capabilities.get(key).filter(|raw| raw.starts_with('{')).map(str::to_owned);
        Self { roots: offered("roots"), elicitation: offered("elicitation") }
    }

    pub(super) fn to_raw(&self) -> String {
        let mut capabilities = Object::default();
        for (key, raw) in [("roots", &self.roots), ("elicitation", &self.elicitation)] {
            raw.iter().for_each(|raw| capabilities.set(key, raw));
        }
        capabilities.to_raw()
    }
}
