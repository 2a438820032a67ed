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
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}
