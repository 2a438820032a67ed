//! The lists that a server may offer besides its tools, and their names in the protocol.

use tool_guardian_core::catalogue::Traits;

#[derive(Clone, Copy, Eq, Hash, PartialEq)]
pub(crate) enum Kind {
    Resource,
    Template,
    Prompt,
}

impl Kind {
    pub(crate) const ALL: [Self; 3] = [Self::Resource, Self::Template, Self::Prompt];

    pub(crate) fn listed_by(method: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.list_method() == method)
    }

    pub(crate) fn is_offered(self, traits: Traits) -> bool {
        if self == Self::Prompt { traits.prompts } else { traits.resources }
    }

    pub(crate) fn list_method(self) -> &'static str {
        match self {
            Self::Resource => "resources/list",
            Self::Template => "resources/templates/list",
            Self::Prompt => "prompts/list",
        }
    }

    /// Returns the member of a result that holds the list.
    pub(crate) fn list_key(self) -> &'static str {
        match self {
            Self::Resource => "resources",
            Self::Template => "resourceTemplates",
            Self::Prompt => "prompts",
        }
    }

    /// Returns the member of an item that names it.
    pub(crate) fn name_key(self) -> &'static str {
        match self {
            Self::Resource => "uri",
            Self::Template => "uriTemplate",
            Self::Prompt => "name",
        }
    }
}
