//! Removes the links with which a web API points from an object to its parts, such as `…/repos/a/b/forks`.
//!
//! They are half of some replies. Each is another link of the same object with a word or a placeholder added, so it is
//! enough to name those words once.

use std::collections::BTreeSet;

use super::node::Node;

/// Fewer such links in one object are more likely its data.
const FEWEST_LINKS: usize = 3;
const MOST_MEMBERS: usize = 300;

#[derive(Default)]
pub(super) struct Removed {
    pub(super) links: usize,
    pub(super) endings: BTreeSet<String>,
}

/// Removes them at any depth.
pub(super) fn remove_derived(node: &mut Node, removed: &mut Removed) {
    match node {
        Node::List(items) => {
            for item in items {
                remove_derived(item, removed);
            }
        }
        Node::Map(members) => {
            let links = members.iter().take(MOST_MEMBERS).filter_map(|(_, member)| member.text());
            let links: Vec<_> = links.filter(|text| text.starts_with("http")).map(str::to_owned).collect();
            let ending_of = |(key, member): &(String, Node)| {
                let link = member.text().filter(|_| key.ends_with("_url"))?;
                links.iter().find_map(|base| added_words(link, base)).map(str::to_owned)
            };
            let endings: Vec<_> = members.iter().filter_map(ending_of).collect();
            if endings.len() >= FEWEST_LINKS {
                members.retain(|member| ending_of(member).is_none());
                removed.links += endings.len();
                removed.endings.extend(endings.into_iter().filter(|ending| !ending.is_empty()));
            }
            for (_, member) in members {
                remove_derived(member, removed);
            }
        }
        Node::Text(_) | Node::Literal(_) => {}
    }
}

/// Returns the `git/refs` of `BASE/git/refs{/sha}`, or `None` if the link adds more than words.
fn added_words<'a>(link: &'a str, base: &str) -> Option<&'a str> {
    let added = link.strip_prefix(base).filter(|added| added.starts_with(['/', '{']))?;
    let words = added.split('{').next()?.trim_matches('/');
    words.bytes().all(|byte| byte.is_ascii_lowercase() || b"/_".contains(&byte)).then_some(words)
}
