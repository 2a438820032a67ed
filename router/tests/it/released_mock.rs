//! One loopback server that stands for everything the released fixtures reach over HTTP.

use std::collections::HashMap;

use serde_json::{Value, json};
use tool_guardian_clients::loopback::{Reply, Request, Server};
use tool_guardian_clients::remote::Remote;

/// Starts the server. `/NAME/mcp` is an MCP server that wants the token `fake-access-NAME`, except for `/open/mcp`.
/// The other paths are an authorization server, a model, an embeddings endpoint, a model hub and a release feed.
pub fn start() -> Server {
    let mut remotes = HashMap::<String, Remote>::new();
    let answer = move |request: &Request| {
        let origin = format!("http://{}", request.header("host").unwrap_or_default());
        // A request that comes through a proxy setting has the origin in front of its path.
        let path = request.path.trim_start_matches(&origin).split('?').next().unwrap();
        let segments: Vec<_> = path.split('/').skip(1).collect();
        match segments[..] {
            [name, "mcp"] if name == "open" || has_token(request, name) => {
                remotes.entry(name.to_owned()).or_default().answer(request)
            }
            [name, "mcp"] => Reply::json(401, &json!({}))
                .with_header("www-authenticate", &format!(r#"Bearer resource_metadata="{origin}/{name}/resource""#)),
            [name, "resource"] => Reply::json(
                200,
                &json!({"resource": format!("{origin}/{name}/mcp"), "authorization_servers": [origin]}),
            ),
            [".well-known", "oauth-authorization-server"] => authorization_metadata(&origin),
            ["register"] => {
                Reply::json(201, &json!({"client_id": "registered", "redirect_uris": request.body["redirect_uris"]}))
            }
            ["authorize"] => redirect_with_code(request),
            ["token"] => token(request),
            [.., "embeddings"] => embeddings(request),
            [.., "models"] => Reply::json(200, &json!({"data": [{"id": "listed-model"}]})),
            [.., "chat", "completions"] => completion(request),
            [.., "resolve", _, "config.json"] => {
                Reply::json(200, &json!({"model_type": "unusable"})).with_header("x-repo-commit", "abc123")
            }
            ["latest"] => Reply::json(200, &json!({"version": "99.0.0"})),
            _ => Reply::json(404, &json!({})),
        }
    };
    Server::start(answer).unwrap()
}

/// Returns one field of a form, or of an address's query. A missing field is empty.
pub fn field(query: &str, name: &str) -> String {
    let pairs = url::form_urlencoded::parse(query.rsplit('?').next().unwrap().as_bytes());
    pairs.into_owned().find(|(key, _)| key == name).unwrap_or_default().1
}

fn has_token(request: &Request, name: &str) -> bool {
    request.header("authorization") == Some(&format!("Bearer fake-access-{name}"))
}

fn authorization_metadata(origin: &str) -> Reply {
    let metadata = json!({
        "issuer": origin,
        "authorization_endpoint": format!("{origin}/authorize"),
        "token_endpoint": format!("{origin}/token"),
        "registration_endpoint": format!("{origin}/register"),
        "response_types_supported": ["code"],
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": ["client_secret_post"],
        "client_id_metadata_document_supported": true,
    });
    Reply::json(200, &metadata)
}

fn redirect_with_code(request: &Request) -> Reply {
    let back = format!("{}?code=c&state={}", field(&request.path, "redirect_uri"), field(&request.path, "state"));
    Reply::json(302, &json!({})).with_header("location", &back)
}

fn token(request: &Request) -> Reply {
    let resource = field(&request.text, "resource");
    let name = resource.rsplit('/').nth(1).unwrap_or_default();
    Reply::json(200, &json!({"access_token": format!("fake-access-{name}")}))
}

/// Gives "peruse" the vector that the released cache holds for `read_note`, and every other text another one.
fn embeddings(request: &Request) -> Reply {
    let mut data = Vec::new();
    for text in request.body["input"].as_array().unwrap() {
        let vector = if text == "peruse" { [2, 0, 0] } else { [0, 0, 2] };
        data.push(json!({"embedding": vector}));
    }
    Reply::json(200, &json!({"data": data}))
}

/// Answers in words, unless the task's prompt asks for calls without end.
fn completion(request: &Request) -> Reply {
    let message: Value = if request.text.contains("Keep calling.") {
        json!({"content": null, "tool_calls": [{"function": {"name": "no_such_tool", "arguments": "{}"}}]})
    } else {
        json!({"content": "Hello."})
    };
    let usage = json!({"prompt_tokens": 700, "completion_tokens": 20});
    Reply::json(200, &json!({"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage}))
}
