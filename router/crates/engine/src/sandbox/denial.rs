//! Reads what a server was denied from its own error messages. The kernel tells only the audit log, which needs root.

use std::sync::LazyLock;

use regex::Regex;
use tool_guardian_core::text;

const MOST_CHARS: usize = 16 * 1024;
const MOST_COMPLAINTS: usize = 32;

/// This is a guess, and comes from the server's words. So it is shown as a guess, and never acted on.
#[derive(Clone, Debug, PartialEq)]
pub struct Denial {
    /// This follows "its sandbox probably denied it".
    pub what: String,
    pub fix: String,
}

#[derive(Debug, PartialEq)]
pub(super) enum Complaint<'a> {
    /// If `is_denied` is false, the server has only named the path in an error.
    Path {
        path: &'a str,
        is_write: bool,
        is_denied: bool,
    },
    Network {
        port: Option<u16>,
    },
    Listening,
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a fixed pattern")
}

static DENIED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i-u)EACCES|EPERM|permission ?denied|PermissionError|not permitted|read-?only|unable to open|os error 13",
    )
});
static NETWORK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i-u)EAI_AGAIN|ENOTFOUND|name resolution|resolve host|dns error|fetch failed|failed to fetch|dial tcp|connect(ion)? ?(error|failed|EACCES|EPERM|attempts|issue)|(failed|unable) to (connect|establish)|urlopen error|socket\.py",
    )
});
static LISTENING: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i-u)\b(listen|bind)\b"));
static WRITING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i-u)\b(mkdir|mkdtemp|makedirs|creat\w*|writ\w*|rename|unlink|remove|touch|read-?only)\b")
});
static PATH: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"'([^'\n]+)'|"(/[^"\n]+)"|`(/[^`\n]+)`|(?:^|[ (=])(/[^ \t:,;'"`)]+)"#));
static PORT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?:localhost|[0-9]\.[0-9]+|\]|://[A-Za-z0-9.-]+):([0-9]{2,5})|port[ =]([0-9]{2,5})"));

impl Denial {
    pub(super) fn with_line(what: &str, key: &str, value: &serde_json::Value) -> Self {
        Self {
            what: text::one_line(what),
            fix: format!(r#"if it should have that, put "{key}": {value} in its sandbox"#),
        }
    }
}

/// Returns those about the network first, since a stack trace beside them names many paths.
pub(super) fn complaints(said: &str) -> Vec<Complaint<'_>> {
    let said = text::prefix(said, MOST_CHARS);
    let mut found = Vec::new();
    if said.lines().any(|line| DENIED.is_match(line) && LISTENING.is_match(line)) {
        found.push(Complaint::Listening);
    } else if NETWORK.is_match(said) {
        let port = PORT.captures(said).and_then(|port| port.get(1).or(port.get(2))?.as_str().parse().ok());
        found.push(Complaint::Network { port });
    }
    for is_denied in [true, false] {
        for line in said.lines().filter(|line| DENIED.is_match(line) == is_denied) {
            let is_write = WRITING.is_match(&PATH.replace_all(line, ""));
            let paths = PATH.captures_iter(line).filter_map(|quoted| quoted.iter().skip(1).flatten().next());
            // A shell names itself or its script before the path that it was denied.
            let paths: Vec<_> =
                paths.map(|path| Complaint::Path { path: path.as_str(), is_write, is_denied }).collect();
            found.extend(paths.into_iter().rev());
        }
    }
    found.truncate(MOST_COMPLAINTS);
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_messages_of_common_runtimes_are_read() {
        let path = |path, is_write, is_denied| Complaint::Path { path, is_write, is_denied };
        for (said, expected) in [
            ("Error: EACCES: permission denied, open '/a b/write.txt'", path("/a b/write.txt", false, true)),
            ("Error: EACCES: permission denied, mkdir '/a/b'", path("/a/b", true, true)),
            ("PermissionError: [Errno 13] Permission denied: '.env'", path(".env", false, true)),
            ("/bin/sh: 1: cannot create /a/b: Permission denied", path("/a/b", true, true)),
            ("error: failed to open file `/a/b`: Permission denied (os error 13)", path("/a/b", false, true)),
            ("Error: Cannot find module '/a/b.js'", path("/a/b.js", false, false)),
            ("Error: getaddrinfo EAI_AGAIN example.com", Complaint::Network { port: None }),
            ("Error: connect EACCES 127.0.0.1:5432 - Local", Complaint::Network { port: Some(5432) }),
            ("Error: listen EACCES: permission denied 0.0.0.0:3000", Complaint::Listening),
        ] {
            assert_eq!(complaints(said).first(), Some(&expected), "{said}");
        }
        assert_eq!(complaints("TypeError: x is undefined"), []);
    }
}
