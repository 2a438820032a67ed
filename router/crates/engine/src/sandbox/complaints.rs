//! Reads what a server complains of in its error messages. The kernel tells only the audit log, which needs root.

use std::sync::LazyLock;

use regex::Regex;

const MOST_COMPLAINTS: usize = 32;

#[derive(Debug, PartialEq)]
pub(super) enum Complaint<'a> {
    Listening,
    Network,
    /// The server says that it may not use this path.
    Denied {
        path: &'a str,
        is_write: bool,
    },
    /// It says that it may not use a file, and not which.
    DeniedUnnamed,
    MissingCode,
    /// It has only named the path. Some programs take a file that they may not read for one that is not there.
    Named(&'a str),
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a fixed pattern")
}

static DENIED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i-u)EACCES|\bEPERM|permission ?denied|PermissionError|not permitted|read-?only (file|database)|unable to open",
    )
});
static NETWORK: LazyLock<Regex> = LazyLock::new(|| {
    let by_name = r"EAI_AGAIN|\bENOTFOUND|name resolution|resolve host|dns error";
    let by_connection = r"connect(ion)? ?(error|failed|EACCES|attempts|issue)|(failed|unable) to (connect|establish)";
    pattern(&format!(r"(?i-u){by_name}|{by_connection}|fetch failed|failed to fetch|dial tcp|urlopen error|socket\.py"))
});
static LISTENING: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i-u)\b(listen|bind)\b"));
static MISSING_CODE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i-u)no module named|cannot find (module|package)|MODULE_NOT_FOUND"));
static WRITING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i-u)\b(mkdir|mkdtemp|makedirs|creat\w*|writ\w*|rename|unlink|remove|touch|read-?only)\b")
});
static PATH: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"'(/[^'\n]+|[^' \n]*[./][^' \n]+)'|"(/[^"\n]+)"|`(/[^`\n]+)`|(?:^|[ (=]|file://)(/[^ \t:,;'"`)]+)"#)
});
static PORT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(?:localhost|[0-9]\.[0-9]+|\]|://[A-Za-z0-9.-]+):([0-9]{2,5})|port"?[ =:]([0-9]{2,5})"#)
});

/// Returns the most telling first. A stack trace names many paths, so those that are only named come last.
pub(super) fn in_text(said: &str) -> Vec<Complaint<'_>> {
    let (denied, others): (Vec<_>, Vec<_>) = said.lines().partition(|line| DENIED.is_match(line));
    let mut found = Vec::new();
    if denied.iter().any(|line| LISTENING.is_match(line)) {
        found.push(Complaint::Listening);
    } else if NETWORK.is_match(said) {
        found.push(Complaint::Network);
    }
    for line in denied {
        let is_write = WRITING.is_match(&PATH.replace_all(line, ""));
        // A shell or an interpreter names itself before the path that it was denied.
        let paths: Vec<_> = paths_in(line).map(|path| Complaint::Denied { path, is_write }).collect();
        if paths.is_empty() {
            found.push(Complaint::DeniedUnnamed);
        }
        found.extend(paths.into_iter().rev());
    }
    if MISSING_CODE.is_match(said) {
        found.push(Complaint::MissingCode);
    }
    found.extend(others.into_iter().flat_map(paths_in).map(Complaint::Named));
    found.truncate(MOST_COMPLAINTS);
    found
}

pub(super) fn port_in(text: &str) -> Option<u16> {
    let found = PORT.captures(text)?;
    found.get(1).or(found.get(2))?.as_str().parse().ok()
}

fn paths_in(line: &str) -> impl Iterator<Item = &str> {
    PATH.captures_iter(line).filter_map(|quoted| Some(quoted.iter().skip(1).flatten().next()?.as_str()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_messages_of_common_runtimes_are_read() {
        let denied = |path, is_write| Complaint::Denied { path, is_write };
        for (said, expected) in [
            ("Error: EACCES: permission denied, open '/a b/write.txt'", denied("/a b/write.txt", false)),
            ("Error: EACCES: permission denied, mkdir '/a/b'", denied("/a/b", true)),
            ("PermissionError: [Errno 13] Permission denied: '.env'", denied(".env", false)),
            ("/bin/python: can't open file '/a/b.py': [Errno 13] Permission denied", denied("/a/b.py", false)),
            ("/bin/sh: 1: cannot create /a/b: Permission denied", denied("/a/b", true)),
            ("stderr: 'fatal: Unable to create '/a/b.lock': Permission denied'", denied("/a/b.lock", true)),
            ("error: failed to open file `/a/b`: Permission denied (os error 13)", denied("/a/b", false)),
            ("sqlite3.OperationalError: unable to open database file", Complaint::DeniedUnnamed),
            ("ModuleNotFoundError: No module named 'helper'", Complaint::MissingCode),
            ("/a/b is not a valid Git repository", Complaint::Named("/a/b")),
            ("Error: getaddrinfo EAI_AGAIN example.com", Complaint::Network),
            ("Error: listen EACCES: permission denied 0.0.0.0:3000", Complaint::Listening),
        ] {
            assert_eq!(in_text(said).first(), Some(&expected), "{said}");
        }
        assert_eq!(in_text("TypeError: 'x' is undefined"), []);
        assert_eq!(["connect EACCES 127.0.0.1:5432", "at a.js:10:5"].map(port_in), [Some(5432), None]);
    }
}
