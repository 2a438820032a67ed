//! A pattern with which the user picks tools: `server`, `server.tool`, or either with `*` and `?`.

use globset::{Glob, GlobMatcher};

#[derive(Clone)]
pub(crate) struct Selector {
    typed: String,
    glob: Option<GlobMatcher>,
}

impl Selector {
    pub(crate) fn new(typed: &str) -> Self {
        Self::checked(typed).unwrap_or_else(|_| Self { typed: typed.to_owned(), glob: None })
    }

    /// For a policy, where a pattern that cannot be read must not pass for a name.
    pub(crate) fn checked(typed: &str) -> Result<Self, globset::Error> {
        let glob = typed.contains(['*', '?', '[', '{']).then(|| Glob::new(typed)).transpose()?;
        Ok(Self { typed: typed.to_owned(), glob: glob.map(|glob| glob.compile_matcher()) })
    }

    pub(crate) fn typed(&self) -> &str {
        &self.typed
    }

    /// `server_tool` counts too.
    pub(crate) fn matches_in_policy(&self, server: &str, tool: &str) -> bool {
        self.matches(server, tool) || self.matches_name(&[server, "_", tool].concat())
    }

    pub(crate) fn matches(&self, server: &str, tool: &str) -> bool {
        self.typed == server || self.matches_name(&[server, ".", tool].concat())
    }

    /// A tool's bare name counts too. Not for permissions, where too wide a reading is unsafe.
    pub(crate) fn matches_loosely(&self, server: &str, tool: &str) -> bool {
        self.matches_name(tool) || self.matches_in_policy(server, tool)
    }

    pub(crate) fn is_server_of(&self, full_name: &str) -> bool {
        full_name.strip_prefix(&self.typed).is_some_and(|rest| rest.starts_with('.'))
    }

    pub(crate) fn matches_name(&self, name: &str) -> bool {
        self.typed == name || self.glob.as_ref().is_some_and(|glob| glob.is_match(name))
    }
}
