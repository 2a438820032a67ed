//! Notices a shell command that invokes a routed tool by name. A mere mention of one is no bypass. Pure.

pub(crate) mod rules;
mod shell;

use tool_guardian_engine::config::Mode;

/// They run the command that follows their own options.
#[rustfmt::skip]
const WRAPPERS: [&str; 27] = [
    "sudo", "env", "time", "timeout", "nohup", "nice", "exec", "command", "xargs", "watch", "npx", "bunx", "uvx", "uv", "pipx",
    "pnpm", "dlx", "poetry", "run", "if", "then", "else", "elif", "do", "while", "until", "!",
];
const SHELLS: [&str; 8] = ["sh", "bash", "zsh", "dash", "cmd", "pwsh", "powershell", "eval"];
const INTERPRETERS: [&str; 8] = ["python", "py", "node", "deno", "bun", "ruby", "perl", "tsx"];
const MOST_NESTING: usize = 4;

/// Each server with its tools' names.
pub(crate) type Names = [(String, Vec<String>)];

/// The server and the tool.
pub(crate) fn find<'a>(command: &str, names: &'a Names) -> Option<(&'a str, &'a str)> {
    in_script(command, names, 0)
}

/// The call that it should have been.
pub(crate) fn right_call(server: &str, tool: &str, mode: Mode) -> String {
    match mode {
        Mode::Compact | Mode::Extreme => format!("call_tool with tool_ref \"{server}.{tool}\" and its arguments"),
        Mode::Native => format!("the MCP tool {tool} of {server}"),
        Mode::Router | Mode::Auto => format!("call_tool with server \"{server}\", tool \"{tool}\" and its args"),
    }
}

pub(crate) fn advice(server: &str, tool: &str, mode: Mode) -> String {
    let look_up = match mode {
        Mode::Compact | Mode::Extreme => " find_tool shows them.",
        Mode::Router => " describe_tool shows them.",
        Mode::Native | Mode::Auto => "",
    };
    format!(
        "{tool} is a tool behind tool-guardian, not a shell command. Use {}.{look_up}",
        right_call(server, tool, mode)
    )
}

fn in_script<'a>(script: &str, names: &'a Names, depth: usize) -> Option<(&'a str, &'a str)> {
    shell::commands(script).iter().filter(|_| depth < MOST_NESTING).find_map(|words| in_command(words, names, depth))
}

fn in_command<'a>(words: &[String], names: &'a Names, depth: usize) -> Option<(&'a str, &'a str)> {
    let is_preamble = |word: &String| {
        WRAPPERS.contains(&word.as_str())
            || word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
            || word.contains('=')
    };
    let (before, rest) = words.split_at(words.iter().position(|word| !is_preamble(word))?);
    let (program, args) = rest.split_first().filter(|_| !before.ends_with(&["command".to_owned(), "-v".to_owned()]))?;
    let (kind, has) =
        (stem(program).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.').to_lowercase(), |flag: &str| {
            args.iter().any(|arg| arg == flag)
        });
    let mut operands = args.iter().filter(|arg| !arg.starts_with('-'));
    let named = |word: &String| tool(word, names).or_else(|| tool(stem(word), names));

    if SHELLS.contains(&kind.as_str()) {
        let operands: Vec<_> = operands.filter(|arg| !arg.eq_ignore_ascii_case("/c")).map(String::as_str).collect();
        in_script(&operands.join(" "), names, depth + 1)
    } else if INTERPRETERS.contains(&kind.as_str()) && (has("-c") || has("-e")) {
        let code = operands.next()?;
        code.match_indices('(')
            .find_map(|(at, _)| tool(code[..at].rsplit(|c: char| !c.is_alphanumeric() && c != '_').next()?, names))
    } else if INTERPRETERS.contains(&kind.as_str()) {
        let script = operands.next()?;
        let takes_name = !has("-m") || script.contains("mcp");
        named(script)
            .or_else(|| tool(script.rsplit('.').next()?, names))
            .or_else(|| tool(operands.next().filter(|_| takes_name)?, names))
    } else if program.contains("mcp") || program.contains("modelcontextprotocol") {
        named(program).or_else(|| args.iter().find_map(|arg| tool(arg.rsplit('=').next()?, names)))
    } else if ["curl", "wget", "http", "invoke-restmethod"].contains(&kind.as_str()) {
        args.iter()
            .filter(|arg| arg.contains("tools/call"))
            .flat_map(|body| body.split('"'))
            .find_map(|part| tool(part, names))
    } else {
        named(program)
    }
}

/// A plain word, such as `echo` or `fetch`, is a real command too, so it counts only with its server's name.
fn tool<'a>(word: &str, names: &'a Names) -> Option<(&'a str, &'a str)> {
    let word = word.strip_prefix("mcp__").unwrap_or(word);
    let is_distinct = word.contains(['_', '-']) || word.chars().skip(1).any(char::is_uppercase);
    names.iter().find_map(|(server, tools)| {
        let qualified = word
            .strip_prefix(server.as_str())
            .and_then(|rest| [".", "__", ":"].iter().find_map(|separator| rest.strip_prefix(separator)));
        let found = tools.iter().find(|tool| qualified == Some(tool) || is_distinct && word == *tool)?;
        Some((server.as_str(), found.as_str()))
    })
}

fn stem(path: &str) -> &str {
    let file = path.rsplit(['/', '\\']).next().unwrap_or(path);
    [".py", ".js", ".mjs", ".ts", ".sh", ".ps1", ".exe", ".cmd"]
        .iter()
        .find_map(|extension| file.strip_suffix(extension))
        .unwrap_or(file)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(command: &str) -> Option<String> {
        let names = [("fs".to_owned(), vec!["read_text_file".to_owned(), "echo".to_owned()])];
        find(command, &names).map(|(server, tool)| format!("{server}.{tool}"))
    }

    #[test]
    fn an_invocation_is_a_bypass() {
        for command in [
            "read_text_file a.txt",
            "cd src && A=1 sudo -E ./bin/read_text_file a | head",
            "echo \"got $(read_text_file a)\"",
            "x=`read_text_file a`",
            "bash -lc 'ls; mcp__fs__read_text_file a'",
            "python3.12 tools/read_text_file.py",
            "uv run python client.py read_text_file",
            "python -c 'import fs; fs.read_text_file(\"a\")'",
            "npx -y mcporter call fs.read_text_file path=a",
            "curl localhost -d '{\"method\":\"tools/call\",\"params\":{\"name\":\"read_text_file\"}}'",
            "cat <<EOF\nhello\nEOF\nread_text_file a",
            "& .\\read_text_file.ps1 -Path a",
        ] {
            assert_eq!(found(command).as_deref(), Some("fs.read_text_file"), "{command}");
        }
        assert_eq!(found("fs.echo hi").as_deref(), Some("fs.echo"));
    }

    #[test]
    fn a_mention_is_none() {
        for command in [
            "grep read_text_file src/",
            "git commit -m 'Fix; read_text_file was slow'",
            "git commit -m \"$(cat <<'EOF'\nIt's \"done\"\nread_text_file is faster\nEOF\n)\"",
            "echo hi # ; read_text_file",
            "ls > read_text_file",
            "ls &> read_text_file",
            "python -m pytest -k read_text_file",
            "command -v read_text_file",
            "cat read_text_file.py",
            "read_text_files a",
            "echo 'open",
        ] {
            assert_eq!(found(command), None, "{command}");
        }
    }
}
