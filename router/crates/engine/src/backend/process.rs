//! A server's process, with everything that it starts, and the end of its standard error.

use std::io;
use std::process::{ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use process_wrap::tokio::{ChildWrapper, CommandWrap};
use tokio::io::AsyncReadExt;
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::{ServerError, ServerErrorKind};
use crate::config::{Command, Inheritance, TOKEN_VARIABLE};
use crate::process_group;
use crate::tasks::lock;
use tool_guardian_core::masking::{self, Secrets};

/// How long a server has to exit by itself once its input is closed.
const EXIT_GRACE: Duration = Duration::from_millis(500);
const TAIL_BYTES: usize = 8 * 1024;

pub(super) struct Process {
    child: Box<dyn ChildWrapper>,
    #[cfg(unix)]
    group: Option<rustix::process::Pid>,
    stderr_tail: Arc<Mutex<Vec<u8>>>,
    stderr_drain: JoinHandle<()>,
}

impl Process {
    pub(super) fn spawn(command: &Command) -> Result<(Self, ChildStdin, ChildStdout), ServerError> {
        let mut child = process_group_command(command).spawn().map_err(|error| spawn_failure(command, &error))?;
        let (Some(stdin), Some(stdout), Some(stderr)) =
            (child.stdin().take(), child.stdout().take(), child.stderr().take())
        else {
            return Err(ServerError::new(ServerErrorKind::CommandNotRun, "Its pipes could not be opened."));
        };
        let stderr_tail = Arc::default();
        let process = Self {
            #[cfg(unix)]
            group: child.id().and_then(|id| rustix::process::Pid::from_raw(id.try_into().ok()?)),
            stderr_drain: tokio::spawn(drain(stderr, Arc::clone(&stderr_tail))),
            stderr_tail,
            child,
        };
        Ok((process, stdin, stdout))
    }

    pub(super) fn id(&self) -> Option<u32> {
        self.child.id()
    }

    /// Watches the process itself, because a descendant may hold its pipes open for ever.
    pub(super) async fn wait_for_exit(&mut self) -> Option<ExitStatus> {
        self.child.inner_mut().wait().await.ok()
    }

    /// Says how the process ended, after a short wait for that.
    pub(super) async fn exit_error(&mut self) -> ServerError {
        let message = match timeout(EXIT_GRACE, self.wait_for_exit()).await {
            Ok(Some(status)) => match status.code() {
                Some(code) => format!("It exited with code {code}."),
                None => format!("It was killed ({status})."),
            },
            _ => "It closed its connection.".to_owned(),
        };
        ServerError::new(ServerErrorKind::Ended, message)
    }

    /// Returns the end of its standard error, with secrets masked.
    pub(super) async fn stderr_tail(&mut self, secrets: &Secrets) -> String {
        let _ = timeout(Duration::from_millis(100), &mut self.stderr_drain).await;
        let tail = String::from_utf8_lossy(&lock(&self.stderr_tail)).into_owned();
        // A tail that was cut may begin with the second half of a secret, which masking would not know.
        let whole_words = tail.find(char::is_whitespace).filter(|_| tail.len() >= TAIL_BYTES).unwrap_or(0);
        secrets.mask(&anstream::adapter::strip_str(&tail[whole_words..]).to_string())
    }

    /// Ends the whole process group at once.
    pub(super) fn kill(&mut self) {
        let _ = self.child.start_kill();
    }

    /// Ends the whole process group. The caller has closed the server's input.
    pub(super) async fn stop(mut self) {
        let _ = timeout(EXIT_GRACE, self.wait_for_exit()).await;
        #[cfg(unix)]
        if let Some(group) = self.group {
            const TERM_GRACE: Duration = Duration::from_secs(1);
            let _ = rustix::process::kill_process_group(group, rustix::process::Signal::TERM);
            let group_ended = async {
                self.wait_for_exit().await;
                while rustix::process::test_kill_process_group(group).is_ok() {
                    tokio::time::sleep(Duration::from_millis(10)).await;
                }
            };
            let _ = timeout(TERM_GRACE, group_ended).await;
        }
        self.kill();
        let _ = timeout(EXIT_GRACE, self.wait_for_exit()).await;
        self.stderr_drain.abort();
    }
}

/// Measures what was written to a server and has not been read by it, where the system can say so.
pub(super) struct UnreadInput {
    #[cfg(target_os = "linux")]
    pipe: Option<std::os::fd::OwnedFd>,
}

impl UnreadInput {
    #[cfg(target_os = "linux")]
    pub(super) fn of(stdin: &ChildStdin) -> Self {
        Self { pipe: std::os::fd::AsFd::as_fd(stdin).try_clone_to_owned().ok() }
    }

    #[cfg(not(target_os = "linux"))]
    pub(super) fn of(_: &ChildStdin) -> Self {
        Self {}
    }

    fn unread_bytes(&self) -> Option<u64> {
        #[cfg(target_os = "linux")]
        return rustix::io::ioctl_fionread(self.pipe.as_ref()?).ok();
        #[cfg(not(target_os = "linux"))]
        None
    }

    pub(super) fn is_measurable(&self) -> bool {
        self.unread_bytes().is_some()
    }

    /// Where it cannot be measured, it counts as empty.
    pub(super) fn is_empty(&self) -> bool {
        self.unread_bytes().unwrap_or(0) == 0
    }

    pub(super) async fn wait_until_empty(&self) {
        loop {
            // The pause comes first, so that the writer has had its turn.
            tokio::time::sleep(Duration::from_millis(20)).await;
            if self.is_empty() {
                return;
            }
        }
    }
}

fn process_group_command(command: &Command) -> CommandWrap {
    process_group::command(&command.program, |child| {
        if command.inheritance == Inheritance::Nothing {
            child.env_clear();
        }
        for name in &command.withheld_env {
            child.env_remove(name);
        }
        child.args(&command.args).envs(command.shared_env.iter().cloned());
        child.env_remove(TOKEN_VARIABLE).envs(command.env.iter().cloned());
        child.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        if let Some(cwd) = &command.cwd {
            child.current_dir(cwd);
        }
    })
}

pub(super) fn spawn_failure(command: &Command, error: &io::Error) -> ServerError {
    if let Some(cwd) = command.cwd.as_ref().filter(|cwd| !cwd.is_dir()) {
        return ServerError::new(
            ServerErrorKind::InvalidEntry,
            format_args!("Its cwd {} is not a folder.", cwd.display()),
        );
    }
    let typed = command.program.to_string_lossy();
    // What follows a space may be arguments, and so may be secret.
    let program = masking::program(typed.split(' ').next().unwrap_or_default());
    let message = if error.kind() != io::ErrorKind::NotFound {
        format!("Its command `{program}` could not be run: {error}.")
    } else if typed.contains(' ') {
        format!(
            r#"Its command `{program} …` was not found. Put only the program in "command", and the rest in "args"."#
        )
    } else {
        format!(
            "Its command `{program}` was not found. Install it, or give its full path: desktop clients pass on only a \
             short PATH."
        )
    };
    ServerError::new(ServerErrorKind::CommandNotRun, message)
}

/// Always reads, so that a full pipe never blocks the server.
async fn drain(mut stderr: ChildStderr, tail: Arc<Mutex<Vec<u8>>>) {
    let mut chunk = Vec::with_capacity(TAIL_BYTES);
    while stderr.read_buf(&mut chunk).await.is_ok_and(|read| read > 0) {
        let mut tail = lock(&tail);
        tail.append(&mut chunk);
        let excess = tail.len().saturating_sub(TAIL_BYTES);
        tail.drain(..excess);
    }
}
