//! Recognises an entry that would start the router itself.

use std::path::Path;

use serde_json::Value;

use super::Environment;
use super::expand::Expansion;

/// With this hidden command, the router's binary is a stub server for the demo and the tests, and no router.
pub const STUB_SUBCOMMAND: &str = "internal-stub";

const LAUNCHERS: [&str; 11] = ["uvx", "uv", "pipx", "npx", "bunx", "pnpm", "cmd", "env", "python", "python3", "py"];
const LAUNCHER_VERBS: [&str; 4] = ["run", "tool", "dlx", "/c"];
/// The word after one of these says what to install or where from, and is not the program.
#[rustfmt::skip]
const LAUNCHER_FLAGS_WITH_VALUE: [&str; 11] = [
    "--from", "--with", "--spec", "--package", "-p", "--python", "--find-links", "-f", "--index", "--index-url", "--registry",
];

/// Returns whether the entry starts a router, this one or the Python one, directly or through a launcher.
pub fn is_router(entry: &Value, environment: &Environment) -> bool {
    let Some(command) = entry["command"].as_str() else { return false };
    let command = Expansion::default().expand(command, &|name| environment.referred_to(name));
    let args = entry["args"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let words = Vec::from_iter(std::iter::once(&*command).chain(args));
    let [program, args @ ..] = &words[position_of_program(&words)..] else { return false };
    // The Python module and the files of our packages have an underscore, or a version after the name.
    let name = stem(program).replace('_', "-");
    let is_package = name.strip_prefix("tool-guardian-rs").is_some_and(|rest| rest.is_empty() || rest.starts_with('-'));
    (name == "tool-guardian" || is_package || environment.executable.as_deref() == Some(Path::new(program)))
        && args.first() != Some(&STUB_SUBCOMMAND)
}

/// Returns where the program stands in a command line that may begin with a launcher such as `npx`.
pub fn position_of_program(words: &[impl AsRef<str>]) -> usize {
    let word = |position: usize| words[position].as_ref();
    let is_launcher = |position: usize| LAUNCHERS.contains(&stem(word(position)).as_str());
    if words.is_empty() || !is_launcher(0) {
        return 0;
    }
    let is_launchers_own = |position: usize| {
        word(position).starts_with('-')
            || LAUNCHER_VERBS.contains(&word(position))
            || LAUNCHER_FLAGS_WITH_VALUE.contains(&word(position - 1))
            || is_launcher(position)
    };
    (1..words.len()).find(|position| !is_launchers_own(*position)).unwrap_or(0)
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
            "npx -y tool-guardian-rs@0.9.0 start",
            "npx -p a.tgz -p b.tgz tool-guardian",
            "pnpm dlx tool-guardian-rs",
            "uvx --find-links /packages tool-guardian-rs",
            "uvx --from /packages/tool_guardian_rs-0.9.0-py3-none-win_amd64.whl tool-guardian",
            "uvx /packages/tool_guardian_rs-0.9.0-py3-none-win_amd64.whl",
        ] {
            assert!(starts_router(line), "{line}");
        }
    }

    #[test]
    fn a_server_that_only_mentions_it_is_kept() {
        for line in [
            "npx -y server-filesystem /src/tool-guardian",
            "node /src/tool-guardian",
            "/tool-guardian/server",
            "uvx --with tool-guardian-rs mcp-server-time",
            "npx tool-guardian-rss",
            "npx -y",
        ] {
            assert!(!starts_router(line), "{line}");
        }
    }
}
