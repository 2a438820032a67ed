//! Removes the links with which a web API points from an object to its parts, such as `…/repos/a/b/forks`.
//!
//! They are half of some replies. Each is another link of the same object with a word or a placeholder added, so
//! nothing that a model could act on is lost.

use super::node::Node;

/// Fewer such links in one object are more likely its data.
const FEWEST_LINKS: usize = 3;

/// Removes them at any depth, and returns how many there were.
pub(super) fn remove_derived(node: &mut Node) -> usize {
    match node {
        Node::List(items) => items.iter_mut().map(remove_derived).sum(),
        Node::Map(members) => {
            const MOST_MEMBERS: usize = 300;
            let links = members.iter().take(MOST_MEMBERS).filter_map(|(_, member)| member.text());
            let links: Vec<_> = links.filter(|text| text.starts_with("http")).map(str::to_owned).collect();
            let is_derived = |(key, member): &(String, Node)| {
                let link = member.text().filter(|_| key.ends_with("_url"));
                link.is_some_and(|link| links.iter().any(|base| adds_only_words(link, base)))
            };
            let before = members.len();
            if members.iter().filter(|member| is_derived(member)).count() >= FEWEST_LINKS {
                members.retain(|member| !is_derived(member));
            }
            before - members.len() + members.iter_mut().map(|(_, member)| remove_derived(member)).sum::<usize>()
        }
        Node::Text(_) | Node::Literal(_) => 0,
    }
}

fn adds_only_words(link: &str, base: &str) -> bool {
    let is_words = |added: &str| {
        let fixed = added.split('{').next().unwrap_or_default();
        added.starts_with(['/', '{']) && fixed.bytes().all(|byte| byte.is_ascii_lowercase() || b"/_".contains(&byte))
    };
    link.strip_prefix(base).is_some_and(is_words)
}
