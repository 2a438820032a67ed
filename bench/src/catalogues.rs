//! The catalogues that measurements run on.

use tool_guardian_fixtures::{Recording, SEVEN};

use crate::servers::Servers;

/// Returns the sets of servers that are compared, from one small server to all that are recorded.
pub fn setups() -> Vec<(&'static str, Vec<&'static str>)> {
    vec![
        ("One: memory", vec!["memory"]),
        ("Three: filesystem, github, memory", vec!["filesystem", "github", "memory"]),
        ("The seven", SEVEN.to_vec()),
        ("All recorded", tool_guardian_fixtures::names().collect()),
    ]
}

pub fn recorded(names: &[&str]) -> Servers {
    let mut servers = Servers::default();
    for recording in names.iter().filter_map(|name| Recording::named(name)) {
        servers.add(&recording.server, recording.instructions.clone(), &recording.definitions());
    }
    servers
}

pub fn generated(tools: usize) -> Servers {
    let definitions = tool_guardian_fixtures::generated_tools(tools);
    let mut servers = Servers::default();
    servers.add("generated", None, &definitions.iter().map(String::as_str).collect::<Vec<_>>());
    servers
}
