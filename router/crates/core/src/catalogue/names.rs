//! Finds the server and tool that a model means. Names are looked up, never split, so they may hold any separator.

use super::listing::Slot;
use super::{Catalogue, Listing, Located, Server};
use crate::breach::Breach;

/// The longest come first, so that `server__tool` is not read as `server` and `_tool`.
const SEPARATORS: [&str; 7] = ["::", "__", ".", ":", "/", "_", "-"];
/// Clients put these before a name, and models copy them.
const CLIENT_PREFIXES: [&str; 4] = ["functions.", "mcp__", "mcp_", "tg__"];
const SUGGESTIONS: usize = 3;
/// A name that is less like the wanted one than this is not suggested.
const LEAST_LIKENESS: f64 = 0.55;
/// No name is this long, so longer text is not compared with every tool's name.
const LONGEST_NAME: usize = 512;

/// Why a name leads to no server or tool. `near` holds the names that were perhaps meant.
#[derive(Debug, thiserror::Error)]
pub enum Miss {
    #[error("no server has that name")]
    Server { near: Vec<String> },
    /// `server` is the one that the model named, in an argument of its own or as a prefix.
    #[error("no known tool has that name")]
    Tool { server: Option<usize>, near: Vec<String> },
    #[error("that name fits several tools: {}", .0.join(", "))]
    Ambiguous(Vec<String>),
}

/// The tool that a call names.
pub enum Resolved {
    Offered(Located),
    Withheld(Located, Breach),
}

/// A tool that a spelling fits.
#[derive(Clone, Copy)]
struct Candidate<'a> {
    server: usize,
    listing: &'a Listing,
    slot: Slot,
}

pub fn find_server(catalogue: &Catalogue, spelling: &str) -> Result<usize, Miss> {
    let names = || catalogue.servers.iter().map(|server| server.name.as_str());
    if let Some(position) = names().position(|name| name == spelling) {
        return Ok(position);
    }
    for wanted in [spelling, without_client_prefix(spelling)].map(normalise) {
        let fitting: Vec<_> = names().enumerate().filter(|(_, name)| normalise(name) == wanted).collect();
        if let [(position, _)] = fitting[..] {
            return Ok(position);
        }
    }
    Err(Miss::Server { near: nearest(spelling, names().map(|name| (name, name.to_owned()))) })
}

/// Finds an offered tool. An exact spelling wins. Failing that, one that differs only in case or separators counts, if
/// just one tool fits it.
pub fn find_tool(catalogue: &Catalogue, server: Option<usize>, spelling: &str) -> Result<Located, Miss> {
    only_one(catalogue, server, spelling, &candidates(catalogue, server, spelling, is_offered))
}

/// Finds the tool for a call. The name of a withheld tool must not fall to a look-alike that is offered, so withheld
/// tools are searched too. Both kinds are searched in one pass, so a policy makes no look-up slower.
pub fn resolve(catalogue: &Catalogue, server: Option<usize>, spelling: &str) -> Result<Resolved, Miss> {
    let mut found = candidates(catalogue, server, spelling, |_| true);
    if found.iter().any(|candidate| is_offered(candidate.slot)) {
        found.retain(|candidate| is_offered(candidate.slot));
        return only_one(catalogue, server, spelling, &found).map(Resolved::Offered);
    }
    let offered = candidates(catalogue, server, spelling, is_offered);
    let is_spelt_exactly = matches!(offered[..], [only] if catalogue.full_name(&only.located()) == spelling);
    match found[..] {
        [only @ Candidate { slot: Slot::Withheld(position), .. }] if !is_spelt_exactly => {
            Ok(Resolved::Withheld(only.located(), only.listing.withheld()[position].breach.clone()))
        }
        _ => only_one(catalogue, server, spelling, &offered).map(Resolved::Offered),
    }
}

fn is_offered(slot: Slot) -> bool {
    matches!(slot, Slot::Offered(_))
}

impl Candidate<'_> {
    fn located(self) -> Located {
        let tool = match self.slot {
            Slot::Offered(position) => &self.listing.tools()[position],
            Slot::Withheld(position) => &self.listing.withheld()[position].tool,
        };
        Located { server: self.server, tool: tool.clone() }
    }
}

fn only_one(
    catalogue: &Catalogue,
    server: Option<usize>,
    spelling: &str,
    found: &[Candidate],
) -> Result<Located, Miss> {
    match found {
        [only] => Ok(only.located()),
        [] => Err(missing_tool(catalogue, server, spelling)),
        several => Err(Miss::Ambiguous(several.iter().map(|one| catalogue.full_name(&one.located())).collect())),
    }
}

/// Returns the tools that fit the strictest reading of `spelling` that any tool fits.
fn candidates<'a>(
    catalogue: &'a Catalogue,
    server: Option<usize>,
    spelling: &str,
    is_eligible: fn(Slot) -> bool,
) -> Vec<Candidate<'a>> {
    const BARE: &[&str] = &[];
    const DOTTED: &[&str] = &["."];
    let listed = || {
        catalogue.positions(server).filter_map(|position| {
            let server = &catalogue.servers[position];
            Some((position, server.name.as_str(), server.listing.as_deref()?))
        })
    };
    // `server.tool` is what the router prints, so it beats a tool whose own name has a dot.
    let readings = if server.is_some() { [BARE, DOTTED, &SEPARATORS] } else { [DOTTED, BARE, &SEPARATORS] };
    let mut found = Vec::new();
    for spelling in [spelling, without_client_prefix(spelling.trim())] {
        for separators in readings {
            for (server, name, listing) in listed() {
                if let Some(slot) = exact_slot(name, listing, spelling, separators, is_eligible) {
                    found.push(Candidate { server, listing, slot });
                }
            }
            if !found.is_empty() {
                return found;
            }
        }
    }
    if spelling.len() <= LONGEST_NAME {
        let normalised = [spelling, without_client_prefix(spelling)].map(normalise);
        for (server, name, listing) in listed() {
            let slots = loose_slots(name, listing, &normalised).into_iter().filter(|slot| is_eligible(*slot));
            found.extend(slots.map(|slot| Candidate { server, listing, slot }));
        }
    }
    found
}

/// With no separators, `spelling` is read as a bare name.
fn exact_slot(
    server: &str,
    listing: &Listing,
    spelling: &str,
    separators: &[&str],
    is_eligible: fn(Slot) -> bool,
) -> Option<Slot> {
    let find = |name: &str| listing.slot(name).filter(|slot| is_eligible(*slot));
    if separators.is_empty() {
        return find(spelling);
    }
    let rest = spelling.strip_prefix(server)?;
    separators.iter().find_map(|separator| find(rest.strip_prefix(separator)?))
}

/// Returns the tools that have one of the normalised names, with or without the server's name before it.
fn loose_slots(server: &str, listing: &Listing, normalised: &[String]) -> Vec<Slot> {
    let prefix = normalise(server) + "_";
    let mut slots = Vec::new();
    for name in normalised {
        slots.extend(listing.slots_by_normalised_name(name));
        if let Some(bare) = name.strip_prefix(&prefix) {
            slots.extend(listing.slots_by_normalised_name(bare));
        }
    }
    slots.sort();
    slots.dedup();
    slots
}

/// Returns the server whose name and a separator begin `spelling`, and the rest of it. A lone `_` or `-` does not
/// count, because many bare names start that way.
pub fn qualifying_server<'a>(catalogue: &Catalogue, spelling: &'a str) -> Option<(usize, &'a str)> {
    let spelling = without_client_prefix(spelling);
    let rest_after = |server: &Server| {
        let rest = spelling.strip_prefix(&server.name)?;
        SEPARATORS[..5].iter().find_map(|separator| rest.strip_prefix(separator))
    };
    let candidates =
        catalogue.servers.iter().enumerate().filter_map(|(position, server)| Some((position, rest_after(server)?)));
    candidates.min_by_key(|(_, rest)| rest.len())
}

fn missing_tool(catalogue: &Catalogue, server: Option<usize>, spelling: &str) -> Miss {
    let qualified = qualifying_server(catalogue, spelling);
    let bare = qualified.map(|(_, rest)| rest).or_else(|| spelling.rsplit(['.', ':', '/']).next()).unwrap_or(spelling);
    let server = server.or(qualified.map(|(position, _)| position));
    // The named server's tools go first, and so win a tie.
    let mut servers: Vec<_> = catalogue.servers.iter().enumerate().collect();
    servers.sort_by_key(|(position, _)| Some(*position) != server);
    let candidates =
        servers.into_iter().flat_map(|(_, server)| server.tool_names().map(move |name| (name, (&server.name, name))));
    let near = nearest(bare, candidates).into_iter().map(|(server, name)| format!("{server}.{name}")).collect();
    Miss::Tool { server, near }
}

/// Returns the labels of the few candidates that are spelt most like `wanted`, best first.
pub fn nearest<'a, Label>(wanted: &str, candidates: impl Iterator<Item = (&'a str, Label)>) -> Vec<Label> {
    if wanted.len() > LONGEST_NAME {
        return Vec::new();
    }
    let wanted = normalise(wanted);
    let mut near: Vec<_> = candidates
        .map(|(name, label)| (likeness(&normalise(name), &wanted), label))
        .filter(|(likeness, _)| *likeness >= LEAST_LIKENESS)
        .collect();
    near.sort_by(|(a, _), (b, _)| b.total_cmp(a));
    near.into_iter().take(SUGGESTIONS).map(|(_, label)| label).collect()
}

/// Returns a number from 0 to 1. A name that contains the other scores well, and any other by its edit distance.
fn likeness(name: &str, wanted: &str) -> f64 {
    let (short, long) = if name.len() < wanted.len() { (name, wanted) } else { (wanted, name) };
    let length_ratio = short.len() as f64 / long.len().max(1) as f64;
    if short.len() >= 3 && long.contains(short) {
        0.6 + 0.4 * length_ratio
    } else if length_ratio < 0.5 {
        // Names of such different lengths cannot be alike, so the costly distance is not worked out.
        0.0
    } else {
        1.0 - strsim::osa_distance(short, long) as f64 / long.chars().count() as f64
    }
}

/// Returns the name in lower case, with one `_` for each run of separators.
pub fn normalise(name: &str) -> String {
    let words = name.split(|c: char| c.is_whitespace() || "_-./:`\"'".contains(c)).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_").to_lowercase()
}

fn without_client_prefix(spelling: &str) -> &str {
    CLIENT_PREFIXES.iter().fold(spelling, |rest, prefix| rest.strip_prefix(prefix).unwrap_or(rest))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::catalogue_of_names;

    #[test]
    fn a_withheld_tool_is_refused_in_every_spelling_and_hides_no_other() {
        let mut catalogue = catalogue_of_names(&[("a", &["drop-table", "drop_table", "search"]), ("b", &["search"])]);
        let is_denied = |name: &str| ["drop-table", "search"].contains(&name);
        let objection = |tool: &crate::catalogue::Tool| {
            is_denied(&tool.name).then(|| Breach::blocking(crate::breach::Rule::Deny, "denied"))
        };
        let listing = catalogue.servers[0].listing.take().unwrap();
        catalogue.servers[0].listing = Some(listing.withholding(objection).into());
        let outcome = |spelling| match super::resolve(&catalogue, None, spelling).unwrap() {
            Resolved::Offered(located) => catalogue.full_name(&located),
            Resolved::Withheld(located, _) => format!("refused {}", catalogue.full_name(&located)),
        };
        assert_eq!(["drop-table", "a.drop-table", "a__drop-table"].map(outcome), ["refused a.drop-table"; 3]);
        assert_eq!(["A.Search", "search", "drop_table"].map(outcome), ["refused a.search", "b.search", "a.drop_table"]);
    }

    fn resolve(server: Option<&str>, tool: &str) -> String {
        let catalogue = catalogue_of_names(&[
            ("my__server", &["get-sum", "search", "a.b"]),
            ("git", &["git_status", "search", "my__server.search"]),
            ("twins", &["get_x", "get-x"]),
        ]);
        let server = server.map(|name| find_server(&catalogue, name)).transpose();
        match server.and_then(|server| find_tool(&catalogue, server, tool)) {
            Ok(located) => catalogue.full_name(&located),
            Err(Miss::Ambiguous(names)) => format!("one of {names:?}"),
            Err(Miss::Server { near } | Miss::Tool { near, .. }) => format!("near {near:?}"),
        }
    }

    #[test]
    fn every_spelling_of_a_name_resolves() {
        for spelling in [
            "get-sum",
            "get_sum",
            "GET_SUM",
            "my__server.get-sum",
            "my__server:get-sum",
            "my__server/get-sum",
            "my__server__get-sum",
            "mcp__my-server__get_sum",
            "functions.my__server_get-sum",
        ] {
            assert_eq!(resolve(None, spelling), "my__server.get-sum", "{spelling}");
            assert_eq!(resolve(Some("My-Server"), spelling), "my__server.get-sum", "{spelling}");
        }
        assert_eq!(resolve(None, "a.b"), "my__server.a.b");
        assert_eq!(resolve(None, "git_status"), "git.git_status");
        assert_eq!(resolve(None, "my__server.search"), "my__server.search");
        assert_eq!(resolve(Some("git"), "my__server.search"), "git.my__server.search");
        assert_eq!(resolve(None, "get-x"), "twins.get-x");
    }

    #[test]
    fn a_doubtful_name_is_suggested_and_not_chosen() {
        assert_eq!(resolve(None, "search"), r#"one of ["my__server.search", "git.search"]"#);
        assert_eq!(resolve(None, "Get X"), r#"one of ["twins.get_x", "twins.get-x"]"#);
        assert_eq!(resolve(None, "git.git_statsu"), r#"near ["git.git_status"]"#);
        assert_eq!(resolve(Some("twins"), "git_status"), r#"near ["git.git_status"]"#);
        assert_eq!(resolve(Some("gti"), "search"), r#"near ["git"]"#);
    }
}
