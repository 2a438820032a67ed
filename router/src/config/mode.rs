//! The ways to show the tools.

use clap::ValueEnum;

use crate::ladder::Rules;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Mode {
    /// Six tools that list, search, describe and call, with tool names in their descriptions
    Router,
    /// find_tool, call_tool and read_result
    Compact,
    /// As compact, with much shorter results
    Extreme,
    /// Every tool under its own name, and read_result
    Native,
    /// Native while that costs less per task; otherwise router, with the most used tools pinned
    Auto,
}

impl Mode {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        Self::from_str(text.trim(), true).ok()
    }

    pub(crate) fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
    }

    /// The ladder's defaults in this mode, given those of the preset.
    pub(super) fn rules(self, preset: Rules) -> Rules {
        let leaving_alone =
            |chars: usize| Rules { compact_above_chars: chars.min(preset.ceiling_chars) + 1, ..preset.clone() };
        match self {
            Self::Router | Self::Auto => preset.clone(),
            Self::Compact | Self::Native => leaving_alone(12_000),
            Self::Extreme => Rules { ceiling_chars: 2_400, least_saving_percent: 50, ..leaving_alone(2_400) },
        }
    }
}
