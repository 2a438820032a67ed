//! Prints to the user, and asks the user.

use std::io::{self, IsTerminal, Write};

/// Prints a line. Colours reach only a terminal, and a closed pipe is an error where `println!` would panic.
pub(super) fn print(text: &str) -> io::Result<()> {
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
