//! Starts a server, and copies bytes to and from it without reading them. No router can cost less than this.

use std::io::{self, Read, Write};
use std::process::{Command, Stdio};

fn main() -> io::Result<()> {
    let mut words = std::env::args_os().skip(1);
    let program = words.next().ok_or_else(|| io::Error::other("usage: bench-relay PROGRAM [ARGUMENTS]"))?;
    let mut server = Command::new(program).args(words).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (Some(to_server), Some(from_server)) = (server.stdin.take(), server.stdout.take()) else {
        return Err(io::Error::other("the server has no pipes"));
    };
    std::thread::spawn(move || copy(io::stdin().lock(), to_server));
    copy(from_server, io::stdout().lock())?;
    server.wait()?;
    Ok(())
}

/// `io::copy` would leave the bytes in the kernel, which no program that looks at them can do.
fn copy(mut input: impl Read, mut output: impl Write) -> io::Result<()> {
    let mut buffer = vec![0; 64 * 1024];
    loop {
        let length = input.read(&mut buffer)?;
        if length == 0 {
            return Ok(());
        }
        output.write_all(&buffer[..length])?;
        output.flush()?;
    }
}
