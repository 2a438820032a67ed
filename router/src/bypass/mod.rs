//! Notices a shell command that invokes a routed tool by name. A mere mention of one is no bypass. Nothing here
//! reads a file.

pub(crate) mod rules;

use tool_guardian_engine::config::Mode;

use crate::shell::script;

/// These words run the command that follows their own options.
#[rustfmt::skip]
const WRAPPERS: [&str; 27] = [
    "sudo", "env", "time", "timeout", "nohup", "nice", "exec", "command", "xargs", "watch", "npx", "bunx", "uvx", "uv", "pipx",
    "pnpm", "dlx", "poetry", "run", "if", "then", "else", "elif", "do", "while", "until", "!",
];
const SHELLS: [&str; 8] = ["sh", "bash", "zsh", "dash", "cmd", "pwsh", "powershell", "eval"];
const INTERPRETERS: [&str; 8] = ["python", "py", "node", "deno", "bun", "ruby", "perl", "tsx"];
const HTTP_CLIENTS: [&str; 4] = ["curl", "wget", "http", "invoke-restmethod"];
const PROGRAM_EXTENSIONS: [&str; 8] = [".py", ".js", ".mjs", ".ts", ".sh", ".ps1", ".exe", ".cmd"];
const MAX_SHELL_NESTING: usize = 4;

/// Each pair is a server's name and the names of its tools.
type ToolsByServer = [(String, Vec<String>)];
type ServerAndTool<'a> = (&'a str, &'a str);

/// Returns the first routed tool that `command` invokes.
pub(crate) fn find<'a>(command: &str, routed: &'a ToolsByServer) -> Option<ServerAndTool<'a>> {
    find_in_script(command, routed, 0)
}

/// Describes the call that the model should have made.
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

fn find_in_script<'a>(script: &str, routed: &'a ToolsByServer, depth: usize) -> Option<ServerAndTool<'a>> {
    if depth >= MAX_SHELL_NESTING {
        return None;
    }
    script::commands(script).iter().find_map(|words| find_in_command(words, routed, depth))
}

fn find_in_command<'a>(words: &[String], routed: &'a ToolsByServer, depth: usize) -> Option<ServerAndTool<'a>> {
    let (preamble, rest) = words.split_at(words.iter().position(|word| !is_preamble(word))?);
    // `command -v` looks a program up and does not run it.
    if preamble.ends_with(&["command".to_owned(), "-v".to_owned()]) {
        return None;
    }
    let (program, args) = rest.split_first()?;
    let name_without_version = stem(program).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.').to_lowercase();

    if SHELLS.contains(&name_without_version.as_str()) {
        let script: Vec<_> = operands(args).filter(|arg| !arg.eq_ignore_ascii_case("/c")).collect();
        find_in_script(&script.join(" "), routed, depth + 1)
    } else if INTERPRETERS.contains(&name_without_version.as_str()) {
        find_in_interpreter_args(args, routed)
    } else if program.contains("mcp") || program.contains("modelcontextprotocol") {
        tool_at_path(program, routed)
            .or_else(|| args.iter().find_map(|arg| tool_named(arg.rsplit('=').next()?, routed)))
    } else if HTTP_CLIENTS.contains(&name_without_version.as_str()) {
        let bodies = args.iter().filter(|arg| arg.contains("tools/call"));
        bodies.flat_map(|body| body.split('"')).find_map(|part| tool_named(part, routed))
    } else {
        tool_at_path(program, routed)
    }
}

/// Wrappers, their options and numbers, and assignments to variables all come before the program.
fn is_preamble(word: &str) -> bool {
    WRAPPERS.contains(&word) || word.starts_with(|c: char| c == '-' || c.is_ascii_digit()) || word.contains('=')
}

fn operands(args: &[String]) -> impl Iterator<Item = &str> {
    args.iter().map(String::as_str).filter(|arg| !arg.starts_with('-'))
}

fn find_in_interpreter_args<'a>(args: &[String], routed: &'a ToolsByServer) -> Option<ServerAndTool<'a>> {
    let has_flag = |flag: &str| args.iter().any(|arg| arg == flag);
    let mut operands = operands(args);
    let script = operands.next()?;
    if has_flag("-c") || has_flag("-e") {
        return find_call_in_code(script, routed);
    }
    let last_part_of_module = script.rsplit('.').next()?;
    if let Some(found) = tool_at_path(script, routed).or_else(|| tool_named(last_part_of_module, routed)) {
        return Some(found);
    }
    // A module that has nothing to do with MCP, such as pytest, only mentions a name that it is given.
    if has_flag("-m") && !script.contains("mcp") {
        return None;
    }
    tool_named(operands.next()?, routed)
}

fn find_call_in_code<'a>(code: &str, routed: &'a ToolsByServer) -> Option<ServerAndTool<'a>> {
    code.match_indices('(').find_map(|(index, _)| {
        let function = code[..index].rsplit(|c: char| !c.is_alphanumeric() && c != '_').next()?;
        tool_named(function, routed)
    })
}

fn tool_at_path<'a>(path: &str, routed: &'a ToolsByServer) -> Option<ServerAndTool<'a>> {
    tool_named(path, routed).or_else(|| tool_named(stem(path), routed))
}

/// A plain word, such as `echo` or `fetch`, is a real command too, so it counts only with its server's name.
fn tool_named<'a>(word: &str, routed: &'a ToolsByServer) -> Option<ServerAndTool<'a>> {
    let word = word.strip_prefix("mcp__").unwrap_or(word);
    let is_distinctive = word.contains(['_', '-']) || word.chars().skip(1).any(char::is_uppercase);
    for (server, tools) in routed {
        let after_server = strip_server(word, server);
        for tool in tools {
            if after_server == Some(tool) || (is_distinctive && word == tool) {
                return Some((server, tool));
            }
        }
    }
    None
}

fn strip_server<'a>(word: &'a str, server: &str) -> Option<&'a str> {
    let rest = word.strip_prefix(server)?;
    [".", "__", ":"].iter().find_map(|separator| rest.strip_prefix(separator))
}

fn stem(path: &str) -> &str {
    let file = path.rsplit(['/', '\\']).next().unwrap_or(path);
    PROGRAM_EXTENSIONS.iter().find_map(|extension| file.strip_suffix(extension)).unwrap_or(file)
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
