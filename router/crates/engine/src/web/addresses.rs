//! Which addresses a remote server may send the router to.
//!
//! A server names the URLs that a login fetches. Unchecked, it could aim those requests at this machine or at a
//! cloud's instance metadata. Private networks are allowed, because a company's authorization server is often on one.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use url::{Host, Url};

const INSTANCE_METADATA_NAMES: [&str; 3] = ["metadata", "metadata.google.internal", "metadata.azure.internal"];

#[derive(Clone, Copy)]
pub struct AddressFilter {
    /// The user wrote this address, so it is allowed whatever its range.
    server_address: Option<IpAddr>,
    /// Taken from the URL as written, since the server's owner controls what its name resolves to.
    server_is_on_loopback: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Range {
    PublicOrPrivate,
    Loopback,
    Reserved,
}

impl AddressFilter {
    pub fn for_server(server: &Url) -> Self {
        Self { server_address: address_in(server), server_is_on_loopback: range_of_host(server) == Range::Loopback }
    }

    /// Tells whether a URL is on the web, and neither its address nor its name is known to be local or reserved.
    pub fn allows_host(self, url: &Url) -> bool {
        matches!(url.scheme(), "http" | "https") && self.allows(range_of_host(url))
    }

    /// Tells whether a request may be sent. A URL with a name passes here, and is checked when the name is resolved.
    pub fn allows_url(self, url: &Url) -> bool {
        address_in(url).is_none_or(|address| self.server_address == Some(address) || self.allows_address(address))
    }

    pub(super) fn allows_address(self, address: IpAddr) -> bool {
        self.allows(range_of(address))
    }

    fn allows(self, range: Range) -> bool {
        match range {
            Range::PublicOrPrivate => true,
            Range::Loopback => self.server_is_on_loopback,
            Range::Reserved => false,
        }
    }
}

fn address_in(url: &Url) -> Option<IpAddr> {
    match url.host()? {
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) => Some(address.into()),
        Host::Domain(_) => None,
    }
}

fn range_of_host(url: &Url) -> Range {
    if let Some(address) = address_in(url) {
        return range_of(address);
    }
    let name = url.host_str().unwrap_or_default().trim_end_matches('.');
    if name == "localhost" || name.ends_with(".localhost") {
        Range::Loopback
    } else if INSTANCE_METADATA_NAMES.contains(&name) {
        Range::Reserved
    } else {
        Range::PublicOrPrivate
    }
}

fn range_of(address: IpAddr) -> Range {
    match address {
        IpAddr::V4(address) => range_of_v4(address),
        IpAddr::V6(address) => range_of_v6(address),
    }
}

fn range_of_v4(address: Ipv4Addr) -> Range {
    match address.octets() {
        [127, ..] => Range::Loopback,
        // These are "this network", link-local, benchmarking, multicast and broadcast.
        [0, ..] | [169, 254, ..] | [198, 18 | 19, ..] | [224..=239, ..] | [255, 255, 255, 255] => Range::Reserved,
        _ => Range::PublicOrPrivate,
    }
}

fn range_of_v6(address: Ipv6Addr) -> Range {
    match address.segments() {
        [0, 0, 0, 0, 0, 0, 0, 1] => Range::Loopback,
        // Compatible, mapped, NAT64 and 6to4 addresses lead to the IPv4 address inside them.
        [0, 0, 0, 0, 0, 0 | 0xffff, high, low] | [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            range_of_v4(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)))
        }
        // These are Teredo, local NAT64, link-local and multicast.
        [0x2001, 0, ..] | [0x64, 0xff9b, 1, ..] | [0xfe80..=0xfebf | 0xff00..=0xffff, ..] => Range::Reserved,
        _ => Range::PublicOrPrivate,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(host: &str) -> Url {
        Url::parse(&format!("http://{host}/")).unwrap()
    }

    fn filter(server: &str) -> AddressFilter {
        AddressFilter::for_server(&url(server))
    }

    #[test]
    fn public_and_private_hosts_are_allowed() {
        for host in ["sso.test", "203.0.113.9", "10.0.0.9", "100.64.0.1", "[fd00::1]", "[::ffff:10.0.0.9]"] {
            assert!(filter("mcp.test").allows_host(&url(host)), "{host}");
            assert!(filter("mcp.test").allows_url(&url(host)), "{host}");
        }
        assert!(!filter("mcp.test").allows_host(&Url::parse("ftp://sso.test/").unwrap()));
    }

    #[test]
    fn only_a_server_on_loopback_may_name_loopback() {
        for host in ["127.0.0.1", "0x7f.2", "LocalHost.", "a.localhost", "[::1]", "[::ffff:127.0.0.1]"] {
            assert!(!filter("mcp.test").allows_host(&url(host)), "{host}");
            assert!(!filter("10.0.0.9").allows_host(&url(host)), "{host}");
            assert!(filter("localhost").allows_host(&url(host)), "{host}");
        }
    }

    #[test]
    fn no_server_may_name_a_reserved_address() {
        let addresses = "0.0.0.0 169.254.1.1 198.19.0.1 224.0.0.1 255.255.255.255 [::] [fe80::1] [ff02::1] [2001::1] \
            [64:ff9b:1::1] [::169.254.1.1] [::ffff:169.254.1.1] [64:ff9b::a9fe:101] [2002:a9fe:101::]";
        for host in addresses.split(' ') {
            assert!(!filter("localhost").allows_host(&url(host)), "{host}");
            assert!(!filter("localhost").allows_url(&url(host)), "{host}");
        }
        assert!(!filter("localhost").allows_host(&url("metadata.google.internal.")));
    }

    #[test]
    fn the_address_that_the_user_wrote_can_be_requested() {
        assert!(filter("198.18.0.1").allows_url(&url("198.18.0.1")));
        assert!(!filter("198.18.0.1").allows_url(&url("198.18.0.2")));
    }
}
