//! Greets a router as a client would, and lists its tools.

use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStdin, ChildStdout};
use tokio::time::timeout;
use tool_guardian_engine::wire::frame::MessageReader;
use tool_guardian_engine::wire::message::Message;
use tool_guardian_engine::wire::{self, LATEST_REVISION};

const WAIT_FOR_ANSWERS: Duration = Duration::from_secs(60);
const WAIT_FOR_EXIT: Duration = Duration::from_secs(10);

pub(super) struct Greeting {
    pub(super) server_info: Value,
    pub(super) tools: Vec<Value>,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum HandshakeError {
    #[error("cannot start {program}: {cause}")]
    NotStarted { program: String, cause: std::io::Error },
    #[error("there was no handshake: no answer within {WAIT_FOR_ANSWERS:?}")]
    Silent,
    #[error("there was no handshake: the router closed its output: {stderr}")]
    Closed { stderr: String },
    #[error("{method} gave {error:.300}")]
    Refused { method: &'static str, error: String },
}

struct Pipes {
    input: ChildStdin,
    output: MessageReader<ChildStdout>,
}

pub(super) async fn greet(command: Command) -> Result<Greeting, HandshakeError> {
    let program = command.get_program().display().to_string();
    let mut command = tokio::process::Command::from(command);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let mut child = command.spawn().map_err(|cause| HandshakeError::NotStarted { program, cause })?;
    let stderr = child.stderr.take();
    let stderr = tokio::spawn(async move {
        let mut bytes = Vec::new();
        stderr?.read_to_end(&mut bytes).await.ok()?;
        Some(String::from_utf8_lossy(&bytes).trim().to_owned())
    });

    let greeting = timeout(WAIT_FOR_ANSWERS, converse(&mut child)).await;
    // The input is closed by now, so the router stops its servers and ends.
    let _ = timeout(WAIT_FOR_EXIT, child.wait()).await;
    match greeting.map_err(|_| HandshakeError::Silent)? {
        Some(greeting) => greeting,
        None => {
            let stderr = timeout(WAIT_FOR_EXIT, stderr).await.ok().and_then(Result::ok).flatten();
            Err(HandshakeError::Closed { stderr: stderr.unwrap_or_default() })
        }
    }
}

/// Returns `None` if a pipe closes before the last answer.
async fn converse(child: &mut Child) -> Option<Result<Greeting, HandshakeError>> {
    let mut pipes = Pipes { input: child.stdin.take()?, output: MessageReader::new(child.stdout.take()?) };
    let hello = json!({"protocolVersion": LATEST_REVISION, "capabilities": {}, "clientInfo": wire::implementation()});
    let server_info = match pipes.ask(1, "initialize", hello).await? {
        Ok(result) => result["serverInfo"].clone(),
        Err(error) => return Some(Err(error)),
    };
    pipes.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"})).await?;
    let listed = pipes.ask(2, "tools/list", json!({})).await?;
    Some(listed.map(|page| Greeting { server_info, tools: page["tools"].as_array().cloned().unwrap_or_default() }))
}

impl Pipes {
    async fn ask(&mut self, id: u32, method: &'static str, params: Value) -> Option<Result<Value, HandshakeError>> {
        self.send(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})).await?;
        loop {
            for message in self.output.next().await? {
                if let Message::Response { outcome, .. } = message {
                    return Some(match outcome {
                        Ok(result) => Ok(result.as_json().to_tree().unwrap_or_default()),
                        Err(error) => Err(HandshakeError::Refused { method, error: error.0.into_string() }),
                    });
                }
            }
        }
    }

    async fn send(&mut self, message: Value) -> Option<()> {
        self.input.write_all(format!("{message}\n").as_bytes()).await.ok()
    }
}
