//! The values that must not be repeated when a server prints them in an error.

use serde_json::Value;

const TOKEN_PREFIXES: [&str; 7] = ["sk-", "sk_", "ghp_", "github_pat_", "glpat-", "xox", "eyJ"];
const SECRET_WORDS: [&str; 7] = ["key", "token", "secret", "pass", "auth", "credential", "cookie"];

#[derive(Clone, Default, PartialEq)]
pub struct Secrets(Vec<String>);

impl Secrets {
    /// Finds the secrets anywhere in a config as it is typed, ours or a client's.
    pub fn of_config(config: &Value) -> Self {
        let mut secrets = Self::default();
        secrets.add_all("", config, false);
        // In the file's text, a secret may stand with JSON's escapes.
        let as_written: Vec<_> =
            secrets.0.iter().map(|secret| tool_guardian_core::json::quote(secret).into_string()).collect();
        for quoted in as_written {
            secrets.add(&quoted[1..quoted.len() - 1]);
        }
        // A reference to a variable is worth seeing, and hides nothing.
        secrets.0.retain(|secret| !(secret.starts_with('$') || secret.contains("${") || secret.contains("{env:")));
        secrets
    }

    fn add_all(&mut self, name: &str, value: &Value, is_configured: bool) {
        match value {
            Value::String(text) if is_configured => self.add_configured(name, text),
            Value::String(text) => {
                if !name.ends_with("env_var") {
                    self.add_if_named_as_secret(name, text);
                }
                self.add_arguments(&text.split(' ').map(str::to_owned).collect::<Vec<_>>());
            }
            Value::Array(items) => {
                self.add_arguments(&items.iter().filter_map(Value::as_str).map(str::to_owned).collect::<Vec<_>>());
                for item in items.iter() {
                    self.add_all("", item, false);
                }
            }
            Value::Object(members) => {
                let holds_values = ["env", "environment", "headers", "http_headers"].contains(&name);
                for (name, member) in members.iter() {
                    self.add_all(name, member, holds_values);
                }
            }
            _ => {}
        }
    }

    /// Takes any variable, which is a secret if its name says so.
    pub(super) fn add_if_named_as_secret(&mut self, name: &str, value: &str) {
        if is_secret_name(name) && !is_path(value) {
            self.add(value);
        }
    }

    /// Takes a value that the user set for this server, which is a secret unless it is short or a path.
    pub(super) fn add_configured(&mut self, name: &str, value: &str) {
        if (value.len() >= 8 || is_secret_name(name)) && !is_path(value) {
            self.add(value);
        }
        self.add_embedded(value);
    }

    /// A server that repeats a credential may leave out its scheme, such as `Bearer`.
    pub(super) fn add_header(&mut self, name: &str, value: &str) {
        self.add_configured(name, value.rsplit(' ').next().unwrap_or(value));
    }

    pub(super) fn add_arguments(&mut self, args: &[String]) {
        for pair in args.windows(2).filter(|pair| pair[0].starts_with('-') && !pair[1].starts_with('-')) {
            self.add_if_named_as_secret(&pair[0], &pair[1]);
        }
        for arg in args.iter() {
            self.add_embedded(arg);
        }
        let is_token = |arg: &&String| arg.len() >= 16 && TOKEN_PREFIXES.iter().any(|prefix| arg.starts_with(prefix));
        args.iter().filter(is_token).for_each(|token| self.add(token));
    }

    /// Finds the `x` in `--token=x`, `?key=x`, `Authorization: Bearer x` and `scheme://user:x@host`.
    fn add_embedded(&mut self, text: &str) {
        for (name, value) in text.split(['?', '&', ';']).filter_map(|part| part.split_once(['=', ':'])) {
            self.add_if_named_as_secret(name, value.rsplit(' ').next().unwrap_or(value));
        }
        let login = text.split_once("://").and_then(|(_, rest)| rest.rsplit_once('@'));
        if let Some((_, password)) = login.and_then(|(login, _)| login.split_once(':')) {
            self.add(password);
        }
    }

    fn add(&mut self, value: &str) {
        self.0.extend(value.lines().map(str::trim).filter(|line| line.len() >= 4).map(str::to_owned));
        // The longest come first, so that one secret inside another leaves no remainder.
        self.0.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    }

    pub fn mask(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "***"))
    }
}

fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    SECRET_WORDS.iter().any(|word| name.contains(word)) || name.split(['-', '_']).any(|word| word == "pat")
}

/// A base64 secret may start with a slash too, so the folder must exist.
fn is_path(value: &str) -> bool {
    let path = std::path::Path::new(value);
    path.is_absolute() && path.ancestors().any(|folder| folder.parent().is_some() && folder.exists())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_in_variables_flags_headers_and_urls_are_masked() {
        let mut secrets = Secrets::default();
        secrets.add_configured("ANYTHING", "long-value-1");
        secrets.add_configured("LEVEL", "debug");
        let args = ["--api-key", "aaaa", "--token=bbbb", "Authorization: Bearer cccc", "pg://u:dddd@h/x?a=1&key=eeee"];
        secrets.add_arguments(&args.map(String::from));
        assert_eq!(secrets.mask("long-value-1 debug aaaa bbbb cccc dddd eeee"), "*** debug *** *** *** *** ***");
    }
}
