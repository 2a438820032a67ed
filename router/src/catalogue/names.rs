//! Finds the server and tool that a model means. Names are looked up, never split, so they may hold any separator.

use super::{Catalogue, Located, Server};

/// Longest first, so that `server__tool` is not read as `server` and `_tool`.
const SEPARATORS: [&str; 7] = ["::", "__", ".", ":", "/", "_", "-"];
/// What hosts put before a name, and models copy.
const HOST_PREFIXES: [&str; 4] = ["functions.", "mcp__", "mcp_", "tg__"];
const SUGGESTIONS: usize = 3;
/// No name is this long; such text is not compared with every tool's.
const LONGEST_NAME: usize = 512;

pub(crate) enum Miss {
    Server {
        near: Vec<String>,
    },
    /// `server` is the one that the model named, apart or as a prefix.
    Tool {
        server: Option<usize>,
        near: Vec<String>,
    },
    Ambiguous(Vec<String>),
}

pub(crate) fn find_server(catalogue: &Catalogue, spelling: &str) -> Result<usize, Miss> {
    let names = || catalogue.servers.iter().map(|server| server.name.as_str());
    if let Some(position) = names().position(|name| name == spelling) {
        return Ok(position);
    }
    for wanted in [spelling, without_host_prefix(spelling)].map(normalise) {
        if let [(position, _)] =
            names().enumerate().filter(|(_, name)| normalise(name) == wanted).collect::<Vec<_>>()[..]
        {
            return Ok(position);
        }
    }
    Err(Miss::Server { near: nearest(spelling, names().map(|name| (name, name.to_owned()))) })
}

/// An exact spelling wins; then one that differs only in case or separators, if only one tool fits.
pub(crate) fn find_tool(catalogue: &Catalogue, server: Option<usize>, spelling: &str) -> Result<Located, Miss> {
    let scope = server.map_or(0..catalogue.servers.len(), |position| position..position + 1);
    let mut found = Vec::new();
    'tiers: for spelling in [spelling, without_host_prefix(spelling.trim())] {
        // `server.tool` is what the router prints, so it beats a tool whose own name has a dot.
        let tiers: [&[&str]; 3] =
            if server.is_some() { [&[], &["."], &SEPARATORS] } else { [&["."], &[], &SEPARATORS] };
        for separators in tiers {
            found = scope.clone().filter_map(|position| exact(catalogue, position, spelling, separators)).collect();
            if !found.is_empty() {
                break 'tiers;
            }
        }
    }
    if found.is_empty() && spelling.len() <= LONGEST_NAME {
        found = scope.flat_map(|position| normalised(catalogue, position, spelling)).collect();
    }
    match found.len() {
        1 => Ok(found.remove(0)),
        0 => Err(missing_tool(catalogue, server, spelling)),
        _ => Err(Miss::Ambiguous(found.iter().map(|located| catalogue.full_name(located)).collect())),
    }
}

/// With no separators, `spelling` is a bare name.
fn exact(catalogue: &Catalogue, position: usize, spelling: &str, separators: &[&str]) -> Option<Located> {
    let server = &catalogue.servers[position];
    let tool = if separators.is_empty() {
        server.find(spelling)?
    } else {
        let rest = spelling.strip_prefix(&server.name)?;
        separators.iter().find_map(|separator| server.find(rest.strip_prefix(separator)?))?
    };
    Some(Located { server: position, tool: tool.clone() })
}

fn normalised<'a>(catalogue: &'a Catalogue, position: usize, spelling: &str) -> impl Iterator<Item = Located> + 'a {
    let prefix = normalise(&catalogue.servers[position].name) + "_";
    let whole = [spelling, without_host_prefix(spelling)].map(normalise);
    let wanted: Vec<String> = whole
        .iter()
        .flat_map(|name| [Some(name.as_str()), name.strip_prefix(&prefix)])
        .flatten()
        .map(String::from)
        .collect();
    catalogue.tools_of(position).filter(move |located| wanted.contains(&normalise(&located.tool.name)))
}

/// The server whose name and a separator begin `spelling`, and the rest. `_` and `-` alone do not count: they
/// begin many a bare name.
pub(crate) fn qualifying_server<'a>(catalogue: &Catalogue, spelling: &'a str) -> Option<(usize, &'a str)> {
    let spelling = without_host_prefix(spelling);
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

/// The labels of the few candidates that are spelt most like `wanted`, best first.
pub(crate) fn nearest<'a, Label>(wanted: &str, candidates: impl Iterator<Item = (&'a str, Label)>) -> Vec<Label> {
    if wanted.len() > LONGEST_NAME {
        return Vec::new();
    }
    let wanted = normalise(wanted);
    let likeness = |name: &str| {
        let (short, long) = if name.len() < wanted.len() { (name, wanted.as_str()) } else { (wanted.as_str(), name) };
        let overlap = short.len() as f64 / long.len().max(1) as f64;
        if short.len() >= 3 && long.contains(short) {
            0.6 + 0.4 * overlap
        } else if overlap < 0.5 {
            0.0
        } else {
            1.0 - strsim::osa_distance(short, long) as f64 / long.chars().count() as f64
        }
    };
    let mut near: Vec<_> = candidates
        .map(|(name, label)| (likeness(&normalise(name)), label))
        .filter(|(score, _)| *score >= 0.55)
        .collect();
    near.sort_by(|a, b| b.0.total_cmp(&a.0));
    near.into_iter().take(SUGGESTIONS).map(|(_, label)| label).collect()
}

/// Lower case, with one `_` for each run of separators.
pub(crate) fn normalise(name: &str) -> String {
    let words = name.split(|c: char| c.is_whitespace() || "_-./:`\"'".contains(c)).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_").to_lowercase()
}

fn without_host_prefix(spelling: &str) -> &str {
    HOST_PREFIXES.iter().fold(spelling, |rest, prefix| rest.strip_prefix(prefix).unwrap_or(rest))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::catalogue_of_names;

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
