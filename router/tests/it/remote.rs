//! Remote servers and OAuth, against mocks on loopback. The conformance suite has the transport's mishaps.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};
use tool_guardian_clients::loopback::{Reply, Request, Server};
use tool_guardian_clients::remote::Remote;

use crate::context::*;

fn home_with(server: &Server, more: Value) -> Home {
    Home::with_servers(json!({"far": merged(json!({"url": format!("{}/mcp", server.origin)}), more)}))
}

fn field(query: &str, name: &str) -> String {
    let pairs = url::form_urlencoded::parse(query.rsplit('?').next().unwrap().as_bytes());
    pairs.into_owned().find(|(key, _)| key == name).unwrap_or_default().1
}

/// Its own authorization server too. Each refresh token is good once, and a call with `revoke` ends the access token.
fn guarded() -> Server {
    let (mut remote, mut generation, mut is_revoked) = (Remote { is_stateless: true, ..Remote::default() }, 0, false);
    let answer = move |request: &Request| {
        let origin = format!("http://{}", request.header("host").unwrap());
        match request.path.split('?').next().unwrap() {
            "/resource" => {
                Reply::json(200, &json!({"resource": format!("{origin}/mcp"), "authorization_servers": [origin]}))
            }
            "/.well-known/oauth-authorization-server" => {
                let metadata = json!({"issuer": origin, "authorization_endpoint": format!("{origin}/authorize"), "token_endpoint": format!("{origin}/token"),
                    "registration_endpoint": format!("{origin}/register"), "response_types_supported": ["code"], "code_challenge_methods_supported": ["S256"]});
                Reply::json(200, &metadata)
            }
            "/register" => {
                Reply::json(201, &json!({"client_id": "registered", "redirect_uris": request.body["redirect_uris"]}))
            }
            "/authorize" => {
                let back =
                    format!("{}?code=c&state={}", field(&request.path, "redirect_uri"), field(&request.path, "state"));
                Reply::json(302, &json!({})).with_header("location", &back)
            }
            "/token"
                if field(&request.text, "code_verifier").is_empty()
                    && field(&request.text, "refresh_token") != format!("refresh-{generation}") =>
            {
                Reply::json(400, &json!({"error": "invalid_grant"}))
            }
            "/token" => {
                (generation, is_revoked) = (generation + 1, false);
                Reply::json(
                    201,
                    &json!({"access_token": format!("access-{generation}"), "refresh_token": format!("refresh-{generation}")}),
                )
            }
            "/mcp"
                if !is_revoked && request.header("authorization") == Some(&format!("Bearer access-{generation}")) =>
            {
                is_revoked = request.body["params"]["arguments"]["revoke"] == true;
                remote.answer(request)
            }
            "/mcp" => Reply::json(401, &json!({}))
                .with_header("www-authenticate", &format!(r#"Bearer resource_metadata="{origin}/resource""#)),
            _ => Reply::json(404, &json!({})),
        }
    };
    Server::start(answer).unwrap()
}

fn log_in(home: &Home) {
    let mut login = home.command(&["login", "far"]).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut lines = BufReader::new(login.stdout.take().unwrap()).lines().map(Result::unwrap);
    let address = lines.find(|line| line.starts_with("http")).unwrap();
    assert_eq!(field(&address, "code_challenge_method"), "S256");
    reqwest::blocking::Client::builder().no_proxy().build().unwrap().get(address).send().unwrap();
    assert!(login.wait().unwrap().success());
}

fn requests_to(server: &Server, path: &str) -> Vec<Request> {
    server.requests().into_iter().filter(|request| request.path.starts_with(path)).collect()
}

#[test]
fn serving_names_the_login_command_and_uses_its_tokens_until_logout() {
    let server = guarded();
    let home = home_with(&server, json!({}));
    let mut router = home.serve();
    assert_has(&router.run("far.echo", "{}").text(), &["Not sent", "tool-guardian login far"]);
    assert!(requests_to(&server, "/authorize").is_empty());

    log_in(&home);
    eventually("the running router uses the login", || !router.run("far.echo", "{}").is_error());
    home.assert_files_are_private();
    assert_eq!(home.run(&["logout", "far"]).code, 0);
    assert_has(&router.run("far.echo", json!({"n": 1})).text(), &["never sent", "tool-guardian login far"]);
    assert!(home.stored_files().iter().all(|(_, content)| !content.contains("access-")));
}

#[test]
fn routers_that_share_a_rotating_token_refresh_it_once() {
    let server = guarded();
    let home = home_with(&server, json!({"oauth": {"clientId": "configured"}}));
    log_in(&home);
    assert!(requests_to(&server, "/register").is_empty());
    let mut routers = [home.serve(), home.serve(), home.serve()];
    routers.iter_mut().for_each(|router| assert!(!router.run("far.echo", "{}").is_error()));
    routers[0].run("far.echo", json!({"revoke": true}));

    let ids = routers.each_mut().map(|router| [1, 2].map(|n| router.begin("far.echo", json!({"n": n}))));
    for (router, ids) in routers.iter_mut().zip(ids) {
        for id in ids {
            let reply = router.response(id).unwrap();
            assert!(!reply.is_error(), "{}", reply.text());
        }
    }
    let grants: Vec<_> =
        requests_to(&server, "/token").iter().map(|request| field(&request.text, "grant_type")).collect();
    assert_eq!(grants, ["authorization_code", "refresh_token"]);
}

#[test]
fn a_refused_header_is_not_taken_for_a_missing_login() {
    let server = guarded();
    let home = home_with(&server, json!({"headers": {"Authorization": "Bearer ${KEY}"}})).env("KEY", "hunter2-secret");
    let text = home.serve().run("far.echo", "{}").text();
    assert_has(&text, &["refused the credentials in its headers"]);
    assert_lacks(&text, &["login", "hunter2"]);
    assert_eq!(server.requests()[0].header("authorization"), Some("Bearer hunter2-secret"));
}

#[test]
fn a_proxy_from_the_environment_is_used_and_a_renewed_session_is_told() {
    let mut remote = Remote::default();
    let proxy = Server::start(move |request| {
        remote.sessions += usize::from(request.body["params"]["arguments"]["expire"] == true && remote.sessions == 1);
        remote.answer(request)
    })
    .unwrap();
    let home = Home::with_servers(json!({"far": {"url": "http://far.invalid/mcp"}})).env("HTTP_PROXY", &proxy.origin);
    assert_has(&home.serve().run("far.echo", json!({"expire": true})).text(), &["expire", "was restarted"]);
    assert_eq!(proxy.requests()[0].path, "http://far.invalid/mcp");
}

#[test]
fn https_has_its_own_proxy_and_neither_loopback_nor_an_exempt_host_goes_through_it() {
    let proxy = Server::start(|_| Reply::json(502, &json!({}))).unwrap();
    let hosts = ["far.invalid", "exempt.invalid", "localhost:9", "127.0.0.2:9", "[::1]:9"];
    let servers: Value =
        hosts.iter().map(|host| (*host, json!({"url": format!("https://{host}/mcp"), "startTimeout": 2}))).collect();
    Home::with_servers(servers).env("HTTPS_PROXY", &proxy.origin).env("NO_PROXY", "exempt.invalid").run(&["validate"]);
    let mut asked_for: Vec<_> = proxy.requests().into_iter().map(|request| request.path).collect();
    asked_for.dedup();
    assert_eq!(asked_for, ["far.invalid:443"]);
}

#[test]
fn an_error_that_mentions_a_session_does_not_make_a_call_run_twice() {
    let mut remote = Remote::default();
    let server = Server::start(move |request| match request.body["method"] == "tools/call" {
        true => {
            let error = json!({"code": -32602, "message": "Booked, but that is no valid session of the course"});
            Reply::json(400, &json!({"jsonrpc": "2.0", "id": request.body["id"], "error": error}))
        }
        false => remote.answer(request),
    })
    .unwrap();
    assert_has(
        &home_with(&server, json!({})).serve().run("far.echo", "{}").text(),
        &["answered with an error", "Booked"],
    );
    assert_eq!(server.requests().iter().filter(|request| request.body["method"] == "tools/call").count(), 1);
}

#[test]
fn a_session_that_is_refused_with_400_is_renewed_whatever_the_refusal_says() {
    let mut remote = Remote::default();
    let mut is_expired = false;
    let server = Server::start(move |request| {
        is_expired |= request.body["method"] == "tools/call";
        if is_expired && request.header("mcp-session-id") == Some("1") {
            let error = json!({"code": -32000, "message": "Ungültige Anfrage"});
            return Reply::json(400, &json!({"jsonrpc": "2.0", "id": null, "error": error}));
        }
        remote.answer(request)
    })
    .unwrap();
    let answer = home_with(&server, json!({})).serve().run("far.echo", json!({"n": 7}));
    assert_has(&answer.text(), &[r#"{"n":7}"#, "was restarted"]);
}

#[test]
fn a_cookie_from_a_redirect_replaces_the_entrys_own_and_outlasts_many_short_lived_ones() {
    let (mut remote, mut count) = (Remote::default(), 0);
    let server = Server::start(move |request| match (request.path.as_str(), request.header("cookie")) {
        ("/mcp", _) if count == 0 => {
            Reply::json(307, &json!({})).with_header("location", "/mcp/").with_header("set-cookie", "node=new")
        }
        (_, Some(cookies))
            if cookies.starts_with("own=1; ") && cookies.contains("node=new") && !cookies.contains("old") =>
        {
            (0..20).fold(remote.answer(request), |reply, _| {
                count += 1;
                reply.with_header("set-cookie", &format!("c{count}=1; Max-Age=60"))
            })
        }
        _ => Reply::json(403, &json!({})),
    })
    .unwrap();
    let entry = json!({"url": format!("{}/mcp", server.origin), "headers": {"Cookie": "node=old; own=1"}});
    let mut router = Home::with_servers(json!({"far": entry})).serve();
    for number in 0..4 {
        assert!(!router.run("far.echo", json!({"n": number})).is_error());
    }
}
