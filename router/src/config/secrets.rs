//! The values that must not be repeated when a server prints them in its last words.

const TELLING_NAMES: [&str; 7] = ["key", "token", "secret", "pass", "auth", "credential", "cookie"];

#[derive(Clone, Default)]
pub(crate) struct Secrets(Vec<String>);

impl Secrets {
    /// Any variable: a secret if its name says so.
    pub(super) fn add_if_telling(&mut self, name: &str, value: &str) {
        if is_telling(name) && !is_path(value) {
            self.add(value);
        }
    }

    /// A value that the user set for this server: a secret unless it is short or a path.
    pub(super) fn add_configured(&mut self, name: &str, value: &str) {
        if (value.len() >= 8 || is_telling(name)) && !is_path(value) {
            self.add(value);
        }
        self.add_embedded(value);
    }

    pub(super) fn add_arguments(&mut self, args: &[String]) {
        for pair in args.windows(2).filter(|pair| pair[0].starts_with('-') && !pair[1].starts_with('-')) {
            self.add_if_telling(&pair[0], &pair[1]);
        }
        args.iter().for_each(|arg| self.add_embedded(arg));
    }

    /// `--token=x`, `?key=x`, `Authorization: Bearer x` and `scheme://user:x@host`.
    fn add_embedded(&mut self, text: &str) {
        for (name, value) in text.split(['?', '&', ';']).filter_map(|part| part.split_once(['=', ':'])) {
            self.add_if_telling(name, value.rsplit(' ').next().unwrap_or(value));
        }
        let login = text.split_once("://").and_then(|(_, rest)| rest.rsplit_once('@'));
        if let Some((_, password)) = login.and_then(|(login, _)| login.split_once(':')) {
            self.add(password);
        }
    }

    fn add(&mut self, value: &str) {
        self.0.extend(value.lines().map(str::trim).filter(|line| line.len() >= 4).map(str::to_owned));
        // Longest first, so that one secret inside another leaves no remainder.
        self.0.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    }

    pub(crate) fn mask(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "***"))
    }
}

fn is_telling(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    TELLING_NAMES.iter().any(|word| name.contains(word))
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
