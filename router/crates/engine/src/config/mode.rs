//! The ways to show the tools.

use tool_guardian_ladder::Rules;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    Router,
    Compact,
    Extreme,
    Native,
    Auto,
}

impl Mode {
    pub const ALL: [Self; 5] = [Self::Router, Self::Compact, Self::Extreme, Self::Native, Self::Auto];

    pub fn parse(text: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|mode| mode.name().eq_ignore_ascii_case(text.trim()))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Router => "router",
            Self::Compact => "compact",
            Self::Extreme => "extreme",
            Self::Native => "native",
            Self::Auto => "auto",
        }
    }

    /// Returns the line that `--help` shows for the mode.
    pub fn summary(self) -> &'static str {
        match self {
            Self::Router => "Six tools that list, search, describe and call, with tool names in their descriptions",
            Self::Compact => "find_tool, call_tool and read_result",
            Self::Extreme => "As compact, with much shorter results",
            Self::Native => "Every tool under its own name, and read_result",
            Self::Auto => {
                "Native while that costs this client less per task; otherwise router, with the most used tools pinned"
            }
        }
    }

    pub(super) fn is_compact(self) -> bool {
        matches!(self, Self::Compact | Self::Extreme)
    }

    /// Returns the ladder's defaults in this mode, given those of the preset.
    pub(super) fn rules(self, preset: Rules) -> Rules {
        let leaving_alone_up_to =
            |chars: usize| Rules { compact_above_chars: chars.min(preset.ceiling_chars) + 1, ..preset.clone() };
        match self {
            Self::Router | Self::Auto => preset.clone(),
            Self::Compact | Self::Native => leaving_alone_up_to(12_000),
            Self::Extreme => Rules { ceiling_chars: 2_400, least_saving_percent: 50, ..leaving_alone_up_to(2_400) },
        }
    }
}
