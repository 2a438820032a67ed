//! The values that must not be repeated when a server prints them in an error.

use std::collections::BTreeSet;

use super::MASK;
use super::harmless::{is_name, is_path, is_prose, is_scheme, is_secret_name, is_word};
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
            for piece in pieces(spelling).into_iter().filter(|piece| !is_word(piece) && !is_path(piece)) {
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
fn pieces(text: &str) -> Vec<&str> {
    // A script or a JSON text also has plain words, and masking those would leave little of its own messages.
    let has_prose = text.contains(char::is_whitespace) || text.starts_with('{');
    let mut pieces = Vec::new();
    let mut earlier = "";
    for field in text.split(|c: char| c.is_whitespace() || ";,&{}[]()".contains(c)).filter(|field| !field.is_empty()) {
        let named = field.split_once("\":").or(field.split_once('=').filter(|(_, value)| value.len() > 1));
        let (name, value) =
            named.filter(|(name, _)| is_name(name.trim_matches(['"', '\\', '-']))).unwrap_or((earlier, field));
        earlier = if value.is_empty() {
            name
        } else if field.starts_with('-') || is_scheme(field) {
            field
        } else {
            ""
        };
        let value = value.trim_matches(['"', '\'', '\\']);
        let is_suspect = !has_prose || is_secret_name(name) || is_scheme(name) || value.contains('@');
        let password = value.split_once(':').map(|(_, password)| password);
        let all = value.split([':', '@', '"', '\'', '\\']).chain([value]).chain(password);
        pieces.extend(all.filter(|piece| is_suspect || !is_prose(piece)));
    }
    pieces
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

    #[test]
    fn a_scripts_own_words_stay_readable() {
        let mut secrets = Secrets::default();
        secrets.add_arguments(&["echo 'Cannot read API_KEY: gone' >&2; run --pass swordfish QWERTYUI k3y9".to_owned()]);
        assert_eq!(
            secrets.mask("Cannot read API_KEY: gone swordfish QWERTYUI k3y9"),
            "Cannot read API_KEY: gone *** *** ***"
        );
    }
}
