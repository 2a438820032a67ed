//! OAuth for remote servers. Only `login` involves a browser; serving uses and refreshes what that stored.
//!
//! A login reads the server's `challenge`, finds the authorization server (`discovery`, which applies the rules in
//! `resource`, `issuer` and `metadata`), chooses `scopes`, gets a client ID (`registration`), sends the user to the
//! `authorization` URL, waits for the `callback`, and trades the code for tokens (`exchange`).

mod authorization;
mod bearer;
mod callback;
mod challenge;
mod discovery;
mod exchange;
mod fetch;
mod issuer;
mod login;
mod metadata;
mod registration;
mod resource;
mod scopes;

pub use bearer::Bearer;
pub use challenge::Challenge;
pub use login::login;

/// Returns text from another party as one short line, fit for an error message.
fn excerpt(text: &str) -> String {
    tool_guardian_core::text::clip(&tool_guardian_core::text::one_line(text), 300).into_owned()
}

/// Returns the URL of another path at the same host.
fn with_path(url: &url::Url, path: &str) -> url::Url {
    let mut url = url.clone();
    url.set_path(path);
    url.set_query(None);
    url.set_fragment(None);
    url
}
