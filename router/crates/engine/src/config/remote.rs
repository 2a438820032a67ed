//! An entry of `mcpServers` that has a `url`.

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde_json::{Value, json};
use tool_guardian_core::masking::Secrets;
use url::Url;

use super::entry::{Entry, EntryMistake};
use super::reader::{scalar, texts};
use super::{Document, Environment, SecretCommand, sandbox, secret_command};
use crate::store::tokens::TokenFile;

pub(super) const URL_KEYS: [&str; 3] = ["url", "httpUrl", "serverUrl"];

#[derive(Clone, PartialEq)]
pub struct Remote {
    pub url: Url,
    pub headers: HeaderMap,
    /// The entry has these headers too, with what a program prints at each start.
    pub secret_headers: Vec<SecretCommand>,
    /// Whether the entry names the older HTTP+SSE transport.
    pub is_sse: bool,
    /// This is `None` where the entry turns OAuth off.
    pub oauth: Option<OAuth>,
    pub tokens: TokenFile,
    /// See [`super::Launch::rest_of_entry`].
    pub rest_of_entry: Value,
    pub secrets: Secrets,
    pub unset_variables: Vec<String>,
}

#[derive(Clone, Default, PartialEq)]
pub struct OAuth {
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    pub client_metadata_url: Option<String>,
    pub scopes: Vec<String>,
    pub redirect_uri: Option<String>,
    pub callback_port: Option<u16>,
    /// The user trusts this issuer, although its metadata comes from another origin.
    pub issuer: Option<String>,
}

impl Remote {
    pub fn has_authorization_header(&self) -> bool {
        let is_authorization = |command: &SecretCommand| command.name.eq_ignore_ascii_case("authorization");
        self.headers.contains_key("authorization") || self.secret_headers.iter().any(is_authorization)
    }
}

pub(super) fn resolve(
    name: &str,
    entry: Entry,
    document: &Document,
    environment: &Environment,
) -> Result<Remote, EntryMistake> {
    if sandbox::is_asked_for(entry) {
        return Err(EntryMistake::SandboxForRemote);
    }
    let Entry(fields) = entry;
    let mut expansion = entry.expansion();
    let mut expand = |text: &str| expansion.expand(text, &|name| environment.referred_to(name));
    let mut secrets = Secrets::default();

    let typed = URL_KEYS.iter().find_map(|key| fields.get(*key)?.as_str());
    let address = expand(typed.ok_or_else(|| EntryMistake::wrong_value("url", "a string"))?.trim());
    let (mut headers, secret_headers) = headers(entry, &mut expand, &mut secrets, (document, environment))?;
    for (name, variable) in entry.headers_from_variables() {
        if let Some(value) = environment.referred_to(variable).filter(|value| !value.trim().is_empty()) {
            add_header(&mut headers, name, value, &mut secrets)?;
        }
    }
    let typed_oauth = fields.get("oauth").unwrap_or(&Value::Null);
    let oauth = oauth(typed_oauth, &mut expand)?;
    if let Some(secret) = &oauth.client_secret {
        secrets.add_secret(secret);
    }

    let Some(url) = Url::parse(&address).ok().filter(|url| ["http", "https"].contains(&url.scheme())) else {
        return Err(match expansion.into_unset_variables().into_iter().next() {
            Some(variable) => EntryMistake::UrlNeedsVariable(variable),
            None => EntryMistake::wrong_value("url", "an address that starts with http:// or https://"),
        });
    };
    secrets.add_value("url", &address);
    secrets.add_value("url", url.as_str());
    // Errors name the origin, so a variable that only gives the host or the whole URL is not masked.
    let is_credential = |value: &str| !url.origin().ascii_serialization().contains(value) && value != url.as_str();
    for (name, value) in expansion.used.iter().filter(|(_, value)| is_credential(value)) {
        secrets.add_value(name, value);
    }
    let transport = ["type", "transport", "transportType"].iter().find_map(|key| fields.get(*key)?.as_str());
    let is_oauth_off = *typed_oauth == false || typed_oauth["enabled"] == false;
    Ok(Remote {
        is_sse: transport.is_some_and(|transport| transport.eq_ignore_ascii_case("sse")),
        tokens: TokenFile::of(&environment.data_dir(), (&document.path, name), &url, oauth.client_id.as_deref()),
        oauth: if is_oauth_off { None } else { Some(oauth) },
        rest_of_entry: json!([transport, typed_oauth, Vec::from_iter(secret_headers.iter().map(SecretCommand::words))]),
        secret_headers,
        url,
        headers,
        secrets: if environment.shows_secrets { Secrets::default() } else { secrets },
        unset_variables: expansion.into_unset_variables(),
    })
}

fn headers(
    Entry(fields): Entry,
    expand: &mut impl FnMut(&str) -> String,
    secrets: &mut Secrets,
    origin: (&Document, &Environment),
) -> Result<(HeaderMap, Vec<SecretCommand>), EntryMistake> {
    let (mut headers, mut commands) = (HeaderMap::new(), Vec::new());
    let typed = match ["headers", "http_headers"].iter().find_map(|key| fields.get(*key)) {
        None | Some(Value::Null) => return Ok((headers, commands)),
        Some(Value::Object(typed)) => typed,
        Some(_) => {
            let expected = r#"an object, such as {"Authorization": "Bearer ${KEY}"}"#;
            return Err(EntryMistake::wrong_value("headers", expected));
        }
    };
    for (name, value) in typed.iter().filter(|(_, value)| !value.is_null()) {
        match scalar(value) {
            Some(text) => add_header(&mut headers, name, &expand(&text), secrets)?,
            None => {
                HeaderName::try_from(name.trim()).map_err(|_| EntryMistake::HeaderName)?;
                commands.push(secret_command::resolve(("headers", name.trim()), value, expand, origin)?);
            }
        }
    }
    Ok((headers, commands))
}

fn add_header(headers: &mut HeaderMap, name: &str, value: &str, secrets: &mut Secrets) -> Result<(), EntryMistake> {
    let header = HeaderName::try_from(name.trim()).map_err(|_| EntryMistake::HeaderName)?;
    let not_one_line = |_| EntryMistake::HeaderValue { name: name.to_owned(), expected: "one line of text" };
    secrets.add_value(name, value.trim());
    headers.insert(header, HeaderValue::try_from(value.trim()).map_err(not_one_line)?);
    Ok(())
}

fn oauth(typed: &Value, expand: &mut impl FnMut(&str) -> String) -> Result<OAuth, EntryMistake> {
    let mut text = |keys: &[&str]| keys.iter().find_map(|key| scalar(typed.get(key)?)).map(|text| expand(&text));
    let port = text(&["callbackPort"]).map(|port| port.parse()).transpose();
    Ok(OAuth {
        client_id: text(&["clientId", "client_id"]),
        client_secret: text(&["clientSecret", "client_secret"]),
        client_metadata_url: text(&["clientMetadataUrl"]),
        issuer: text(&["issuer"]),
        redirect_uri: text(&["redirectUri", "redirect_uri"]),
        callback_port: port.map_err(|_| EntryMistake::wrong_value("oauth.callbackPort", "a port number"))?,
        scopes: ["scopes", "scope"].iter().find_map(|key| texts(typed.get(key)?)).unwrap_or_default(),
    })
}
