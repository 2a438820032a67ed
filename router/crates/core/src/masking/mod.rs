//! Keeps secrets out of what is printed. A value is shown only as far as it is plainly harmless.
//!
//! `parts` splits a value into what may be shown and what may not, by the tests in `harmless`. The functions here then
//! print a config's values, and [`Secrets`] finds the hidden parts again in what a server says.

mod harmless;
mod parts;
mod secrets;

use serde_json::Value;

pub use secrets::Secrets;

const MASK: &str = "***";

/// The values of these keys are names, folders and rules, in the router's config and in every client's.
#[rustfmt::skip]
const SHOWN_KEYS: [&str; 32] = [
    "name", "type", "transport", "description", "hints", "cwd", "projectFolder", "inheritEnv", "env_vars",
    "bearer_token_env_var", "includeTools", "excludeTools", "enabled_tools", "disabled_tools", "disabledTools",
    "askTools", "read", "write",
    "autoApprove", "alwaysAllow", "allow", "deny", "ask", "allowed", "excluded", "matcher", "scopes", "uses", "model",
    "theme", "schema", "clients",
];
/// The keys of these objects are the user's own, so none of [`SHOWN_KEYS`] counts in them.
const VARIABLE_BLOCKS: [&str; 5] = ["env", "environment", "headers", "http_headers", "fixedArgs"];

/// Returns the value of the variable, header or key `name`, as it may be shown.
pub fn value(name: &str, value: &str) -> String {
    parts::joined(&parts::of_value(name, value))
}

/// Returns a program's arguments as they may be shown.
pub fn arguments(args: &[String]) -> Vec<String> {
    parts::of_arguments(args).iter().map(|parts| parts::joined(parts)).collect()
}

/// Returns the `command` of an entry as it may be shown. What follows a space may be arguments.
pub fn program(command: &str) -> String {
    if harmless::is_path(command) {
        return command.to_owned();
    }
    let mut words = command.split(' ').map(str::to_owned);
    let first = words.next().map(|word| if word.contains('=') { value("", &word) } else { word });
    first.into_iter().chain(arguments(&words.collect::<Vec<_>>())).collect::<Vec<_>>().join(" ")
}

/// Returns the data of a config, the router's or a client's, as it may be shown.
pub fn config(data: &Value) -> Value {
    member("", data)
}

/// Returns a config's comment as it may be shown. It may be a line that was switched off, with its secret.
pub fn comment(comment: &str) -> String {
    let words: Vec<_> = comment.split(' ').collect();
    let is_plain = |word: &str| {
        let word = word.trim_matches(['/', '*', '#', '\n', '\r']).replace("'s", "");
        !word.starts_with('-') && (word.is_empty() || harmless::is_prose(&word) || harmless::is_word(&word))
    };
    // What follows a colon or a word such as "password" may be a secret, however plain it looks.
    let leads_to_value = |word: &&str| word.ends_with(':') || harmless::is_secret_name(word);
    let plain = words.iter().take_while(|word| is_plain(word)).count();
    let shown = words.iter().position(leads_to_value).map_or(plain, |position| plain.min(position + 1));
    if shown == words.len() { comment.to_owned() } else { format!("{} {MASK}", words[..shown].join(" ")) }
}

fn member(key: &str, data: &Value) -> Value {
    match data {
        Value::Object(members) if VARIABLE_BLOCKS.contains(&key) => {
            members.iter().map(|(name, data)| (name.clone(), variable(name, data))).collect()
        }
        Value::Object(members) => members.iter().map(|(key, data)| (key.clone(), member(key, data))).collect(),
        Value::Array(items) if key == "args" || key == "command" => command_line(key, items),
        Value::Array(items) => items.iter().map(|item| member(key, item)).collect(),
        Value::String(text) if key == "command" => program(text).into(),
        Value::String(text) if !SHOWN_KEYS.contains(&key) => value(key, text).into(),
        Value::Number(_) if harmless::is_secret_name(key) && !key.ends_with("okens") => MASK.into(),
        _ => data.clone(),
    }
}

fn variable(name: &str, data: &Value) -> Value {
    if data["command"].is_array() { member("", data) } else { same_or_text(data, value(name, &as_text(data))) }
}

fn command_line(key: &str, items: &[Value]) -> Value {
    let words: Vec<_> = items.iter().map(as_text).collect();
    let mut shown = arguments(&words);
    if key == "command"
        && let Some(first) = shown.first_mut()
    {
        *first = program(&words[0]);
    }
    items.iter().zip(shown).map(|(item, shown)| same_or_text(item, shown)).collect()
}

fn as_text(data: &Value) -> String {
    data.as_str().map_or_else(|| data.to_string(), str::to_owned)
}

/// A number that is shown stays a number.
fn same_or_text(data: &Value, shown: String) -> Value {
    if shown == as_text(data) { data.clone() } else { shown.into() }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn shown(line: &str) -> String {
        arguments(&line.split('|').map(str::to_owned).collect::<Vec<_>>()).join("|")
    }

    #[test]
    fn what_is_plainly_harmless_is_shown() {
        for line in [
            "-y|@modelcontextprotocol/server-github@1.2.0|--read-only|--port|8080|--transport=stdio",
            "run|-i|--rm|-e|GITHUB_TOKEN|ghcr.io/github/github-mcp-server:latest",
            "mcp-server-time==2026.1.1|dist/index.js|/home/me/My Notes|C:\\Users\\me|.|https://example.com/api/v1/mcp",
            "-y|task-master-ai@latest|-m|weather_tools|/home/me/my project/app.py|300000|--without=github",
            "--token|${TOKEN}|Authorization: Bearer ${env:KEY}|${workspaceFolder}/src|LEVEL=debug|{env:KEY}",
        ] {
            assert_eq!(shown(line), line);
        }
    }

    #[test]
    fn all_else_is_masked() {
        for (line, masked) in [
            ("start|napi_m4deupm4deup|swordfish|correct-horse-battery|AKIAIOSFODNN7EXAMPLE", "start|***|***|***|***"),
            (
                "-phunter2|--pin|1234|--password|true|123456789|--key=@my/mcp",
                "***|--pin|***|--password|***|***|--key=***",
            ),
            (r#"{"apiKey":"x"}|host=db password=x|Server=db;Pwd=x"#, "***|host=***|Server=***"),
            ("postgres://me:p@ss/w@db:5432/shop?sslmode=x", "postgres://***@db:5432/***?sslmode=***"),
            (
                "sqlserver://h:1433;user=sa;password=My@ss1|https://a.test/@me/mcp",
                "sqlserver://h:1433;user=***;password=***|https://a.test/***/mcp",
            ),
            ("/usr/bin/tool QWERTYUI|--password|--Hunter22", "***|--password|***"),
            ("https://a.test/s/Zm9v/mcp?k=1&Zm9v#Zm9v", "https://a.test/***/***/mcp?k=1&***#***"),
            (
                "${KEY:-hunter2}|pa$word|$2b$10$abc|${KEY}tail|/Zm9vYmFyYmF6/cXV4MTIz|c2VjcmV0==",
                "${KEY:-***}|***|***|${KEY}***|***|***",
            ),
        ] {
            assert_eq!(shown(line), masked);
        }
    }

    #[test]
    fn a_config_keeps_its_shape_and_its_names() {
        let entry = |secret: Value| json!({"command": "npx", "args": [8080, secret], "env": {"name": secret, "ON": true}, "apiKey": "x", "cwd": "w"});
        let mut masked = entry(json!("***"));
        masked["apiKey"] = json!("***");
        assert_eq!(config(&entry(json!(123456789))), masked);
        assert_eq!(comment("// Ann's servers, for now"), "// Ann's servers, for now");
        assert_eq!(comment(r#"// was "KEY": "hunter2""#), "// was ***");
    }
}
