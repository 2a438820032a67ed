//! Whole logins against a mock on loopback that is both the MCP server and its authorization server.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tool_guardian_clients::loopback::{Reply, Request, Server};
use tool_guardian_clients::remote::Remote;

use crate::context::*;

const RESOURCE_METADATA: &str = "/resource";
const SERVER_METADATA: &str = "/.well-known/oauth-authorization-server";

/// Starts the mock. `instead` gets the origin, the path and the request, and may replace the usual reply.
fn mock(instead: impl Fn(&str, &str, &Request) -> Option<Reply> + Send + 'static) -> Server {
    let mut remote = Remote { is_stateless: true, ..Remote::default() };
    let answer = move |request: &Request| {
        let origin = format!("http://{}", request.header("host").unwrap());
        // A request through a proxy has the whole URL as its path.
        let path = request.path.trim_start_matches(&origin);
        instead(&origin, path, request).unwrap_or_else(|| match path {
            "/mcp" if request.header("authorization") == Some("Bearer access") => remote.answer(request),
            "/mcp" => challenge(401, &format!(r#"resource_metadata="{origin}{RESOURCE_METADATA}""#)),
            RESOURCE_METADATA => resource_metadata(&origin, json!({})),
            SERVER_METADATA => server_metadata(&origin, json!({})),
            "/register" => {
                Reply::json(201, &json!({"client_id": "new", "redirect_uris": request.body["redirect_uris"]}))
            }
            "/token" => Reply::json(200, &json!({"access_token": "access", "refresh_token": "refresh"})),
            _ => Reply::json(404, &json!({})),
        })
    };
    Server::start(answer).unwrap()
}

fn mock_with(path: &'static str, reply: impl Fn(&str) -> Reply + Send + 'static) -> Server {
    mock(move |origin, requested, _| (requested == path).then(|| reply(origin)))
}

fn challenge(status: u16, parameters: &str) -> Reply {
    Reply::json(status, &json!({})).with_header("www-authenticate", &format!("Bearer {parameters}"))
}

fn resource_metadata(origin: &str, changes: Value) -> Reply {
    let usual = json!({"resource": origin, "authorization_servers": [origin], "scopes_supported": ["read"]});
    Reply::json(200, &merged(usual, changes))
}

fn server_metadata(origin: &str, changes: Value) -> Reply {
    let usual = json!({
        "issuer": origin,
        "authorization_endpoint": format!("{origin}/consent"),
        "token_endpoint": format!("{origin}/token"),
        "registration_endpoint": format!("{origin}/register"),
        "scopes_supported": ["read", "write", "offline_access"],
    });
    Reply::json(200, &merged(usual, changes))
}

fn redirect(to: &str) -> Reply {
    Reply::json(302, &json!({})).with_header("location", to)
}

fn home_for(origin: &str, more: Value) -> Home {
    Home::with_servers(json!({"far": merged(json!({"url": format!("{origin}/mcp")}), more)}))
}

fn fields(query: &str) -> HashMap<String, String> {
    url::form_urlencoded::parse(query.as_bytes()).into_owned().collect()
}

fn request_to(server: &Server, path: &str) -> Option<Request> {
    server.requests().into_iter().find(|request| request.path == path)
}

/// A `login` command that is waiting for the browser.
struct Login {
    process: Child,
    endpoint: String,
    asked: HashMap<String, String>,
}

impl Login {
    /// Returns the command's standard error if it ends without showing a URL.
    fn start(home: &Home) -> Result<Self, String> {
        Self::start_for(home, "far")
    }

    fn start_for(home: &Home, server: &str) -> Result<Self, String> {
        let mut command = home.command(&["login", server, "--no-browser"]);
        let mut process = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(process.stdout.as_mut().unwrap()).lines();
        let Some(url) = lines.map(Result::unwrap).find(|line| line.starts_with("http")) else {
            return Err(String::from_utf8(process.wait_with_output().unwrap().stderr).unwrap());
        };
        let (endpoint, query) = url.split_once('?').unwrap();
        Ok(Self { process, endpoint: endpoint.to_owned(), asked: fields(query) })
    }

    fn visit(&self, query: &str) -> u16 {
        let browser = reqwest::blocking::Client::builder().no_proxy().build().unwrap();
        browser.get(format!("{}?{query}", self.asked["redirect_uri"])).send().unwrap().status().as_u16()
    }

    /// Comes back as the browser does, and returns the command's standard error if it then fails.
    fn finish(self, query: &str) -> Result<(), String> {
        assert_eq!(self.visit(&format!("{query}&state={}", self.asked["state"])), 200);
        let output = self.process.wait_with_output().unwrap();
        if output.status.success() { Ok(()) } else { Err(String::from_utf8(output.stderr).unwrap()) }
    }
}

/// Returns the error of a login that must fail before the user is sent anywhere.
fn refusal(home: &Home) -> String {
    match Login::start(home) {
        Ok(login) => panic!("the user was sent to log in, which gave {:?}", login.finish("error=unexpected")),
        Err(error) => error,
    }
}

#[test]
fn a_login_registers_proves_its_code_and_stores_the_grant() {
    let server = mock(|_, _, _| None);
    let home = home_for(&server.origin, json!({"headers": {"X-Api-Key": "for-mcp-only"}}));
    let login = Login::start(&home).unwrap();
    let asked = login.asked.clone();
    assert_eq!(login.endpoint, format!("{}/consent", server.origin));
    login.finish("code=granted").unwrap();

    let registration = json!({
        "client_name": "Tool Guardian",
        "redirect_uris": [asked["redirect_uri"]],
        "grant_types": ["authorization_code", "refresh_token"],
        "token_endpoint_auth_method": "none",
        "response_types": ["code"],
        "application_type": "native",
        "scope": "read offline_access",
    });
    assert_eq!(request_to(&server, "/register").unwrap().body, registration);
    let exchanged = fields(&request_to(&server, "/token").unwrap().text);
    assert_eq!(exchanged["code"], "granted");
    assert_eq!(URL_SAFE_NO_PAD.encode(Sha256::digest(&exchanged["code_verifier"])), asked["code_challenge"]);
    for name in ["client_id", "redirect_uri", "resource"] {
        assert_eq!(exchanged[name], asked[name]);
    }
    for request in server.requests() {
        assert_eq!(request.header("x-api-key").is_some(), request.path == "/mcp", "{}", request.path);
    }

    let (_, stored) = home.stored_files().into_iter().find(|(_, text)| text.contains("access_token")).unwrap();
    let grant = json!({
        "token_endpoint": format!("{}/token", server.origin),
        "resource": server.origin,
        "client_id": "new",
        "client_secret": null,
        "posts_secret": false,
        "scopes": ["read", "offline_access"],
        "access_token": "access",
        "refresh_token": "refresh",
        "refresh_at": null,
    });
    assert_eq!(
        serde_json::from_str::<Value>(&stored).unwrap(),
        json!({"version": 1, "grant": grant, "challenge": null})
    );
    assert!(!home.serve().run("far.echo", "{}").is_error());
}

#[test]
fn other_requests_to_the_callback_neither_end_nor_hold_up_the_login() {
    let server = mock(|_, _, _| None);
    let home = home_for(&server.origin, json!({}));
    let login = Login::start(&home).unwrap();
    let port = url::Url::parse(&login.asked["redirect_uri"]).unwrap().port().unwrap();
    let mut unfinished = TcpStream::connect(("127.0.0.1", port)).unwrap();
    unfinished.write_all(b"GET /favicon.ico HTTP/1.1\r\n").unwrap();
    assert_eq!(login.visit("code=wrong&state=wrong"), 400);
    assert_eq!(login.visit("code=wrong"), 400);
    login.finish("code=right").unwrap();
    assert_eq!(fields(&request_to(&server, "/token").unwrap().text)["code"], "right");
}

#[test]
fn a_code_from_another_issuer_is_never_exchanged() {
    let server = mock(|_, _, _| None);
    let home = home_for(&server.origin, json!({}));
    let error = Login::start(&home).unwrap().finish("code=c&iss=https://other.test").unwrap_err();
    assert_has(&error, &["another authorization server"]);
    assert!(request_to(&server, "/token").is_none());
}

#[test]
fn without_a_pointer_the_well_known_locations_are_tried_in_turn() {
    let server = mock(|origin, path, _| match path {
        "/mcp" => Some(challenge(401, "realm=mcp")),
        "/.well-known/oauth-protected-resource/mcp" => {
            Some(resource_metadata(origin, json!({"resource": format!("{origin}/other")})))
        }
        "/.well-known/oauth-protected-resource" => Some(redirect("/moved")),
        "/moved" => Some(resource_metadata(origin, json!({"authorization_servers": ["/tenant"]}))),
        "/tenant/.well-known/openid-configuration" => {
            Some(server_metadata(origin, json!({"issuer": format!("{origin}/tenant")})))
        }
        _ => None,
    });
    let home = home_for(&server.origin, json!({}));
    let login = Login::start(&home).unwrap();
    assert_eq!(login.asked["resource"], server.origin);
    login.finish("code=c").unwrap();
}

#[test]
fn a_server_without_any_metadata_gets_the_default_endpoints() {
    let server =
        mock(|_, path, _| [RESOURCE_METADATA, SERVER_METADATA].contains(&path).then(|| Reply::json(404, &json!({}))));
    let home = home_for(&server.origin, json!({}));
    let login = Login::start(&home).unwrap();
    assert_eq!(login.endpoint, format!("{}/authorize", server.origin));
    assert_eq!(login.asked["resource"], format!("{}/mcp", server.origin));
    assert!(!login.asked.contains_key("scope"));
    login.finish("code=c").unwrap();
}

#[test]
fn metadata_that_cannot_be_trusted_or_used_ends_the_login_before_registration() {
    let elsewhere = mock(|_, _, _| None);
    let other_origin = format!("{}{SERVER_METADATA}", elsewhere.origin);
    let of_resource =
        |changes: Value| mock_with(RESOURCE_METADATA, move |origin| resource_metadata(origin, changes.clone()));
    let of_server = |changes: Value| mock_with(SERVER_METADATA, move |origin| server_metadata(origin, changes.clone()));
    for (server, words) in [
        (of_resource(json!({"resource": elsewhere.origin})), "for another resource"),
        (of_resource(json!({"padding": "x".repeat(1 << 20)})), "more than 1048576 bytes"),
        (of_server(json!({"issuer": elsewhere.origin})), "oauth.issuer"),
        (of_server(json!({"issuer": null})), "names no issuer"),
        (of_server(json!({"code_challenge_methods_supported": ["plain"]})), "PKCE"),
        (mock_with(SERVER_METADATA, |_| Reply::json(404, &json!({}))), "none of those that it names"),
        (mock_with(RESOURCE_METADATA, |_| Reply::json(503, &json!({}))), "HTTP 503"),
        (mock_with(SERVER_METADATA, move |_| redirect(&other_origin)), "redirects to another origin"),
    ] {
        assert_has(&refusal(&home_for(&server.origin, json!({}))), &[words]);
        assert!(request_to(&server, "/register").is_none(), "{words}");
    }
    assert!(elsewhere.requests().is_empty());
}

/// The mock is the proxy too, so the server can have a name that is not loopback's.
#[test]
fn a_server_elsewhere_cannot_send_the_login_to_this_machine() {
    let local = mock(|_, _, _| None);
    let as_issuer = json!({"authorization_servers": [local.origin]});
    let as_endpoint = json!({"registration_endpoint": local.origin});
    let as_redirect = local.origin.clone();
    for (proxy, words) in [
        (mock_with(RESOURCE_METADATA, move |origin| resource_metadata(origin, as_issuer.clone())), "allowed address"),
        (mock_with(SERVER_METADATA, move |origin| server_metadata(origin, as_endpoint.clone())), "local or reserved"),
        (mock_with("/register", move |_| redirect(&as_redirect)), "local or reserved"),
    ] {
        let home = home_for("http://mcp.test", json!({})).env("HTTP_PROXY", &proxy.origin);
        assert_has(&refusal(&home), &[words]);
        assert!(proxy.requests().iter().all(|request| request.path.starts_with("http://mcp.test/")), "{words}");
    }
    assert!(local.requests().is_empty());
}

#[test]
fn a_call_that_lacks_a_scope_makes_the_next_login_add_it() {
    let server = mock(|_, _, request| match request.body["params"]["arguments"]["case"].as_str()? {
        "scope" => Some(challenge(403, r#"error="insufficient_scope", scope="write""#)),
        _ => Some(challenge(403, r#"error="blocked", error_description="this is no insufficient_scope""#)),
    });
    let home = home_for(&server.origin, json!({}));
    Login::start(&home).unwrap().finish("code=c").unwrap();
    let mut router = home.serve();
    assert_has(&router.run("far.echo", json!({"case": "scope"})).text(), &["HTTP 403", "tool-guardian login far"]);
    assert_lacks(&router.run("far.echo", json!({"case": "other"})).text(), &["login"]);

    let login = Login::start(&home).unwrap();
    assert_eq!(login.asked["scope"], "read offline_access write");
    login.finish("code=c").unwrap();
}

#[test]
fn with_oauth_off_no_login_is_suggested_and_nothing_is_stored() {
    let server = mock(|_, _, _| None);
    let home = home_for(&server.origin, json!({"oauth": false}));
    let text = home.serve().run("far.echo", "{}").text();
    assert_has(&text, &["HTTP 401", "check its headers"]);
    assert_lacks(&text, &["login"]);
    assert!(!home.path(".tool-guardian/tokens").exists());
}

#[test]
fn an_issuer_may_have_another_path_and_another_origin_needs_the_users_trust() {
    let server =
        mock_with(SERVER_METADATA, |origin| server_metadata(origin, json!({"issuer": format!("{origin}/v2")})));
    Login::start(&home_for(&server.origin, json!({}))).unwrap().finish("code=c").unwrap();

    let server = mock_with(SERVER_METADATA, |origin| server_metadata(origin, json!({"issuer": "https://sso.test"})));
    let trusting = |issuer: &str| home_for(&server.origin, json!({"oauth": {"issuer": issuer}}));
    assert_has(&refusal(&trusting("https://other.test")), &["https://sso.test", "oauth.issuer"]);
    let home = trusting("https://sso.test/");
    Login::start(&home).unwrap().finish("code=c&iss=https://sso.test").unwrap();
}

#[test]
fn the_secret_goes_where_registration_says() {
    for (method, in_body, in_header) in
        [("client_secret_post", true, false), ("client_secret_basic", false, true), ("none", false, false)]
    {
        let client =
            json!({"client_id": "new", "client_secret": "s", "token_endpoint_auth_method": method, "scope": "read"});
        let server = mock_with("/register", move |_| Reply::json(201, &client));
        let home = home_for(&server.origin, json!({}));
        let login = Login::start(&home).unwrap();
        assert_eq!(login.asked["scope"], "read");
        login.finish("code=c").unwrap();
        let request = request_to(&server, "/token").unwrap();
        assert_eq!(
            (request.text.contains("client_secret"), request.header("authorization").is_some()),
            (in_body, in_header)
        );
    }
}

#[test]
fn each_entry_has_its_own_login_and_one_that_the_release_stored_still_counts() {
    // A token is the code that bought it, and any token is accepted.
    let remote = std::sync::Mutex::new(Remote { is_stateless: true, ..Remote::default() });
    let server = mock(move |_, path, request| match path {
        "/token" => Some(Reply::json(200, &json!({"access_token": fields(&request.text)["code"]}))),
        "/mcp" => request.header("authorization").map(|_| remote.lock().unwrap().answer(request)),
        _ => None,
    });
    let url = format!("{}/mcp", server.origin);
    let home = Home::with_servers(json!({"work": {"url": url}, "own": {"url": url}}));
    let released = format!(".tool-guardian/tokens/{}.json", tool_guardian_core::text::digest(&url, 24));
    let grant =
        json!({"token_endpoint": "", "client_id": "c", "posts_secret": false, "scopes": [], "access_token": "old"});
    home.write(&released, json!({"version": 1, "grant": grant}).to_string());
    let account_of = |name: &str| {
        let is_error = home.serve().run(&format!("{name}.echo"), "{}").is_error();
        let call = server.requests().into_iter().rfind(|request| request.body["method"] == "tools/call");
        (!is_error).then(|| call.unwrap().header("authorization").unwrap().replace("Bearer ", ""))
    };

    Login::start_for(&home, "own").unwrap().finish("code=new").unwrap();
    assert_eq!([account_of("work"), account_of("own")], [Some("old".to_owned()), Some("new".to_owned())]);
    home.run(&["logout", "own"]);
    assert_eq!([account_of("work"), account_of("own")], [Some("old".to_owned()), None]);
    home.run(&["logout", "work"]);
    assert!(account_of("work").is_none() && !home.path(&released).exists());
}
