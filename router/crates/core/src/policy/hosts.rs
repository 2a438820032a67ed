//! Finds the hosts that a string in a call's arguments points to.
//!
//! How a tool will read the string is not known, so every likely reading counts. A URL's *authority* is the part
//! between its scheme and its path, as in `user@host:port`.

use url::{Host, Url};

use super::strings::ArgumentString;
use crate::text;

const LONGEST_AUTHORITY: usize = 2_048;
/// An argument whose name ends like this is an address even without a scheme.
const ADDRESS_KEYS: [&str; 7] = ["url", "urls", "uri", "host", "hostname", "endpoint", "webhook"];

/// A URL's authority is too long to be read to its end, so its host is not known.
pub(super) struct TooLong;

/// Returns the host of the string taken as one address, and then the host of each URL inside it.
pub(super) fn in_string<'a>(string: &'a ArgumentString) -> impl Iterator<Item = Result<Host, TooLong>> + 'a {
    let text = &*string.text;
    let of_whole = hosts_of_whole(text, string.key).into_iter().flatten().map(Ok);
    let inner_urls = text.match_indices(':').filter_map(|(colon, _)| after_scheme(text, colon));
    of_whole.chain(inner_urls.flat_map(hosts_at_start))
}

/// Returns the host without the brackets of an IPv6 address or a final dot.
pub(super) fn name_of(host: &Host) -> String {
    host.to_string().trim_matches(['[', ']']).trim_end_matches('.').to_owned()
}

/// Text without a scheme has two readings, because an IPv6 address parses only in brackets.
fn hosts_of_whole(text: &str, key: &str) -> [Option<Host>; 2] {
    if text.contains(':')
        && let Some(host) = host_of(text)
    {
        return [Some(host), None];
    }
    let is_address_key = ADDRESS_KEYS.iter().any(|word| ends_with_word(key, word));
    let is_path = text.starts_with('/') && !text.starts_with("//");
    if !is_address_key || is_path || text.contains("://") {
        return [None, None];
    }
    let address = text.trim();
    [host_of(&format!("http://{address}")), host_of(&format!("http://[{address}]"))]
}

/// Returns the text from the authority on, if the colon ends the scheme of a URL that has one.
fn after_scheme(text: &str, colon: usize) -> Option<&str> {
    let before = &text[..colon];
    let after = &text[colon + 1..];
    let after_slashes = after.trim_start_matches(['/', '\\']);
    let slashes = after.len() - after_slashes.len();
    let ends_in = |scheme: &str| {
        before.get(colon.saturating_sub(scheme.len())..).is_some_and(|end| end.eq_ignore_ascii_case(scheme))
    };
    let is_web = ends_in("http") || ends_in("https");
    let has_scheme = before.ends_with(|last: char| last.is_ascii_alphanumeric()) && !ends_in("file");
    // Only the web's schemes can do without their two slashes; `sqlite:///db` has a path and no host.
    if is_web || (has_scheme && slashes == 2) { Some(after_slashes) } else { None }
}

/// Returns the host in each reading of the authority that `rest` begins with.
fn hosts_at_start(rest: &str) -> impl Iterator<Item = Result<Host, TooLong>> {
    let start = text::prefix(rest, LONGEST_AUTHORITY);
    let end = start.find(|c: char| c.is_whitespace() || "/\\?#".contains(c));
    let authority = &start[..end.unwrap_or(start.len())];
    let hosts = readings(authority).filter_map(|reading| host_of(&format!("http://{reading}")));
    let is_cut_off = end.is_none() && start.len() < rest.len();
    let error = if is_cut_off { Some(Err(TooLong)) } else { None };
    hosts.map(Ok).chain(error)
}

fn readings(authority: &str) -> impl Iterator<Item = &str> {
    // Prose and shells end a URL at punctuation that a parser takes for part of it.
    let is_punctuation = |c: char| "\"'`<>,;|&()*{}!".contains(c) || (c == ']' && !authority.starts_with('['));
    let before_punctuation = authority.split(is_punctuation).next();
    let without_user = authority.rsplit('@').next().and_then(|host| host.split(is_punctuation).next());
    // A port that is a placeholder must not hide its host.
    let without_port = if authority.contains('@') { None } else { authority.rsplit_once(':').map(|(host, _)| host) };
    [Some(authority), before_punctuation, without_user, without_port].into_iter().flatten()
}

/// The keys `base_url` and `baseUrl` end with the word `url`, and `curl` does not.
fn ends_with_word(key: &str, word: &str) -> bool {
    let Some((start, end)) = key.split_at_checked(key.len().saturating_sub(word.len())) else { return false };
    end.eq_ignore_ascii_case(word) && (!start.ends_with(char::is_alphabetic) || end.starts_with(char::is_uppercase))
}

fn host_of(url: &str) -> Option<Host> {
    // The host is parsed again, because `Url` leaves it as it was spelt unless the scheme is one of the web's.
    match Host::parse(Url::parse(url).ok()?.host_str()?).ok()? {
        // `HTTP:200` and `s3://2024` parse as addresses, which lead nowhere.
        Host::Ipv4(address) if (1..=0xffff).contains(&address.to_bits()) => None,
        host => Some(host),
    }
}
