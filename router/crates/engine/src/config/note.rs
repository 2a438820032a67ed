//! What loading a config has to tell the user: the files in use, and what was skipped or ignored.

use std::fmt;

#[derive(Clone, Debug, PartialEq)]
pub enum Note {
    Info(String),
    Warning { problem: String, fix: Option<String> },
    UnsetVariable { server: String, variable: String },
}

impl Note {
    pub(super) fn warning(problem: impl Into<String>) -> Self {
        Self::Warning { problem: problem.into(), fix: None }
    }

    pub(super) fn warning_with_fix(problem: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::Warning { problem: problem.into(), fix: Some(fix.into()) }
    }

    pub fn is_warning(&self) -> bool {
        !matches!(self, Self::Info(_))
    }

    /// Returns the note without the word "warning" before it.
    pub fn text(&self) -> String {
        match self {
            Self::Info(text) | Self::Warning { problem: text, fix: None } => text.clone(),
            Self::Warning { problem, fix: Some(fix) } => format!("{problem}; {fix}"),
            Self::UnsetVariable { server, variable } => format!(
                "server {server}: {variable} is not set and stays as typed; set it in the environment or in .env, \
                 or write a plain $ as ${{$}}"
            ),
        }
    }
}

impl fmt::Display for Note {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}{}", if self.is_warning() { "warning: " } else { "" }, self.text())
    }
}
