//! The values that must not be repeated when a server prints them in an error.

use std::collections::BTreeSet;

use super::MASK;
use super::harmless::{is_name, is_path, is_secret_name, is_word};
use super::parts::{self, Part};

/// A shorter text would be found all over a message, and masking it there would give it away.
const SHORTEST_SECRET: usize = 4;
/// A shorter secret is masked only where it stands alone, and not inside another word.
const SHORTEST_INSIDE_WORDS: usize = 8;

#[derive(Clone, Default, PartialEq)]
pub struct Secrets(BTreeSet<String>);

impl Secrets {
    /// Takes the value of a variable, a header or a URL that the user has set for this server.
    pub fn add_value(&mut self, name: &str, value: &str) {
        self.add_hidden(&parts::of_value(name, value));
    }

    pub fn add_arguments(&mut self, args: &[String]) {
        for parts in parts::of_arguments(args) {
            self.add_hidden(&parts);
        }
    }

    /// Takes a variable that was not set for this server. Masking all of those would leave little of a message.
    pub fn add_inherited(&mut self, name: &str, value: &str) {
        if (is_secret_name(name) || value.contains("://")) && !value.starts_with('/') {
            self.add_value(name, value);
        }
    }

    /// A server may repeat only a piece of a secret, such as the password of a connection string, or repeat it in
    /// another spelling.
    pub fn add_secret(&mut self, secret: &str) {
        let quoted = crate::json::quote(secret).into_string();
        let decoded = percent_decoded(secret);
        for spelling in [secret, &quoted[1..quoted.len() - 1], &decoded] {
            self.insert(spelling);
            for piece in pieces(spelling).filter(|piece| !is_word(piece) && !is_path(piece)) {
                self.insert(piece);
            }
        }
    }

    pub fn mask(&self, text: &str) -> String {
        let mut found = Vec::new();
        for secret in &self.0 {
            let is_in_word = |start: usize, end: usize| {
                text[..start].ends_with(char::is_alphanumeric) || text[end..].starts_with(char::is_alphanumeric)
            };
            let places = text.match_indices(secret.as_str()).map(|(start, _)| (start, start + secret.len()));
            found.extend(
                places.filter(|(start, end)| secret.len() >= SHORTEST_INSIDE_WORDS || !is_in_word(*start, *end)),
            );
        }
        found.sort_unstable();

        // Secrets that overlap become one mask, so that no remainder shows.
        let mut masked = String::new();
        let mut done = 0;
        for (start, end) in found {
            if start >= done {
                masked.extend([&text[done..start], MASK]);
            }
            done = done.max(end);
        }
        masked + &text[done..]
    }

    fn add_hidden(&mut self, parts: &[Part]) {
        for part in parts {
            if let Part::Hidden(secret) = part {
                self.add_secret(secret);
            }
        }
    }

    fn insert(&mut self, text: &str) {
        if text.trim().len() >= SHORTEST_SECRET {
            self.0.insert(text.trim().to_owned());
        }
    }
}

/// Returns the values in a connection string, a JSON text, a script or a login, without their names.
fn pieces(text: &str) -> impl Iterator<Item = &str> {
    let fields = text.split(|c: char| c.is_whitespace() || ";,&{}[]".contains(c));
    fields.filter(|field| !field.ends_with("\":")).flat_map(|field| {
        let named = field.split_once("\":").or(field.split_once('='));
        let value = named.filter(|(name, value)| is_name(name.trim_matches(['"', '-'])) && value.len() > 1);
        let value = value.map_or(field, |(_, value)| value).trim_matches(['"', '\'', '\\']);
        value.split([':', '@', '"', '\'', '\\']).chain([value])
    })
}

fn percent_decoded(text: &str) -> String {
    percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_masked_whole_in_pieces_and_in_other_spellings() {
        let mut secrets = Secrets::default();
        secrets.add_value("ANYTHING", "long-value-1");
        secrets.add_value("LEVEL", "debug");
        let args = [
            "aaaa",
            "Authorization: Bearer bbbb",
            "pg://u:cc%40cc@h/x?k=dddd",
            "host=h password=eeee",
            r#"{"k":"ff\"ff"}"#,
        ];
        secrets.add_arguments(&args.map(String::from));
        let said = r#"long-value-1 debug aaaa baaaad bbbb cc@cc dddd password eeee {"k":"ff\"ff"}"#;
        assert_eq!(secrets.mask(said), "*** debug *** baaaad *** *** *** password *** ***");
    }
}
