//! Removes the links with which a web API points from an object to its parts, such as `…/repos/a/b/forks`.
//!
//! They are half of some replies. Each is another link of the same object with a word or a placeholder added, so
//! nothing that a model could act on is lost.

use super::node::Node;

/// Removes them at any depth, and returns how many there were.
pub(super) fn remove_derived(node: &mut Node) -> usize {
    match node {
        Node::List(items) => items.iter_mut().map(remove_derived).sum(),
        Node::Map(members) => {
            const MOST_MEMBERS: usize = 300;
            let links = members.iter().take(MOST_MEMBERS).filter_map(|(_, member)| member.text());
            let links: Vec<_> = links.filter(|text| text.starts_with("http")).map(str::to_owned).collect();
            let before = members.len();
            members.retain(|(key, member)| {
                let is_derived = |link: &str| links.iter().any(|base| adds_only_words(link, base));
                !(key.ends_with("_url") && member.text().is_some_and(is_derived))
            });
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
