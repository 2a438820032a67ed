//! Runs the binary as an entry of `tests/released/interface/scenarios.json` says, and reports what a user could see.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs::File;
use std::net::TcpListener;
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use tool_guardian_clients::Client;
use tool_guardian_clients::web::Served;

use crate::context::{BINARY, CONFIG, eventually};
use crate::released_home::{ReleasedHome, digest, files_below, log_in, read_fixture};
use crate::released_mock;

static SCENARIOS: LazyLock<Value> = LazyLock::new(|| read_fixture("interface/scenarios.json"));

/// A scenario in JSON, so that a test can change one value of it before it runs.
#[derive(Clone)]
pub struct Scenario(pub Value);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Steps {
    args: Vec<String>,
    /// A variable that is `null` is removed.
    env: BTreeMap<String, Option<String>>,
    config: Value,
    /// A string is written as it is, and anything else as JSON.
    files: BTreeMap<String, Value>,
    stdin: Option<Value>,
    /// Tool calls over stdio, as the tool and its arguments.
    calls: Vec<(String, Value)>,
    /// Other requests over stdio, as the method and its parameters. They follow the calls.
    requests: Vec<(String, Value)>,
    /// The settings for `bridge/configure`, which then takes the place of the handshake.
    bundle: Option<Value>,
    /// GET requests to `--http`, as the path and the headers.
    gets: Vec<(String, BTreeMap<String, String>)>,
    logs_in: bool,
    /// A file that some process writes in its own time.
    awaits: Option<String>,
}

pub struct Observed {
    /// The exit code of a command that ends by itself.
    pub code: Option<i32>,
    /// The command's standard output, or a line for each answer of a router.
    pub output: String,
    pub stderr: String,
    /// A line for each file in the home, and for each request that the mock received.
    pub traces: String,
}

impl Observed {
    fn of_answers(output: String, stderr: String) -> Self {
        Self { code: None, output, stderr, traces: String::new() }
    }

    /// Leaves standard error out, because a warning that names a setting does not show that the setting works.
    pub fn effects(&self) -> String {
        format!("{}\n{}", self.output, self.traces)
    }
}

impl Scenario {
    /// Returns the named scenario laid over the one that it is `like`, or else over `base`.
    pub fn named(name: &str) -> Self {
        let mut own = SCENARIOS[name].as_object().unwrap_or_else(|| panic!("there is no scenario {name}")).clone();
        if name == "base" {
            return Self(own.into());
        }
        let parent = own.remove("like").unwrap_or(json!("base"));
        let mut scenario = Self::named(parent.as_str().unwrap());
        overlay(&mut scenario.0, own.into());
        scenario
    }

    pub fn with_args(mut self, args: &[impl AsRef<str>]) -> Self {
        self.0["args"] = args.iter().map(|arg| json!(arg.as_ref())).collect();
        self
    }

    pub fn run(&self) -> Observed {
        let (home, steps) = self.prepare();
        let mut command = steps.command(&home);
        let mut observed = if !steps.gets.is_empty() {
            steps.get_over_http(&mut command)
        } else if !steps.calls.is_empty() || !steps.requests.is_empty() {
            steps.talk_over_stdio(&mut command)
        } else if steps.logs_in {
            Observed { code: Some(log_in(&mut command)), ..Observed::of_answers(String::new(), String::new()) }
        } else {
            steps.run_to_the_end(&mut command, &home)
        };
        if let Some(file) = &steps.awaits {
            eventually(&format!("{file} is written"), || home.path(file).exists());
        }
        observed.traces = traces(&home);
        observed
    }

    /// Starts a router on stdio, for a test that sends its own requests.
    pub fn connect(&self) -> (Client, ReleasedHome) {
        let (home, steps) = self.prepare();
        (steps.connect(&mut steps.command(&home)), home)
    }

    /// Starts a router on HTTP, for a test that sends its own requests.
    pub fn serve(&self) -> (Served, ReleasedHome) {
        let (home, steps) = self.prepare();
        (serve(&mut steps.command(&home)), home)
    }

    fn prepare(&self) -> (ReleasedHome, Steps) {
        let mut home = ReleasedHome::empty(released_mock::start());
        let free_port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        home.define("@FREE_PORT@", free_port.to_string());
        home.define("@MOCK_PORT@", home.mock.origin.rsplit(':').next().unwrap().to_owned());
        home.define("@LONG_TEXT@", r"the same line\n".repeat(1_500));
        home.define("@CONFIG_DIGEST@", digest(home.path(CONFIG).to_str().unwrap(), 12));
        let steps: Steps = serde_json::from_str(&home.fill(&self.0.to_string())).unwrap();
        home.write(CONFIG, steps.config.to_string());
        for (path, content) in &steps.files {
            match content {
                Value::String(text) => home.write(path, text),
                other => home.write(path, other.to_string()),
            }
        }
        (home, steps)
    }
}

impl Steps {
    fn command(&self, home: &ReleasedHome) -> Command {
        let mut command = home.command(BINARY);
        command.args(&self.args);
        for (name, value) in &self.env {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
    }

    fn run_to_the_end(&self, command: &mut Command, home: &ReleasedHome) -> Observed {
        if let Some(input) = &self.stdin {
            home.write("stdin.json", input.to_string());
            command.stdin(File::open(home.path("stdin.json")).unwrap());
        }
        let finished = command.output().unwrap();
        let text = |bytes: Vec<u8>| String::from_utf8(bytes).unwrap();
        Observed { code: finished.status.code(), ..Observed::of_answers(text(finished.stdout), text(finished.stderr)) }
    }

    fn connect(&self, command: &mut Command) -> Client {
        let mut client = Client::spawn(command).unwrap();
        // The last request of each branch waits until every server has started, however busy the machine is.
        if let Some(settings) = &self.bundle {
            let configured = client.request("bridge/configure", json!({"settings": settings})).unwrap();
            assert_eq!(configured.result()["problems"], json!([]), "{settings}");
            client.request("bridge/call", json!({"name": "list_capabilities"})).unwrap();
        } else {
            client.initialize("2025-11-25", &json!({})).unwrap();
            client.call("call_tool", json!({"tool": "no_such_tool"})).unwrap();
        }
        client
    }

    fn talk_over_stdio(&self, command: &mut Command) -> Observed {
        let mut client = self.connect(command);
        let mut output = String::new();
        for (tool, arguments) in &self.calls {
            writeln!(output, "{}", client.call(tool, arguments).unwrap().text()).unwrap();
        }
        for (method, params) in &self.requests {
            writeln!(output, "{}", client.request(method, params).unwrap().result()).unwrap();
        }
        Observed::of_answers(output, client.stderr())
    }

    fn get_over_http(&self, command: &mut Command) -> Observed {
        let served = serve(command);
        let mut output = String::new();
        for (path, headers) in &self.gets {
            let mut request = served.http.get(format!("{}{path}", served.origin));
            for (name, value) in headers {
                request = request.header(name, value);
            }
            writeln!(output, "{path} {} {}", json!(headers), request.send().unwrap().status().as_u16()).unwrap();
        }
        let stderr = served.process.stderr();
        Observed::of_answers(output, stderr)
    }
}

fn serve(command: &mut Command) -> Served {
    Served::start(command, &["--http", "{port}"], Duration::from_secs(30)).unwrap()
}

/// Merges objects key by key. Any other value replaces the one beneath it.
fn overlay(under: &mut Value, over: Value) {
    match (under, over) {
        (Value::Object(under), Value::Object(over)) => {
            for (key, value) in over {
                overlay(under.entry(key).or_insert(Value::Null), value);
            }
        }
        (under, over) => *under = over,
    }
}

fn traces(home: &ReleasedHome) -> String {
    let mut lines = String::new();
    for file in files_below(home.sandbox.home()) {
        writeln!(lines, "file {file}").unwrap();
    }
    lines.push_str("requests:\n");
    for request in home.mock.requests() {
        let authorization = request.header("authorization").unwrap_or_default();
        writeln!(lines, "{} {} {authorization} {}", request.method, request.path, request.text).unwrap();
    }
    lines
}
