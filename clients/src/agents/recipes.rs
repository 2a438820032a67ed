//! How each client is installed, configured and run.
//!
//! In variables, files and arguments, `{origin}` stands for the start of the scripted model's URL.

use serde_json::{Map, Value, json};

/// The scripted model does not read the prompt.
pub(super) const PROMPT: &str = "go now";

pub(super) struct Recipe {
    pub(super) name: &'static str,
    pub(super) package: &'static str,
    pub(super) version: &'static str,
    /// A whole `package.json`, for a client that cannot be installed from its package alone.
    pub(super) manifest: Option<&'static str>,
    pub(super) program: &'static str,
    /// The router's mode that is recommended for this client, and that `example` starts.
    pub(super) mode: &'static str,
    pub(super) variables: &'static [(&'static str, &'static str)],
    /// The path in the home of the file that lists the MCP servers, and the other settings that this file needs.
    pub(super) config: (&'static str, &'static str),
    /// The part of the config that starts the router.
    pub(super) example: &'static str,
    /// Returns what replaces `example` when the client loads the servers directly.
    pub(super) direct: fn(&Map<String, Value>) -> String,
    /// The path and the text of each further file in the home.
    pub(super) other_files: &'static [(&'static str, &'static str)],
    /// If there are any, the client first runs once with these arguments.
    pub(super) login: &'static [&'static str],
    /// These arguments make the client take one turn and exit.
    pub(super) turn: &'static [&'static str],
    /// These further arguments let the router's tools run without anyone approving them.
    pub(super) approval: &'static [&'static str],
}

const DEFAULTS: Recipe = Recipe {
    name: "",
    package: "",
    version: "",
    manifest: None,
    program: "",
    mode: "router",
    variables: &[],
    config: ("", "{}"),
    example: "",
    direct: |servers| json!({"mcpServers": servers}).to_string(),
    other_files: &[],
    login: &[],
    turn: &[],
    approval: &[],
};

pub(super) const RECIPES: &[Recipe] = &[
    Recipe {
        name: "claude-code",
        package: "@anthropic-ai/claude-code",
        version: "2.1.358",
        program: "claude",
        mode: "auto",
        variables: &[
            ("ANTHROPIC_BASE_URL", "{origin}"),
            ("ANTHROPIC_API_KEY", "dummy"),
            ("DISABLE_AUTOUPDATER", "1"),
            ("DISABLE_TELEMETRY", "1"),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
        ],
        config: (".claude.json", "{}"),
        example: include_str!("../../examples/claude-code.json"),
        turn: &["-p", PROMPT],
        approval: &["--allowedTools", "mcp__tool-guardian,Bash"],
        ..DEFAULTS
    },
    Recipe {
        name: "codex",
        package: "@openai/codex",
        version: "0.177.3",
        program: "codex",
        mode: "native",
        variables: &[("MOCK_KEY", "dummy")],
        config: (
            ".codex/config.toml",
            "model = 'mock'\nmodel_provider = 'mock'\ncheck_for_update_on_startup = false\nanalytics.enabled = false\n\
             feedback.enabled = false\n[model_providers.mock]\nname = 'mock'\nbase_url = '{origin}/v1'\n\
             env_key = 'MOCK_KEY'\nwire_api = 'responses'\n",
        ),
        example: include_str!("../../examples/codex.toml"),
        direct: codex_servers,
        turn: &["exec", "--skip-git-repo-check", PROMPT],
        approval: &["-c", "mcp_servers.tool-guardian.default_tools_approval_mode='approve'"],
        ..DEFAULTS
    },
    Recipe {
        name: "opencode",
        package: "opencode-ai",
        version: "1.19.5",
        program: "opencode",
        variables: &[
            ("OPENCODE_DISABLE_AUTOUPDATE", "1"),
            ("OPENCODE_DISABLE_MODELS_FETCH", "1"),
            ("OPENCODE_DISABLE_DEFAULT_PLUGINS", "1"),
            ("OPENCODE_DISABLE_LSP_DOWNLOAD", "1"),
        ],
        config: (
            ".config/opencode/opencode.json",
            r#"{"autoupdate": false, "share": "disabled", "model": "mock/mock", "provider": {"mock": {
                "npm": "@ai-sdk/openai-compatible", "options": {"baseURL": "{origin}/v1", "apiKey": "dummy"},
                "models": {"mock": {"tool_call": true}}}}}"#,
        ),
        example: include_str!("../../examples/opencode.json"),
        direct: opencode_servers,
        turn: &["run", PROMPT],
        ..DEFAULTS
    },
    Recipe {
        name: "cline",
        package: "cline",
        version: "3.0.76",
        program: "cline",
        variables: &[("CLINE_NO_AUTO_UPDATE", "1"), ("CLINE_TELEMETRY_DISABLED", "1")],
        config: (".cline/data/settings/cline_mcp_settings.json", "{}"),
        example: include_str!("../../examples/cline.json"),
        other_files: &[(
            ".cline/data/settings/global-settings.json",
            r#"{"telemetryOptOut": true, "autoUpdateEnabled": false}"#,
        )],
        login: &["auth", "-p", "openai-compatible", "-k", "dummy", "-m", "mock", "-b", "{origin}/v1"],
        turn: &["--act", "--auto-approve", "true", PROMPT],
        ..DEFAULTS
    },
    Recipe {
        name: "continue",
        package: "@continuedev/cli",
        version: "1.5.47",
        program: "cn",
        variables: &[
            ("CONTINUE_CLI_ENABLE_TELEMETRY", "0"),
            ("CONTINUE_METRICS_ENABLED", "0"),
            ("CONTINUE_CLI_AUTO_UPDATED", "1"),
        ],
        config: (
            ".continue/config.yaml",
            "name: test\nversion: 1.0.0\nschema: v1\nmodels:\n  - {name: mock, provider: openai, model: mock, \
             apiBase: '{origin}/v1', apiKey: dummy, roles: [chat], capabilities: [tool_use]}\n",
        ),
        example: include_str!("../../examples/continue.yaml"),
        direct: continue_servers,
        turn: &["--config", "../.continue/config.yaml", "--auto", "-p", PROMPT],
        ..DEFAULTS
    },
    Recipe {
        name: "gemini",
        package: "@google/gemini-cli",
        version: "0.72.0",
        program: "gemini",
        variables: &[
            ("GEMINI_API_KEY", "dummy"),
            ("GOOGLE_GEMINI_BASE_URL", "{origin}"),
            ("GEMINI_CLI_TRUST_WORKSPACE", "true"),
        ],
        config: (
            ".gemini/settings.json",
            r#"{"general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
                "privacy": {"usageStatisticsEnabled": false}, "telemetry": {"enabled": false},
                "security": {"auth": {"selectedType": "gemini-api-key"}}}"#,
        ),
        example: include_str!("../../examples/gemini.json"),
        turn: &["-m", "gemini-2.5-flash", "--yolo", "-p", PROMPT],
        ..DEFAULTS
    },
    Recipe {
        name: "dsh",
        package: "@deepseek-ai/dsh",
        version: "0.1.0-rc.8",
        manifest: Some(include_str!("dsh.package.json")),
        program: "dsh",
        variables: &[("MOCK_KEY", "dummy"), ("DSH_TELEMETRY_DISABLED", "1")],
        config: ("project/servers.yml", ""),
        example: "[]",
        direct: dsh_servers,
        other_files: &[(
            ".dsh/settings.yaml",
            "llm-pi-ai:\n  providers:\n    mock: {apiKeyEnv: MOCK_KEY, api: openai-completions, baseURL: '{origin}/v1', \
             models: [{id: mock}]}\nagent-default-model: {provider: mock, model: mock}\n",
        )],
        turn: &["--profile", "headless", "--patch", "servers.yml", PROMPT],
        ..DEFAULTS
    },
];

fn codex_servers(servers: &Map<String, Value>) -> String {
    let mut toml = String::new();
    for (name, entry) in servers {
        toml += &format!("[mcp_servers.{name}]\ncommand = {}\nargs = {}\n", entry["command"], entry["args"]);
    }
    toml
}

fn opencode_servers(servers: &Map<String, Value>) -> String {
    let mut entries = Map::new();
    for (name, entry) in servers {
        let command = json!([entry["command"], entry["args"][0], entry["args"][1]]);
        entries.insert(name.clone(), json!({"type": "local", "command": command}));
    }
    json!({"mcp": entries}).to_string()
}

fn continue_servers(servers: &Map<String, Value>) -> String {
    let mut yaml = "mcpServers:\n".to_owned();
    for (name, entry) in servers {
        yaml += &format!("  - {}\n", json!({"name": name, "command": entry["command"], "args": entry["args"]}));
    }
    yaml
}

/// DSH reads this as YAML, of which JSON is a subset.
fn dsh_servers(servers: &Map<String, Value>) -> String {
    let mut rows = Vec::new();
    for (name, entry) in servers {
        let config =
            json!({"serverName": name, "transport": "stdio", "command": entry["command"], "args": entry["args"]});
        rows.push(json!({"id": format!("mcp-{name}"), "name": "@deepseek-ai/dsh-mcp-client", "config": config}));
    }
    json!([{"insert": rows}]).to_string()
}
