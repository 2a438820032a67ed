//! Recognises the tools that a model must always have: a client's own basic ones, the router's, and those that the
//! user has pinned. A request shows only their names.

use crate::catalogue::Selector;
use crate::catalogue::names::normalise;

#[rustfmt::skip]
const SHELLS: [&str; 18] = [
    "bash", "shell", "pwsh", "powershell", "terminal", "exec_command", "shell_command", "local_shell", "run_command",
    "run_commands", "run_shell_command", "run_terminal_cmd", "run_terminal_command", "run_in_terminal", "execute_command",
    "execute_bash", "run_shell", "exec",
];
/// Besides reading and editing, these end a turn or load what the client has deferred.
#[rustfmt::skip]
const OWN_TOOLS: [&str; 20] = [
    "read", "write", "edit", "multiedit", "editor", "apply_patch", "str_replace_editor", "str_replace_based_edit_tool",
    "write_stdin", "toolsearch", "tool_search", "attempt_completion", "submit_and_exit", "final_answer", "final_result",
    "finish", "structuredoutput", "exitplanmode", "exit_plan_mode", "switch_to_act_mode",
];
/// Servers use these names too. They are taken for the client's own only if it also has a shell.
#[rustfmt::skip]
const OWN_TOOLS_BESIDE_A_SHELL: [&str; 11] = [
    "read_file", "read_files", "write_file", "write_to_file", "edit_file", "replace_in_file", "apply_diff", "replace",
    "patch", "glob", "grep",
];
/// Other tools are reached through these, and results refer to them.
#[rustfmt::skip]
const ROUTER_TOOLS: [&str; 8] = [
    "read_result", "retrieve_spill", "call_tool", "call_read_only_tool", "find_tool", "search_capabilities",
    "list_capabilities", "describe_tool",
];
const ROUTER_PREFIX: &str = "tool_guardian_";

/// Says of each name whether its tool must stay.
pub fn essential(names: &[String], pinned: &[Selector]) -> Vec<bool> {
    let is_among = |list: &[&str], name: &str| list.iter().any(|known| known.eq_ignore_ascii_case(name));
    let has_shell = names.iter().any(|name| is_among(&SHELLS, name));
    let is_essential = |name: &String| {
        is_among(&SHELLS, name)
            || is_among(&OWN_TOOLS, name)
            || has_shell && is_among(&OWN_TOOLS_BESIDE_A_SHELL, name)
            || is_among(&ROUTER_TOOLS, &without_prefix_of_router(name))
            || pinned.iter().any(|selector| is_pinned(name, selector))
    };
    names.iter().map(is_essential).collect()
}

fn without_prefix_of_router(name: &str) -> String {
    let name = normalise(name);
    name.split_once(ROUTER_PREFIX).map_or(&*name, |(_, own)| own).to_owned()
}

/// Clients join a server's name and a tool's in their own ways, and some leave the server out.
fn is_pinned(name: &str, selector: &Selector) -> bool {
    let joined = ["mcp__", "mcp_", "tg__"].iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name);
    let fits_split = |(at, _): (usize, &str)| {
        let (server, tool) = (&joined[..at], joined[at..].trim_start_matches(['_', '-', '.']));
        // Codex writes a hyphen in a server's name as an underscore.
        selector.matches(server, tool) || selector.matches(&server.replace('_', "-"), tool)
    };
    let fits_without_server = |(_, tool): (&str, &str)| {
        tool != "*" && Selector::new(&tool.replace('-', "_")).matches_name(&without_prefix_of_router(name))
    };
    selector.matches_name(name)
        || joined.match_indices(['_', '-', '.']).any(fits_split)
        || selector.typed().split_once('.').is_some_and(fits_without_server)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn staying(names: &str, pinned: &[&str]) -> String {
        let names: Vec<_> = names.split(' ').map(str::to_owned).collect();
        let pinned: Vec<_> = pinned.iter().map(|typed| Selector::new(typed)).collect();
        let stays = essential(&names, &pinned);
        names.into_iter().zip(stays).filter_map(|(name, stays)| stays.then_some(name)).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_clients_basic_tools_and_the_routers_stay() {
        assert_eq!(staying("Bash Read Agent mcp__fs__read read_file", &[]), "Bash Read read_file");
        assert_eq!(staying("read_file grep mcp__tool-guardian__read_result", &[]), "mcp__tool-guardian__read_result");
    }

    #[test]
    fn a_pinned_tool_is_known_under_each_clients_name_for_it() {
        let spellings =
            "mcp__git-hub__get_issue mcp__git_hub__get_issue git-hub_get_issue get_issue tool-guardian_get_issue";
        assert_eq!(staying(&format!("{spellings} jira_get_issue git-hub_get_me"), &["git-hub.get_issue"]), spellings);
        assert_eq!(
            staying("memory_read mcp__memory__add other WebFetch", &["memory.*", "Web*"]),
            "memory_read mcp__memory__add WebFetch"
        );
    }
}
