//! A process that prints what we were holding if we are killed, which nothing inside this process could do.

use std::fs::File;
use std::io::{self, Write};
use std::process::{Child, Command, Stdio};

/// Its input ends only if we have died. A command must not outlive a signal that was meant for it.
const SCRIPT: &str = r#"read -r _; [ -z "$1" ] || kill -KILL "$1" 2>/dev/null; cat <&2"#;

pub(super) struct Watchdog {
    process: Child,
    /// It has no name, and holds the output that has not been shown.
    copy: File,
}

impl Watchdog {
    /// `command` is the id of the process whose output is held, if it is ours.
    pub(super) fn start(destination: &File, command: Option<u32>) -> io::Result<Self> {
        // The file is opened twice, so that the watchdog reads from its start wherever we are writing.
        let named = tempfile::Builder::new().append(true).tempfile()?;
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", SCRIPT, "sh"]).args(command.map(|id| id.to_string()));
        shell.stdin(Stdio::piped()).stdout(destination.try_clone()?).stderr(named.reopen()?);
        // A client kills a command's whole group.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut shell, 0);
        Ok(Self { process: shell.spawn()?, copy: named.into_file() })
    }

    pub(super) fn add(&mut self, output: &[u8]) -> io::Result<()> {
        self.copy.write_all(output)
    }

    pub(super) fn replace(&mut self, output: &[u8]) -> io::Result<()> {
        self.copy.set_len(0)?;
        self.add(output)
    }

    /// Call this once all output has been shown. A watchdog that is only dropped, as in a panic, acts.
    pub(super) fn dismiss(mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
