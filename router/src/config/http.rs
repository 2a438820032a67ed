//! The settings of `start --http`.

use super::sources::{Sources, TEXT};

/// Kept from the servers that the router starts.
pub(crate) const TOKEN_VARIABLE: &str = "TOOL_GUARDIAN_HTTP_TOKEN";

#[derive(Clone, Default)]
pub(crate) struct HttpSettings {
    pub(crate) token: Option<String>,
    /// The web pages that may call, besides those on loopback.
    pub(crate) origins: Vec<String>,
    /// The names that the router may be addressed by, besides loopback's.
    pub(crate) hosts: Vec<String>,
}

impl HttpSettings {
    pub(super) fn resolve(from: &mut Sources) -> Self {
        let mut list = |variable: &str, key: &str| {
            let in_file = from.list(key);
            let items =
                from.variable(variable, &TEXT).map_or(in_file, |text| text.split(',').map(str::to_owned).collect());
            items.iter().map(|item| item.trim().trim_end_matches('/').to_ascii_lowercase()).collect()
        };
        let (origins, hosts) =
            (list("TOOL_GUARDIAN_HTTP_ORIGINS", "httpOrigins"), list("TOOL_GUARDIAN_HTTP_HOSTS", "httpHosts"));
        Self { token: from.variable(TOKEN_VARIABLE, &TEXT), origins, hosts }
    }
}
