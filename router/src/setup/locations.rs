//! Says where each client keeps its files.

use std::path::{Path, PathBuf};

use tool_guardian_engine::config::Environment;
use tool_guardian_engine::store::files::children;

use super::client::Client::{
    self, ClaudeCode, ClaudeDesktop, Cline, Codex, Continue, Cursor, Gemini, LmStudio, Opencode, Vscode, Windsurf, Zed,
};
use super::client::Scope;
use super::repository;

/// Returns the files that may hold servers. If none exists, the first is the one to create.
pub(super) fn files(client: Client, scope: Scope, environment: &Environment) -> Vec<PathBuf> {
    match scope {
        Scope::User => user_files(client, environment),
        Scope::Project => project_files(client, &project_folder(client, environment)),
    }
}

/// Returns the folder whose config the client would use if it were started in the current one.
pub(super) fn project_folder(client: Client, environment: &Environment) -> PathBuf {
    let current = environment.absolute("");
    if !client.looks_in_parents() {
        return current;
    }
    let own_files = user_files(client, environment);
    let has_config =
        |folder: &PathBuf| project_files(client, folder).iter().any(|file| file.is_file() && !own_files.contains(file));
    let folders = repository::folders_up_to_root(&current);
    folders.iter().find(|folder| has_config(folder)).or(folders.last()).cloned().unwrap_or(current)
}

pub(super) fn project_files(client: Client, project: &Path) -> Vec<PathBuf> {
    match client {
        ClaudeCode => vec![project.join(".mcp.json")],
        Codex => vec![project.join(".codex/config.toml")],
        Cursor => vec![project.join(".cursor/mcp.json")],
        Opencode => [opencode_files_in(project), opencode_files_in(&project.join(".opencode"))].concat(),
        Continue => continue_files_in(&project.join(".continue/mcpServers")),
        Gemini => vec![project.join(".gemini/settings.json")],
        Vscode => vec![project.join(".vscode/mcp.json")],
        Zed => vec![project.join(".zed/settings.json")],
        ClaudeDesktop | Cline | Windsurf | LmStudio => Vec::new(),
    }
}

/// Returns the folder of the user's own settings for the client.
pub(super) fn user_folder(client: Client, environment: &Environment) -> PathBuf {
    let home = |path: &str| environment.home().join(path);
    match client {
        ClaudeCode => folder_from("CLAUDE_CONFIG_DIR", ".claude", environment),
        Codex => folder_from("CODEX_HOME", ".codex", environment),
        ClaudeDesktop => application_folder(environment).join("Claude"),
        Cursor => home(".cursor"),
        Opencode => xdg_config_folder(environment).join("opencode"),
        Cline => folder_from("CLINE_DIR", ".cline", environment),
        Continue => folder_from("CONTINUE_GLOBAL_DIR", ".continue", environment),
        Gemini => folder_from("GEMINI_CLI_HOME", "", environment).join(".gemini"),
        Vscode => application_folder(environment).join("Code/User"),
        Windsurf => home(".codeium/windsurf"),
        Zed => xdg_config_folder(environment).join("zed"),
        LmStudio => home(".lmstudio"),
    }
}

/// Returns the folder in which an administrator puts a client's settings, given its name on each system.
pub(super) fn managed_folder(on_linux: &str, on_macos: &str, on_windows: &str) -> PathBuf {
    match std::env::consts::OS {
        "macos" => Path::new("/Library/Application Support").join(on_macos),
        "windows" => Path::new(r"C:\").join(on_windows),
        _ => Path::new("/etc").join(on_linux),
    }
}

pub(super) fn user_files(client: Client, environment: &Environment) -> Vec<PathBuf> {
    let home = |path: &str| environment.home().join(path);
    let own = user_folder(client, environment);
    let apps = application_folder(environment);
    match client {
        // An older name wins where it still exists.
        ClaudeCode if own.join(".config.json").is_file() => vec![own.join(".config.json")],
        ClaudeCode => vec![folder_from("CLAUDE_CONFIG_DIR", "", environment).join(".claude.json")],
        Codex => vec![own.join("config.toml")],
        ClaudeDesktop => claude_desktop_files(environment),
        Cursor => vec![own.join("mcp.json")],
        Opencode => {
            let mut files = Vec::from_iter(path_from("OPENCODE_CONFIG", environment));
            files.extend(opencode_files_in(&own));
            files.push(own.join("config.json"));
            files.extend(opencode_late_folders(environment).iter().flat_map(|folder| opencode_files_in(folder)));
            files
        }
        Cline => cline_files(environment),
        Continue => {
            let mut files = continue_files_in(&own.join("mcpServers"));
            files.insert(1, own.join("config.yaml"));
            files
        }
        Gemini => vec![own.join("settings.json")],
        Vscode => vec![own.join("mcp.json"), apps.join("Code - Insiders/User/mcp.json"), own.join("settings.json")],
        Windsurf => {
            let devin = xdg_config_folder(environment).join("devin");
            [own, home(".codeium/windsurf-next"), home(".codeium"), devin]
                .map(|folder| folder.join("mcp_config.json"))
                .into()
        }
        Zed => vec![own.join("settings.json"), apps.join("Zed/settings.json")],
        LmStudio => vec![own.join("mcp.json"), home(".cache/lm-studio/mcp.json")],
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
    let mut folders = vec![cline_data_folder(environment)];
    for editor in ["Code", "Code - Insiders", "Cursor", "VSCodium", "Windsurf"] {
        folders.push(application_folder(environment).join(editor).join("User/globalStorage/saoudrizwan.claude-dev"));
    }
    let mut files = Vec::from_iter(path_from("CLINE_MCP_SETTINGS_PATH", environment));
    files.extend(folders.iter().map(|folder| folder.join("settings/cline_mcp_settings.json")));
    files
}

pub(super) fn cline_data_folder(environment: &Environment) -> PathBuf {
    path_from("CLINE_DATA_DIR", environment).unwrap_or_else(|| user_folder(Cline, environment).join("data"))
}

/// Continue reads every config file in such a folder. The one that the router would create comes first.
fn continue_files_in(folder: &Path) -> Vec<PathBuf> {
    [vec![folder.join("tool-guardian.json")], files_in(folder, &["json", "yaml", "yml"])].concat()
}

pub(super) fn opencode_files_in(folder: &Path) -> [PathBuf; 2] {
    ["opencode.json", "opencode.jsonc"].map(|name| folder.join(name))
}

/// Returns the folders that OpenCode reads after a project's, so that they win over it.
pub(super) fn opencode_late_folders(environment: &Environment) -> Vec<PathBuf> {
    [environment.home().join(".opencode")].into_iter().chain(path_from("OPENCODE_CONFIG_DIR", environment)).collect()
}

pub(super) fn files_in(folder: &Path, extensions: &[&str]) -> Vec<PathBuf> {
    let is_wanted = |path: &PathBuf| path.extension().is_some_and(|own| extensions.iter().any(|known| own == *known));
    children(folder).into_iter().filter(is_wanted).collect()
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

pub(super) fn folder_from(variable: &str, default_in_home: &str, environment: &Environment) -> PathBuf {
    path_from(variable, environment).unwrap_or_else(|| environment.home().join(default_in_home))
}

pub(super) fn path_from(variable: &str, environment: &Environment) -> Option<PathBuf> {
    environment.filled(variable).map(|path| environment.absolute(path))
}
