//! An entry with a `url`.

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde_json::{Map, Value};
use url::Url;

use super::environment::Environment;
use super::expand::Expansion;
use super::secrets::Secrets;
use super::sources::{scalar, texts};
use crate::store::tokens::TokenFile;

pub(super) const URL_KEYS: [&str; 3] = ["url", "httpUrl", "serverUrl"];

#[derive(Clone, PartialEq)]
pub(crate) struct Remote {
    pub(crate) url: Url,
    pub(crate) headers: HeaderMap,
    /// The entry names the older HTTP+SSE transport.
    pub(crate) is_sse: bool,
    /// `None` where the entry turns it off.
    pub(crate) oauth: Option<OAuth>,
    pub(crate) tokens: TokenFile,
    pub(crate) secrets: Secrets,
    pub(crate) unset_variables: Vec<String>,
}

#[derive(Clone, PartialEq)]
pub(crate) struct OAuth {
    pub(crate) client_id: Option<String>,
    pub(crate) client_secret: Option<String>,
    pub(crate) client_metadata_url: Option<String>,
    pub(crate) scopes: Vec<String>,
    pub(crate) redirect_uri: Option<String>,
    pub(crate) callback_port: Option<u16>,
}

/// No error repeats a value, which may be secret.
pub(super) fn resolve(
    fields: &Map<String, Value>,
    mut expansion: Expansion,
    environment: &Environment,
) -> Result<Remote, String> {
    let mut expand = |text: &str| expansion.expand(text, &|name| environment.get(name));
    let typed = URL_KEYS.iter().find_map(|key| fields.get(*key)?.as_str()).ok_or(r#""url" must be a string"#)?;
    let address = expand(typed.trim());

    let (mut headers, mut secrets) = (HeaderMap::new(), Secrets::default());
    if let Some(given) =
        ["headers", "http_headers"].iter().find_map(|key| fields.get(*key)).filter(|given| !given.is_null())
    {
        let given =
            given.as_object().ok_or(r#""headers" must be an object, such as {"Authorization": "Bearer ${KEY}"}"#)?;
        for (name, value) in given.iter().filter(|(_, value)| !value.is_null()) {
            let header = HeaderName::try_from(name.trim())
                .map_err(|_| "a header's name has characters that HTTP does not allow")?;
            let value = expand(&scalar(value).ok_or_else(|| format!("the header {name} must be a string"))?);
            secrets.add_header(name, value.trim());
            headers.insert(
                header,
                HeaderValue::try_from(value.trim())
                    .map_err(|_| format!("the header {name} must be one line of text"))?,
            );
        }
    }

    let given = fields.get("oauth").unwrap_or(&Value::Null);
    let mut text = |keys: &[&str]| keys.iter().find_map(|key| scalar(given.get(key)?)).map(|text| expand(&text));
    let oauth = OAuth {
        client_id: text(&["clientId", "client_id"]),
        client_secret: text(&["clientSecret", "client_secret"]),
        client_metadata_url: text(&["clientMetadataUrl"]),
        redirect_uri: text(&["redirectUri", "redirect_uri"]),
        callback_port: text(&["callbackPort"])
            .map(|port| port.parse())
            .transpose()
            .map_err(|_| r#""oauth.callbackPort" must be a port number"#)?,
        scopes: ["scopes", "scope"].iter().find_map(|key| texts(given.get(key)?)).unwrap_or_default(),
    };
    oauth.client_secret.iter().for_each(|secret| secrets.add_configured("secret", secret));

    expansion.unknown.sort();
    expansion.unknown.dedup();
    let url = Url::parse(&address).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    let url = url.ok_or_else(|| match expansion.unknown.first() {
        Some(variable) => format!(r#""url" is no address while {variable} is not set"#),
        None => r#""url" must be an address that starts with http:// or https://"#.to_owned(),
    })?;
    secrets.add_arguments(&[address]);
    let is_credential = |value: &str| !url.origin().ascii_serialization().contains(value) && value != url.as_str();
    expansion
        .used
        .iter()
        .filter(|(_, value)| is_credential(value))
        .for_each(|(name, value)| secrets.add_configured(name, value));
    let kind = ["type", "transport", "transportType"].iter().find_map(|key| fields.get(*key)?.as_str());
    Ok(Remote {
        is_sse: kind.is_some_and(|kind| kind.eq_ignore_ascii_case("sse")),
        oauth: (*given != false && given["enabled"] != false).then_some(oauth),
        tokens: TokenFile::of(&environment.data_dir(), &url),
        url,
        headers,
        secrets,
        unset_variables: expansion.unknown,
    })
}
