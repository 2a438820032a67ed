//! Runs a command so that its caller sees no difference: signals reach it, and we end as it did.

use std::io::{self, ErrorKind};
use std::process::{Child, Command, ExitCode, ExitStatus};

use super::shortener::Ending;

#[derive(Debug, thiserror::Error)]
#[error("cannot run {program}: {cause}")]
pub(crate) struct RunError {
    program: String,
    cause: io::Error,
}

pub(super) struct Running {
    program: String,
    child: Child,
}

impl RunError {
    fn new(command: &Command, cause: io::Error) -> Self {
        Self { program: command.get_program().to_string_lossy().into_owned(), cause }
    }

    /// Returns the code that a shell has for this.
    pub(crate) fn exit_code(&self) -> ExitCode {
        ExitCode::from(if self.cause.kind() == ErrorKind::NotFound { 127 } else { 126 })
    }
}

/// Takes the command, so that our copies of its pipes are closed.
pub(super) fn start(mut command: Command) -> Result<Running, RunError> {
    let child = command.spawn().map_err(|cause| RunError::new(&command, cause))?;
    // This comes after the start, so that the command inherits the signals that our caller ignores.
    #[cfg(unix)]
    forward_signals(rustix::process::Pid::from_child(&child));
    Ok(Running { program: command.get_program().to_string_lossy().into_owned(), child })
}

impl Running {
    pub(super) fn id(&self) -> u32 {
        self.child.id()
    }

    pub(super) fn wait(mut self) -> Result<ExitStatus, RunError> {
        self.child.wait().map_err(|cause| RunError { program: self.program, cause })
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
        std::process::exit(128 + signal);
    }
    std::process::exit(status.code().unwrap_or(1))
}

#[cfg(unix)]
fn forward_signals(command: rustix::process::Pid) {
    use rustix::process::{Signal, kill_process};
    use signal_hook::consts::{SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    use signal_hook::iterator::SignalsInfo;
    use signal_hook::iterator::exfiltrator::WithRawSiginfo;
    /// Linux has this code for a signal from a terminal, which the command has got too.
    const SENT_BY_KERNEL: i32 = 0x80;

    let Ok(mut signals) =
        SignalsInfo::<WithRawSiginfo>::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM])
    else {
        return;
    };
    std::thread::spawn(move || {
        for info in signals.forever() {
            let is_from_keyboard = [SIGINT, SIGQUIT].contains(&info.si_signo) && info.si_code == SENT_BY_KERNEL;
            if let Some(signal) = Signal::from_named_raw(info.si_signo).filter(|_| !is_from_keyboard) {
                let _ = kill_process(command, signal);
            }
        }
    });
}
