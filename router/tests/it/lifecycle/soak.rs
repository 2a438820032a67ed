//! The soak must fail if killed servers stay down. `.ci/run` has the soak that passes.

use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use tool_guardian_clients::conformance::{Adapter, Subject};
use tool_guardian_clients::soak;

use crate::context::*;

/// To the client, servers that start only once look the same as a router that never restarts one. These
/// also leave the router's working directory, and must still be found and killed.
#[test]
fn the_soak_fails_if_no_killed_server_comes_back() {
    let home = Home::empty();
    home.write(
        "once",
        format!("#!/bin/sh\ncd / && mkdir \"$HOME/$(echo \"$2\" | cksum)\" && exec '{BINARY}' \"$@\"\n"),
    );
    std::fs::set_permissions(home.path("once"), std::fs::Permissions::from_mode(0o755)).unwrap();
    let subject = Subject {
        command: vec![BINARY.to_owned()],
        adapters: Adapter::candidates(None).unwrap(),
        stub: home.path("once"),
        patience: Duration::from_secs(2),
    };
    let outcome = soak::run(&subject, 200, 1).unwrap();
    assert!(outcome.kills > 0 && outcome.succeeded > 0);
    assert_has(&outcome.summary(), &["FAIL", "these killed servers had not been restarted: s"]);
}
