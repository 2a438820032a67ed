//! Lists the keys that are understood in each client's entries. Any other key keeps an entry in its client.

use serde_json::{Value, json};
use tool_guardian_engine::config::is_comment_key;

use crate::setup::client::Client::{
    self, ClaudeCode, ClaudeDesktop, Cline, Codex, Continue, Cursor, Gemini, LmStudio, Opencode, Vscode, Windsurf, Zed,
};
use crate::setup::values;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Meaning {
    Command,
    Args,
    Env,
    Cwd,
    Url,
    Transport,
    Headers,
    /// The text follows `Bearer` in the `Authorization` header.
    BearerToken,
    BearerTokenVariable,
    /// The router's entry has the same key, with the same meaning.
    Same,
    /// It is a part of the router's `oauth`, with this name.
    OAuth(&'static str),
    /// The members of this object count as keys of the entry, under its name and a dot.
    Block,
    /// The members of this object count as keys of the entry itself.
    Wrapper,
    IncludeTools,
    ExcludeTools,
    CallTimeout(Unit),
    StartTimeout(Unit),
    /// One limit holds for the start and for each call.
    BothTimeouts(Unit),
    Disabled,
    Enabled,
    /// VS Code's sandbox, whose keys are converted together.
    Sandbox,
    /// The guards read it.
    Rule,
    /// It says nothing about how the server runs.
    Label,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Unit {
    Seconds,
    Milliseconds,
}

use Meaning::{
    Args, BearerToken, BearerTokenVariable, Block, BothTimeouts, CallTimeout, Command, Cwd, Disabled, Enabled, Env,
    ExcludeTools, Headers, IncludeTools, Label, OAuth, Rule, Same, Sandbox, StartTimeout, Transport, Url, Wrapper,
};
use Unit::{Milliseconds, Seconds};

/// `client` is `None` for a file in the router's own form. A key inside a [`Meaning::Block`] is `block.key`.
pub(super) fn meaning(client: Option<Client>, key: &str, value: &Value) -> Option<Meaning> {
    let own = match client {
        Some(client) => of_client(client, key, value),
        None => of_router(key, value),
    };
    own.or_else(|| of_all(key, value))
}

fn of_client(client: Client, key: &str, value: &Value) -> Option<Meaning> {
    Some(match (client, key) {
        (ClaudeCode | Gemini | Opencode | Codex | Vscode | Zed, "oauth") if value.is_object() => Block,
        (Opencode, "oauth") if *value == false => Same,
        (Codex | Cursor | Opencode | Cline | Continue | Gemini | Vscode, "cwd") => Cwd,
        (Opencode, "environment") => Env,
        // These clients pass over these keys, so their servers run without them.
        (Opencode, "env") | (Codex | Continue, "headers") => return None,
        (_, "env") => Env,
        (_, "headers") => Headers,
        (Cursor | Windsurf | LmStudio | ClaudeDesktop | Gemini, "includeTools") => IncludeTools,
        (Cursor | Windsurf | LmStudio | ClaudeDesktop | Gemini, "excludeTools") => ExcludeTools,
        (Cursor | Windsurf | LmStudio, "disabledTools") => ExcludeTools,

        (ClaudeCode | LmStudio, "timeout") => CallTimeout(Milliseconds),
        (ClaudeCode, "toolPermissions") => Rule,

        (Codex, "env_vars") if values::items(value).iter().all(is_local_variable) => Same,
        (Codex, "env_http_headers") => Same,
        (Codex, "http_headers") => Headers,
        (Codex, "bearer_token_env_var") => BearerTokenVariable,
        (Codex, "scopes") => OAuth("scopes"),
        (Codex, "oauth.callback_url") => OAuth("redirectUri"),
        (Codex, "enabled_tools") => IncludeTools,
        (Codex, "disabled_tools") => ExcludeTools,
        (Codex, "tool_timeout_sec") => CallTimeout(Seconds),
        (Codex, "startup_timeout_sec") => StartTimeout(Seconds),
        (Codex, "startup_timeout_ms") => StartTimeout(Milliseconds),
        (Codex, "default_tools_approval_mode") => Rule,
        (Codex, "tools") if values::members(value).all(|(_, table)| is_approval_table(table)) => Rule,
        (Codex, "required" | "supports_parallel_tool_calls") if *value == false => Label,
        (Codex, "environment_id") if value == "local" => Label,

        (Gemini, "httpUrl") | (Windsurf, "serverUrl") => Url,
        (Gemini | Opencode, "timeout") | (Continue, "connectionTimeout") => BothTimeouts(Milliseconds),
        (Gemini, "trust") => Rule,

        (Cline, "transport") if value.is_object() => Wrapper,
        (Cline, "transportType") => Transport,
        (Cline, "timeout") => BothTimeouts(Seconds),
        (Cline, "oauthClient") => Block,
        (Cline, "oauth") => Rule,

        (Continue, "apiKey") => BearerToken,
        (Continue, "requestOptions") => Block,
        (Continue, "requestOptions.headers") => Headers,
        (Continue, "faviconUrl") | (Vscode, "gallery" | "version") | (Zed, "source") => Label,

        (Zed, "command") if value.is_object() => Wrapper,
        (Zed, "path") => Command,
        (Zed, "timeout") => CallTimeout(Seconds),
        (Zed, "settings") if *value == json!({}) => Label,
        (Zed, "remote") if *value == false => Label,
        (Vscode, "sandboxEnabled") if value.is_boolean() => Sandbox,
        (Vscode, "sandbox") => Sandbox,
        _ => return None,
    })
}

fn of_router(key: &str, value: &Value) -> Option<Meaning> {
    Some(match key {
        "cwd" => Cwd,
        "httpUrl" | "serverUrl" => Url,
        "env" => Env,
        "headers" | "http_headers" => Headers,
        "transport" | "transportType" if value.is_string() => Transport,
        "includeTools" | "enabled_tools" => IncludeTools,
        "excludeTools" | "disabled_tools" | "disabledTools" => ExcludeTools,
        "oauth" | "askTools" | "hints" | "lazy" | "validateArgs" | "bareVariables" | "inheritEnv" | "projectFolder"
        | "env_vars" | "env_http_headers" | "timeout" | "idleTimeout" | "sandbox" | "fixedArgs" => Same,
        "callTimeout" | "call_timeout" | "tool_timeout_sec" => CallTimeout(Seconds),
        "startTimeout" | "start_timeout" | "startup_timeout_sec" => StartTimeout(Seconds),
        _ => return None,
    })
}

/// Entries are copied from one client to another, so every client's have these.
fn of_all(key: &str, value: &Value) -> Option<Meaning> {
    Some(match key {
        "command" => Command,
        "args" => Args,
        "url" => Url,
        "type" => Transport,
        "description" => Same,
        "disabled" => Disabled,
        "enabled" => Enabled,
        "autoApprove" | "alwaysAllow" => Rule,
        "name" | "$schema" => Label,
        "env" | "headers" | "disabledTools" | "excludeTools" if values::is_empty_container(value) => Label,
        "oauth.clientId" | "oauth.client_id" | "oauthClient.clientId" => OAuth("clientId"),
        "oauth.clientSecret" | "oauth.client_secret" | "oauthClient.clientSecret" => OAuth("clientSecret"),
        "oauth.scopes" | "oauth.scope" => OAuth("scopes"),
        "oauth.redirectUri" | "oauth.redirect_uri" => OAuth("redirectUri"),
        "oauth.callbackPort" | "oauth.callback_port" => OAuth("callbackPort"),
        "oauth.enabled" => OAuth("enabled"),
        _ if is_comment_key(key) => Label,
        _ => return None,
    })
}

/// Codex can also take a variable from another machine.
fn is_local_variable(item: &Value) -> bool {
    item.is_string() || values::members(item).all(|(key, value)| key == "name" || key == "source" && value == "local")
}

fn is_approval_table(table: &Value) -> bool {
    values::members(table).all(|(key, _)| key == "approval_mode" || key == "enabled")
}
