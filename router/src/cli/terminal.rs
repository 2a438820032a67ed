//! Prints to the user, and asks the user.

use std::io::{self, IsTerminal, Write};

use tool_guardian_core::text::printable;

/// Prints a line. Much of what is printed comes from servers, so a terminal is shown its escape codes and a pipe
/// gets none. A closed pipe is an error, where `println!` would panic.
pub(super) fn print(text: &str) -> io::Result<()> {
    let text = if io::stdout().is_terminal() { printable(text) } else { text.into() };
    writeln!(anstream::stdout(), "{text}")
}

/// Returns whether the user says yes. Without a terminal the answer is no.
pub(super) fn confirm(question: &str) -> io::Result<bool> {
    if !io::stdin().is_terminal() {
        return Ok(false);
    }
    print(question)?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}
