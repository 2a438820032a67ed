//! What particular clients do with a server's tools: whether they defer the definitions, and whether a script of theirs
//! makes the calls. A router on stdio has its client's variables and home.

use std::sync::OnceLock;

use tool_guardian_core::json::{Json, Object};
use tool_guardian_engine::config::{Environment, switch};
use tool_guardian_surface::ToolLoading;

use crate::setup::client_variables;

/// With this as `true` in a request's `_meta`, a caller asks for the server's result whole.
pub(crate) const WHOLE_RESULT_KEY: &str = "tool-guardian/whole";
/// Claude Code gives its hooks and the server the same id for a call.
pub(crate) const CLAUDE_CODE_CALL_ID_KEY: &str = "claudecode/toolUseId";

#[derive(Clone, Copy, Default)]
pub(crate) struct Habits {
    pub(crate) loading: ToolLoading,
    /// Whether the model reaches tools only from scripts.
    pub(crate) calls_from_scripts: bool,
}

/// The habits of the clients whose settings can change them.
pub(crate) struct KnownHabits {
    claude_code: ToolLoading,
    /// This comes from Codex's config file, which is read only if Codex connects.
    codex: OnceLock<ToolLoading>,
    opencode_has_scripts: bool,
}

impl KnownHabits {
    pub(crate) fn of(environment: &Environment) -> Self {
        let scripts = environment.filled("OPENCODE_EXPERIMENTAL_CODE_MODE");
        Self {
            claude_code: claude_code_loading(environment),
            codex: OnceLock::new(),
            opencode_has_scripts: scripts.or(environment.filled("OPENCODE_EXPERIMENTAL")).is_some_and(is_on),
        }
    }

    /// `name` is the one in `clientInfo`.
    pub(crate) fn of_client(&self, name: &str) -> Habits {
        let loading = match name {
            "claude-code" => self.claude_code,
            "codex-mcp-client" => *self.codex.get_or_init(|| codex_loading(&Environment::of_process())),
            _ => ToolLoading::UpFront,
        };
        Habits { loading, calls_from_scripts: name == "opencode" && self.opencode_has_scripts }
    }
}

/// With `auto`, Claude Code defers only once the definitions fill a share of its window.
pub(crate) fn claude_code_loading(environment: &Environment) -> ToolLoading {
    let is_off = environment.filled("CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS").is_some_and(is_on)
        || environment.filled("ENABLE_TOOL_SEARCH").is_some_and(|setting| !is_on(setting) && setting != "auto:0");
    if is_off { ToolLoading::UpFront } else { ToolLoading::ByName }
}

/// Codex defers for the models of its own catalogue, which has the default one.
pub(crate) fn codex_loading(environment: &Environment) -> ToolLoading {
    let model = client_variables::codex_model(environment);
    let is_own =
        |model: &str| model.starts_with("gpt-") && !model.starts_with("gpt-oss") || model.starts_with("codex-");
    if model.as_deref().is_none_or(is_own) { ToolLoading::BySearch } else { ToolLoading::UpFront }
}

/// Returns whether a request's `_meta` says that a program reads the result. Codex's ids show a call from a script.
pub(crate) fn is_from_program(meta: &Object) -> bool {
    meta.get(WHOLE_RESULT_KEY).is_some_and(Json::is_true)
        || meta.string("callId").is_some_and(|id| id.starts_with("exec-"))
}

fn is_on(value: &str) -> bool {
    switch(value) == Some(true)
}
