//! Prints to the user, and asks the user.

use std::io::{self, IsTerminal, Write};

use clap::builder::styling::AnsiColor;
use tool_guardian_core::text::visible;

/// Prints a line. Much of what is printed comes from servers, so escape codes and hidden characters are spelled
/// out, also for a pipe, which may end in a terminal. A closed pipe is an error, where `println!` would panic.
pub(super) fn print(text: &str) -> io::Result<()> {
    writeln!(io::stdout(), "{}", visible(text))
}

/// Does what [`print`] does, after a `label` that a terminal shows in `colour`.
pub(super) fn print_labelled(label: &str, colour: AnsiColor, text: &str) -> io::Result<()> {
    let style = colour.on_default();
    write!(anstream::stdout(), "{style}{label}{style:#}: ")?;
    print(text)
}

pub(super) fn is_someone_to_ask() -> bool {
    io::stdin().is_terminal()
}

/// Returns whether the user says yes. Without a terminal the answer is no.
pub(super) fn confirm(question: &str) -> io::Result<bool> {
    if !is_someone_to_ask() {
        return Ok(false);
    }
    print(question)?;
    read_yes()
}

/// Does what [`confirm`] does on standard error, for a command whose standard output is its result.
pub(super) fn confirm_on_stderr(question: &str) -> io::Result<bool> {
    writeln!(io::stderr(), "{}", visible(question))?;
    Ok(is_someone_to_ask() && read_yes()?)
}

/// Prints text that a program may read. Only for a terminal are escape codes and hidden characters spelled out.
pub(super) fn print_exactly(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout();
    if stdout.is_terminal() { stdout.write_all(visible(text).as_bytes()) } else { stdout.write_all(text.as_bytes()) }
}

/// Does the same, and ends the last line.
pub(super) fn print_lines_exactly(text: &str) -> io::Result<()> {
    print_exactly(text)?;
    print_exactly(if text.ends_with('\n') { "" } else { "\n" })
}

fn read_yes() -> io::Result<bool> {
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}
