//! Recognises an entry that would start the router itself.

use std::path::Path;

use serde_json::Value;

use super::Environment;
use super::expand::Expansion;

/// With this hidden command, the router's binary is a stub server for the demo and the tests, and no router.
pub const STUB_SUBCOMMAND: &str = "internal-stub";

/// Returns whether the entry starts a router, this one or the Python one, directly or through a launcher.
pub fn is_router(entry: &Value, environment: &Environment) -> bool {
    const LAUNCHERS: [&str; 9] = ["uvx", "uv", "pipx", "npx", "cmd", "env", "python", "python3", "py"];
    const LAUNCHER_VERBS: [&str; 3] = ["run", "tool", "/c"];

    let Some(program) = entry["command"].as_str() else { return false };
    let program = Expansion::default().expand(program, &|name| environment.referred_to(name));
    let mut args = entry["args"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let names_router = |word: &str| matches!(stem(word).as_str(), "tool-guardian" | "tool_guardian");
    if names_router(&program) || environment.executable.as_deref() == Some(Path::new(&program)) {
        return args.next() != Some(STUB_SUBCOMMAND);
    }
    let is_launcher = |word: &str| LAUNCHERS.contains(&stem(word).as_str());
    is_launcher(&program)
        && args
            .find(|arg| !arg.starts_with('-') && !LAUNCHER_VERBS.contains(arg) && !is_launcher(arg))
            .is_some_and(names_router)
}

/// Returns the name of a program or package without its folder, extension and version.
fn stem(word: &str) -> String {
    let file = word.rsplit(['/', '\\']).next().unwrap_or(word);
    file.split(['.', '=', '@']).next().unwrap_or(file).to_ascii_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn starts_router(line: &str) -> bool {
        let words: Vec<_> = line.split(' ').collect();
        is_router(&json!({"command": words[0], "args": words[1..]}), &Environment::default())
    }

    #[test]
    fn the_router_is_known_behind_launchers() {
        for line in [
            "tool-guardian",
            r"C:\bin\Tool-Guardian.exe --config x",
            "uvx tool-guardian==0.8.1",
            "cmd /c uvx --from tool-guardian tool-guardian",
            "python3.11 -m tool_guardian",
        ] {
            assert!(starts_router(line), "{line}");
        }
    }

    #[test]
    fn a_server_that_only_mentions_it_is_kept() {
        for line in ["npx -y server-filesystem /src/tool-guardian", "node /src/tool-guardian", "/tool-guardian/server"]
        {
            assert!(!starts_router(line), "{line}");
        }
    }
}
