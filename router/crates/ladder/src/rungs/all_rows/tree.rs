//! Turns a tree of named nodes, such as the folders of a project, into one row for each node, with its whole path.

use super::node::Node;

pub(super) const ORIGIN: &str = ", one for each node of a tree";
pub(super) const PATH: &str = "path";
const NAME_KEYS: [&str; 4] = ["name", "title", "label", "path"];
const CHILDREN_KEYS: [&str; 7] = ["children", "contents", "entries", "items", "nodes", "files", "subfolders"];
/// A name is copied into the path of everything below it.
const LONGEST_PATH_BYTES: usize = 400;
const FEWEST_NODES: usize = 20;

/// `node` is the root, or the list of the nodes at the top. Returns `None` if it is no tree.
pub(super) fn rows(node: &Node) -> Option<Vec<Node>> {
    let top = if node.members().is_empty() { node.items() } else { std::slice::from_ref(node) };
    let name_key = NAME_KEYS.into_iter().find(|key| top.first().and_then(|first| first.get(key)?.text()).is_some())?;
    // An order with items is no tree, because its items have other keys than it has.
    let has_own_kind = |parent: &Node, key: &str| {
        let children = parent.get(key).map_or(&[][..], Node::items);
        children.iter().any(|child| child.get(key).is_some()) || key == "children" && !children.is_empty()
    };
    let children_key = CHILDREN_KEYS.into_iter().find(|key| top.iter().any(|parent| has_own_kind(parent, key)))?;
    let mut rows = Vec::new();
    add_rows(top, "", [name_key, children_key], &mut rows)?;
    (rows.len() >= FEWEST_NODES).then_some(rows)
}

fn is_list(node: &Node) -> bool {
    matches!(node, Node::List(_)) || *node == Node::Literal("[]".to_owned())
}

fn add_rows(
    nodes: &[Node],
    parent: &str,
    keys @ [name_key, children_key]: [&str; 2],
    rows: &mut Vec<Node>,
) -> Option<()> {
    for node in nodes {
        let name = node.get(name_key)?.text()?;
        let children = node.get(children_key).filter(|children| is_list(children));
        let start = if name_key == PATH && name.starts_with(parent) { "" } else { parent };
        let path = [start, name, if children.is_some() && !name.ends_with('/') { "/" } else { "" }].concat();
        if path.len() > LONGEST_PATH_BYTES {
            return None;
        }
        // The slash at the end of a path says the same.
        let is_kind = |member: &Node| match member.text() {
            Some("file") => children.is_none(),
            Some("directory" | "dir" | "folder") => children.is_some(),
            _ => false,
        };
        let others = node.members().iter().filter(|(key, member)| {
            key != name_key && !(key == children_key && children.is_some()) && !is_kind(member)
        });
        rows.push(Node::Map(
            std::iter::once((PATH.to_owned(), Node::Text(path.clone()))).chain(others.cloned()).collect(),
        ));
        add_rows(children.map_or(&[], Node::items), &path, keys, rows)?;
    }
    Some(())
}
