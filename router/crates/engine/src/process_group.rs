//! Starts a program in a group of its own, so that all that it starts can be ended with it.

use std::path::Path;

use process_wrap::tokio::{CommandWrap, KillOnDrop};
use tokio::process::Command;

pub(crate) fn command(program: &Path, prepare: impl Fn(&mut Command)) -> CommandWrap {
    #[cfg(windows)]
    let program = find_on_windows(program, &prepare).unwrap_or_else(|| program.to_owned());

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

/// Windows starts only `.exe` files by their bare name, and `npx` is a `.cmd`. As on Unix, the search goes by the `PATH`
/// and the folder that the program will have.
#[cfg(windows)]
fn find_on_windows(program: &Path, prepare: impl Fn(&mut Command)) -> Option<std::path::PathBuf> {
    let mut prepared = Command::new(program);
    prepare(&mut prepared);
    let prepared = prepared.as_std();
    let own_path = prepared.get_envs().find(|(name, _)| name.eq_ignore_ascii_case("PATH")).and_then(|(_, path)| path);
    let search_path = own_path.map(std::ffi::OsStr::to_owned).or_else(|| std::env::var_os("PATH"));
    let folder = std::path::absolute(prepared.get_current_dir().unwrap_or(Path::new("."))).ok()?;
    which::which_in(program, search_path, folder).ok()
}
