//! A selector is a pattern with which the user picks tools: `server`, `server.tool`, or either with `*` and `?`.

use globset::{Glob, GlobMatcher};

#[derive(Clone)]
pub struct Selector {
    typed: String,
    glob: Option<GlobMatcher>,
}

impl Selector {
    /// Takes a pattern that is not a valid glob for a plain name.
    pub fn new(typed: &str) -> Self {
        Self::checked(typed).unwrap_or_else(|_| Self { typed: typed.to_owned(), glob: None })
    }

    /// Refuses a pattern that is not a valid glob. In a policy, such a pattern would match nothing without a warning.
    pub fn checked(typed: &str) -> Result<Self, globset::Error> {
        let glob = if typed.contains(['*', '?', '[', '{']) { Some(Glob::new(typed)?.compile_matcher()) } else { None };
        Ok(Self { typed: typed.to_owned(), glob })
    }

    /// Returns the pattern that matches only this very name.
    pub fn escape(name: &str) -> String {
        globset::escape(name)
    }

    /// Returns the pattern as the user wrote it.
    pub fn typed(&self) -> &str {
        &self.typed
    }

    /// Works like [`Self::matches`], but also accepts the spelling `server_tool`.
    pub fn matches_in_policy(&self, server: &str, tool: &str) -> bool {
        self.matches(server, tool) || self.matches_name(&[server, "_", tool].concat())
    }

    /// Returns whether the pattern is the name of the server, or matches `server.tool`.
    pub fn matches(&self, server: &str, tool: &str) -> bool {
        self.typed == server || self.matches_name(&[server, ".", tool].concat())
    }

    /// Works like [`Self::matches_in_policy`], but also accepts the tool's bare name. It must not be used to allow
    /// anything, because a tool of that name on any other server would be allowed too.
    pub fn matches_loosely(&self, server: &str, tool: &str) -> bool {
        self.matches_name(tool) || self.matches_in_policy(server, tool)
    }

    /// Returns whether the pattern matches whatever tool the server may have, as `github` and `github.*` do.
    pub fn matches_whole_server(&self, server: &str) -> bool {
        // No tool has such a name, so only a pattern that leaves the name open matches both.
        ["\0", "\0\0"].iter().all(|any_tool| self.matches_in_policy(server, any_tool))
    }

    /// Returns a number that is greater, the more closely the pattern names one of the server's tools.
    pub fn closeness(&self, server: &str) -> usize {
        let is_one_tool = self.glob.is_none() && self.typed != server;
        if is_one_tool { usize::MAX } else { self.typed.chars().filter(|c| !"*?".contains(*c)).count() }
    }

    /// Returns whether the pattern is exactly the `server` of `server.tool`.
    pub fn is_server_of(&self, full_name: &str) -> bool {
        full_name.strip_prefix(&self.typed).is_some_and(|rest| rest.starts_with('.'))
    }

    pub fn matches_name(&self, name: &str) -> bool {
        self.typed == name || self.glob.as_ref().is_some_and(|glob| glob.is_match(name))
    }
}
