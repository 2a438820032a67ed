//! Guesses what a sandbox has denied a server that failed, and which line in its entry would allow it.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tool_guardian_core::text;

use super::complaints::{self, Complaint};
use super::real_paths::real;
use super::{HTTPS_PORT, Reach, SYSTEM_FOLDERS};
use crate::config::Network;

const MOST_CHARS: usize = 16 * 1024;
const SIGNS_OF_PROJECT: [&str; 5] = ["package.json", "pyproject.toml", "requirements.txt", ".venv", ".git"];

/// This is a guess, and comes from the server's words. So it is shown as a guess, and never acted on.
#[derive(Clone, Debug, PartialEq)]
pub struct Denial {
    /// This follows "its sandbox probably denied it".
    pub what: String,
    pub fix: String,
}

impl Denial {
    fn with_line(what: &str, key: &str, value: &Value) -> Self {
        Self {
            what: text::one_line(what),
            fix: format!(r#"if it should have that, put "{key}": {value} in its sandbox"#),
        }
    }
}

impl Reach {
    /// Returns a denial for the first path in the server's `args` or `env` that exists, and that it cannot read.
    pub fn denial_of_named_path(&self) -> Option<Denial> {
        self.named_paths().find_map(|path| self.denial_of_reading(&path))
    }

    pub(crate) fn denial_at_exit(&self, stderr: &str) -> Option<Denial> {
        self.denial_in_error(stderr, "")
            .or_else(|| self.denial_of_variable(stderr))
            .or_else(|| self.denial_of_named_path())
    }

    /// Returns the first complaint in a server's words that the sandbox would explain.
    pub(crate) fn denial_in_error(&self, said: &str, arguments: &str) -> Option<Denial> {
        let (said, cwd) = (text::prefix(said, MOST_CHARS), &self.places.cwd);
        complaints::in_text(said).into_iter().find_map(|complaint| match complaint {
            Complaint::Listening => (self.sandbox.network != Network::All)
                .then(|| Denial::with_line("the right to listen for connections", "network", &json!(true))),
            Complaint::Network => {
                let texts = [said, text::prefix(arguments, MOST_CHARS)]
                    .into_iter()
                    .chain(self.named.iter().map(String::as_str));
                self.denial_of_network(texts.filter_map(complaints::port_in).next())
            }
            Complaint::Denied { path, is_write: true } => self.denial_of_writing(&cwd.join(path)),
            Complaint::Denied { path, is_write: false } => {
                let path = cwd.join(path);
                // What is missing or readable was to be written, unless it is the program that is speaking.
                let is_for_writing = !path.exists() || path.is_file() && self.is_listed(&path) && !is_in_bin(&path);
                if is_for_writing { self.denial_of_writing(&path) } else { self.denial_of_reading(&path) }
            }
            Complaint::DeniedUnnamed => {
                let mut files =
                    self.named_paths().filter(|path| path.extension().is_some() && *path != self.places.main_file);
                files.find_map(|path| self.denial_of_writing(&path))
            }
            Complaint::MissingCode => {
                let folder = self.places.main_file.parent().filter(|_| !is_in_bin(&self.places.main_file));
                let places = [self.project_of(&self.places.main_file), folder, Some(cwd)];
                places.into_iter().flatten().find_map(|folder| self.denial_of_reading(folder))
            }
            Complaint::Named(path) => self.denial_of_reading(&cwd.join(path)),
        })
    }

    fn named_paths(&self) -> impl Iterator<Item = PathBuf> {
        self.named.iter().map(|value| self.places.cwd.join(value))
    }

    /// A server that needs one file of its own project will need the next too, so the whole project is suggested.
    fn denial_of_reading(&self, path: &Path) -> Option<Denial> {
        if !path.exists() || self.plan.can_read(path) {
            return None;
        }
        let is_named = |project: &&Path| {
            self.named_paths()
                .chain([self.places.main_file.clone()])
                .any(|named| real(&named).starts_with(real(project)))
        };
        let is_code = |project: &&Path| SIGNS_OF_PROJECT.iter().any(|sign| path.starts_with(project.join(sign)));
        let project = self.project_of(path).filter(|project| is_named(project) || is_code(project));
        Some(self.denial_of_path(path, project.unwrap_or(path), "read"))
    }

    /// A new file needs its folder. So does one that is replaced through a temporary file.
    fn denial_of_writing(&self, path: &Path) -> Option<Denial> {
        let folder = path.ancestors().find(|part| part.is_dir())?;
        let is_of_system = folder.parent().is_none() || SYSTEM_FOLDERS.iter().any(|system| folder.starts_with(system));
        let is_likely = self.is_listed(folder) || !is_of_system;
        let repository = folder.ancestors().find(|part| part.ends_with(".git")).and_then(Path::parent);
        (is_likely && !self.plan.can_write(path))
            .then(|| self.denial_of_path(path, repository.unwrap_or(folder), "write"))
    }

    /// `list` is `read` or `write`.
    fn denial_of_path(&self, path: &Path, wanted: &Path, list: &str) -> Denial {
        let [path, wanted] = [path, wanted].map(|path| path.components().collect::<PathBuf>());
        let what = text::one_line(&format!("the right to {list} {}", path.display()));
        let mut listed = if list == "write" { self.sandbox.write.clone() } else { self.sandbox.read.clone() };
        let holds = |outer: &PathBuf, inner: &Path| real(inner).starts_with(real(outer));
        if self.sandbox.protected.iter().any(|own| holds(own, &path)) {
            Denial { what, fix: "move it out of the router's own files, which no sandbox opens".to_owned() }
        } else if listed.iter().any(|known| holds(known, &wanted)) {
            Denial { what, fix: "use a folder below that one, or move the router's own files out of it".to_owned() }
        } else {
            listed.retain(|known| !holds(&wanted, known));
            listed.push(wanted);
            Denial::with_line(&what, list, &listed.iter().map(|path| path.to_string_lossy()).collect())
        }
    }

    /// The user's home is never taken for a project.
    fn project_of<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        let mut folders = path.ancestors().take_while(|folder| !self.sandbox.users_home.starts_with(folder));
        folders.find(|folder| SIGNS_OF_PROJECT.iter().any(|sign| folder.join(sign).exists()))
    }

    fn denial_of_network(&self, port: Option<u16>) -> Option<Denial> {
        let mut ports = match &self.sandbox.network {
            Network::All => return None,
            Network::Ports(ports) => ports.clone(),
            Network::None => Vec::new(),
        };
        let what = port.map_or_else(|| "the network".to_owned(), |port| format!("a connection to port {port}"));
        let port = Some(port.unwrap_or(HTTPS_PORT)).filter(|port| !ports.contains(port))?;
        ports.push(port);
        Some(Denial::with_line(&what, "network", &json!(ports)))
    }

    fn denial_of_variable(&self, said: &str) -> Option<Denial> {
        let mut words = said.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| word.len() > 3);
        let name = words.find(|word| self.withheld_variables.iter().any(|withheld| withheld == word))?;
        Some(Denial {
            what: format!("the variable {name}"),
            fix: format!(r#"add "env_vars": ["{name}"] to its entry"#),
        })
    }
}

fn is_in_bin(path: &Path) -> bool {
    path.parent().is_some_and(|folder| folder.ends_with("bin") || folder.ends_with("shims"))
}
