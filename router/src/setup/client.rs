//! The clients that are known, and where each keeps its servers.

use std::path::PathBuf;

use clap::ValueEnum;

use tool_guardian_engine::config::{Environment, Mode};
use tool_guardian_engine::store::files::children;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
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
    // These are imported from, and not installed in.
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
    /// The current folder's
    Project,
}

use Client::{
    ClaudeCode, ClaudeDesktop, Cline, Codex, Continue, Cursor, Gemini, LmStudio, Opencode, Vscode, Windsurf, Zed,
};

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

    /// As `--host` takes it.
    pub(crate) fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
    }

    pub(crate) fn default_mode(self) -> Mode {
        match self {
            Codex => Mode::Native,
            ClaudeCode => Mode::Compact,
            _ => Mode::Router,
        }
    }

    /// Whether one running client reads all of its files together. For the others they are of different editions.
    pub(crate) fn joins_files(self) -> bool {
        matches!(self, ClaudeCode | Continue | Opencode)
    }

    /// The first is the one to create.
    pub(crate) fn files(self, scope: Scope, environment: &Environment) -> Vec<PathBuf> {
        let in_project = |names: &[&str]| names.iter().map(|name| environment.absolute(name)).collect::<Vec<_>>();
        match (scope, self) {
            (Scope::User, _) => self.user_files(environment),
            (_, ClaudeCode) => in_project(&[".mcp.json"]),
            (_, Codex) => in_project(&[".codex/config.toml"]),
            (_, Cursor) => in_project(&[".cursor/mcp.json"]),
            (_, Opencode) => in_project(&["opencode.json", "opencode.jsonc"]),
            (_, Continue) => blocks(environment.absolute(".continue/mcpServers")),
            (_, Gemini) => in_project(&[".gemini/settings.json"]),
            (_, Vscode) => in_project(&[".vscode/mcp.json"]),
            (_, Zed) => in_project(&[".zed/settings.json"]),
            (_, ClaudeDesktop | Cline | Windsurf | LmStudio) => Vec::new(),
        }
    }

    fn user_files(self, environment: &Environment) -> Vec<PathBuf> {
        let home = |path: &str| environment.home().join(path);
        let folder = |variable: &str, default: &str| {
            environment.filled(variable).map_or_else(|| home(default), |path| environment.absolute(path))
        };
        let xdg = folder("XDG_CONFIG_HOME", ".config");
        let apps = match std::env::consts::OS {
            "macos" => home("Library/Application Support"),
            "windows" => folder("APPDATA", "AppData/Roaming"),
            _ => xdg.clone(),
        };
        let named = |variable: &str| environment.filled(variable).map(|path| environment.absolute(path)).into_iter();
        match self {
            ClaudeCode => vec![folder("CLAUDE_CONFIG_DIR", "").join(".claude.json")],
            Codex => vec![folder("CODEX_HOME", ".codex").join("config.toml")],
            ClaudeDesktop => {
                let packages = children(&folder("LOCALAPPDATA", "AppData/Local").join("Packages")).into_iter();
                let packaged = packages
                    .filter(|path| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("Claude_")));
                let folders = packaged
                    .map(|path| path.join("LocalCache/Roaming/Claude"))
                    .chain([apps.join("Claude"), apps.join("claude")]);
                folders.map(|folder| folder.join("claude_desktop_config.json")).collect()
            }
            Cursor => vec![home(".cursor/mcp.json")],
            Opencode => named("OPENCODE_CONFIG")
                .chain(["opencode.json", "opencode.jsonc"].map(|name| xdg.join("opencode").join(name)))
                .collect(),
            Cline => {
                let editors = ["Code", "Code - Insiders", "Cursor", "VSCodium", "Windsurf"];
                let extensions =
                    editors.map(|editor| apps.join(editor).join("User/globalStorage/saoudrizwan.claude-dev"));
                let folders = [folder("CLINE_DIR", ".cline").join("data")].into_iter().chain(extensions);
                named("CLINE_MCP_SETTINGS_PATH")
                    .chain(folders.map(|folder| folder.join("settings/cline_mcp_settings.json")))
                    .collect()
            }
            Continue => {
                let mut files = blocks(home(".continue/mcpServers"));
                files.insert(1, home(".continue/config.yaml"));
                files
            }
            Gemini => vec![home(".gemini/settings.json")],
            Vscode => ["Code/User/mcp.json", "Code - Insiders/User/mcp.json", "Code/User/settings.json"]
                .map(|path| apps.join(path))
                .into(),
            Windsurf => {
                let folders =
                    [home(".codeium/windsurf"), home(".codeium/windsurf-next"), home(".codeium"), xdg.join("devin")];
                folders.map(|folder| folder.join("mcp_config.json")).into()
            }
            Zed => vec![xdg.join("zed/settings.json"), apps.join("Zed/settings.json")],
            LmStudio => vec![home(".lmstudio/mcp.json"), home(".cache/lm-studio/mcp.json")],
        }
    }
}

/// Continue reads every file in such a folder.
fn blocks(folder: PathBuf) -> Vec<PathBuf> {
    let is_config = |path: &PathBuf| {
        path.extension().is_some_and(|extension| ["json", "yaml", "yml"].iter().any(|known| extension == *known))
    };
    [folder.join("tool-guardian.json")].into_iter().chain(children(&folder).into_iter().filter(is_config)).collect()
}
