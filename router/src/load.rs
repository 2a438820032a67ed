//! Loads the config for a command. The DSH front's keys are read too, so that they are not reported as unknown.

use tool_guardian_engine::config::{Config, ConfigFiles, Environment, Flags, Unsaved};

use crate::front::dsh::DshSettings;

pub(crate) fn config(flags: &Flags, environment: Environment) -> Config {
    ConfigFiles::read(flags, environment).resolve(flags, DshSettings::read).0
}

/// Returns the config that a file would give if it were saved.
pub(crate) fn unsaved_config(flags: &Flags, file: Unsaved, environment: Environment) -> Config {
    ConfigFiles::of_unsaved(file, environment).resolve(flags, DshSettings::read).0
}
