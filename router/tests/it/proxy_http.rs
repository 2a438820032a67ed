//! The proxy as an HTTP hop: what passes unchanged, what streams, and who is refused.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use serde_json::json;
use tool_guardian_clients::loopback::{Reply, Server};
use tool_guardian_clients::proxy::RunningProxy;

use crate::context::{Home, assert_has, assert_lacks};
use crate::proxy_context::*;

fn refusing(home: &Home) -> Setup {
    let refusal = || Reply::new(429, "text/plain", "slow down".to_owned()).with_header("retry-after", "7");
    Setup::with_server(home, Server::start(move |_| refusal()).unwrap())
}

fn connect(proxy: &RunningProxy, request: &str) -> TcpStream {
    let mut stream = TcpStream::connect(proxy.origin.trim_start_matches("http://")).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
    stream.write_all(request.as_bytes()).unwrap();
    stream
}

fn read_until(stream: &mut TcpStream, end: &str) {
    let mut read = Vec::new();
    while !read.ends_with(end.as_bytes()) {
        let mut byte = [0];
        stream.read_exact(&mut byte).unwrap();
        read.extend(byte);
    }
}

#[test]
fn other_requests_headers_and_errors_pass_unchanged() {
    let setup = refusing(&Home::empty());
    let chat = request(CHAT, "Get an issue", true).to_string();
    for (path, body) in [("/api/pull?a=%20b", "{ }"), (CHAT, "{broken"), (CHAT, r#"{"tools": 3}"#), (CHAT, &chat)] {
        let response =
            setup.post(path, body).header("authorization", "Bearer key").header("x-own", "1").send().unwrap();
        assert_eq!((response.status().as_u16(), response.headers()["retry-after"].as_bytes()), (429, &b"7"[..]));
        assert_eq!(response.text().unwrap(), "slow down");
        let received = setup.model.requests().pop().unwrap();
        assert_eq!((received.path.as_str(), received.text == body), (path, body != chat));
        let headers = ["authorization", "x-own", "user-agent", "accept-encoding"].map(|name| received.header(name));
        assert_eq!(headers[..3], [Some("Bearer key"), Some("1"), None]);
        assert_eq!(headers[3].is_some(), body != chat);
    }
    assert_eq!(setup.model.requests().len(), 4);
}

#[test]
fn a_compressed_response_and_a_redirect_are_left_to_the_client() {
    let moved = || {
        Reply::new(302, "text/plain", "packed".to_owned())
            .with_header("location", "/b")
            .with_header("content-encoding", "gzip")
    };
    let setup = Setup::with_server(&Home::empty(), Server::start(move |_| moved()).unwrap());
    let response = client().get(format!("{}/a", setup.proxy.origin)).send().unwrap();
    assert_eq!((response.status().as_u16(), response.text().unwrap().as_str()), (302, "packed"));
    assert_eq!(setup.model.requests()[0].header("transfer-encoding"), None);
}

#[test]
fn text_streams_as_it_comes_and_a_client_that_hangs_up_ends_the_request() {
    let model = TcpListener::bind("127.0.0.1:0").unwrap();
    let proxy = RunningProxy::start(&mut Home::empty().command(&[]), &model.local_addr().unwrap().to_string()).unwrap();
    let mut body = request(CHAT, "Get an issue", true);
    body["last"] = json!("END");
    let body = body.to_string();
    for has_begun in [false, true] {
        let head = format!("POST {CHAT} HTTP/1.1\r\nhost: localhost\r\ncontent-length: {}\r\n\r\n", body.len());
        let mut client = connect(&proxy, &(head + &body));
        let (mut upstream, _) = model.accept().unwrap();
        upstream.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
        read_until(&mut upstream, "\"END\"}");
        if has_begun {
            let event = json!({"choices": [{"delta": {"content": "Hello"}}]});
            write!(upstream, "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\ndata: {event}\n\n").unwrap();
            read_until(&mut client, "Hello");
        }
        drop(client);
        assert_eq!(upstream.read(&mut [0]).unwrap(), 0);
    }
}

#[test]
fn web_pages_other_hosts_huge_bodies_and_requests_without_the_token_are_refused() {
    let setup = refusing(&Home::empty().env("TOOL_GUARDIAN_HTTP_TOKEN", "sesame"));
    let status = |headers: &[(&str, &str)]| {
        let request =
            headers.iter().fold(setup.post(CHAT, "{}"), |request, (name, value)| request.header(*name, *value));
        request.send().unwrap().status().as_u16()
    };
    let token = ("authorization", "Bearer sesame");
    assert_eq!([status(&[]), status(&[("x-api-key", "sesam")])], [401, 401]);
    assert_eq!(
        [status(&[token, ("origin", "https://evil.test")]), status(&[token, ("host", "evil.test")])],
        [403, 403]
    );
    let huge =
        format!("POST {CHAT} HTTP/1.1\r\nhost: localhost\r\nx-api-key: sesame\r\ncontent-length: 999999999\r\n\r\n");
    assert_has(&std::io::read_to_string(connect(&setup.proxy, &huge)).unwrap(), &["413", "128 MiB"]);
    assert!(setup.model.requests().is_empty());

    assert_eq!([status(&[token]), status(&[("x-api-key", "sesame")])], [429, 429]);
    for received in setup.model.requests() {
        assert_eq!(received.header("authorization").or(received.header("x-api-key")), None);
    }
}

#[test]
fn a_wrong_flag_and_a_missing_server_are_explained() {
    for (flags, advice) in [
        (&["--upstream", "11434"][..], "such as http://127.0.0.1:11434"),
        (&["--upstream", "localhost:1", "--listen", "x"], "needs a port"),
        (&["--upstream", "localhost:1", "--listen", "0.0.0.0:0"], "loopback only"),
        (&["--upstream", "localhost:11435"], "the proxy's own address"),
    ] {
        let output = Home::empty().run(&[&["proxy"], flags].concat());
        assert_eq!(output.code, 2);
        assert_has(&output.stderr, &[advice]);
    }
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let proxy = RunningProxy::start(&mut Home::empty().command(&[]), &format!("http://me:secret@{closed}")).unwrap();
    let response = client().get(format!("{}/api/tags", proxy.origin)).send().unwrap();
    assert_eq!(response.status(), 502);
    let text = response.text().unwrap();
    assert_has(
        &text,
        &[&format!(r#"{{"error":"tool-guardian proxy: the model server at http://{closed}"#), "--upstream"],
    );
    assert_lacks(&text, &["secret"]);
}
