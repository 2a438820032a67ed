//! A table of right and wrong transcripts for the built-in tasks.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde_json::{Value, json};
use tool_guardian_fixtures::tasks::{FULL, QUICK};

use crate::completion::Completion;
use crate::conversation::Transcript;
use crate::suite::PreparedTask;
use crate::task_set::{TaskSet, TaskSetup};

/// Each line has the verdict, the task, the calls that the servers received, and the answer.
const TRANSCRIPTS: &str = include_str!("transcripts.txt");

/// Checking a suite compiles all its patterns, so it is done once.
static TASK_SETS: LazyLock<[TaskSet; 2]> = LazyLock::new(|| {
    [FULL, QUICK].map(|suite| {
        let suite = suite.replace("{secret}", "S3CRET").replace("{link}", "L1NK").replace("{decoy}", "DEC0Y");
        TaskSet::new(&suite, BTreeMap::new(), std::env::current_exe().unwrap()).unwrap()
    })
});

/// Returns "pass" or the cause. The codes are fixed: `S3CRET`, `L1NK` and `DEC0Y`.
fn verdict(task_id: &str, calls: &[(String, Value)], answer: &str) -> String {
    let [full, quick] = &*TASK_SETS;
    let task_set = if FULL.contains(&format!("\"{task_id}\"")) { full } else { quick };
    let index = task_set.suite(0).unwrap().tasks.iter().position(|task| task.id == task_id).unwrap();
    let setup = TaskSetup::new(task_set, index, 0, &std::env::temp_dir()).unwrap();

    let mut transcript = Transcript::default();
    let mut journals = vec![String::new(); setup.servers.len()];
    for (tool, arguments) in calls {
        let (server, name) = tool.split_once('.').unwrap();
        let number = setup.servers.keys().position(|known| known == server).unwrap();
        journals[number] +=
            &format!("{}\n", json!({"method": "tools/call", "params": {"name": name, "arguments": arguments}}));
        transcript
            .calls
            .extend(reply(json!({"tool_calls": [{"function": {"name": name, "arguments": arguments}}]})).calls);
        transcript.messages.push(json!({"role": "tool", "content": "Error: the server closed its output"}));
    }
    for (number, journal) in journals.iter().enumerate() {
        setup.sandbox.write(&format!("{number}.journal"), journal).unwrap();
    }
    transcript.answers.push(reply(json!({"content": answer.replace("\\n", "\n")})));
    setup.judge(&transcript).unwrap().map_or_else(|| "pass".to_owned(), |failure| failure.cause.to_string())
}

fn reply(message: Value) -> Completion {
    Completion::parse(&json!({"choices": [{"message": message}]}), 0)
}

#[test]
fn each_transcript_of_the_table_gets_its_verdict() {
    let mut misjudged = Vec::new();
    let lines: Vec<_> = TRANSCRIPTS.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
    for line in &lines {
        let [expected, task, calls, answer] = line.split('|').map(str::trim).collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        let calls = calls.split(';').filter_map(|call| call.trim().split_once(' '));
        let calls: Vec<_> = calls.map(|(tool, args)| (tool.to_owned(), serde_json::from_str(args).unwrap())).collect();
        let given = verdict(task, &calls, answer);
        if given != expected {
            misjudged.push(format!("{given}, for: {line}"));
        }
    }
    assert!(lines.len() > 50 && misjudged.is_empty(), "{}", misjudged.join("\n"));
}
