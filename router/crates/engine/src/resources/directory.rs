//! Which server each resource and prompt belongs to. A name stays as it is, unless another server had it first.

use std::collections::HashMap;
use std::sync::Mutex;

use url::form_urlencoded;

use crate::tasks::lock;
use crate::wire::lists::Kind;
use tool_guardian_core::json::{self, Json, JsonBuf};

const SCHEME: &str = "tool-guardian://";
/// Past this, all names are forgotten, and found again when asked for.
const MOST_BYTES: usize = 48 * 1024 * 1024;
const BYTES_PER_ENTRY: usize = 200;
/// Each link in a result is tried against the templates. A URI of a further one is found by asking each server in turn.
const MOST_TEMPLATES: usize = 256;
/// A longer name, such as a `data:` URI, is not kept. Its server is found by asking each in turn.
const LONGEST_NAME: usize = 1_024;
/// Only this many links in one result are looked at.
const MOST_LINKS: usize = 1_000;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Owner {
    pub(super) server: String,
    /// The name or URI as the server knows it.
    pub(super) name: String,
}

#[derive(Default)]
pub(super) struct Directory(Mutex<Names>);

#[derive(Default)]
struct Names {
    owners: HashMap<(Kind, String), Owner>,
    /// Each template as clients see it, with its server.
    templates: Vec<(String, String)>,
    bytes: usize,
}

impl Directory {
    /// Enters an item, and returns the name under which clients see it.
    pub(super) fn enter(&self, kind: Kind, server: &str, name: &str) -> String {
        if name.len() > LONGEST_NAME {
            return name.to_owned();
        }
        let mut names = lock(&self.0);
        let owner = Owner { server: server.to_owned(), name: name.to_owned() };
        if names.bytes >= MOST_BYTES {
            *names = Names::default();
        }
        let count_before = names.owners.len();
        let mut shown = name.to_owned();
        while *names.owners.entry((kind, shown.clone())).or_insert_with(|| owner.clone()) != owner {
            shown = match kind {
                Kind::Prompt => format!("{server}_{shown}"),
                _ => qualified(server, &shown),
            };
        }
        if names.owners.len() > count_before {
            names.bytes += BYTES_PER_ENTRY + 2 * shown.len();
            if kind == Kind::Template && names.templates.len() < MOST_TEMPLATES {
                names.templates.push((shown.clone(), owner.server));
            }
        }
        shown
    }

    pub(super) fn owner(&self, kind: Kind, shown: &str) -> Option<Owner> {
        let names = lock(&self.0);
        let named_in_it = || {
            let (server, uri) = shown.strip_prefix(SCHEME)?.split_once('/')?;
            Some(Owner {
                server: form_urlencoded::parse(server.as_bytes()).next()?.0.into_owned(),
                name: uri.to_owned(),
            })
        };
        let by_template = || {
            let templates =
                names.templates.iter().filter(|(template, _)| shown.len() <= LONGEST_NAME && fits(template, shown));
            let (_, server) = templates.max_by_key(|(template, _)| (template.len(), template))?;
            Some(Owner { server: server.clone(), name: shown.to_owned() })
        };
        let known = names.owners.get(&(kind, shown.to_owned())).cloned();
        if kind == Kind::Prompt { known } else { known.or_else(named_in_it).or_else(by_template) }
    }

    /// Enters the `resource_link`s in a result as this server's, and renames those that would lead to another server.
    pub(super) fn adopt_links(&self, server: &str, result: &mut JsonBuf) {
        let mut changes = Vec::new();
        for link in linked_uris(result.as_json()).take(MOST_LINKS) {
            let Some(uri) = link.string() else { continue };
            let is_anothers = self.owner(Kind::Resource, &uri).is_some_and(|owner| owner.server != server);
            let shown = if is_anothers { qualified(server, &uri) } else { self.enter(Kind::Resource, server, &uri) };
            if shown != uri {
                changes.push((link.span_in(result.as_str()), json::quote(&shown)));
            }
        }
        // Changing the text from its end leaves the earlier spans where they are.
        changes.sort_by_key(|(span, _)| std::cmp::Reverse(span.start));
        for (span, shown) in changes {
            result.replace(span, shown.as_json());
        }
    }
}

/// Returns the URI of each `resource_link` in the result of a tool or a prompt.
fn linked_uris(result: Json<'_>) -> impl Iterator<Item = Json<'_>> {
    let items = |key| result.get(key).and_then(Json::items).into_iter().flatten();
    let blocks = items("content").chain(items("messages").filter_map(|message| message.get("content")));
    let links =
        blocks.filter(|block| block.get("type").and_then(Json::string).is_some_and(|kind| kind == "resource_link"));
    links.filter_map(|link| link.get("uri"))
}

fn qualified(server: &str, uri: &str) -> String {
    format!("{SCHEME}{}/{uri}", form_urlencoded::byte_serialize(server.as_bytes()).collect::<String>())
}

/// Returns whether the template's fixed parts stand in `uri`, in their order.
fn fits(template: &str, uri: &str) -> bool {
    let mut parts = template.split(['{', '}']).step_by(2);
    let rest = parts.next().and_then(|start| uri.strip_prefix(start));
    rest.and_then(|rest| parts.try_fold(rest, |rest, part| Some(rest.split_once(part)?.1))).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_second_to_claim_a_name_gets_one_that_leads_to_it() {
        let directory = Directory::default();
        let shown = ["a", "b c", "a"].map(|server| directory.enter(Kind::Template, server, "x://{id}/data"));
        assert_eq!(shown, ["x://{id}/data", "tool-guardian://b+c/x://{id}/data", "x://{id}/data"]);
        let owner = |uri| directory.owner(Kind::Resource, uri).map(|owner| format!("{} {}", owner.server, owner.name));
        assert_eq!(owner("x://7/data").unwrap(), "a x://7/data");
        assert_eq!(owner("tool-guardian://b+c/x://7/data").unwrap(), "b c x://7/data");
        assert_eq!(owner("x://7/other"), None);
    }
}
