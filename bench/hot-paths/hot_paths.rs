//! Times what the router does on every start, look-up and call.

use std::hint::black_box;
use std::time::Duration;

use criterion::{BatchSize, Criterion, criterion_group, criterion_main};
use serde_json::json;
use tool_guardian_bench::catalogues::{generated, recorded};
use tool_guardian_core::json::JsonBuf;
use tool_guardian_engine::wire::message::Incoming;
use tool_guardian_fixtures::SEVEN;

fn wire(criterion: &mut Criterion) {
    for (label, bytes) in [("parse a small reply", 20), ("parse a 1 MB reply", 1 << 20)] {
        let result = json!({"content": [{"type": "text", "text": "a line\n".repeat(bytes / 7)}]});
        let line = json!({"jsonrpc": "2.0", "id": 7, "result": result}).to_string().into_bytes();
        criterion
            .bench_function(label, |timer| timer.iter_batched(|| line.clone(), Incoming::parse, BatchSize::LargeInput));
    }
}

fn calls(criterion: &mut Criterion) {
    let servers = recorded(&SEVEN);
    let valid =
        json!({"tool": "github.create_issue", "args": {"owner": "o", "repo": "r", "title": "t", "labels": ["a"]}});
    let near_miss = json!({"tool": "github__create_issue", "owner": "o", "repo": "r", "title": 7, "labels": "a"});
    for (label, call) in
        [("check a valid call", JsonBuf::from(valid)), ("repair a near miss", JsonBuf::from(near_miss))]
    {
        assert!(servers.prepare_call(call.as_json()).is_some(), "{label} would time a refusal");
        criterion.bench_function(label, |timer| timer.iter(|| servers.prepare_call(black_box(call.as_json()))));
    }
}

fn look_ups(criterion: &mut Criterion) {
    let (seven, notion, many) = (recorded(&SEVEN), recorded(&["notion"]), generated(30_000));
    criterion.bench_function("fit the surface to the seven", |timer| timer.iter(|| seven.layout(&[])));
    criterion.bench_function("all of notion's signatures", |timer| timer.iter(|| notion.signatures()));
    criterion.bench_function("index the seven", |timer| timer.iter(|| seven.index()));
    let search = many.index();
    criterion
        .bench_function("search 30,000 tools", |timer| timer.iter(|| search.best(black_box("read a text file"), 5)));
}

criterion_group! {
    name = hot_paths;
    config = Criterion::default().warm_up_time(Duration::from_millis(500)).measurement_time(Duration::from_secs(2));
    targets = wire, calls, look_ups
}
criterion_main!(hot_paths);
