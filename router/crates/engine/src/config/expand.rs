//! Expands `${VAR}`, `${VAR:-default}`, `${VAR??default}`, `${env:VAR}`, `$VAR` and `%VAR%`. A value is never expanded
//! again. `${$}` and `${%}` are those signs themselves; `$$` could not be, since passwords and scripts have it.

#[derive(Default)]
pub(super) struct Expansion {
    /// If this is set, `$VAR` and `%VAR%` are plain text, as they are in most clients.
    pub(super) needs_braces: bool,
    /// The names that stayed as typed because they are not set.
    pub(super) unknown: Vec<String>,
    /// The names and values that were put in.
    pub(super) used: Vec<(String, String)>,
}

struct Reference<'a> {
    name: &'a str,
    default: Option<&'a str>,
    /// Whether the default also replaces a value that is empty.
    replaces_empty: bool,
    /// The bytes that the whole reference takes.
    length: usize,
}

impl Expansion {
    /// `lookup` gets each name as it is typed, with its `env:`.
    pub(super) fn expand<'v>(&mut self, text: &str, lookup: &dyn Fn(&str) -> Option<&'v str>) -> String {
        let mut expanded = String::new();
        let mut rest = text;
        while let Some(at) = rest.find(['$', '%']) {
            expanded.push_str(&rest[..at]);
            rest = &rest[at..];
            let (replacement, length) = self
                .replacement(rest, expanded.ends_with(char::is_alphanumeric), lookup)
                .unwrap_or_else(|| (rest[..1].to_owned(), 1));
            expanded.push_str(&replacement);
            rest = &rest[length..];
        }
        expanded + rest
    }

    /// Returns the value and the length of the reference that `text` starts with, or `None` if it stays as typed.
    fn replacement<'v>(
        &mut self,
        text: &str,
        is_inside_word: bool,
        lookup: &dyn Fn(&str) -> Option<&'v str>,
    ) -> Option<(String, usize)> {
        if self.needs_braces && !text.starts_with("${") {
            return None;
        }
        let Reference { name, default, replaces_empty, length } = reference(text)?;
        if name == "$" || name == "%" {
            return Some((name.to_owned(), length));
        }
        let plain_name = name.strip_prefix("env:").unwrap_or(name);
        match (lookup(name).filter(|value| !(value.is_empty() && replaces_empty)), default) {
            (None, Some(default)) => Some((self.expand(default, lookup), length)),
            (Some(value), _) => {
                self.used.push((plain_name.to_owned(), value.to_owned()));
                Some((value.to_owned(), length))
            }
            (None, None) => {
                // Without braces, a name that no variable would have is likely part of a password, and is not repeated.
                let is_plainly_variable = text.starts_with("${") || name == name.to_uppercase() && !is_inside_word;
                if is_plainly_variable && !is_percent_encoding(text) {
                    self.unknown.push(plain_name.to_owned());
                }
                None
            }
        }
    }

    /// Returns the names that are not set, sorted and each once.
    pub(super) fn into_unset_variables(mut self) -> Vec<String> {
        self.unknown.sort();
        self.unknown.dedup();
        self.unknown
    }
}

fn reference(text: &str) -> Option<Reference<'_>> {
    if let Some(inside) = text.strip_prefix("${") {
        let mut depth = 1;
        let end = inside.find(|c| {
            match c {
                '{' => depth += 1,
                '}' => depth -= 1,
                _ => {}
            }
            depth == 0
        })?;
        let body = &inside[..end];
        let operator = [":-", "??"].into_iter().filter_map(|operator| body.find(operator)).min();
        let (name, default) = operator.map_or((body, None), |at| (&body[..at], Some(&body[at + 2..])));
        let replaces_empty = body[name.len()..].starts_with(":-");
        return (!name.is_empty()).then_some(Reference { name, default, replaces_empty, length: end + 3 });
    }
    let name = text[1..].split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next()?;
    let is_percent = text.starts_with('%');
    let is_closed = !is_percent || text[1 + name.len()..].starts_with('%');
    (is_closed && name.starts_with(|first: char| !first.is_ascii_digit())).then_some(Reference {
        name,
        default: None,
        replaces_empty: false,
        length: 1 + name.len() + usize::from(is_percent),
    })
}

/// `%C3%A9` in a URL is no mistake to warn of.
fn is_percent_encoding(text: &str) -> bool {
    matches!(text.as_bytes(), [b'%', high, low, b'%', ..] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expand(text: &str) -> (String, Vec<String>) {
        let lookup = |name: &str| match name {
            "A" => Some("one$B"),
            "B" | "env:B" => Some("two"),
            "EMPTY" => Some(""),
            _ => None,
        };
        let mut expansion = Expansion::default();
        (expansion.expand(text, &lookup), expansion.unknown)
    }

    #[test]
    fn every_form_expands_once() {
        assert_eq!(expand("${A} $B/ %B% ${env:B} ${X:-d} ${EMPTY:-${B}} ${B:-d}").0, "one$B two/ two two d two two");
    }

    #[test]
    fn a_sign_can_be_written_and_a_default_can_spare_an_empty_value() {
        assert_eq!(
            expand("${$}{B} ${$}B ${%}B% $$ <${EMPTY??d}> ${X??a:-b}"),
            ("${B} $B %B% $$ <> a:-b".into(), vec![])
        );
    }

    #[test]
    fn unknown_names_stay_and_are_reported() {
        let text = "${X} $Y %Z% 100% $1 pa$word p$K3Y ${ caf%C3%A9 $";
        assert_eq!(expand(text), (text.to_owned(), vec!["X".into(), "Y".into(), "Z".into()]));
    }
}
