//! The `WWW-Authenticate` header, in which a server says what a login needs (RFC 6750 and RFC 9728).

use reqwest::header::{HeaderMap, WWW_AUTHENTICATE};

/// The parameters of all schemes are read alike, because servers put them under other names than `Bearer` too.
pub struct Challenge {
    header: String,
    /// Each name is in lower case, and each value is unquoted.
    parameters: Vec<(String, String)>,
}

impl Challenge {
    /// Returns the challenge of a response, if it has one. Several headers count as one list.
    pub fn of(headers: &HeaderMap) -> Option<Self> {
        let values: Vec<_> = headers.get_all(WWW_AUTHENTICATE).iter().filter_map(|value| value.to_str().ok()).collect();
        if values.is_empty() { None } else { Some(Self::parse(&values.join(", "))) }
    }

    /// Reads as many parameters as are well formed.
    pub(super) fn parse(header: &str) -> Self {
        let mut parameters = Vec::new();
        let mut rest = header;
        while let Some((before, after)) = rest.split_once('=') {
            let name = before.trim_end().rsplit(is_separator).next().unwrap_or_default();
            let Some((value, after_value)) = split_value(after.trim_start()) else { break };
            parameters.push((name.to_ascii_lowercase(), value));
            rest = after_value;
        }
        Self { header: header.to_owned(), parameters }
    }

    /// Tells whether the token was valid but had too few scopes, so that another login can help.
    pub fn is_insufficient_scope(&self) -> bool {
        self.values("error").any(|error| error == "insufficient_scope")
    }

    pub(super) fn header(&self) -> &str {
        &self.header
    }

    /// Returns the scopes that the server asks for. Without `scope`, a name such as `required_scope` is accepted.
    pub(super) fn scopes(&self) -> Vec<String> {
        let standard = self.parameters.iter().find(|(name, _)| name == "scope");
        match standard.or_else(|| self.parameters.iter().find(|(name, _)| name.ends_with("scope"))) {
            Some((_, list)) => list.split_whitespace().map(str::to_owned).collect(),
            None => Vec::new(),
        }
    }

    /// Returns each URL that is given for the server's metadata, as written and not yet checked.
    pub(super) fn resource_metadata(&self) -> impl Iterator<Item = &str> {
        self.values("resource_metadata")
    }

    fn values(&self, wanted: &'static str) -> impl Iterator<Item = &str> {
        self.parameters.iter().filter(move |(name, _)| name == wanted).map(|(_, value)| value.as_str())
    }
}

/// The standard has only the comma, but the other two are in use.
fn is_separator(character: char) -> bool {
    character == ',' || character == ';' || character.is_whitespace()
}

/// Returns the value at the start of `text` and what follows it, or `None` if a quote is never closed.
fn split_value(text: &str) -> Option<(String, &str)> {
    let Some(quoted) = text.strip_prefix('"') else {
        let (value, rest) = text.split_once(is_separator).unwrap_or((text, ""));
        return Some((value.to_owned(), rest));
    };
    let mut value = String::new();
    let mut characters = quoted.chars();
    loop {
        match characters.next()? {
            '"' => return Some((value, characters.as_str())),
            '\\' => value.push(characters.next()?),
            character => value.push(character),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parameters_are_read_in_each_spelling() {
        for header in [
            r#"Bearer resource_metadata="https://a.test/m?x=1", scope="read""#,
            r#"Bearer resource_metadata=https://a.test/m?x=1,scope=read"#,
            r#"bearer Scope = "read" RESOURCE_METADATA="https://a.test/m?x=1""#,
            r#"Negotiate YQ==, Basic realm="a \" b", Bearer scope=read; resource_metadata="https://a.test/m?x=1""#,
            r#"resource_metadata="https://a.test/m?x=1", required_scope="read", realm="never closed"#,
        ] {
            let challenge = Challenge::parse(header);
            assert_eq!(challenge.scopes(), ["read"], "{header}");
            assert_eq!(challenge.resource_metadata().collect::<Vec<_>>(), ["https://a.test/m?x=1"], "{header}");
        }
    }

    #[test]
    fn words_inside_a_value_are_not_parameters() {
        let challenge = Challenge::parse(
            r#"Bearer error="invalid_token", error_description="not error=insufficient_scope scope=all", scope="a  b""#,
        );
        assert!(!challenge.is_insufficient_scope());
        assert_eq!(challenge.scopes(), ["a", "b"]);
    }

    #[test]
    fn every_header_of_a_response_is_read() {
        let mut headers = HeaderMap::new();
        assert!(Challenge::of(&headers).is_none());
        headers.append(WWW_AUTHENTICATE, "Basic realm=x".parse().unwrap());
        headers.append(WWW_AUTHENTICATE, "Bearer error=insufficient_scope".parse().unwrap());
        assert!(Challenge::of(&headers).unwrap().is_insufficient_scope());
    }
}
