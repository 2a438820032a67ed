//! Times requests with 250 tools, through the proxy and straight to an endpoint that does no work.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tool_guardian_clients::Sandbox;
use tool_guardian_clients::proxy::RunningProxy;
use tool_guardian_fixtures::tasks::{FULL, Suite};

use super::{PATH, chat_tools};
use crate::report::{Report, median, milliseconds, rounded};
use crate::row;
use crate::search::Set;

const TOOLS: usize = 250;
const REQUESTS: usize = 200;
const LONG_CONVERSATION: usize = 20;
const REPLY: &str = r#"{"choices":[{"message":{"role":"assistant","content":"Done."},"finish_reason":"stop"}]}"#;

pub(super) fn add_to(report: &mut Report, router: &Path) -> Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let endpoint = listener.local_addr()?.to_string();
    std::thread::spawn(move || listener.incoming().flatten().for_each(|stream| drop(answer(&stream))));
    let sandbox = Sandbox::new()?;
    let proxy = RunningProxy::start(&mut sandbox.command(router), &endpoint)?;

    let recorded = Set::own()?.servers;
    let copies = recorded.iter().map(|(name, recording)| (format!("{name}2"), recording.clone()));
    let mut tools = chat_tools(&recorded.iter().cloned().chain(copies).collect::<Vec<_>>());
    tools.truncate(TOOLS);
    ensure!(tools.len() == TOOLS, "the recorded servers have too few tools");
    let tasks = serde_json::from_str::<Suite>(FULL)?.tasks;
    // The number makes each message a new one, which the proxy has not searched for yet.
    let message = |number: usize| {
        let words = format!("{} {number}", tasks[number % tasks.len()].prompt);
        [json!({"role": "assistant", "content": "Done."}), json!({"role": "user", "content": words})]
    };
    let new_task = |number: usize| json!({"messages": message(number), "tools": tools});
    let long_conversation = |number: usize| {
        let numbers = (0..LONG_CONVERSATION - 1).chain([REQUESTS + number]);
        json!({"messages": numbers.flat_map(message).collect::<Vec<_>>(), "tools": tools})
    };
    let new_list = |number: usize| {
        let mut request = new_task(number);
        request["tools"][0]["function"]["name"] = format!("tool_{number}").into();
        request
    };
    let cases: [(&str, &dyn Fn(usize) -> Value); 3] = [
        ("A new task", &new_task),
        ("The user's 20th message", &long_conversation),
        ("A client's first request", &new_list),
    ];

    let (mut rows, mut added) = (Vec::new(), Vec::new());
    for (case, request) in cases {
        let (mut direct, mut proxied) = (Vec::new(), Vec::new());
        for body in (0..REQUESTS).map(|number| request(number).to_string()) {
            direct.push(time(&endpoint, &body)?);
            proxied.push(time(proxy.origin.trim_start_matches("http://"), &body)?);
        }
        let (direct, proxied) = (median(&direct), median(&proxied));
        added.push(rounded(proxied - direct, 1));
        rows.push(row![case, rounded(direct, 2), rounded(proxied, 2), rounded(proxied - direct, 1)]);
    }
    report.table(
        "Time for a request with 250 tools",
        &["Request", "Direct, ms", "Through the proxy, ms", "Added, ms"],
        rows,
    );
    report.headline(
        "Time that the proxy adds to a request with 250 tools",
        format!("{} ms; {} ms for a client's first", added[0], added[2]),
    );
    Ok(())
}

fn time(address: &str, body: &str) -> Result<f64> {
    let head = format!(
        "POST {PATH} HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\ncontent-length: {}\r\n\r\n",
        body.len()
    );
    let request = head + body;
    let started = Instant::now();
    let mut stream = TcpStream::connect(address)?;
    stream.write_all(request.as_bytes())?;
    let reply = io::read_to_string(stream)?;
    let elapsed = started.elapsed();
    ensure!(reply.ends_with(REPLY), "the reply was {reply:.300}");
    Ok(milliseconds(elapsed))
}

/// A server that parsed the request would take longer over the client's than over the proxy's, and so flatter the proxy.
fn answer(mut stream: &TcpStream) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    let head = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let length = head.filter_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).last();
    io::copy(&mut reader.take(length.unwrap_or_default()), &mut io::sink())?;
    let head = format!("HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n", REPLY.len());
    stream.write_all((head + REPLY).as_bytes())
}
