//! Carries output from a pipe to its reader, and shortens it on the way.

use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, PipeReader, Read, Write};
use std::process::{Command, ExitStatus};
use std::sync::OnceLock;
use std::time::Instant;

use super::held_output::HeldOutput;
use super::process::{self, RunError};
use super::shortener::{Ending, Shortener};
use super::stream::{self, Destination};
use super::watchdog::Watchdog;

const CHUNK_BYTES: usize = 64 * 1024;
/// A pipe holds no more than this, so whatever else comes after a command's end is from a process that it left running.
const MOST_BYTES_IN_PIPE: usize = 1 << 20;

struct Relay<'a> {
    source: File,
    destination: Destination,
    shortener: &'a Shortener,
    /// Its other end is closed when the command has ended.
    stop: &'a PipeReader,
    ending: &'a OnceLock<Ending>,
    command: Option<u32>,
}

/// Runs the command, and shortens each of its outputs that does not go to a terminal.
pub(crate) fn run(mut command: Command, shortener: &Shortener) -> Result<ExitStatus, RunError> {
    let Ok(((stop, stopper), pipes)) = io::pipe().and_then(|stop| Ok((stop, connect(&mut command)?))) else {
        return process::become_command(command);
    };
    if pipes.is_empty() {
        return process::become_command(command);
    }
    let child = process::start(command)?;
    let ending = OnceLock::new();
    std::thread::scope(|scope| {
        let mut relays = Vec::new();
        for (source, destination) in pipes {
            let (destination, command) = (Destination(destination), Some(child.id()));
            let relay = Relay { source, destination, shortener, stop: &stop, ending: &ending, command };
            relays.push(scope.spawn(move || relay.run()));
        }
        let status = child.wait();
        ending.get_or_init(|| status.as_ref().map_or(Ending::Unknown, process::ending));
        drop(stopper);
        // If the reader has gone, the pipe is closed, and the command learns of it as it would without us.
        let mut errors = relays.into_iter().filter_map(|relay| relay.join().ok()?.err());
        match errors.find(|error| error.kind() != ErrorKind::BrokenPipe) {
            Some(error) if ending.get() == Some(&Ending::Success) => Err(RunError::OutputLost(error)),
            _ => status,
        }
    })
}

/// Shortens standard input. With no shortener, or for a terminal, it only copies.
pub(crate) fn filter(shortener: Option<&Shortener>) -> io::Result<()> {
    let (mut source, mut destination) = (stream::file_of(io::stdin())?, Destination(stream::file_of(io::stdout())?));
    let Some(shortener) = shortener.filter(|_| !destination.0.is_terminal()) else {
        return io::copy(&mut source, &mut destination).map(drop);
    };
    let (stop, _stopper) = io::pipe()?;
    Relay { source, destination, shortener, stop: &stop, ending: &Ending::Unknown.into(), command: None }.run()
}

/// Gives the command a pipe for each destination, and returns the pipes' other ends with their destinations. Outputs
/// that have one destination share a pipe, which keeps their order.
fn connect(command: &mut Command) -> io::Result<Vec<(File, File)>> {
    let (output, errors) = (stream::file_of(io::stdout())?, stream::file_of(io::stderr())?);
    let is_shared = stream::is_same_destination(&output, &errors);
    let pipe_to = |destination: File| -> io::Result<_> {
        let (reader, writer) = io::pipe()?;
        Ok((writer.try_clone()?, writer, (stream::file_of(reader)?, destination)))
    };
    let for_output = (!output.is_terminal()).then(|| pipe_to(output)).transpose()?;
    let for_errors = (!errors.is_terminal() && !is_shared).then(|| pipe_to(errors)).transpose()?;

    // Nothing fails from here on, so a command is never left with a pipe that nobody reads.
    let mut pipes = Vec::new();
    if let Some((writer, second_writer, ends)) = for_output {
        command.stdout(writer);
        if is_shared {
            command.stderr(second_writer);
        }
        pipes.push(ends);
    }
    if let Some((writer, _, ends)) = for_errors {
        command.stderr(writer);
        pipes.push(ends);
    }
    Ok(pipes)
}

impl Relay<'_> {
    fn run(mut self) -> io::Result<()> {
        let mut watchdog = Watchdog::start(&self.destination.0, self.command).ok();
        let is_open = self.carry(&mut watchdog);
        if let Some(watchdog) = watchdog {
            watchdog.dismiss();
        }
        // A process that the command has left running must still have somewhere to write.
        if is_open? {
            Command::new("cat")
                .stdin(self.source)
                .stdout(self.destination.0)
                .stderr(std::process::Stdio::null())
                .spawn()?;
        }
        Ok(())
    }

    /// Returns whether anything still has the pipe open.
    fn carry(&mut self, watchdog: &mut Option<Watchdog>) -> io::Result<bool> {
        let mut held = HeldOutput::new(self.shortener);
        let mut chunk = vec![0; CHUNK_BYTES];
        let mut bytes_since_stop = 0;
        let is_open = loop {
            let ready = stream::wait(&self.source, self.stop, held.deadline())?;
            if ready.is_stopped && (!ready.has_input || bytes_since_stop > MOST_BYTES_IN_PIPE) {
                break true;
            }
            let more = match ready.has_input.then(|| self.source.read(&mut chunk)) {
                Some(Ok(0)) => break false,
                Some(Ok(bytes)) => &chunk[..bytes],
                Some(Err(error)) if ![ErrorKind::Interrupted, ErrorKind::WouldBlock].contains(&error.kind()) => {
                    return self.destination.write_all(held.unshown()).and(Err(error));
                }
                _ => &[],
            };
            bytes_since_stop += if ready.is_stopped { more.len() } else { 0 };
            // Output is held only while a kill cannot lose it. Windows has no watchdog.
            if watchdog.as_mut().is_none_or(|watchdog| watchdog.add(more).is_err()) && cfg!(unix) {
                held.stop_holding();
            }
            if held.advance(more, Instant::now(), &mut self.destination)? {
                let _ = watchdog.as_mut().map(|watchdog| watchdog.replace(held.unshown()));
            }
        };
        held.finish(self.wait_for_ending(), &mut self.destination)?;
        Ok(is_open)
    }

    /// A command that has closed its output may run on, so its end gets only a moment.
    fn wait_for_ending(&self) -> Ending {
        const MOMENT: std::time::Duration = std::time::Duration::from_millis(200);
        if self.ending.get().is_none()
            && let Ok(stop) = stream::file_of(self.stop)
        {
            let _ = stream::wait(&stop, self.stop, Some(Instant::now() + MOMENT));
        }
        self.ending.get().copied().unwrap_or(Ending::Unknown)
    }
}
