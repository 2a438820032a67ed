//! Starts the binary, and gives tests short ways to talk to it.

use std::fmt::Display;
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::rc::Rc;
use std::time::{Duration, Instant};

use serde_json::{Map, Value, json};
use tool_guardian_clients::{Client, Received, Sandbox, stub_entry};

pub const BINARY: &str = env!("CARGO_BIN_EXE_tool-guardian");
pub const MODES: [&str; 5] = ["router", "compact", "extreme", "native", "auto"];
pub const CONFIG: &str = ".tool-guardian/mcp.json";
pub const BUILD_ERROR: &str = "error[E0425]: cannot find value `total` in this scope";
pub const CALL_LOG: &str = ".tool-guardian/calls.jsonl";

#[derive(Clone)]
pub struct Home {
    sandbox: Rc<Sandbox>,
    variables: Vec<(String, String)>,
    program: PathBuf,
}

pub struct Router {
    client: Client,
    pub home: Home,
}

pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn stub(script: Value) -> Value {
    stub_entry(Path::new(BINARY), &script)
}

/// Returns a stub with the probe tools, which keeps what it receives in `journal`.
pub fn probe(script: Value) -> Value {
    stub(merged(json!({"probes": true, "journal": "journal"}), script))
}

pub fn recorded(names: impl IntoIterator<Item = &'static str>) -> Value {
    names.into_iter().map(|name| (name.to_owned(), stub(json!(name)))).collect::<Map<_, _>>().into()
}

pub fn merged(mut object: Value, more: Value) -> Value {
    object.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    object
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "expected {part:?} in:\n{text:.4000}");
    }
}

#[track_caller]
pub fn assert_lacks(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(!text.contains(part), "did not expect {part:?} in:\n{text:.4000}");
    }
}

#[track_caller]
pub fn eventually(what: &str, mut is_so: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(30);
    while !is_so() {
        assert!(Instant::now() < deadline, "it never came true that {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Returns the log of a failing build, of about 100 KB, with [`BUILD_ERROR`] in its middle.
pub fn build_log() -> String {
    let line = |number| match number {
        1_000 => format!("{BUILD_ERROR}\n"),
        _ => format!("   Compiling crate_{number} v0.1.{number} (/src/crates/{number})\n"),
    };
    (0..2_000).map(line).collect()
}

/// Returns the first id of the archive in a text.
#[track_caller]
pub fn id_in(text: &str) -> &str {
    &text[text.find("sp_").unwrap_or_else(|| panic!("no id in {text:.400}"))..][..15]
}

impl Home {
    pub fn empty() -> Self {
        Self { sandbox: Rc::new(Sandbox::new().unwrap()), variables: Vec::new(), program: BINARY.into() }
    }

    pub fn with_config(config: impl Display) -> Self {
        let home = Self::empty();
        home.write(CONFIG, config.to_string());
        home
    }

    pub fn with_servers(servers: Value) -> Self {
        Self::with_config(json!({"mcpServers": servers}))
    }

    /// Returns a home whose only server is a probe named `p`.
    pub fn with_probe() -> Self {
        Self::with_servers(json!({"p": probe(json!({}))}))
    }

    pub fn env(&self, name: &str, value: impl Display) -> Self {
        let mut home = self.clone();
        home.variables.push((name.to_owned(), value.to_string()));
        home
    }

    /// Returns the same home, in which commands run another copy of the binary.
    pub fn with_program(&self, program: PathBuf) -> Self {
        Self { program, ..self.clone() }
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.sandbox.path(relative)
    }

    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> PathBuf {
        self.sandbox.write(relative, content).unwrap()
    }

    /// Returns the file's text, or an empty string if there is no such file.
    pub fn read(&self, relative: &str) -> String {
        std::fs::read_to_string(self.path(relative)).unwrap_or_default()
    }

    pub fn rows(&self, relative: &str) -> Vec<Value> {
        self.read(relative).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Returns the lines with this method that a probe has received.
    pub fn journal(&self, method: &str) -> Vec<String> {
        let wanted = format!(r#""method":"{method}""#);
        self.read("journal").lines().filter(|line| line.contains(&wanted)).map(str::to_owned).collect()
    }

    /// Returns every text file in the data folder except the config, with its content.
    pub fn stored_files(&self) -> Vec<(PathBuf, String)> {
        let (mut folders, mut files) = (vec![self.path(".tool-guardian")], Vec::new());
        while let Some(folder) = folders.pop() {
            for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
                match std::fs::read_to_string(&path) {
                    Ok(content) if path != self.path(CONFIG) => files.push((path, content)),
                    _ => folders.extend(path.is_dir().then_some(path)),
                }
            }
        }
        files
    }

    pub fn assert_files_are_private(&self) {
        #[cfg(unix)]
        for (path, _) in self.stored_files() {
            assert_eq!(std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o077, 0, "{path:?}");
        }
    }

    /// Returns `text` without the paths that differ from run to run.
    pub fn anonymous(&self, text: &str) -> String {
        let home = self.sandbox.home().to_str().unwrap();
        let mut text = text.replace(home, "~").replace(BINARY, "[BINARY]");
        if cfg!(windows) {
            let with_slashes = |path: &regex::Captures| path[0].replace(r"\\", "/").replace('\\', "/");
            text = text.replace(&home.replace('\\', r"\\"), "~");
            text = regex::Regex::new(r#"~[^\s"]*"#).unwrap().replace_all(&text, with_slashes).into_owned();
        }
        regex::Regex::new(r"(backups/)\w+|(projects/)[\w-]+").unwrap().replace_all(&text, "$1$2[ID]").into_owned()
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.sandbox.command(&self.program);
        command.args(args).envs(self.variables.clone());
        command
    }

    pub fn run(&self, args: &[&str]) -> Output {
        let output = self.command(args).output().unwrap();
        let text = |bytes: Vec<u8>| self.anonymous(&String::from_utf8(bytes).unwrap());
        Output { code: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    /// Runs a command with this standard input, and returns its standard output.
    pub fn with_input(&self, args: &[&str], input: impl AsRef<[u8]>) -> String {
        let input = std::fs::File::open(self.write("input", input)).unwrap();
        String::from_utf8(self.command(args).stdin(input).output().unwrap().stdout).unwrap()
    }

    /// Runs a command that must succeed, and returns its standard output.
    #[track_caller]
    pub fn done(&self, args: &[&str]) -> String {
        let output = self.run(args);
        assert_eq!(output.code, 0, "{args:?}: {}{}", output.stdout, output.stderr);
        output.stdout
    }

    pub fn json(&self, relative: &str) -> Value {
        serde_json::from_str(&self.read(relative)).unwrap_or_default()
    }

    /// Starts the router, and leaves the handshake to the caller.
    pub fn spawn(&self, args: &[&str]) -> Router {
        Router { client: Client::spawn(&mut self.command(args)).unwrap(), home: self.clone() }
    }

    pub fn serve(&self) -> Router {
        self.serve_with(&[], json!({}))
    }

    pub fn start(&self, mode: &str) -> Router {
        self.serve_with(&["start", "--mode", mode], json!({}))
    }

    /// Starts the router for a client that gives this name.
    pub fn start_for(&self, client: &str, mode: &str) -> Router {
        let mut router = self.spawn(&["start", "--mode", mode]);
        let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": client}});
        router.request("initialize", hello).unwrap();
        router
    }

    pub fn serve_with(&self, args: &[&str], capabilities: Value) -> Router {
        let mut router = self.spawn(args);
        router.initialize("2025-11-25", &capabilities).unwrap();
        router
    }
}

impl Router {
    pub fn tools(&mut self) -> Vec<Value> {
        self.request("tools/list", "{}").unwrap().result()["tools"].as_array().unwrap().clone()
    }

    pub fn descriptions(&mut self) -> String {
        self.tools().iter().filter_map(|tool| tool["description"].as_str()).collect::<Vec<_>>().join("\n")
    }

    /// Calls one of the router's own tools, asserts that it succeeds, and returns its text.
    #[track_caller]
    pub fn ok(&mut self, tool: &str, arguments: impl Display) -> String {
        let answer = self.call(tool, arguments).unwrap();
        assert!(!answer.is_error(), "{:.4000}", answer.line);
        answer.text()
    }

    /// Calls one of the router's own tools, asserts that it gives a failed result, and returns its text.
    #[track_caller]
    pub fn refused(&mut self, tool: &str, arguments: impl Display) -> String {
        let answer = self.call(tool, arguments).unwrap();
        assert_eq!(answer.result()["isError"], true, "{:.4000}", answer.line);
        answer.text()
    }

    /// Calls a server's tool through `call_tool`.
    pub fn run(&mut self, tool: &str, args: impl Display) -> Received {
        let id = self.begin(tool, args);
        self.response(id).unwrap()
    }

    /// Calls a server's tool in whatever way the tool list offers.
    pub fn use_tool(&mut self, server: &str, tool: &str, arguments: impl Display) -> Received {
        let call_tool = self.tools().into_iter().find(|listed| listed["name"] == "call_tool");
        match call_tool.map(|listed| listed["inputSchema"]["properties"].get("tool_ref").is_some()) {
            Some(true) => self
                .call("call_tool", format_args!(r#"{{"tool_ref":"{server}.{tool}","arguments":{arguments}}}"#))
                .unwrap(),
            Some(false) => self.run(&format!("{server}.{tool}"), arguments),
            None => self.call(tool, arguments).unwrap(),
        }
    }

    /// Follows `retrieve_spill` to the end.
    pub fn all_pages(&mut self, id: &str) -> String {
        let (mut joined, mut next) = (String::new(), Some("1".to_owned()));
        while let Some(start_line) = next {
            let page =
                self.call("retrieve_spill", json!({"id": id, "start_line": start_line, "max_lines": 2000})).unwrap();
            assert!(page.text().len() <= 10 * 1024);
            joined += page.first_text();
            next = page.texts()[1]
                .split_once("start_line=")
                .and_then(|(_, rest)| Some(rest.split_once(']')?.0.to_owned()));
        }
        joined
    }

    /// Follows `read_result` to the end.
    pub fn all_chunks(&mut self, id: &str) -> String {
        let (mut joined, mut cursor) = (String::new(), Value::Null);
        while joined.is_empty() || !cursor.is_null() {
            let chunk = self.call("read_result", json!({"result_ref": id, "cursor": cursor})).unwrap();
            joined += chunk.first_text();
            cursor = serde_json::from_str::<Value>(chunk.texts()[1]).unwrap()["next_cursor"].take();
        }
        joined
    }

    pub fn begin(&mut self, tool: &str, args: impl Display) -> u64 {
        self.send_call("call_tool", format_args!(r#"{{"tool":"{tool}","args":{args}}}"#)).unwrap()
    }

    /// Makes the probe `p` answer with exactly this JSON text.
    pub fn relay(&mut self, result: impl Display) -> Received {
        self.run("p.raw", json!({"result": result.to_string()}))
    }

    /// Returns the process id, the folder and one variable of a probe.
    pub fn identity(&mut self, server: &str, variable: &str) -> Value {
        let answer = self.run(&format!("{server}.whoami"), json!({"variable": variable}));
        serde_json::from_str(answer.first_text()).unwrap_or_else(|_| panic!("{}", answer.line))
    }
}

impl Deref for Router {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl DerefMut for Router {
    fn deref_mut(&mut self) -> &mut Client {
        &mut self.client
    }
}
