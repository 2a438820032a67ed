//! Parses `.env` files. Values stay as typed, whereas the libraries take `C:\Users` for escapes and a `$` in a secret for a variable.

type Pairs = Vec<(String, String)>;

#[derive(Debug, thiserror::Error)]
pub(super) enum LineMistake {
    #[error("write it as NAME=value")]
    NoAssignment,
    #[error("a name cannot be empty or hold a space")]
    BadName,
    #[error("its quote is never closed")]
    OpenQuote,
    #[error("it is not UTF-8")]
    NotUtf8,
}

impl LineMistake {
    pub(super) fn fix(&self) -> Option<&'static str> {
        matches!(self, Self::NotUtf8).then_some("save the file as UTF-8")
    }
}

/// Returns the variables, and the number and mistake of each line that was skipped.
pub(super) fn parse(text: &str) -> (Pairs, Vec<(usize, LineMistake)>) {
    let mut pairs = Vec::new();
    let mut skipped = Vec::new();
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut rest = text.as_str();
    let mut number = 1;
    while !rest.is_empty() {
        let mut used = rest.find('\n').unwrap_or(rest.len());
        let line = rest[..used].trim();
        if !line.is_empty() && !line.starts_with('#') {
            match assignment(rest, used) {
                Ok((name, value, end)) => {
                    pairs.push((name.to_owned(), value.to_owned()));
                    used = end;
                }
                Err(mistake) => skipped.push((number, mistake)),
            }
        }
        number += 1 + rest[..used].matches('\n').count();
        rest = rest.get(used + 1..).unwrap_or_default();
    }
    (pairs, skipped)
}

/// Returns the name, the value, and the end of the line on which the value ends.
fn assignment(text: &str, line_end: usize) -> Result<(&str, &str, usize), LineMistake> {
    let (name, typed) = text[..line_end].split_once('=').ok_or(LineMistake::NoAssignment)?;
    let name = name.trim().strip_prefix("export ").unwrap_or(name).trim();
    if name.is_empty() || name.contains(|c: char| c.is_whitespace() || c.is_control()) {
        return Err(LineMistake::BadName);
    }
    let start = line_end - typed.trim_start().len();
    let (value, end) = match typed.trim_start().chars().next() {
        Some(quote @ ('"' | '\'')) => quoted(text, start + 1, quote).ok_or(LineMistake::OpenQuote)?,
        _ => (before_comment(typed).trim(), line_end),
    };
    if value.contains([char::REPLACEMENT_CHARACTER, '\0']) {
        return Err(LineMistake::NotUtf8);
    }
    Ok((name, value, end))
}

/// A quote closes the value when only a comment follows it on its line.
fn quoted(text: &str, start: usize, quote: char) -> Option<(&str, usize)> {
    let first_line_end = text.find('\n').unwrap_or(text.len());
    for (offset, _) in text[start..].match_indices(quote) {
        let at = start + offset;
        let line_end = text[at..].find('\n').map_or(text.len(), |length| at + length);
        if before_comment(&text[at + 1..line_end]).trim().is_empty() {
            return Some((&text[start..at], line_end));
        }
        // On a later line this opens another variable's value.
        if at > first_line_end && text[..at].ends_with('=') {
            return None;
        }
    }
    None
}

fn before_comment(text: &str) -> &str {
    let comment = text.match_indices('#').find(|(at, _)| text[..*at].ends_with([' ', '\t']));
    comment.map_or(text, |(at, _)| &text[..at])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values(text: &str) -> Vec<String> {
        parse(text).0.into_iter().map(|(name, value)| format!("{name}={value}")).collect()
    }

    #[test]
    fn values_stay_as_typed() {
        let text = "# note\r\nA=C:\\Users\\new\r\nexport B = \"pa$s\\n#1\" # why\nC='it''s'\nD=a#b # why\nE=\nF=x=y";
        assert_eq!(values(text), ["A=C:\\Users\\new", "B=pa$s\\n#1", "C=it''s", "D=a#b", "E=", "F=x=y"]);
    }

    #[test]
    fn a_quoted_value_may_span_lines() {
        assert_eq!(values("KEY=\"-----\nabc=\"\nNEXT=1"), ["KEY=-----\nabc=", "NEXT=1"]);
    }

    #[test]
    fn a_bad_line_costs_only_itself() {
        let text = "oops\nA=\"open\nB=\"ok\"\n";
        assert_eq!(values(text), ["B=ok"]);
        assert_eq!(parse(text).1.iter().map(|(line, _)| *line).collect::<Vec<_>>(), [1, 2]);
    }
}
