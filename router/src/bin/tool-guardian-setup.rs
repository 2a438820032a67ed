//! The Python version's name for `tool-guardian setup`. It runs the binary beside it, and so stays small.

use std::process::{Command, ExitCode};

fn main() -> ExitCode {
    let router = std::env::current_exe()
        .map(|own| own.with_file_name("tool-guardian").with_extension(std::env::consts::EXE_EXTENSION));
    match router.and_then(|router| Command::new(router).arg("setup").args(std::env::args_os().skip(1)).status()) {
        Ok(status) => ExitCode::from(status.code().and_then(|code| u8::try_from(code).ok()).unwrap_or(2)),
        Err(error) => {
            eprintln!("tool-guardian-setup: cannot run tool-guardian, which must be in the same folder: {error}");
            ExitCode::from(2)
        }
    }
}
