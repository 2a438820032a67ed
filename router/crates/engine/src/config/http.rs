//! The settings of `start --http`.

use super::reader::{SettingsReader, TEXT};

/// This variable is kept from the servers that the router starts.
pub const TOKEN_VARIABLE: &str = "TOOL_GUARDIAN_HTTP_TOKEN";

#[derive(Clone, Default)]
pub struct HttpSettings {
    pub token: Option<String>,
    /// The web pages that may call, besides those on loopback.
    pub origins: Vec<String>,
    /// The names that the router may be addressed by, besides loopback's.
    pub hosts: Vec<String>,
}

impl HttpSettings {
    pub(super) fn resolve(reader: &mut SettingsReader) -> Self {
        let mut list = |variable: &str, key: &str| {
            let in_file = reader.list(key);
            let items =
                reader.variable(variable, &TEXT).map_or(in_file, |text| text.split(',').map(str::to_owned).collect());
            items.iter().map(|item| item.trim().trim_end_matches('/').to_ascii_lowercase()).collect()
        };
        let origins = list("TOOL_GUARDIAN_HTTP_ORIGINS", "httpOrigins");
        let hosts = list("TOOL_GUARDIAN_HTTP_HOSTS", "httpHosts");
        Self { token: reader.variable(TOKEN_VARIABLE, &TEXT), origins, hosts }
    }
}
