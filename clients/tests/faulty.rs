//! Checks that cannot fail prove nothing, so each family is run on a router that has its faults.

use std::process::Command;

use tool_guardian_clients::careless;
use tool_guardian_clients::conformance::{Finding, Verdict};

const BINARY: &str = env!("CARGO_BIN_EXE_tool-guardian-clients");

fn on_careless_router(args: &[&str]) -> std::io::Result<std::process::Output> {
    Command::new(BINARY)
        .args(args)
        .args(["--json", "--timeout", "2", "--", BINARY, careless::SUBCOMMAND, "{config}"])
        .output()
}

#[test]
fn each_family_fails_on_a_careless_router_whose_plain_calls_work() {
    let expected = [
        ("protocol/handshake-2025-06-18", Verdict::Pass),
        ("protocol/handshake-unknown-revision", Verdict::Fail),
        ("protocol/unknown-method", Verdict::Fail),
        ("protocol/malformed-is-survived", Verdict::Fail),
        ("results/text", Verdict::Pass),
        ("results/image", Verdict::Fail),
        ("results/is-error", Verdict::Fail),
        ("results/big-numbers-in-arguments", Verdict::Fail),
        ("catalogue/pages", Verdict::Fail),
        ("catalogue/one-name-in-two-servers", Verdict::Fail),
        ("arguments/nullable", Verdict::Pass),
        ("arguments/repairs-key-style", Verdict::Fail),
        ("relay/out-of-order-replies", Verdict::Fail),
        ("relay/roots", Verdict::Fail),
        ("backends/noise-on-stdout", Verdict::Fail),
        ("backends/at-most-once", Verdict::Fail),
        ("isolation/flood-of-text", Verdict::Fail),
        #[cfg(target_os = "linux")]
        ("processes/end-of-input-stops-servers", Verdict::Fail),
        ("keeping/exact-recovery", Verdict::Fail),
        ("keeping/no-values-in-files", Verdict::Fail),
        ("eras/old-client-new-server", Verdict::Fail),
        ("eras/probe-hangs-the-server", Verdict::Pass),
        ("extensions/app-only-tool", Verdict::Fail),
        ("remote/json-replies", Verdict::Pass),
        ("remote/expired-session", Verdict::Fail),
        ("remote/retry-after", Verdict::Fail),
        ("odd-servers/sticky-cookie", Verdict::Fail),
        ("http/session", Verdict::Pass),
        ("http/foreign-origin", Verdict::Fail),
    ];
    // Most of the time goes into waiting for timeouts, so the families run side by side.
    let family = |name: &'static str| name.split('/').next();
    std::thread::scope(|scope| {
        for checks in expected.chunk_by(|(one, _), (next, _)| family(one) == family(next)) {
            scope.spawn(move || {
                let names: Vec<_> = checks.iter().map(|(name, _)| *name).collect();
                let output = on_careless_router(&["conformance", "--only", &names.join(",")]).unwrap();
                let findings: Vec<Finding> = serde_json::from_slice(&output.stdout).unwrap();
                let verdicts: Vec<_> =
                    findings.iter().map(|finding| (finding.name.as_str(), finding.verdict)).collect();
                assert_eq!(verdicts, checks);
                assert_eq!(output.status.code(), Some(1));
            });
        }
    });
}

#[cfg(target_os = "linux")]
#[test]
fn the_soak_fails_on_a_careless_router() {
    let output = on_careless_router(&["soak", "--calls", "200"]).unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("expected "));
    assert_eq!(output.status.code(), Some(1));
}

#[test]
fn a_mistake_in_the_command_is_no_finding() {
    let missing = Command::new(BINARY).args(["conformance", "--", "no-such-router"]).output().unwrap();
    assert!(String::from_utf8_lossy(&missing.stderr).contains("cannot start no-such-router"));
    assert_eq!(missing.status.code(), Some(2));
    assert_eq!(on_careless_router(&["conformance", "--only", "nothing"]).unwrap().status.code(), Some(2));
}
