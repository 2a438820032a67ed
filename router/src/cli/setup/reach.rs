//! Says what each server can reach, for `doctor`. It gives the names of variables, and never their values.

use std::collections::BTreeSet;
use std::path::PathBuf;

use tool_guardian_core::text;
use tool_guardian_engine::config::{
    Command, Environment, Inheritance, Launch, Network, Sandbox, ServerConfig, Settings,
};
use tool_guardian_engine::sandbox::{Reach, needs_download};
use tool_guardian_engine::status::ServerStatus;

use super::finding::Finding;

const LIST_CHARS: usize = 600;

pub(super) fn describe(server: &ServerConfig, status: &ServerStatus, settings: &Settings) -> Option<Finding> {
    let mut lines = match &server.launch {
        Launch::Invalid(_) => return None,
        Launch::Remote(_) => vec![("files", "none; it runs elsewhere, and gets only its calls and headers".to_owned())],
        Launch::Stdio(command) => {
            let mut lines = match &command.sandbox {
                Some(sandbox) => of_sandbox(command, sandbox, status.reach.as_deref()),
                None => vec![("files", "all of yours; it has no sandbox".to_owned()), ("network", "all".to_owned())],
            };
            lines.push(("variables", variables(command)));
            lines
        }
    };
    if let fixed @ [_, ..] = &settings.names_of_fixed_arguments(&server.name)[..] {
        lines.push(("fixed", text::list_within(fixed, LIST_CHARS)));
    }
    let lines = lines.iter().map(|(label, text)| format!("\n  {:<10} {}", format!("{label}:"), text::one_line(text)));
    Some(Finding::info(format!("server {} can reach:{}", server.name, lines.collect::<String>())))
}

fn of_sandbox(command: &Command, sandbox: &Sandbox, reach: Option<&Reach>) -> Vec<(&'static str, String)> {
    let after = |always: &str, listed: &[PathBuf]| {
        if listed.is_empty() { always.to_owned() } else { format!("{always}, {}", paths(listed)) }
    };
    let home = reach.map(|reach| format!(" {}", reach.home().display())).unwrap_or_default();
    let mut lines = vec![
        ("reads", after("the system's folders, its own program", &sandbox.read)),
        ("writes", after(&format!("its private home{home}"), &sandbox.write)),
    ];
    if let Some(own @ [_, ..]) = reach.map(Reach::own_program) {
        lines.insert(1, ("program", paths(own)));
    }
    for (folder, closed) in reach.into_iter().flat_map(Reach::exceptions) {
        let (folder, closed) = (folder.display(), paths(closed));
        lines.push((
            "except",
            format!("the router's own {closed}. So it cannot add or remove files in {folder} itself"),
        ));
    }
    let mut network = match &sandbox.network {
        Network::None => "none".to_owned(),
        Network::All => "all".to_owned(),
        Network::Ports(ports) => {
            format!(
                "any host, on the ports {}, and DNS",
                text::list_within(ports.iter().map(u16::to_string), LIST_CHARS)
            )
        }
    };
    if needs_download(command, sandbox) {
        network += "; its package is downloaded for it, once";
    }
    lines.push(("network", network));
    if let Some(denial) = reach.and_then(Reach::denial_of_named_path) {
        lines.push(("note", format!("its entry names a path, but it lacks {}; {}", denial.what, denial.fix)));
    }
    lines
}

fn variables(command: &Command) -> String {
    let own = command.env.iter().map(|(name, _)| name.clone());
    let printed = command.secret_env.iter().map(|secret| format!("{} (from a command)", secret.name));
    let mut names: BTreeSet<_> = own.chain(printed).collect();
    names.extend(
        command
            .shared_env
            .iter()
            .filter(|(name, value)| !Environment::is_given_to_all(name, value))
            .map(|(name, _)| name.clone()),
    );
    let inherited = match command.inheritance {
        Inheritance::All => "all of the router's",
        Inheritance::AsFromClient => "those that its client would give it",
        Inheritance::Nothing => "the basic ones, such as PATH",
    };
    if names.is_empty() {
        inherited.to_owned()
    } else {
        format!("{inherited}, and {}", text::list_within(names, LIST_CHARS))
    }
}

fn paths(paths: &[PathBuf]) -> String {
    text::list_within(paths.iter().map(|path| path.to_string_lossy()), LIST_CHARS)
}
