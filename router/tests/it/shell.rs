//! `run`, `shorten` and the options of `spill show`.

use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde_json::json;

use crate::context::*;

fn home() -> Home {
    let home = Home::empty();
    home.write("log", build_log());
    home
}

fn run(home: &Home, script: &str) -> Output {
    home.run(&["run", "--", "sh", "-c", script])
}

/// Starts a script that ends by waiting for ever, and returns once it has got that far.
fn hanging(home: &Home, script: &str) -> Child {
    let script = format!("{script}; echo $$ > pid; exec sleep 600");
    let child =
        home.command(&["run", "--", "sh", "-c", &script]).stdout(Stdio::piped()).process_group(0).spawn().unwrap();
    eventually("the script waits", || home.read("pid").ends_with('\n'));
    child
}

#[test]
fn a_failing_build_keeps_its_code_and_its_error_and_the_rest_can_be_read() {
    let home = home();
    let built = run(&home, "echo starting; cat log >&2; exit 101");
    assert_eq!((built.code, built.stdout.as_str()), (101, "starting\n"));
    assert!(built.stderr.len() < 9_000 && built.stderr.starts_with("[Shortened from "), "{}", built.stderr);
    let id = id_in(&built.stderr);
    assert_has(&built.stderr, &[BUILD_ERROR, &format!("spill show {id}`")]);
    assert_eq!(home.done(&["spill", "show", id]), build_log());

    let page = home.run(&["spill", "show", id, "--start-line", "1001", "--max-lines", "1"]);
    assert_eq!(page.stdout, format!("{BUILD_ERROR}\n"));
    assert_has(&page.stderr, &["--start-line 1002"]);
    assert_has(&home.done(&["spill", "show", id, "--grep", "crate_77 ", "--context", "1"]), &["crate_76", "crate_78"]);
    assert_has(&home.done(&["spill", "show", id, "--query", "cannot find value"]), &[BUILD_ERROR]);
    assert_eq!(home.run(&["spill", "show", id, "--start-line", "9999"]).code, 1);

    let stats: serde_json::Value = serde_json::from_str(&home.done(&["stats", "--json"])).unwrap();
    assert!(stats["result_tokens_saved"].as_i64() > Some(20_000) && stats["connections"] == 0, "{stats}");
    assert_eq!(
        (&stats["shell_tokens_saved"], &stats["shell_outputs_shortened"]),
        (&stats["result_tokens_saved"], &json!(1))
    );
    home.assert_files_are_private();
}

#[test]
fn small_output_data_that_is_no_text_and_a_file_pass_exactly() {
    let home = home();
    home.write("small", b"caf\xe9\r\n\x1b[31mno line end");
    home.write("binary", format!("\0{}", build_log()));
    home.write("source", "    let unchanged = 1;\n".repeat(1_300));
    for (script, file) in [("dd if=small status=none", "small"), ("cat binary", "binary"), ("cat source", "source")] {
        let output = home.command(&["run", "--", "sh", "-c", script]).output().unwrap();
        assert!(output.stdout == std::fs::read(home.path(file)).unwrap() && output.stderr.is_empty(), "{script}");
    }
    assert!(!home.path(".tool-guardian").exists());
    assert_has(&run(&home, "dd if=source").stdout, &["Shortened"]);
}

#[test]
fn beside_a_failure_a_file_stays_exact_and_a_log_does_not() {
    let home = home();
    let source = include_str!("context.rs").repeat(2);
    home.write("source", &source);
    assert!(run(&home, "cat source; grep absent log").stdout == source && source.len() > 16_000);
    assert_has(&run(&home, "sed -n 850,1150p log; exit 1").stdout, &["Shortened", BUILD_ERROR]);
}

#[test]
fn an_original_that_is_not_utf8_is_archived_exactly() {
    let home = Home::empty();
    let log = [b"caf\xe9\n", build_log().as_bytes(), b"\0"].concat();
    let shortened = home.with_input(&["shorten"], &log);
    assert_has(&shortened, &[BUILD_ERROR]);
    assert_eq!(home.command(&["spill", "show", id_in(&shortened)]).output().unwrap().stdout, log);
}

#[test]
fn on_a_fault_or_with_the_ladder_off_the_output_goes_out_whole() {
    for config in [
        r#"{"toolGuardian": {"spillDir": "../log/inside"}}"#,
        r#"{"toolGuardian": {"ladder": {"enabled": false}}}"#,
        "{",
    ] {
        let home = home();
        home.write(CONFIG, config);
        let output = run(&home, "dd if=log status=none; exit 3");
        assert!(output.code == 3 && output.stdout == build_log() && output.stderr.is_empty(), "{config}");
        assert!(home.with_input(&["shorten"], build_log()) == build_log(), "{config}");
    }
}

#[test]
fn the_line_on_reading_more_works_as_it_stands() {
    let home = home();
    home.write("my config.json", json!({"toolGuardian": {"spillDir": "elsewhere"}}).to_string());
    let rows = json!(Vec::from_iter((0..2_000).map(|id| json!({"id": id, "state": "open"})))).to_string();
    let shortened = home.with_input(&["shorten", "--config", "my config.json"], rows);
    let command = shortened.split('`').nth(1).unwrap();
    assert_eq!(run(&home, &format!("cd /; {command} --select '.[7].id'")).stdout, "7\n");
}

#[test]
fn it_ends_as_the_command_does() {
    let home = home();
    assert_eq!(home.command(&["run", "--", "sh", "-c", "kill -TERM $$"]).output().unwrap().status.signal(), Some(15));
    assert_eq!([home.run(&["run", "--", "no-such-program"]).code, home.run(&["run", "--", "./log"]).code], [127, 126]);
    std::fs::set_permissions(home.write("script", "echo plain"), PermissionsExt::from_mode(0o700)).unwrap();
    assert_eq!(home.done(&["run", "--", "./script"]), "plain\n");
    if let Ok(full) = std::fs::File::options().write(true).open("/dev/full") {
        assert_eq!(home.command(&["run", "--", "echo", "lost"]).stdout(full).output().unwrap().status.code(), Some(1));
    }
    assert_eq!(home.with_input(&["run", "cat", "--number"], "a\n").trim(), "1\ta");
}

#[test]
fn a_signal_reaches_the_command_and_what_it_had_printed_is_shown() {
    let home = home();
    let child = hanging(&home, "dd if=log status=none");
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.signal(), Some(15));
    assert_has(&String::from_utf8_lossy(&output.stdout), &["Shortened", BUILD_ERROR]);
}

#[test]
fn a_signal_arrives_once_whether_it_is_for_the_group_or_not() {
    for kill in [kill_process, kill_process_group] {
        let home = home();
        // The first signal is passed on, and so shows that `run` is ready. The last comes after any copy of the second.
        let script = "trap 'echo ready >> seen' USR2; trap 'echo once >> seen' USR1; trap exit TERM; \
            echo started; while :; do :; done";
        let mut child =
            home.command(&["run", "--", "sh", "-c", script]).stdout(Stdio::piped()).process_group(0).spawn().unwrap();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        let process = Pid::from_child(&child);
        kill_process(process, Signal::USR2).unwrap();
        eventually("it is ready", || home.read("seen") == "ready\n");
        kill(process, Signal::USR1).unwrap();
        eventually("the signal has come", || home.read("seen").contains("once"));
        kill_process(process, Signal::TERM).unwrap();
        child.wait().unwrap();
        assert_eq!(home.read("seen"), "ready\nonce\n");
    }
}

#[test]
fn a_kill_loses_nothing_that_was_held_and_leaves_no_command_behind() {
    for kill in [kill_process, kill_process_group] {
        let home = home();
        // The pipe cannot hold the second copy, so the first has been read.
        let child = hanging(&home, "cat log log");
        kill(Pid::from_child(&child), Signal::KILL).unwrap();
        assert_has(&String::from_utf8_lossy(&child.wait_with_output().unwrap().stdout), &[BUILD_ERROR]);
        let status = format!("/proc/{}/status", home.read("pid").trim());
        eventually("the command ends", || {
            !std::fs::read_to_string(&status).is_ok_and(|status| status.contains("sleeping"))
        });
    }
}

#[test]
fn a_command_that_never_ends_shows_its_lines() {
    let home = home();
    let mut child = hanging(&home, "dd if=log status=none; echo listening");
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().ends_with("listening")));
    child.kill().unwrap();
    child.wait().unwrap();
}

#[test]
fn a_job_that_outlives_the_command_holds_nothing_up_and_keeps_its_output() {
    let home = home();
    let script = "(until [ -e go ]; do sleep 0.01; done; echo late) & echo early";
    let mut child = home.command(&["run", "--", "sh", "-c", script]).stdout(Stdio::piped()).spawn().unwrap();
    assert!(child.wait().unwrap().success());
    home.write("go", "");
    assert_eq!(std::io::read_to_string(child.stdout.unwrap()).unwrap(), "early\nlate\n");
}

#[test]
fn endless_output_comes_in_pieces_and_stops_when_its_reader_goes() {
    let home = home();
    let mut child =
        home.command(&["run", "--", "yes", &"endless ".repeat(100)]).stdout(Stdio::piped()).spawn().unwrap();
    let mut start = [0; 15];
    child.stdout.take().unwrap().read_exact(&mut start).unwrap();
    assert_eq!((&start, child.wait().unwrap().signal()), (b"[Shortened from", Some(13)));
}

#[test]
#[cfg(target_os = "linux")]
fn in_place_the_command_writes_its_file_itself_and_only_its_own_text_is_replaced() {
    let home = home();
    let file = std::fs::File::options().append(true).open(home.write("output", "earlier\n")).unwrap();
    let script = "dd if=log status=none; grep -c Compiling output > seen; exit 4";
    let status = home.command(&["run", "--in-place", "--", "sh", "-c", script]).stdout(file).status().unwrap();
    assert_eq!((status.code(), home.read("seen").trim()), (Some(4), "1999"));
    let output = home.read("output");
    assert!(output.starts_with("earlier\n[Shortened") && output.contains(BUILD_ERROR), "{output:.300}");
    assert!(home.done(&["run", "--in-place", "--", "sh", "-c", "dd if=log"]) == build_log());
}
