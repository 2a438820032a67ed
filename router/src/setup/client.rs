//! Lists the known clients, and where each keeps its servers.

use std::path::{Path, PathBuf};

use clap::ValueEnum;
use tool_guardian_engine::config::{Environment, Mode};
use tool_guardian_engine::store::files::children;

use self::Client::{
    ClaudeCode, ClaudeDesktop, Cline, Codex, Continue, Cursor, Gemini, LmStudio, Opencode, Vscode, Windsurf, Zed,
};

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

    pub(crate) fn default_mode(self) -> Mode {
        match self {
            Codex => Mode::Native,
            ClaudeCode => Mode::Compact,
            _ => Mode::Router,
        }
    }

    /// Returns whether one running client reads all of its files. If not, each belongs to a different edition.
    pub(crate) fn reads_files_together(self) -> bool {
        matches!(self, ClaudeCode | Continue | Opencode)
    }

    /// Returns the files that may hold servers. If none exists, the first is the one to create.
    pub(crate) fn files(self, scope: Scope, environment: &Environment) -> Vec<PathBuf> {
        let in_project = |names: &[&str]| names.iter().map(|name| environment.absolute(name)).collect::<Vec<_>>();
        match (scope, self) {
            (Scope::User, _) => self.user_files(environment),
            (_, ClaudeCode) => in_project(&[".mcp.json"]),
            (_, Codex) => in_project(&[".codex/config.toml"]),
            (_, Cursor) => in_project(&[".cursor/mcp.json"]),
            (_, Opencode) => in_project(&["opencode.json", "opencode.jsonc"]),
            (_, Continue) => continue_files_in(&environment.absolute(".continue/mcpServers")),
            (_, Gemini) => in_project(&[".gemini/settings.json"]),
            (_, Vscode) => in_project(&[".vscode/mcp.json"]),
            (_, Zed) => in_project(&[".zed/settings.json"]),
            (_, ClaudeDesktop | Cline | Windsurf | LmStudio) => Vec::new(),
        }
    }

    fn user_files(self, environment: &Environment) -> Vec<PathBuf> {
        let home = |path: &str| environment.home().join(path);
        let xdg = xdg_config_folder(environment);
        let apps = application_folder(environment);
        match self {
            ClaudeCode => vec![folder_from("CLAUDE_CONFIG_DIR", "", environment).join(".claude.json")],
            Codex => vec![folder_from("CODEX_HOME", ".codex", environment).join("config.toml")],
            ClaudeDesktop => claude_desktop_files(environment),
            Cursor => vec![home(".cursor/mcp.json")],
            Opencode => {
                let mut files = Vec::from_iter(path_from("OPENCODE_CONFIG", environment));
                files.extend(["opencode.json", "opencode.jsonc"].map(|name| xdg.join("opencode").join(name)));
                files
            }
            Cline => cline_files(environment),
            Continue => {
                let mut files = continue_files_in(&home(".continue/mcpServers"));
                files.insert(1, home(".continue/config.yaml"));
                files
            }
            Gemini => vec![home(".gemini/settings.json")],
            Vscode => vec![
                apps.join("Code/User/mcp.json"),
                apps.join("Code - Insiders/User/mcp.json"),
                apps.join("Code/User/settings.json"),
            ],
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

fn claude_desktop_files(environment: &Environment) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for package in children(&folder_from("LOCALAPPDATA", "AppData/Local", environment).join("Packages")) {
        if package.file_name().is_some_and(|name| name.to_string_lossy().starts_with("Claude_")) {
            folders.push(package.join("LocalCache/Roaming/Claude"));
        }
    }
    let apps = application_folder(environment);
    folders.extend([apps.join("Claude"), apps.join("claude")]);
    folders.iter().map(|folder| folder.join("claude_desktop_config.json")).collect()
}

fn cline_files(environment: &Environment) -> Vec<PathBuf> {
    let mut folders = vec![folder_from("CLINE_DIR", ".cline", environment).join("data")];
    for editor in ["Code", "Code - Insiders", "Cursor", "VSCodium", "Windsurf"] {
        folders.push(application_folder(environment).join(editor).join("User/globalStorage/saoudrizwan.claude-dev"));
    }
    let mut files = Vec::from_iter(path_from("CLINE_MCP_SETTINGS_PATH", environment));
    files.extend(folders.iter().map(|folder| folder.join("settings/cline_mcp_settings.json")));
    files
}

/// Continue reads every config file in such a folder. The one that the router would create comes first.
fn continue_files_in(folder: &Path) -> Vec<PathBuf> {
    let mut files = vec![folder.join("tool-guardian.json")];
    for path in children(folder) {
        if path.extension().is_some_and(|extension| ["json", "yaml", "yml"].iter().any(|known| extension == *known)) {
            files.push(path);
        }
    }
    files
}

/// Returns the folder in which desktop applications keep their settings on this system.
fn application_folder(environment: &Environment) -> PathBuf {
    match std::env::consts::OS {
        "macos" => environment.home().join("Library/Application Support"),
        "windows" => folder_from("APPDATA", "AppData/Roaming", environment),
        _ => xdg_config_folder(environment),
    }
}

fn xdg_config_folder(environment: &Environment) -> PathBuf {
    folder_from("XDG_CONFIG_HOME", ".config", environment)
}

fn folder_from(variable: &str, default_in_home: &str, environment: &Environment) -> PathBuf {
    path_from(variable, environment).unwrap_or_else(|| environment.home().join(default_in_home))
}

fn path_from(variable: &str, environment: &Environment) -> Option<PathBuf> {
    environment.filled(variable).map(|path| environment.absolute(path))
}
