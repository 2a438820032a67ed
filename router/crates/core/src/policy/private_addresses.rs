//! Tells loopback, private and link-local addresses from public ones.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

pub(super) fn is_private(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => is_private_v4(address),
        IpAddr::V6(address) => is_private_v6(address),
    }
}

fn is_private_v4(address: Ipv4Addr) -> bool {
    // "This network", carrier-grade NAT and the IETF's own block also hold clouds' internal services.
    let is_internal = matches!(address.octets(), [0, ..] | [100, 64..=127, ..] | [192, 0, 0, _]);
    is_internal || address.is_loopback() || address.is_private() || address.is_link_local() || address.is_broadcast()
}

fn is_private_v6(address: Ipv6Addr) -> bool {
    if let Some(embedded) = embedded_v4(address) {
        return is_private_v4(embedded);
    }
    let is_link_or_site_local = (0xfe80..=0xfeff).contains(&address.segments()[0]);
    address.is_unique_local() || is_link_or_site_local
}

/// Returns the IPv4 address that an IPv6 address stands for, if there is one.
fn embedded_v4(address: Ipv6Addr) -> Option<Ipv4Addr> {
    let (high, low) = match address.segments() {
        // These are the compatible addresses, which include `::` and `::1`, and the mapped ones.
        [0, 0, 0, 0, 0, 0 | 0xffff, high, low] => (high, low),
        // These are the translated addresses, and those of NAT64 and 6to4.
        [0, 0, 0, 0, 0xffff, 0, high, low] | [0x64, 0xff9b, .., high, low] | [0x2002, high, low, ..] => (high, low),
        // Teredo inverts the bits.
        [0x2001, 0, .., high, low] => (!high, !low),
        _ => return None,
    };
    Some(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)))
}
