//! Patterns in which `*` stands for any text and `?` for one character, as clients write their rules.

use tool_guardian_core::catalogue::Selector;

pub(super) fn matches(pattern: &str, name: &str) -> bool {
    remainders(pattern, name).iter().any(|rest| rest.chars().all(|c| c == '*'))
}

/// Returns the patterns for what may follow `prefix` in a name that fits `pattern`. So a rule about a client's full
/// names becomes rules about one server's tools, which also cover the tools that it does not have yet.
pub(super) fn remainders<'a>(pattern: &'a str, prefix: &str) -> Vec<&'a str> {
    let mut rests = vec![pattern];
    for next in prefix.chars() {
        let mut advanced = Vec::new();
        for rest in rests {
            let after_stars = rest.trim_start_matches('*');
            if after_stars.len() < rest.len() {
                advanced.push(rest);
            }
            advanced.extend(after_stars.strip_prefix([next, '?']));
        }
        advanced.sort_unstable();
        advanced.dedup();
        rests = advanced;
    }
    rests
}

pub(super) fn is_everything(pattern: &str) -> bool {
    !pattern.is_empty() && pattern.chars().all(|c| c == '*')
}

/// Returns `false` only if no name can fit both.
pub(super) fn may_overlap(one: &str, other: &str) -> bool {
    let start = |pattern: &str| pattern.split(['*', '?']).next().unwrap_or_default().to_owned();
    match (has_wildcard(one), has_wildcard(other)) {
        (true, true) => start(one).starts_with(&start(other)) || start(other).starts_with(&start(one)),
        _ => matches(one, other) || matches(other, one),
    }
}

pub(super) fn has_wildcard(pattern: &str) -> bool {
    pattern.contains(['*', '?'])
}

/// Returns the pattern in the router's form, in which brackets and braces have a meaning too.
pub(super) fn for_router(pattern: &str) -> String {
    let mut written = String::new();
    for c in pattern.chars() {
        match c {
            '*' if written.ends_with('*') => {}
            '*' | '?' => written.push(c),
            _ => written += &Selector::escape(&c.to_string()),
        }
    }
    written
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_rule_for_full_names_becomes_rules_for_one_servers_tools() {
        assert_eq!(remainders("mcp__git__git_re*", "mcp__git__"), ["git_re*"]);
        assert_eq!(remainders("mcp__*__write", "mcp__git__"), ["*__write", "_write", "write"]);
        assert!(remainders("mcp__github__*", "mcp__git__").is_empty());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(0x1601), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn the_router_denies_exactly_what_the_client_did(pattern in "[ab*?\\[]{1,6}", prefix in "[ab]{0,3}", tool in "[ab\\[]{1,3}") {
            let in_client = regex::escape(&pattern).replace(r"\*", ".*").replace(r"\?", ".");
            let in_client = regex::Regex::new(&format!("^{in_client}$")).unwrap().is_match(&format!("{prefix}{tool}"));
            let in_router = remainders(&pattern, &prefix).iter().any(|rest| Selector::new(&for_router(rest)).matches_name(&tool));
            prop_assert_eq!(in_router, in_client);
        }
    }
}
