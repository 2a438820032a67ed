//! Lists the known clients.

use clap::ValueEnum;
use tool_guardian_engine::config::Mode;
use tool_guardian_surface::ToolLoading;

use self::Client::{
    ClaudeCode, ClaudeDesktop, Cline, Codex, Continue, Cursor, Gemini, LmStudio, Opencode, Vscode, Windsurf, Zed,
};

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub(crate) enum Client {
    ClaudeCode,
    Codex,
    ClaudeDesktop,
    Cursor,
    Opencode,
    Cline,
    Continue,
    Gemini,
    Vscode,
    // Servers can be imported from these, but the router cannot be installed in them.
    #[value(skip)]
    Windsurf,
    #[value(skip)]
    Zed,
    #[value(skip)]
    LmStudio,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Scope {
    User,
    /// The client's config for the current folder
    Project,
}

impl Client {
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        Self::value_variants().iter().copied().chain([Windsurf, Zed, LmStudio])
    }

    pub(crate) fn title(self) -> &'static str {
        match self {
            ClaudeCode => "Claude Code",
            Codex => "Codex",
            ClaudeDesktop => "Claude Desktop",
            Cursor => "Cursor",
            Opencode => "OpenCode",
            Cline => "Cline",
            Continue => "Continue",
            Gemini => "Gemini CLI",
            Vscode => "VS Code",
            Windsurf => "Windsurf",
            Zed => "Zed",
            LmStudio => "LM Studio",
        }
    }

    /// Returns the name that `--host` takes.
    pub(crate) fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
    }

    /// Returns the mode for servers that could not be measured.
    pub(super) fn usual_mode(self) -> Mode {
        if matches!(self, ClaudeCode | Codex) { Mode::Native } else { Mode::Router }
    }

    /// Returns the tokens of the client's own prompt and tools, as `reports/clients.md` has them. The editors were not
    /// measured.
    pub(crate) fn prompt_tokens(self, loading: ToolLoading) -> usize {
        match self {
            ClaudeCode if loading == ToolLoading::UpFront => 18_500,
            Opencode => 7_000,
            Cline => 4_500,
            Continue => 1_500,
            Gemini => 10_500,
            _ => loading.usual_prompt_tokens(),
        }
    }

    /// Returns whether the router can put a question to the user through this client.
    pub(super) fn has_elicitation(self) -> bool {
        matches!(self, ClaudeCode | Codex | Cursor | Vscode)
    }

    /// Returns whether one running client reads all of its files. If not, each belongs to a different edition.
    pub(crate) fn reads_files_together(self) -> bool {
        matches!(self, ClaudeCode | Continue | Opencode)
    }

    /// Returns whether the client finds a project's config from a folder below it, and starts the servers down there.
    pub(super) fn looks_in_parents(self) -> bool {
        matches!(self, ClaudeCode | Codex | Opencode)
    }
}
