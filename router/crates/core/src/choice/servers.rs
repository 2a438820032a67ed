//! Tells a server's name from its tool's, in the names that clients give them. Search weighs the two differently.

use std::collections::HashMap;

use crate::search::is_common_word;

const ROUTER: [&str; 2] = ["tool-guardian_", "tool_guardian_"];

/// Returns each name's server, which is empty if the name shows none, and the rest of it.
pub fn servers_and_tools(names: &[String]) -> Vec<(&str, &str)> {
    let names: Vec<_> = names.iter().map(|name| without_prefixes(name)).collect();
    let mut uses = HashMap::<&str, usize>::new();
    for (start, _) in names.iter().filter_map(|name| name.split_once('_')) {
        *uses.entry(start).or_default() += 1;
    }
    // Some clients join the two with a single `_`. A start that several tools share is then a server, unless it is a verb.
    let is_server = |(start, _): &(&str, &str)| uses[start] > 1 && !is_common_word(start);
    let split = |name| str::split_once(name, "__").or_else(|| str::split_once(name, '_').filter(is_server));
    names.into_iter().map(|name| split(name).filter(|(_, own)| !own.is_empty()).unwrap_or(("", name))).collect()
}

/// The router is the server of all the tools behind it, which says nothing about them.
fn without_prefixes(name: &str) -> &str {
    let own = name.strip_prefix("mcp__").unwrap_or(name);
    let own = ROUTER.iter().find_map(|prefix| own.strip_prefix(prefix)).map_or(own, |own| own.trim_start_matches('_'));
    if own.is_empty() { name } else { own }
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_clients_way_of_joining_is_undone() {
        let names = "mcp__git__log memory_read memory_add get_a get_b take_photo mcp__tool-guardian__get_c a__";
        let names: Vec<_> = names.split(' ').map(str::to_owned).collect();
        let split: Vec<_> =
            super::servers_and_tools(&names).iter().map(|(server, own)| format!("{server}.{own}")).collect();
        assert_eq!(split.join(" "), "git.log memory.read memory.add .get_a .get_b .take_photo .get_c .a__");
    }
}
