//! Expands `${VAR}`, `${VAR:-default}`, `${env:VAR}`, `$VAR` and `%VAR%`. A value is never expanded again.

#[derive(Default)]
pub(super) struct Expansion {
    /// `$VAR` and `%VAR%` are text, as in most clients.
    pub(super) needs_braces: bool,
    /// Names that stayed as typed.
    pub(super) unknown: Vec<String>,
    /// The variables that were put in.
    pub(super) used: Vec<(String, String)>,
}

struct Reference<'a> {
    name: &'a str,
    default: Option<&'a str>,
    length: usize,
}

impl Expansion {
    pub(super) fn expand<'v>(&mut self, text: &str, lookup: &dyn Fn(&str) -> Option<&'v str>) -> String {
        let mut expanded = String::new();
        let mut rest = text;
        while let Some(at) = rest.find(['$', '%']) {
            expanded.push_str(&rest[..at]);
            rest = &rest[at..];
            let mut used = 1;
            match reference(rest)
                .filter(|_| !self.needs_braces || rest.starts_with("${"))
                .map(|found| (lookup(found.name), found))
            {
                Some((None | Some(""), Reference { default: Some(default), length, .. })) => {
                    expanded.push_str(&self.expand(default, lookup));
                    used = length;
                }
                Some((Some(value), Reference { name, length, .. })) => {
                    expanded.push_str(value);
                    self.used.push((name.to_owned(), value.to_owned()));
                    used = length;
                }
                Some((None, Reference { name, .. })) if !is_percent_encoding(rest) => {
                    self.unknown.push(name.to_owned());
                    expanded.push_str(&rest[..1]);
                }
                _ => expanded.push_str(&rest[..1]),
            }
            rest = &rest[used..];
        }
        expanded + rest
    }
}

fn reference(text: &str) -> Option<Reference<'_>> {
    if let Some(inside) = text.strip_prefix("${") {
        let mut depth = 1;
        let end = inside.find(|c| {
            depth += i32::from(c == '{') - i32::from(c == '}');
            depth == 0
        })?;
        let body = &inside[..end];
        let (name, default) = body.split_once(":-").map_or((body, None), |(name, default)| (name, Some(default)));
        let name = name.strip_prefix("env:").unwrap_or(name);
        return (!name.is_empty()).then_some(Reference { name, default, length: end + 3 });
    }
    let name = text[1..].split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next()?;
    let is_percent = text.starts_with('%');
    let is_closed = !is_percent || text[1 + name.len()..].starts_with('%');
    (is_closed && name.starts_with(|first: char| !first.is_ascii_digit())).then_some(Reference {
        name,
        default: None,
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
            "B" => Some("two"),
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
    fn unknown_names_stay_and_are_reported() {
        let text = "${X} $Y %Z% 100% $1 ${ caf%C3%A9 $";
        assert_eq!(expand(text), (text.to_owned(), vec!["X".into(), "Y".into(), "Z".into()]));
    }
}
