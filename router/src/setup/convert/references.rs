//! Rewrites a text so that the router makes the same of it as its client does. Nothing here does I/O.
//!
//! Each client has a pattern for what it replaces. All other text is literal, and is escaped for the router.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::Context;
use crate::setup::client::Client;
use crate::setup::obstacle::Obstacle;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a fixed pattern")
}

static CLAUDE_CODE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\$\{(?<name>[A-Za-z_][A-Za-z0-9_]*)(?::-(?<default>[^}]*))?\}"));
static GEMINI: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\$(?:(?<bare>[A-Za-z_][A-Za-z0-9_]*)|\{(?<name>[^}]+?)(?::-(?<default>[^}]*))?\})"));
static OPENCODE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{(?<kind>env|file):(?<name>[^}]+)\}"));
static CONTINUE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$\{\{\s*(?<kind>\w+)\.(?<name>[^\s}]+)\s*\}\}"));
static EDITORS: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$\{(?:(?<kind>\w+):)?(?<name>[^{}]+)\}"));
static PERCENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"%[A-Za-z_][A-Za-z0-9_]*%"));
static BARE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$[A-Za-z_]"));

/// VS Code fills these in from the state of its window.
#[rustfmt::skip]
const WINDOW_VARIABLES: [&str; 11] = [
    "workspace", "file", "relativeFile", "lineNumber", "columnNumber", "selectedText", "cwd", "execPath",
    "execInstallFolder", "defaultBuildTask", "extensionInstallFolder",
];
/// Claude Code sets these for a server, or keeps them from it, and so does not see them as the router would.
const CLAUDE_CODES_OWN: [&str; 4] = ["CLAUDE", "OTEL_", "MCP_CLIENT_SECRET", "AI_AGENT"];
/// Claude Code takes these for empty in what it sends to a remote server.
#[rustfmt::skip]
const NEVER_SENT_BY_CLAUDE_CODE: [&str; 17] = [
    "ANTHROPIC_", "AWS_", "AZURE_", "GOOGLE_APPLICATION_", "ACTIONS_", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NPM_",
    "INPUT_NPM_", "NODE_AUTH_", "PYPI_", "TWINE_", "CARGO_REGISTR", "VAULT_TOKEN", "PIP_", "UV_",
];

/// Some clients expand a text differently by where it stands.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    CommandLine,
    Env,
    Url,
    Header,
    OAuth,
}

enum Piece {
    Literal(String),
    /// This is in the router's own form.
    Reference(String),
}

pub(super) struct Rewriter<'a> {
    context: &'a Context<'a>,
    pub(super) obstacles: Vec<Obstacle>,
    /// Whether a literal text has something like `$NAME`, which the router expands unless the entry forbids it.
    pub(super) has_bare_lookalike: bool,
}

impl<'a> Rewriter<'a> {
    pub(super) fn new(context: &'a Context<'a>) -> Self {
        Self { context, obstacles: Vec::new(), has_bare_lookalike: false }
    }

    pub(super) fn rewrite(&mut self, text: &str, place: Place) -> String {
        let Some(client) = self.context.source.client else { return text.to_owned() };
        let pattern: &Regex = match client {
            Client::ClaudeCode if place != Place::OAuth => &CLAUDE_CODE,
            Client::Gemini => &GEMINI,
            Client::Opencode => &OPENCODE,
            Client::Continue => &CONTINUE,
            Client::Cursor | Client::Cline | Client::Vscode | Client::Windsurf => &EDITORS,
            _ => return self.literal(text),
        };
        if is_ambiguous(client, text, place, self.context) {
            self.obstacles.push(Obstacle::AmbiguousText);
        }

        let mut rewritten = String::new();
        let mut literal = String::new();
        let mut done = 0;
        for found in pattern.captures_iter(text) {
            let whole = found.get_match();
            literal += &text[done..whole.start()];
            done = whole.end();
            match self.piece(client, &found, place) {
                Ok(Piece::Literal(value)) => literal += &value,
                Ok(Piece::Reference(reference)) => {
                    rewritten += &self.literal(&std::mem::take(&mut literal));
                    rewritten += &reference;
                }
                Err(obstacle) => {
                    self.obstacles.push(obstacle);
                    literal += whole.as_str();
                }
            }
        }
        rewritten + &self.literal(&(literal + &text[done..]))
    }

    /// Returns the text as the router must have it in order to leave it as it is.
    pub(super) fn literal(&mut self, text: &str) -> String {
        if self.context.source.client != Some(Client::Gemini) {
            self.has_bare_lookalike |= BARE.is_match(text) || PERCENT.is_match(text);
            return text.replace("${", "${$}{");
        }
        // Gemini CLI's entries need `$NAME` to be expanded, so each sign that must stay is escaped.
        let text = if BARE.is_match(text) || text.contains("${") { text.replace('$', "${$}") } else { text.to_owned() };
        if PERCENT.is_match(&text) { text.replace('%', "${%}") } else { text }
    }

    fn piece(&mut self, client: Client, found: &Captures, place: Place) -> Result<Piece, Obstacle> {
        let group = |name: &str| found.name(name).map(|part| part.as_str());
        let whole = &found[0];
        let name = group("name").or(group("bare")).unwrap_or_default();
        let default = group("default");
        // A default is a value, and may be secret.
        let unknown = || {
            Obstacle::UnknownReference(
                whole.split_once(":-").map_or(whole.to_owned(), |(start, _)| format!("{start}:-…}}")),
            )
        };
        if default.is_some_and(|default| default.contains(['{', '$'])) {
            return Err(unknown());
        }
        match (client, group("kind")) {
            (Client::ClaudeCode, _) => self.of_claude_code(whole, name, default, place),
            (Client::Gemini, _) => self.of_gemini(whole, name, default, place),
            (Client::Continue, Some("secrets")) | (Client::Vscode, Some("input")) => self.kept_by_client(client, name),
            (_, Some("env")) if !is_variable_name(name) => Err(unknown()),
            // OpenCode puts a value into its file's text, where a quote or a backslash would change it.
            (Client::Opencode, Some("env")) if self.value_has(name, &['"', '\\']) => {
                Err(Obstacle::SpecialVariable(name.to_owned()))
            }
            (Client::Opencode | Client::Vscode, Some("env")) => Ok(Piece::Reference(format!("${{{name}:-}}"))),
            (Client::Cursor | Client::Cline | Client::Windsurf, Some("env")) => Ok(Piece::Reference(whole.to_owned())),
            (Client::Cline, _) => Ok(Piece::Literal(whole.to_owned())),
            (
                _,
                Some("input" | "inputs" | "file" | "config" | "command" | "workspaceFolder" | "extensionInstallFolder"),
            ) => Err(unknown()),
            (Client::Cursor | Client::Vscode, None) => self.of_editor(whole, name).ok_or_else(unknown),
            _ => Ok(Piece::Literal(whole.to_owned())),
        }
    }

    fn of_claude_code(
        &mut self,
        whole: &str,
        name: &str,
        default: Option<&str>,
        place: Place,
    ) -> Result<Piece, Obstacle> {
        let starts_with_any = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.to_uppercase().starts_with(prefix));
        let is_sent = matches!(place, Place::Url | Place::Header);
        if name == "CLAUDE_PROJECT_DIR" {
            // Claude Code sets it only after it has expanded the entry.
            return Ok(Piece::Literal(default.unwrap_or(whole).to_owned()));
        }
        if starts_with_any(&CLAUDE_CODES_OWN) || is_sent && starts_with_any(&NEVER_SENT_BY_CLAUDE_CODE) {
            return Err(Obstacle::SpecialVariable(name.to_owned()));
        }
        Ok(Piece::Reference(match default {
            Some(default) => format!("${{{name}??{}}}", self.literal(default)),
            None => whole.to_owned(),
        }))
    }

    fn of_gemini(&mut self, whole: &str, name: &str, default: Option<&str>, place: Place) -> Result<Piece, Obstacle> {
        // Gemini CLI expands variables and headers a second time, and then drops what is not set.
        let is_expanded_twice = matches!(place, Place::Env | Place::Header);
        if !is_variable_name(name) {
            return match (is_expanded_twice, default) {
                (false, None) => Ok(Piece::Literal(whole.to_owned())),
                (true, None) if !name.contains(['-', '+', '{']) => Ok(Piece::Literal(String::new())),
                _ => Err(Obstacle::AmbiguousText),
            };
        }
        // Gemini CLI would cut this out of what is likely a password, and the router's entry would repeat it.
        if is_expanded_twice
            && !whole.starts_with("${")
            && name != name.to_uppercase()
            && self.context.environment.get(name).is_none()
        {
            return Err(Obstacle::AmbiguousText);
        }
        // The value reaches the router in a variable, which is expanded twice.
        if !is_expanded_twice && self.value_has(name, &['$']) {
            return Err(Obstacle::SpecialVariable(name.to_owned()));
        }
        Ok(Piece::Reference(match default {
            None if !is_expanded_twice => whole.to_owned(),
            _ => format!("${{{name}:-{}}}", self.literal(default.unwrap_or_default())),
        }))
    }

    /// Returns `None` for a name that only the editor can fill in.
    fn of_editor(&self, whole: &str, name: &str) -> Option<Piece> {
        let project = self.context.source.project.as_deref();
        Some(Piece::Literal(match name {
            "userHome" => self.context.environment.home().to_string_lossy().into_owned(),
            "pathSeparator" | "/" => std::path::MAIN_SEPARATOR.to_string(),
            "workspaceFolder" | "workspaceRoot" => project?.to_string_lossy().into_owned(),
            "workspaceFolderBasename" => project?.file_name()?.to_string_lossy().into_owned(),
            _ if WINDOW_VARIABLES.iter().any(|known| name.starts_with(known)) => return None,
            _ => whole.to_owned(),
        }))
    }

    /// VS Code asks the user for an input, which is no variable. Continue looks a secret up among the variables.
    fn kept_by_client(&mut self, client: Client, name: &str) -> Result<Piece, Obstacle> {
        let variable = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let environment = self.context.environment;
        let is_known = match client {
            Client::Continue if variable == name => environment.filled(&variable).is_some(),
            _ => environment.of_dotenv().contains_key(&variable),
        };
        let reference = Piece::Reference(format!("${{{variable}}}"));
        if !is_known {
            self.obstacles.push(Obstacle::ValueKeptByClient { name: name.to_owned(), variable });
        }
        Ok(reference)
    }

    fn value_has(&self, variable: &str, signs: &[char]) -> bool {
        self.context.environment.get(variable).is_some_and(|value| value.contains(signs))
    }
}

/// Returns whether what the client makes of the text depends on more than its pattern shows.
fn is_ambiguous(client: Client, text: &str, place: Place, context: &Context) -> bool {
    match client {
        Client::Gemini if matches!(place, Place::Env | Place::Header) => {
            text.contains("\\$") || text.contains("$$") || cfg!(windows) && PERCENT.is_match(text)
        }
        // Continue's releases differ in what they make of a reference in a JSON file.
        Client::Continue => context.source.path.extension().is_some_and(|own| own == "json") && text.contains("${"),
        _ => false,
    }
}

fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
