//! Starts a program in a group of its own, so that all that it starts can be ended with it.

use std::path::Path;

use process_wrap::tokio::{CommandWrap, KillOnDrop};

pub(crate) fn command(program: &Path, prepare: impl FnOnce(&mut tokio::process::Command)) -> CommandWrap {
    // Windows starts only `.exe` files by their bare name, and `npx` is a `.cmd`.
    #[cfg(windows)]
    let program = which::which(program).unwrap_or_else(|_| program.to_owned());

    let mut wrapped = CommandWrap::with_new(program, prepare);
    wrapped.wrap(KillOnDrop);
    // In a background group of our terminal, a server would be stopped as soon as anything in it touched that terminal.
    #[cfg(unix)]
    wrapped.wrap(process_wrap::tokio::ProcessSession);
    #[cfg(windows)]
    {
        const CREATE_NO_WINDOW: u32 = 0x0800_0000;
        let mut flags = process_wrap::tokio::CreationFlags(Default::default());
        flags.0.0 = CREATE_NO_WINDOW;
        wrapped.wrap(flags).wrap(process_wrap::tokio::JobObject);
    }
    wrapped
}
