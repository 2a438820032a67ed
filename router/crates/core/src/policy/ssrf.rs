//! Judges the URLs in a call's arguments by their hosts. It opens no connection, and leaves look-ups to its caller.

use std::net::IpAddr;

use url::Host;

use super::Inspection;
use super::hosts::{self, TooLong};
use super::private_addresses::is_private;
use super::strings::{self, ArgumentString};
use crate::breach::{Breach, Rule};
use crate::catalogue::Selector;
use crate::json::Json;

/// Each host name costs a look-up, so a call with more is refused without being judged.
const MOST_NAMES: usize = 256;

pub struct Ssrf {
    pub blocks: bool,
    pub blocks_private: bool,
    pub allow_domains: Vec<Selector>,
    pub block_domains: Vec<Selector>,
}

/// Returns a domain from the config, spelt like the hosts that it is compared with, or `None` if it is not a host.
pub fn domain(typed: &str) -> Option<String> {
    let typed = typed.trim();
    let (wildcard, name) = match typed.strip_prefix("*.") {
        Some(name) => ("*.", name),
        None => ("", typed),
    };
    let host = Host::parse(name).or_else(|_| Host::parse(&format!("[{name}]"))).ok()?;
    Some(format!("{wildcard}{}", hosts::name_of(&host)))
}

impl Ssrf {
    /// Adds the first breach to the inspection, and the host names met before it that need resolving.
    pub(super) fn inspect(&self, arguments: Json, inspection: &mut Inspection) {
        let breach = strings::find_map(arguments, |string| self.judge_string(string, &mut inspection.host_names).err());
        if let Some(breach) = breach {
            inspection.breaches.push(breach);
        }
    }

    /// Judges the addresses that the host names of an inspection resolve to.
    pub fn judge_resolved(&self, addresses: &[IpAddr]) -> Option<Breach> {
        let reason = "a URL's host resolves to a loopback, private or link-local address";
        if addresses.iter().copied().any(is_private) { Some(self.breach(Rule::BlockPrivateIps, reason)) } else { None }
    }

    fn judge_string(&self, string: &ArgumentString, names_to_resolve: &mut Vec<String>) -> Result<(), Breach> {
        for host in hosts::in_string(string) {
            match host {
                Ok(host) => self.judge_host(&host, names_to_resolve)?,
                Err(TooLong) => return Err(self.breach(Rule::Ssrf, "a URL is too long to judge")),
            }
        }
        Ok(())
    }

    fn judge_host(&self, host: &Host, names_to_resolve: &mut Vec<String>) -> Result<(), Breach> {
        let name = hosts::name_of(host);
        let covers_host = |listed: &Selector| with_parent_domains(&name).any(|name| listed.matches_name(name));
        if let Some(position) = self.block_domains.iter().position(covers_host) {
            let reason = format!("a URL's host matches entry {} of the list", position + 1);
            return Err(self.breach(Rule::BlockDomains, &reason));
        }
        if !self.blocks_private || self.allow_domains.iter().any(|listed| listed.matches_name(&name)) {
            return Ok(());
        }
        let is_local = match host {
            Host::Ipv4(address) => is_private(IpAddr::V4(*address)),
            Host::Ipv6(address) => is_private(IpAddr::V6(*address)),
            Host::Domain(_) => with_parent_domains(&name).any(|name| name == "localhost"),
        };
        if is_local {
            return Err(self.breach(Rule::BlockPrivateIps, "a URL points to a loopback, private or link-local address"));
        }
        let can_resolve = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
        if matches!(host, Host::Domain(_)) && can_resolve && !names_to_resolve.contains(&name) {
            if names_to_resolve.len() == MOST_NAMES {
                return Err(self.breach(Rule::Ssrf, &format!("the arguments name more than {MOST_NAMES} hosts")));
            }
            names_to_resolve.push(name);
        }
        Ok(())
    }

    fn breach(&self, rule: Rule, reason: &str) -> Breach {
        Breach { rule, reason: reason.to_owned(), blocks: self.blocks }
    }
}

/// Returns `a.b.c`, `b.c` and `c` for `a.b.c`.
fn with_parent_domains(name: &str) -> impl Iterator<Item = &str> {
    std::iter::once(name).chain(name.match_indices('.').map(|(dot, _)| &name[dot + 1..]))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// Returns the rule that refuses. Names that begin with `inside.` resolve to a private address, and no others do.
    fn rule(arguments: Value) -> Option<&'static str> {
        let listed = |typed: &[&str]| typed.iter().map(|typed| Selector::new(&domain(typed).unwrap())).collect();
        let ssrf = Ssrf {
            blocks: true,
            blocks_private: true,
            allow_domains: listed(&["*.corp.test", "10.0.0.7"]),
            block_domains: listed(&["Bad.test", "böse.test", "x.corp.test"]),
        };
        let mut inspection = Inspection::default();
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
            for place in places {
                assert_eq!(rule(place.clone()), Some("ssrf.block_private_ips"), "{place}");
            }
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
