//! Judges the URLs in a call's arguments by their hosts. It opens no connection, and leaves name
//! look-ups to its caller.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use url::{Host, Url};

use super::Inspection;
use super::strings::{self, Found};
use crate::breach::{Breach, Rule};
use crate::catalogue::Selector;
use crate::json::Json;

/// Each costs a look-up, so a call with more is not judged but refused.
const MOST_NAMES: usize = 256;
const LONGEST_AUTHORITY: usize = 2_048;
/// An argument whose name ends like this is an address even without a scheme.
const ADDRESS_KEYS: [&str; 7] = ["url", "urls", "uri", "host", "hostname", "endpoint", "webhook"];

pub struct Ssrf {
    pub blocks: bool,
    pub blocks_private: bool,
    pub allow_domains: Vec<Selector>,
    pub block_domains: Vec<Selector>,
}

/// A domain from the config, spelt as the hosts that it is compared with are.
pub fn domain(typed: &str) -> Option<String> {
    let (wildcard, name) = typed.trim().strip_prefix("*.").map_or(("", typed.trim()), |name| ("*.", name));
    let host = Host::parse(name).or_else(|_| Host::parse(&format!("[{name}]"))).ok()?;
    Some(format!("{wildcard}{}", name_of(&host)))
}

impl Ssrf {
    pub(super) fn inspect(&self, arguments: Json, inspection: &mut Inspection) {
        let breach = strings::find_map(arguments, |found| {
            let mut judged =
                hosts(found).map(|host| host.ok_or_else(|| self.breach(Rule::Ssrf, "a URL is too long to judge")));
            judged.find_map(|host| host.and_then(|host| self.judge(&host, &mut inspection.host_names)).err())
        });
        inspection.breaches.extend(breach);
    }

    /// For the addresses that the names of an inspection resolve to.
    pub fn judge_resolved(&self, addresses: &[IpAddr]) -> Option<Breach> {
        let reason = "a URL's host resolves to a loopback, private or link-local address";
        addresses.iter().copied().any(is_private).then(|| self.breach(Rule::BlockPrivateIps, reason))
    }

    fn judge(&self, host: &Host, names: &mut Vec<String>) -> Result<(), Breach> {
        let name = name_of(host);
        let with_parents = || [&*name].into_iter().chain(name.match_indices('.').map(|(at, _)| &name[at + 1..]));
        if let Some(listed) =
            self.block_domains.iter().find(|listed| with_parents().any(|name| listed.matches_name(name)))
        {
            let position = 1 + self.block_domains.iter().take_while(|other| !std::ptr::eq(*other, listed)).count();
            return Err(self.breach(Rule::BlockDomains, &format!("a URL's host matches entry {position} of the list")));
        }
        if !self.blocks_private || self.allow_domains.iter().any(|listed| listed.matches_name(&name)) {
            return Ok(());
        }
        let is_local = match host {
            Host::Ipv4(address) => is_private_v4(*address),
            Host::Ipv6(address) => is_private_v6(*address),
            Host::Domain(_) => with_parents().any(|name| name == "localhost"),
        };
        if is_local {
            return Err(self.breach(Rule::BlockPrivateIps, "a URL points to a loopback, private or link-local address"));
        }
        let can_resolve = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
        if matches!(host, Host::Domain(_)) && can_resolve && !names.contains(&name) {
            if names.len() == MOST_NAMES {
                return Err(self.breach(Rule::Ssrf, &format!("the arguments name more than {MOST_NAMES} hosts")));
            }
            names.push(name);
        }
        Ok(())
    }

    fn breach(&self, rule: Rule, reason: &str) -> Breach {
        Breach { rule, reason: reason.to_owned(), blocks: self.blocks }
    }
}

/// The host of the text as one URL, and of each URL inside it. `None` for one that is too long.
fn hosts<'a>(found: &'a Found) -> impl Iterator<Item = Option<Host>> + 'a {
    let text = &*found.text;
    let is_address_key = ADDRESS_KEYS.iter().any(|word| ends_with_word(found.key, word));
    let whole = if text.contains(':') { host_of(text) } else { None };
    let is_bare = is_address_key
        && whole.is_none()
        && !text.contains("://")
        && (!text.starts_with('/') || text.starts_with("//"));
    let bare =
        is_bare.then(|| [format!("http://{}", text.trim()), format!("http://[{}]", text.trim())]).into_iter().flatten();

    let inside = text.match_indices(':').filter_map(move |(colon, _)| {
        let rest = &text[colon + 1..];
        let authority = rest.trim_start_matches(['/', '\\']);
        let ends_in = |scheme: &str| {
            text.get(colon.saturating_sub(scheme.len())..colon).is_some_and(|end| end.eq_ignore_ascii_case(scheme))
        };
        let has_scheme = text[..colon].ends_with(|last: char| last.is_ascii_alphanumeric()) && !ends_in("file");
        // Only the web's schemes can do without their slashes; `sqlite:///db` has a path and no host.
        (ends_in("http") || ends_in("https") || has_scheme && rest.len() - authority.len() == 2).then_some(authority)
    });
    let inside = inside.flat_map(|rest| {
        let start = crate::text::prefix(rest, LONGEST_AUTHORITY);
        let end = start.find(|c: char| c.is_whitespace() || "/\\?#".contains(c));
        let authority = &start[..end.unwrap_or(start.len())];
        // Prose and shells end a URL at marks that a parser takes for part of it.
        let is_mark = |c: char| "\"'`<>,;|&()*{}!".contains(c) || c == ']' && !authority.starts_with('[');
        let readings = [
            Some(authority),
            authority.split(is_mark).next(),
            authority.rsplit('@').next().and_then(|host| host.split(is_mark).next()),
        ];
        // A port that is a placeholder must not hide its host.
        let without_port = authority.rsplit_once(':').filter(|_| !authority.contains('@')).map(|(host, _)| host);
        let hosts = readings
            .into_iter()
            .chain([without_port])
            .flatten()
            .filter_map(|reading| host_of(&format!("http://{reading}")));
        hosts.map(Some).chain((end.is_none() && start.len() < rest.len()).then_some(None))
    });
    whole.into_iter().chain(bare.filter_map(|url| host_of(&url))).map(Some).chain(inside)
}

/// `base_url` and `baseUrl` do, and `curl` does not.
fn ends_with_word(key: &str, word: &str) -> bool {
    key.split_at_checked(key.len().saturating_sub(word.len())).is_some_and(|(start, end)| {
        end.eq_ignore_ascii_case(word) && (!start.ends_with(char::is_alphabetic) || end.starts_with(char::is_uppercase))
    })
}

fn host_of(url: &str) -> Option<Host> {
    // Parsed again, because the host of a scheme that is not the web's is left as it was spelt.
    let host = Host::parse(Url::parse(url).ok()?.host_str()?).ok()?;
    // `HTTP:200` and `s3://2024` parse as addresses, which lead nowhere.
    Some(host).filter(|host| !matches!(host, Host::Ipv4(address) if (1..=0xffff).contains(&address.to_bits())))
}

fn name_of(host: &Host) -> String {
    host.to_string().trim_matches(['[', ']']).trim_end_matches('.').to_owned()
}

fn is_private(address: IpAddr) -> bool {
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
    let v4 = |high: u16, low: u16| is_private_v4(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)));
    match address.segments() {
        // Mapped, compatible (with `::` and `::1`), translated, NAT64, 6to4 and Teredo.
        [0, 0, 0, 0, 0, 0 | 0xffff, high, low] | [0, 0, 0, 0, 0xffff, 0, high, low] | [0x64, 0xff9b, .., high, low] => {
            v4(high, low)
        }
        [0x2002, high, low, ..] => v4(high, low),
        [0x2001, 0, .., high, low] => v4(!high, !low),
        [first, ..] => address.is_unique_local() || (0xfe80..=0xfeff).contains(&first),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// The rule that refuses, with a resolver that knows one inside name and gives all others an outside address.
    fn rule(arguments: Value) -> Option<&'static str> {
        let listed = |typed: &[&str]| typed.iter().map(|typed| Selector::new(&domain(typed).unwrap())).collect();
        let (allow_domains, block_domains) =
            (listed(&["*.corp.test", "10.0.0.7"]), listed(&["Bad.test", "böse.test", "x.corp.test"]));
        let (ssrf, mut inspection) =
            (Ssrf { blocks: true, blocks_private: true, allow_domains, block_domains }, Inspection::default());
        ssrf.inspect(crate::json::JsonBuf::from(arguments).as_json(), &mut inspection);
        let resolve =
            |name: &String| IpAddr::from(if name.starts_with("inside.") { [10, 1, 2, 3] } else { [203, 0, 113, 9] });
        let addresses: Vec<_> = inspection.host_names.iter().map(resolve).collect();
        inspection.breaches.pop().or(ssrf.judge_resolved(&addresses)).map(|breach| breach.rule.name())
    }

    #[test]
    fn a_private_address_is_found_in_any_spelling_and_place() {
        let urls = "http://127.0.0.1 http://2130706433/ http://0x7f.1 http://0177.0.0.1 http://127.1:80 HTTP://LocalHost./ http://a.localhost \
            http://0/ http://[::1] http://[::] http://[::ffff:10.0.0.1] http://[64:ff9b::a00:1] http://[2002:c0a8:1::] http://[fd00::1] \
            http://[fe80::1] http://169.254.1.1 http://172.16.0.1 http://100.64.0.1 http://ok.test@192.168.0.1 http:\\\\10.0.0.1 http:10.0.0.1 \
            http://%31%32%37.0.0.1 http://１２７.０.０.１ gopher://0x7f.1:70 jdbc:mysql://10.0.0.1/db http://inside.test http://10.0.0.1:$PORT \
            https://ok.test/?next=http://10.0.0.1";
        for url in urls.split(' ') {
            let places = [
                json!({"a": url}),
                json!({"a": [{"b": {url: 1}}]}),
                json!({"a": format!("run (curl '{url}'), then stop")}),
            ];
            places
                .into_iter()
                .for_each(|place| assert_eq!(rule(place.clone()), Some("ssrf.block_private_ips"), "{place}"));
        }
        for arguments in [
            json!({"a": " ht\ttp://127.0.\n0.1"}),
            json!({"url": "localhost:8080/x"}),
            json!({"baseUrl": "10.0.0.1"}),
            json!({"host": "::1"}),
        ] {
            assert_eq!(rule(arguments.clone()), Some("ssrf.block_private_ips"), "{arguments}");
        }
    }

    #[test]
    fn outside_addresses_allowed_domains_and_ordinary_text_pass() {
        for text in [
            "https://ok.test/127.0.0.1",
            "http://172.32.0.1",
            "http://[2001:db8::1]",
            "http://inside.corp.test",
            "http://10.0.0.7",
            "https://notbad.test",
            "at 10:30",
            "HTTP:200 OK",
            "s3://2024/x",
            "version 10.0.0.1",
            "file:///tmp/1",
            "https://1:x@ok.test",
        ] {
            assert_eq!(rule(json!({"a": text, "url": "/relative", "ghost": "10.0.0.1"})), None, "{text}");
        }
    }

    #[test]
    fn a_blocked_domain_covers_its_subdomains_and_beats_an_allowed_one() {
        for url in ["https://BAD.test./x", "https://cdn.bad.test", "https://xn--bse-sna.test", "https://x.corp.test"] {
            assert_eq!(rule(json!({"a": url})), Some("ssrf.block_domains"), "{url}");
        }
    }
}
