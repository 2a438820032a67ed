//! Which server each resource and prompt belongs to. A name stays as it is, unless another server had it first.

use std::collections::HashMap;
use std::sync::Mutex;

use url::form_urlencoded;

use crate::json::{self, Object};
use crate::tasks::lock;

const SCHEME: &str = "tool-guardian://";
/// Past this all are forgotten, and found again when asked for.
const MOST_NAMES: usize = 200_000;

#[derive(Clone, Copy, Eq, Hash, PartialEq)]
pub(super) enum Kind {
    Resource,
    Template,
    Prompt,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Owner {
    pub(super) server: String,
    /// As the server knows it.
    pub(super) name: String,
}

#[derive(Default)]
pub(super) struct Directory(Mutex<HashMap<(Kind, String), Owner>>);

impl Directory {
    /// The name under which clients see it.
    pub(super) fn enter(&self, kind: Kind, server: &str, name: &str) -> String {
        let (mut owners, owner) = (lock(&self.0), Owner { server: server.to_owned(), name: name.to_owned() });
        if owners.len() >= MOST_NAMES {
            owners.clear();
        }
        let mut shown = name.to_owned();
        while *owners.entry((kind, shown.clone())).or_insert_with(|| owner.clone()) != owner {
            shown = match kind {
                Kind::Prompt => format!("{server}_{shown}"),
                _ => qualified(server, &shown),
            };
        }
        shown
    }

    pub(super) fn owner(&self, kind: Kind, shown: &str) -> Option<Owner> {
        let owners = lock(&self.0);
        let named_in_it = || {
            let (server, uri) = shown.strip_prefix(SCHEME)?.split_once('/')?;
            Some(Owner {
                server: form_urlencoded::parse(server.as_bytes()).next()?.0.into_owned(),
                name: uri.to_owned(),
            })
        };
        let by_template = || {
            let templates =
                owners.iter().filter(|((kind, template), _)| *kind == Kind::Template && fits(template, shown));
            let (_, owner) = templates.max_by_key(|((_, template), _)| (template.len(), template))?;
            Some(Owner { server: owner.server.clone(), name: shown.to_owned() })
        };
        let known = owners.get(&(kind, shown.to_owned())).cloned();
        if kind == Kind::Prompt { known } else { known.or_else(named_in_it).or_else(by_template) }
    }

    /// Notes whose the `resource_link`s in a raw result are, and renames those that would lead to another server.
    pub(super) fn adopt_links(&self, server: &str, result: &mut String) {
        let members = Object::of_raw(result).unwrap_or_default();
        let items =
            |key| members.get(key).and_then(json::items_of_raw).into_iter().flatten().filter_map(Object::of_raw);
        let blocks = items("content").chain(items("messages").filter_map(|message| message.object("content")));
        let links =
            blocks.filter(|block| block.get("type") == Some("\"resource_link\"")).filter_map(|link| link.get("uri"));
        let renamed = |raw| {
            let uri = json::string(raw)?;
            let is_anothers = self.owner(Kind::Resource, &uri).is_some_and(|owner| owner.server != server);
            let shown = if is_anothers { qualified(server, &uri) } else { self.enter(Kind::Resource, server, &uri) };
            (shown != uri).then(|| (json::span(result, raw), json::quote(&shown)))
        };
        let changes: Vec<_> = links.filter_map(renamed).collect();
        changes.into_iter().rev().for_each(|(span, quoted)| result.replace_range(span, &quoted));
    }
}

fn qualified(server: &str, uri: &str) -> String {
    format!("{SCHEME}{}/{uri}", form_urlencoded::byte_serialize(server.as_bytes()).collect::<String>())
}

/// Whether the template's fixed parts stand in `uri`, in their order.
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
