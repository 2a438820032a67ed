//! Feeds the parsers that we wrote with mutations of real inputs. A panic, a broken rule or a slow case is a finding.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use fastrand::Rng;
use serde_json::Value;
use tool_guardian_core::json::{self, Json};
use tool_guardian_engine::wire::frame::read_in_chunks;
use tool_guardian_fixtures::generated::tables::{self, FORMATS, Oddity};
use tool_guardian_fixtures::{SEVEN, captured};

use crate::catalogues::recorded;
use crate::contenders::target;
use crate::ladder::{NOTICE_CHARS, shorten};
use crate::servers::Servers;

const SLOWEST_CASE: Duration = Duration::from_secs(10);

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "{", "}", "[", "]", "\"", "\\", ",", ":", "\n", "\r\n", "\r", "\t", " ", "'", "null", "true", "-0", "1e999", "NaN", "\0",
    "18446744073709551616", "\\ud83d", "\\u0000", "é", "İ", "日本", "🙂", "\u{feff}", "\u{1b}[31m", "```", "@@ -1 +1 @@", "diff --git ",
    "error", "\"id\":", "\"args\":", "\"a.0.b\":", "<function=", "</parameter>", "<tool_call>", "[ARGS]", "to=functions.", "//", "/*",
];

const MESSAGES: [&str; 3] = [
    "{\"jsonrpc\":\"2.0\",\"id\":7,\"method\":\"tools/call\",\"params\":{\"name\":\"a\",\"arguments\":{\"x\":[1.10]}}}\n",
    "{\"result\":{\"content\":[{\"type\":\"text\",\"text\":\"a\\\"\\u00e9\"}]},\"id\":\"x\"}\r\n{\"id\":1,\"error\":{\"code\":-1}}\n",
    "[{\"jsonrpc\":\"2.0\",\"method\":\"notifications/progress\"},{\"id\":null,\"method\":\"ping\"}]\n",
];
const CALLS: [&str; 4] = [
    r#"{"tool":"github__create_issue","owner":"o","repo":"r","title":7,"labels":"a","milestone":"2"}"#,
    r#"{"server":"filesystem","tool":"edit_file","args":"{'path': '/a', edits: {\"oldText\":\"a\",\"newText\":null,}}"}"#,
    r#"{"tool_ref":"memory.create_entities","arguments":{"args":{"entities.0.name":"A","entities.0.entityType":"p","entities.0.observations":"[\"x\"]"}}}"#,
    r#"{"tool":"github.push_files","args":{"owner":"o","repo":"r","branch":"b","message":"m","files":[{"path":"a","content":"b"}]}}"#,
];
const WRITTEN_CALLS: [&str; 3] = [
    "Looking.\n<tool_call>{\"name\": \"read_file\", \"arguments\": {\"path\": \"a\"}}</tool_call>",
    "<think>x</think><function=read_file>\n<parameter=head>\n3\n</parameter>\n</function>",
    "<|channel|>commentary to=functions.echo<|message|>{\"message\":1} [TOOL_CALLS]echo[ARGS]{}",
];

/// A check panics on a finding.
type Check = fn(&Servers, &[u8]);

/// Each parser gets `time`. The input of a finding is left under `target`.
pub fn run(time: Duration, seed: u64) -> Result<()> {
    let rows = FORMATS.map(|format| tables::table(format, 250, Oddity::Failed, seed).text);
    let results = captured::ALL.iter().map(|sample| sample.text).chain(rows.iter().map(String::as_str));
    let parsers: [(&str, Vec<&str>, Check); 4] = [
        ("framing", MESSAGES.into(), check_framing),
        ("repair", CALLS.into(), check_repair),
        ("ladder", results.collect(), check_ladder),
        ("text-calls", WRITTEN_CALLS.into(), check_text_calls),
    ];
    let servers = recorded(&SEVEN);
    let mut rng = Rng::with_seed(seed);
    let mut findings = Vec::new();
    for (name, samples, check) in parsers {
        let end = Instant::now() + time;
        let mut cases = 0;
        while Instant::now() < end {
            let input = mutated(&samples, &mut rng);
            cases += 1;
            if is_finding(check, &servers, &input) {
                let path = target()?.join(format!("finding-{name}"));
                std::fs::write(&path, input)?;
                findings.push(path);
                break;
            }
        }
        println!("{name}: {cases} cases with seed {seed}");
    }
    if !findings.is_empty() {
        bail!("turn these inputs into tests: {findings:?}");
    }
    Ok(())
}

fn is_finding(check: Check, servers: &Servers, input: &[u8]) -> bool {
    let started = Instant::now();
    let has_panicked = catch_unwind(AssertUnwindSafe(|| check(servers, input))).is_err();
    has_panicked || started.elapsed() > SLOWEST_CASE
}

/// Returns one of the samples after up to 16 random edits. An edit inserts, replaces, deletes, cuts off or repeats.
fn mutated(samples: &[&str], rng: &mut Rng) -> Vec<u8> {
    let sample = |rng: &mut Rng| samples[rng.usize(..samples.len())].as_bytes();
    let mut bytes = sample(rng).to_vec();
    let edits = 1 << rng.u32(..5);
    for _ in 0..edits {
        let start = rng.usize(..=bytes.len());
        let length_limit = 1 << rng.clone().u32(..9);
        let end = (start + rng.usize(..length_limit)).min(bytes.len());
        let piece = PIECES[rng.usize(..PIECES.len())].as_bytes();
        let (range, new) = match rng.u8(..20) {
            0..=6 => (start..start, piece.to_vec()),
            7..=9 => (start..end, piece.to_vec()),
            10..=12 => (start..end, Vec::new()),
            13 => (start..bytes.len(), Vec::new()),
            14 => (start..start, piece.repeat(rng.usize(..2_000))),
            15 | 16 => (start..end, bytes[start..end].repeat(rng.usize(..40))),
            17 => (start..(start + 1).min(end), vec![rng.u8(..)]),
            _ => (start..end, sample(rng).iter().skip(rng.usize(..60)).take(rng.usize(..200)).copied().collect()),
        };
        bytes.splice(range, new);
    }
    bytes
}

fn check_framing(_: &Servers, input: &[u8]) {
    for limit in [40, usize::MAX] {
        let whole = read_in_chunks(input, input.len().max(1), limit);
        let in_pieces = read_in_chunks(input, 1 + input.len() % 7, limit);
        assert_eq!(whole, in_pieces, "the messages depend on where the reads end");
    }
}

fn check_repair(servers: &Servers, input: &[u8]) {
    let is_json = |text: &str| serde_json::from_str::<&serde_json::value::RawValue>(text).is_ok();
    // Only JSON gets past the framing, so anything else comes as a string.
    let text = String::from_utf8_lossy(input);
    let quoted = json::quote(&text);
    let call = Json::parse(&text);
    assert_eq!(call.is_some(), is_json(&text), "our parser and serde_json disagree");
    if let Some(arguments) = servers.prepare_call(call.unwrap_or(quoted.as_json())) {
        let sent = arguments.as_str();
        assert!(is_json(sent) && sent.starts_with('{'), "what would be sent is no object: {sent}");
    }
}

fn check_ladder(_: &Servers, input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let is_error = input.len().is_multiple_of(5);
    if let Some(shortened) = shorten(&text, is_error) {
        assert!(shortened.text.chars().count() + NOTICE_CHARS <= text.chars().count(), "it grew");
    }
}

fn check_text_calls(servers: &Servers, input: &[u8]) {
    for call in servers.written_calls(&String::from_utf8_lossy(input))["calls"].as_array().into_iter().flatten() {
        let arguments = call["arguments"].as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
        assert!(arguments.is_some_and(|arguments| arguments.is_object()), "the arguments are no object: {call}");
    }
}
