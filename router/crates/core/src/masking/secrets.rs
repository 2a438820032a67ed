//! The values that must not be repeated when a server prints them in an error.

use std::collections::BTreeSet;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::MASK;
use super::harmless::{is_name, is_path, is_prose, is_scheme, is_secret_name, is_word};
use super::parts::{self, Part};

/// A shorter text would be found all over a message, and masking it there would give it away.
const SHORTEST_SECRET: usize = 4;
/// A shorter secret is masked only where it stands alone, and not inside another word.
const SHORTEST_INSIDE_WORDS: usize = 8;
/// The router cuts a server's words shorter than this before it masks them.
const LONGEST_CUT: usize = 1_000;
const ESCAPED_IN_URLS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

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
        if is_secret_name(name) || value.contains("://") {
            self.add_value(name, value);
        }
    }

    /// A server may repeat only a piece of a secret, such as the password of a connection string, or repeat it in
    /// another spelling.
    pub fn add_secret(&mut self, secret: &str) {
        let quoted = crate::json::quote(secret).into_string();
        let in_json = &quoted[1..quoted.len() - 1];
        let in_ascii = |c: char| if c.is_ascii() { c.to_string() } else { format!("\\u{:04x}", u32::from(c)) };
        let decoded = percent_decode_str(secret).decode_utf8_lossy();
        for spelling in BTreeSet::from([secret, in_json, &decoded]) {
            self.insert(spelling);
            for piece in
                BTreeSet::from_iter(pieces(spelling)).into_iter().filter(|piece| !is_word(piece) && !is_path(piece))
            {
                self.insert(piece);
            }
        }
        self.insert(&in_json.chars().map(in_ascii).collect::<String>());
        self.insert(&utf8_percent_encode(secret, ESCAPED_IN_URLS).to_string());
    }

    pub fn mask(&self, text: &str) -> String {
        let mut found = Vec::new();
        let cuts: Vec<_> = text.match_indices('…').map(|(at, _)| at).take(4).collect();
        for secret in &self.0 {
            let is_in_word = |start: usize, end: usize| {
                text[..start].ends_with(char::is_alphanumeric) || text[end..].starts_with(char::is_alphanumeric)
            };
            let places = text.match_indices(secret.as_str()).map(|(start, _)| (start, start + secret.len()));
            found.extend(
                places.filter(|(start, end)| secret.len() >= SHORTEST_INSIDE_WORDS || !is_in_word(*start, *end)),
            );
            found.extend(cuts.iter().filter_map(|cut| Some((cut_off_start(&text[..*cut], secret)?, *cut))));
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

/// Returns where the start of `secret` stands at the end of `text`, as it does if a message was cut there.
fn cut_off_start(text: &str, secret: &str) -> Option<usize> {
    let longest = secret.len().min(text.len()).min(LONGEST_CUT);
    let mut lengths = (SHORTEST_INSIDE_WORDS..=longest).rev();
    lengths
        .find(|length| secret.get(..*length).is_some_and(|start| text.ends_with(start)))
        .map(|length| text.len() - length)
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
    fn a_secret_is_masked_when_it_is_encoded_or_cut_off() {
        let mut secrets = Secrets::default();
        secrets.add_value("KEY", "p/ü!9Kp2xQ7rT");
        assert_eq!(secrets.mask(r"p%2F%C3%BC%219Kp2xQ7rT p/\u00fc!9Kp2xQ7rT p/ü!9Kp2x…"), "*** *** ***…");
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
