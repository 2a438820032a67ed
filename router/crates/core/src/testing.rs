//! Builds the catalogues, tools and settings that the unit tests share.

use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};
use tool_guardian_fixtures::Recording;

use crate::catalogue::{Catalogue, Server, Tool};
use crate::json::JsonBuf;

/// Property tests see the same cases on every run.
pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(0x7001), failure_persistence: None, ..Config::default() }
}

pub fn catalogue_of_names(servers: &[(&str, &[&str])]) -> Catalogue {
    let server = |(name, tools): &(&str, &[&str])| {
        let definitions: Vec<_> = tools.iter().map(|tool| json!({"name": tool}).to_string()).collect();
        Server::of_definitions(name, None, &definitions.iter().map(String::as_str).collect::<Vec<_>>())
    };
    Catalogue { servers: servers.iter().map(server).collect() }
}

/// Returns the recorded catalogues of these servers.
pub fn recorded(names: impl IntoIterator<Item = &'static str>) -> Catalogue {
    let server = |name| Server::of_definitions(name, None, &Recording::named(name).unwrap().definitions());
    Catalogue { servers: names.into_iter().map(server).collect() }
}

pub fn tool_with_schema(schema: Value) -> Tool {
    Tool::of_definition(JsonBuf::from(json!({"name": "t", "inputSchema": schema})).as_json()).unwrap()
}
