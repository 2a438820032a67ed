//! Passes each signal on to a command, unless the command has got it too.
//!
//! The command stays in our process group, so that it keeps the terminal. A signal for the whole group must then not be
//! passed on, because a second one would break off the command's clean-up. Nothing in a signal says whom it was for. So
//! an idle `cat` stands in the group as a witness, and dies of any signal that was not for us alone.

use std::io::{Read, Write};
use std::process::{Child, Command, Stdio};
use std::thread::JoinHandle;

use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH};
use signal_hook::iterator::{Handle, Signals};

/// Once this is dropped the signals are ignored, so that none cuts off the command's last output.
pub(super) struct Forwarding {
    signals: Handle,
    thread: Option<JoinHandle<()>>,
}

struct Witness(Child);

impl Forwarding {
    pub(super) fn start(command: Pid) -> Option<Self> {
        let mut signals = Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH]).ok()?;
        let handle = signals.handle();
        let forward = move || {
            let mut witness = Witness::start();
            for signal in signals.forever().filter_map(Signal::from_named_raw) {
                if witness.as_mut().is_none_or(|witness| !witness.was_signalled()) {
                    let _ = kill_process(command, signal);
                } else {
                    witness = Witness::start();
                }
            }
        };
        Some(Self { signals: handle, thread: std::thread::Builder::new().spawn(forward).ok() })
    }
}

impl Drop for Forwarding {
    fn drop(&mut self) {
        self.signals.close();
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

impl Witness {
    fn start() -> Option<Self> {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", "ulimit -c 0; PATH=/bin:/usr/bin:$PATH exec cat"]);
        shell.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok().map(Self)
    }

    /// A process with a deadly signal on its way answers no more.
    fn was_signalled(&mut self) -> bool {
        let Child { stdin: Some(input), stdout: Some(output), .. } = &mut self.0 else { return false };
        input.write_all(b"\n").and_then(|()| output.read_exact(&mut [0])).is_err()
            && self.0.wait().is_ok_and(|status| status.code().is_none())
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
