//! A throw-away home in which the placeholders of `tests/released` have values. Its README lists them.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use tool_guardian_clients::Sandbox;
use tool_guardian_clients::loopback::Server;

use crate::context::BINARY;

pub struct ReleasedHome {
    pub sandbox: Sandbox,
    pub mock: Server,
    placeholders: Vec<(String, String)>,
}

/// Returns the path of a file in `tests/released`.
pub fn fixture_path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released").join(relative)
}

pub fn read_fixture<T: DeserializeOwned>(relative: &str) -> T {
    let text = std::fs::read_to_string(fixture_path(relative)).unwrap();
    serde_json::from_str(&text).unwrap_or_else(|error| panic!("{relative}: {error}"))
}

/// Restates how the release names things: by the first hex digits of a text's SHA-256.
pub fn digest(text: impl AsRef<[u8]>, digits: usize) -> String {
    let hex: String = Sha256::digest(text).iter().map(|byte| format!("{byte:02x}")).collect();
    hex[..digits].to_owned()
}

/// Returns the files at any depth below `folder`, relative to it and sorted.
pub fn files_below(folder: &Path) -> Vec<String> {
    let mut files = Vec::new();
    let mut folders = vec![folder.to_owned()];
    while let Some(next) = folders.pop() {
        for entry in std::fs::read_dir(next).unwrap() {
            let path = entry.unwrap().path();
            if path.is_dir() {
                folders.push(path);
            } else {
                files.push(path.strip_prefix(folder).unwrap().to_str().unwrap().to_owned());
            }
        }
    }
    files.sort();
    files
}

/// Runs a `login` command, follows its address as a browser would, and returns its exit code.
pub fn log_in(command: &mut Command) -> i32 {
    let mut login = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut lines = BufReader::new(login.stdout.take().unwrap()).lines().map(Result::unwrap);
    if let Some(address) = lines.find(|line| line.starts_with("http://127.0.0.1:")) {
        // Loading the system's certificates would take longer than the login.
        let browser = reqwest::blocking::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        browser.get(address).send().unwrap();
    }
    login.wait().unwrap().code().unwrap()
}

impl ReleasedHome {
    /// Makes a home that holds only `bin/stub-server`, a link to the binary.
    pub fn empty(mock: Server) -> Self {
        // The router resolves links before it takes the digest of a path.
        let sandbox = Sandbox::new_in(&std::env::temp_dir().canonicalize().unwrap()).unwrap();
        std::fs::create_dir(sandbox.path("bin")).unwrap();
        std::os::unix::fs::symlink(BINARY, sandbox.path("bin/stub-server")).unwrap();
        let mut home = Self { sandbox, mock, placeholders: Vec::new() };
        home.define("@HOME@", home.sandbox.home().display().to_string());
        home.define("@ORIGIN@", home.mock.origin.clone());
        home.define("@BINARY@", BINARY.to_owned());
        home
    }

    pub fn define(&mut self, placeholder: &str, value: String) {
        self.placeholders.push((placeholder.to_owned(), value));
    }

    /// Returns `text` with each placeholder replaced by its value.
    pub fn fill(&self, text: &str) -> String {
        let mut filled = text.to_owned();
        for (placeholder, value) in &self.placeholders {
            filled = filled.replace(placeholder, value);
        }
        filled
    }

    /// Returns the path of a file in the home. `relative` may hold placeholders.
    pub fn path(&self, relative: &str) -> PathBuf {
        self.sandbox.path(&self.fill(relative))
    }

    pub fn read(&self, relative: &str) -> String {
        std::fs::read_to_string(self.path(relative)).unwrap_or_else(|error| panic!("{relative}: {error}"))
    }

    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) {
        self.sandbox.write(&self.fill(relative), content).unwrap();
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.sandbox.command(program);
        command.env("PATH", self.path("bin"));
        // If a setting were ignored and a public default used in its place, that request would end at the mock too.
        command.env("HTTPS_PROXY", &self.mock.origin);
        // No test needs TLS, and a debug build is slow to read all of the system's certificates.
        command.env("SSL_CERT_FILE", fixture_path("certificate.pem"));
        command
    }
}
