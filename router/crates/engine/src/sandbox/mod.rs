//! Confines a local server and its children, on Linux.
//!
//! The router works out a [`Plan`], and starts its own program with it. That process gives up its rights, and then becomes
//! the server. So no `unsafe` code runs between `fork` and `exec`, and nothing stands between the router and the server.

mod complaints;
mod denial;
mod download;
#[cfg(target_os = "linux")]
mod enforcement;
mod launcher;
mod own_program;
mod plan;
mod reach;
mod real_paths;
#[cfg(target_os = "linux")]
mod system_calls;

use std::path::{Path, PathBuf};

use crate::config::{Command, Inheritance, Sandbox};
use crate::own_process;
use crate::store::files;
pub use denial::Denial;
pub(crate) use download::Download;
#[cfg(target_os = "linux")]
pub use enforcement::{check_system, enter};
use plan::Plan;
pub use plan::SYSTEM_FOLDERS;
pub use reach::Reach;

/// The hidden command that runs [`enter`].
pub const SUBCOMMAND: &str = "internal-sandbox";
/// The server's variables carry this until it is confined, so that one such as `LD_PRELOAD` cannot act before that.
const VARIABLE_PREFIX: &str = "SANDBOXED_";
const HTTPS_PORT: u16 = 443;

/// Each message follows "It was not started, because".
#[derive(Debug, thiserror::Error)]
pub enum SandboxError {
    #[error("its program was not found")]
    NotFound,
    #[error(r#"a "sandbox" needs Linux. To run it unconfined, remove that key"#)]
    NotLinux,
    #[error(
        "a \"sandbox\" needs Landlock as Linux 6.12 has it, and this kernel is older or has Landlock switched off. Use a \
         newer kernel with landlock in its lsm= list, or remove that key to run the server unconfined"
    )]
    NoLandlock,
    #[error("the system refused its sandbox: {0}")]
    Refused(String),
    #[error("{} in sandbox.{list} cannot be opened: {cause}. Create it, or list the folder that it will be in", .path.display())]
    Missing { list: &'static str, path: PathBuf, cause: std::io::Error },
    #[error("{} in sandbox.{list} is among the router's own files, which no sandbox opens. Move it elsewhere", .path.display())]
    Protected { list: &'static str, path: PathBuf },
    #[error("{} in sandbox.{list} is a link that the server could point elsewhere. List the real path", .path.display())]
    WritableLink { list: &'static str, path: PathBuf },
    #[error("its private folder {} cannot be made: {cause}", .path.display())]
    NoFolder { path: PathBuf, cause: std::io::Error },
    #[error("its program {} could not be run in its sandbox: {cause}", .path.display())]
    NotRun { path: PathBuf, cause: std::io::Error },
}

pub(crate) struct Confined {
    /// This starts the router's own program, which confines itself and becomes the server.
    pub(crate) command: Command,
    pub(crate) reach: Reach,
}

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Server,
    /// It has the network, so nothing that it starts may outlive it.
    Download,
}

/// The private folders of one confined program.
struct Folders {
    home: PathBuf,
    /// Launchers such as `npx` keep their packages here.
    packages: PathBuf,
}

/// Returns whether the server's package is downloaded for it, because its sandbox reaches no registry.
pub fn needs_download(command: &Command, sandbox: &Sandbox) -> bool {
    Download::of(command, sandbox).is_some()
}

/// With a `download`, the server's launcher runs offline, from what that has fetched.
pub(crate) fn confine(
    command: &Command,
    sandbox: &Sandbox,
    download: Option<&Download>,
) -> Result<Confined, SandboxError> {
    let mut command = command.clone();
    if download.is_some() {
        command.shared_env.extend(launcher::OFFLINE.map(|name| (name.to_owned(), "true".to_owned())));
    }
    let packages = download.map_or_else(|| sandbox.own_folder.join("packages"), Download::packages);
    wrap(&command, sandbox, &Folders { home: sandbox.own_folder.join("home"), packages }, Purpose::Server)
}

fn wrap(command: &Command, sandbox: &Sandbox, folders: &Folders, purpose: Purpose) -> Result<Confined, SandboxError> {
    check_system()?;
    // The server can replace what is inside its home with a link, so the router makes nothing there.
    let temporary = folders.home.with_file_name("tmp");
    for path in [&folders.home, &folders.packages, &temporary] {
        files::create_folder(path).map_err(|cause| SandboxError::NoFolder { path: path.clone(), cause })?;
    }
    let mut variables = launcher::registries_of_user(command, &sandbox.users_home);
    variables.extend(command.shared_env.iter().cloned());
    let places = [("HOME", folders.home.clone()), ("TMPDIR", temporary.clone())].into_iter();
    let places = places.chain(launcher::CACHES.map(|(name, folder)| (name, folders.packages.join(folder))));
    variables.extend(places.map(|(name, path)| (name.to_owned(), path.to_string_lossy().into_owned())));
    variables.extend(command.env.iter().cloned());

    let usual_folder = command.cwd.clone().or_else(|| std::env::current_dir().ok()).unwrap_or_default();
    let program = own_program::find(&command.program, &variables, &usual_folder).ok_or(SandboxError::NotFound)?;
    let private = [folders.home.as_path(), &folders.packages, &temporary];
    let writable: Vec<_> = sandbox.write.iter().map(PathBuf::as_path).chain(private).map(real_paths::real).collect();
    let script = own_program::script(&program, &command.args, &usual_folder);
    let own_files = own_program::files((&program, script.as_deref()), &variables, &usual_folder, &writable);
    let plan = Plan { keeps_group: purpose == Purpose::Download, ..Plan::of(sandbox, own_files, &private, &writable)? };
    let needs_usual_folder = command.cwd.is_some()
        || plan.can_read(&usual_folder)
        || command.args.iter().any(|arg| is_relative_path(arg, &usual_folder));
    // Launchers and servers look for settings in their folder, and fail if they may not read them.
    let cwd = if needs_usual_folder { usual_folder } else { folders.home.clone() };

    let refused = |error: &dyn std::error::Error| SandboxError::Refused(error.to_string());
    let plan_text = serde_json::to_string(&plan).map_err(|error| refused(&error))?;
    let words = [SUBCOMMAND, &plan_text, "--", &program.to_string_lossy()].map(str::to_owned);
    let wrapped = Command {
        program: own_process::program().map_err(|error| refused(&error))?,
        args: words.into_iter().chain(command.args.iter().cloned()).collect(),
        env: variables.iter().map(|(name, value)| (format!("{VARIABLE_PREFIX}{name}"), value.clone())).collect(),
        inheritance: Inheritance::Nothing,
        cwd: Some(cwd.clone()),
        secrets: command.secrets.clone(),
        ..Command::default()
    };
    let places = reach::Places { home: folders.home.clone(), cwd, main_file: script.unwrap_or(program) };
    Ok(Confined { command: wrapped, reach: Reach::new(plan, command, sandbox, places) })
}

/// Returns what follows the `=` of a flag, or else the whole argument.
pub fn value_of_argument(arg: &str) -> &str {
    arg.split_once('=').filter(|_| arg.starts_with('-')).map_or(arg, |(_, value)| value)
}

fn is_relative_path(arg: &str, folder: &Path) -> bool {
    let path = Path::new(value_of_argument(arg));
    !path.as_os_str().is_empty() && path.is_relative() && folder.join(path).exists()
}

#[cfg(not(target_os = "linux"))]
pub fn check_system() -> Result<(), SandboxError> {
    Err(SandboxError::NotLinux)
}

#[cfg(not(target_os = "linux"))]
pub fn enter(_plan: &str, _command: &[String]) -> Result<std::convert::Infallible, SandboxError> {
    Err(SandboxError::NotLinux)
}
