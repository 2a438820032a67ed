//! Runs a script in a child process, which has nothing but a pipe to the router. Both ends of that pipe are here.

use std::io::{self, Write};
use std::process::Stdio;
use std::rc::Rc;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout};
use tokio::sync::{Semaphore, SemaphorePermit, mpsc};
use tokio::task::JoinSet;
use tool_guardian_core::json::{self, Json};
use tool_guardian_script::protocol::{self, Message};
use tool_guardian_script::{Host, LIMITS};

use crate::own_process;
use crate::tasks::{self, Turn};

/// The hidden command that runs [`serve`].
pub const SUBCOMMAND: &str = "internal-script";
const MOST_CODE_BYTES: usize = 256 * 1024;
const MOST_SCRIPTS: usize = 16;
const MOST_MESSAGE_BYTES: u64 = 64 * 1024 * 1024;

static CHILDREN: Semaphore = Semaphore::const_new(MOST_SCRIPTS);

/// Each text follows the words "The script failed:".
#[derive(Debug, thiserror::Error)]
pub enum ProcessError {
    #[error("it is longer than 256 KiB, which is the limit.")]
    TooLong,
    #[error("{MOST_SCRIPTS} scripts are already running, which is the limit.")]
    TooMany,
    #[error("it could not be run: {0}.")]
    NotRun(#[from] io::Error),
    #[error("the arguments of one call are larger than 64 MiB, which is the limit.")]
    MessageTooLarge,
    #[error("its process was stopped, most likely at the limit on time or on memory.")]
    Stopped,
}

/// Dropping this kills the process.
pub struct ScriptProcess {
    output: BufReader<ChildStdout>,
    /// The start of a message, which stays here if a wait for the rest is given up.
    line: Vec<u8>,
    turn: Turn,
    answers: mpsc::UnboundedSender<String>,
    _writer: JoinSet<()>,
    _child: Child,
    _permit: SemaphorePermit<'static>,
}

impl ScriptProcess {
    pub fn start(code: &str) -> Result<Self, ProcessError> {
        if code.len() > MOST_CODE_BYTES {
            return Err(ProcessError::TooLong);
        }
        let permit = CHILDREN.try_acquire().map_err(|_| ProcessError::TooMany)?;
        let mut child = own_process::command(SUBCOMMAND)?.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).ok_or(ProcessError::Stopped)?;
        let (answers, unsent) = mpsc::unbounded_channel();
        let _ = answers.send(format!("{}\n", json::quote(code)));
        // The script may be writing while it is written to, so neither side waits for the other.
        let mut writer = JoinSet::new();
        writer.spawn(write_all(input, unsent));
        let (output, line, turn) = (BufReader::new(output), Vec::new(), Turn::default());
        Ok(Self { output, line, turn, answers, _writer: writer, _child: child, _permit: permit })
    }

    /// Waits for the script's next message. Nothing is lost if the future is dropped.
    pub async fn next_line(&mut self) -> Result<MessageLine, ProcessError> {
        self.turn.yield_if_over().await;
        let room = MOST_MESSAGE_BYTES.saturating_sub(self.line.len() as u64);
        (&mut self.output).take(room).read_until(b'\n', &mut self.line).await?;
        self.turn.count(self.line.len() + Turn::BYTES_PER_MESSAGE);
        match self.line.last() {
            Some(b'\n') => Ok(MessageLine(std::mem::take(&mut self.line))),
            _ if self.line.len() as u64 == MOST_MESSAGE_BYTES => Err(ProcessError::MessageTooLarge),
            _ => Err(ProcessError::Stopped),
        }
    }

    /// `value` must stand on one line. An error is thrown in the script.
    pub fn answer(&self, id: u64, outcome: Result<Json, &str>) {
        let _ = self.answers.send(match outcome {
            Ok(value) => protocol::answer(id, true, value.as_str()),
            Err(error) => protocol::answer(id, false, json::quote(error).as_str()),
        });
    }
}

pub struct MessageLine(Vec<u8>);

impl MessageLine {
    pub async fn parse(self) -> Result<Message, ProcessError> {
        tasks::sized(self.0.len(), move || serde_json::from_slice(&self.0)).await.map_err(|_| ProcessError::Stopped)
    }
}

async fn write_all(mut input: ChildStdin, mut lines: mpsc::UnboundedReceiver<String>) {
    while let Some(line) = lines.recv().await
        && input.write_all(line.as_bytes()).await.is_ok()
    {}
}

/// Runs in the child.
pub fn serve() -> io::Result<()> {
    #[cfg(unix)]
    {
        // QuickJS keeps to its own limits first. These are for a step that it cannot interrupt, or a fault in it.
        own_process::limit_self(6 * LIMITS.memory_bytes as u64, LIMITS.computing_time.as_secs() + 5);
        own_process::forbid_opening()?;
    }
    let first_line = StandardStreams.receive().unwrap_or_default();
    let code = Json::parse(&first_line).and_then(Json::string).ok_or(io::ErrorKind::InvalidInput)?;
    tool_guardian_script::run(&code, LIMITS, Rc::new(StandardStreams));
    Ok(())
}

struct StandardStreams;

impl Host for StandardStreams {
    fn send(&self, message: &str) {
        let _ = io::stdout().write_all([message, "\n"].concat().as_bytes());
    }

    fn receive(&self) -> Option<String> {
        io::stdin().lines().next()?.ok()
    }
}
