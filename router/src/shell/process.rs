//! Runs a command so that its caller sees no difference: signals reach it, and we end as it did.

use std::io::{self, ErrorKind};
use std::process::{Child, Command, ExitCode, ExitStatus};

use super::shortener::Ending;

#[derive(Debug, thiserror::Error)]
pub(crate) enum RunError {
    #[error("cannot run {program}: {cause}")]
    NotRun { program: String, cause: io::Error },
    #[error("cannot write the command's output: {0}")]
    OutputLost(io::Error),
}

pub(super) struct Running {
    program: String,
    child: Child,
    #[cfg(unix)]
    _forwarding: Option<super::signals::Forwarding>,
}

impl RunError {
    fn new(command: &Command, cause: io::Error) -> Self {
        Self::NotRun { program: command.get_program().to_string_lossy().into_owned(), cause }
    }

    /// Returns the code that a shell has for this.
    pub(crate) fn exit_code(&self) -> ExitCode {
        ExitCode::from(match self {
            Self::NotRun { cause, .. } if cause.kind() == ErrorKind::NotFound => 127,
            Self::NotRun { .. } => 126,
            Self::OutputLost(_) => 1,
        })
    }
}

/// Takes the command, so that our copies of its pipes are closed.
pub(super) fn start(mut command: Command) -> Result<Running, RunError> {
    let child = spawn(&mut command).map_err(|cause| RunError::new(&command, cause))?;
    Ok(Running {
        program: command.get_program().to_string_lossy().into_owned(),
        // This comes after the start, so that the command inherits the signals that our caller ignores.
        #[cfg(unix)]
        _forwarding: super::signals::Forwarding::start(rustix::process::Pid::from_child(&child)),
        child,
    })
}

fn spawn(command: &mut Command) -> io::Result<Child> {
    match command.spawn() {
        // This is a script without a `#!` line, which a shell would run. Setting a group id, even our own, makes Rust
        // start it with `execvp`, which runs it too.
        #[cfg(unix)]
        Err(error) if error.raw_os_error() == Some(rustix::io::Errno::NOEXEC.raw_os_error()) => {
            std::os::unix::process::CommandExt::gid(command, rustix::process::getegid().as_raw()).spawn()
        }
        spawned => spawned,
    }
}

impl Running {
    pub(super) fn id(&self) -> u32 {
        self.child.id()
    }

    pub(super) fn wait(mut self) -> Result<ExitStatus, RunError> {
        self.child.wait().map_err(|cause| RunError::NotRun { program: self.program, cause })
    }
}

/// Runs a command whose output we have nothing to do with.
pub(crate) fn become_command(mut command: Command) -> Result<ExitStatus, RunError> {
    #[cfg(unix)]
    let outcome = Err(std::os::unix::process::CommandExt::exec(&mut command));
    #[cfg(not(unix))]
    let outcome = command.status();
    outcome.map_err(|cause| RunError::new(&command, cause))
}

pub(super) fn ending(status: &ExitStatus) -> Ending {
    if status.success() { Ending::Success } else { Ending::Failure }
}

/// Ends this process with the command's exit code, or by the signal that ended it.
pub(crate) fn end_like(status: ExitStatus) -> ! {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        use rustix::process::{Resource, Rlimit, setrlimit};
        // A core file of ours would replace the command's.
        let _ = setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
        let _ = signal_hook::low_level::emulate_default_handler(signal);
        // That knows only the usual signals, and we have no handler for the others.
        let _ = signal_hook::low_level::raise(signal);
        std::process::exit(128 + signal);
    }
    std::process::exit(status.code().unwrap_or(1))
}
