//! Turns names into addresses, for the HTTP client and for everything else.

use std::io;
use std::net::SocketAddr;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::Url;

use super::AddressFilter;

const PROXY_VARIABLES: [&str; 6] = ["HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"];

/// Asks the system's resolver without blocking the runtime. `host` may also be an address, with or without brackets.
pub async fn resolve(host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
    let host = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(host);
    Ok(tokio::net::lookup_host((host, port)).await?.collect())
}

#[derive(Debug, thiserror::Error)]
#[error("{0} has only local or reserved addresses")]
struct NoAllowedAddress(String);

/// Filters the very addresses that are connected to, so a name cannot change its answer after it was checked.
pub(super) struct Resolver {
    filter: Option<AddressFilter>,
    /// The user chose these hosts, so they are not filtered.
    proxies: Vec<String>,
}

impl Resolver {
    pub(super) fn new(filter: Option<AddressFilter>) -> Self {
        let proxies = PROXY_VARIABLES.iter().filter_map(|name| host_of_proxy(&std::env::var(name).ok()?)).collect();
        Self { filter, proxies }
    }
}

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        let host = name.as_str().to_owned();
        let is_proxy = self.proxies.iter().any(|proxy| proxy.eq_ignore_ascii_case(host.trim_end_matches('.')));
        let filter = if is_proxy { None } else { self.filter };
        Box::pin(async move {
            let mut addresses = super::resolve(&host, 0).await?;
            if let Some(filter) = filter {
                addresses.retain(|address| filter.allows_address(address.ip()));
                if addresses.is_empty() {
                    return Err(NoAllowedAddress(host).into());
                }
            }
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}

/// A proxy's variable may leave out the scheme.
fn host_of_proxy(value: &str) -> Option<String> {
    let without_scheme = value.split_once("://").map_or(value, |(_, rest)| rest);
    let url = Url::parse(&format!("http://{without_scheme}")).ok()?;
    Some(url.host_str()?.trim_end_matches('.').to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn an_address_resolves_to_itself() {
        for (host, expected) in [("127.0.0.1", "127.0.0.1:80"), ("::1", "[::1]:80"), ("[::1]", "[::1]:80")] {
            assert_eq!(resolve(host, 80).await.unwrap(), [expected.parse().unwrap()]);
        }
    }

    #[tokio::test]
    async fn a_name_on_loopback_is_refused_unless_the_server_or_the_proxy_is_there() {
        async fn resolves(server: &str, proxy: &str) -> bool {
            let filter = Some(AddressFilter::for_server(&Url::parse(server).unwrap()));
            let resolver = Resolver { filter, proxies: host_of_proxy(proxy).into_iter().collect() };
            resolver.resolve("localhost".parse().unwrap()).await.is_ok()
        }
        assert!(!resolves("https://mcp.test", "").await);
        assert!(!resolves("https://mcp.test", "http://proxy.test:3128").await);
        assert!(resolves("https://mcp.test", "user:word@LocalHost:3128").await);
        assert!(resolves("http://127.0.0.1:8000", "").await);
    }
}
