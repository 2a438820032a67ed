//! A pattern with which the user picks tools: `server`, `server.tool`, or either with `*` and `?`.

use globset::{GlobBuilder, GlobMatcher};

#[derive(Clone)]
pub(crate) struct Selector {
    typed: String,
    glob: Option<GlobMatcher>,
}

impl Selector {
    pub(crate) fn new(typed: &str) -> Self {
        let glob = typed.contains(['*', '?', '[', '{']).then(|| GlobBuilder::new(typed).build().ok()).flatten();
        Self { typed: typed.to_owned(), glob: glob.map(|glob| glob.compile_matcher()) }
    }

    pub(crate) fn matches(&self, server: &str, tool: &str) -> bool {
        self.typed == server || self.matches_name(&[server, ".", tool].concat())
    }

    /// A tool's bare name counts too.
    pub(crate) fn matches_loosely(&self, server: &str, tool: &str) -> bool {
        self.matches_name(tool) || self.matches(server, tool)
    }

    pub(crate) fn is_server_of(&self, full_name: &str) -> bool {
        full_name.strip_prefix(&self.typed).is_some_and(|rest| rest.starts_with('.'))
    }

    fn matches_name(&self, name: &str) -> bool {
        self.typed == name || self.glob.as_ref().is_some_and(|glob| glob.is_match(name))
    }
}
