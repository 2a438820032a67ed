//! The router serves on while nothing reads its diagnostics, its audit trail or its call log.
#![cfg(target_os = "linux")]

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use serde_json::{Value, json};

use crate::context::*;

/// Each call writes over 100 bytes, and a pipe holds 65,536.
const CALLS: usize = 1_000;

fn with_audit(audit: Value) -> Home {
    Home::with_config(json!({"mcpServers": {"p": stub(json!({"probes": true}))}, "audit": audit}))
}

/// Makes the calls, and closes the router's input. Its standard error is a pipe that nothing has read yet.
fn router_after_calls(home: &Home) -> Child {
    let mut command = home.command(&[]);
    let mut router = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut input = router.stdin.take().unwrap();
    let output = BufReader::new(router.stdout.take().unwrap());
    let (sender, answers) = mpsc::channel();
    std::thread::spawn(move || {
        for line in output.lines().map_while(Result::ok).filter(|line| line.contains(r#""result""#)) {
            let _ = sender.send(line);
        }
    });
    for id in 0..CALLS {
        let params = json!({"name": "call_tool", "arguments": {"tool": "p.echo", "args": {"number": id}}});
        writeln!(input, "{}", json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params})).unwrap();
        let Ok(answer) = answers.recv_timeout(Duration::from_secs(30)) else {
            router.kill().unwrap();
            panic!("call {id} was never answered");
        };
        assert_lacks(&answer, &[r#""isError":true"#]);
    }
    router
}

fn assert_every_call_is_answered(home: &Home) {
    let mut router = router_after_calls(home);
    eventually("the router ends", || router.try_wait().unwrap().is_some());
    assert!(router.wait().unwrap().success());
}

#[test]
fn an_audit_on_standard_error_does_not_stall_calls() {
    assert_every_call_is_answered(&with_audit(json!({"output": "stderr"})));
}

#[test]
fn a_slow_reader_gets_every_audit_line_before_the_router_ends() {
    let home = with_audit(json!({"output": "stderr"}));
    let mut router = router_after_calls(&home);
    let lines = BufReader::new(router.stderr.take().unwrap()).lines().map(Result::unwrap);
    let slowly = lines.inspect(|_| std::thread::sleep(Duration::from_millis(3)));
    assert_eq!(slowly.filter(|line| line.starts_with('{')).count(), CALLS);
    assert!(router.wait().unwrap().success());
}

#[test]
fn named_pipes_in_place_of_the_log_files_do_not_stall_calls() {
    let home = with_audit(json!({"output": "file", "filePath": "audit"}));
    for name in [".tool-guardian/audit", "calls", "log"] {
        assert!(std::process::Command::new("mkfifo").arg(home.path(name)).status().unwrap().success());
    }
    let home = home.env("TOOL_GUARDIAN_CALL_LOG", home.path("calls").display());
    assert_every_call_is_answered(&home.env("TOOL_GUARDIAN_LOG", home.path("log").display()));
}
