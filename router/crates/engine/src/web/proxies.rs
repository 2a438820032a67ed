//! Takes proxies from the environment. Loopback never goes through one, which could not reach it and would see its
//! credentials.

use reqwest::{NoProxy, Proxy};

const LOOPBACK: &str = "localhost,localhost.,127.0.0.0/8,::1,::ffff:127.0.0.0/104,0.0.0.0";

/// A variable that holds no usable address is passed over.
pub(super) fn of_environment() -> Vec<Proxy> {
    let variable = |name: &str| {
        [name.to_owned(), name.to_lowercase()]
            .iter()
            .find_map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()))
    };
    let exempt = variable("NO_PROXY").unwrap_or_default();
    if exempt.split(',').any(|entry| entry.trim() == "*") {
        return Vec::new();
    }
    let proxies = [
        variable("HTTP_PROXY").map(Proxy::http),
        variable("HTTPS_PROXY").map(Proxy::https),
        variable("ALL_PROXY").map(Proxy::all),
    ];
    let exempting = |proxy: Proxy| proxy.no_proxy(NoProxy::from_string(&format!("{LOOPBACK},{exempt}")));
    proxies.into_iter().flatten().flatten().map(exempting).collect()
}
