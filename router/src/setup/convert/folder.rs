//! Works out the keys that make the router start a server in the folder in which its client does.

use std::path::{Path, PathBuf};

use super::Context;
use super::references::Rewriter;
use crate::setup::client::Client;
use crate::setup::obstacle::Obstacle;

#[derive(Default)]
pub(super) struct Folder {
    pub(super) cwd: Option<String>,
    /// This is the value of `projectFolder`.
    pub(super) project: Option<String>,
}

/// `typed` is the entry's `cwd`, with its references in the router's form. The router would take a relative one from
/// its config's folder, and a client takes it from the folder in which it starts its servers.
pub(super) fn convert(typed: Option<&str>, context: &Context, texts: &mut Rewriter) -> Folder {
    let source = context.source;
    let relative = match typed {
        Some(cwd) if is_absolute(cwd, context, texts) => return Folder { cwd: Some(cwd.to_owned()), project: None },
        relative => relative,
    };
    let follows_client = context.replaces_server && source.client.is_some_and(Client::looks_in_parents);
    let below = |base: String| match relative {
        Some(relative) => {
            Path::new(&base).join(relative).components().collect::<PathBuf>().to_string_lossy().into_owned()
        }
        None => base,
    };
    // A config in the project itself may be shared, so it gets no path of this machine.
    let mut written = |project: &Path| {
        if context.config.parent() == Some(project) {
            ".".to_owned()
        } else {
            texts.literal(&project.to_string_lossy())
        }
    };
    match (&source.project, source.client) {
        (Some(project), _) if !follows_client => Folder { cwd: Some(below(written(project))), project: None },
        (None, None) => {
            Folder { cwd: relative.and(source.path.parent()).map(|own| below(written(own))), project: None }
        }
        (project, _) => {
            // A worktree has the servers of its main repository, and starts them in itself.
            let project = project.as_deref().filter(|project| context.environment.absolute("").starts_with(project));
            let project = project.map(|project| match context.config.parent() {
                Some(folder) if folder == project => ".".to_owned(),
                _ => project.to_string_lossy().into_owned(),
            });
            Folder { cwd: relative.map(|_| below("${.}".to_owned())), project }
        }
    }
}

/// A folder that starts with a variable is what that variable makes of it, so it must be known to be absolute.
fn is_absolute(cwd: &str, context: &Context, texts: &mut Rewriter) -> bool {
    let Some(reference) = cwd.strip_prefix('$').filter(|rest| !rest.starts_with("{$")) else {
        return cwd.starts_with('~') || Path::new(cwd).is_absolute();
    };
    let name = reference.trim_start_matches('{').trim_start_matches("env:");
    let name = name.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next().unwrap_or_default();
    if context.environment.filled(name).is_some_and(|value| Path::new(value).is_relative()) {
        texts.obstacles.push(Obstacle::UnknownValue("cwd".to_owned()));
    }
    true
}
