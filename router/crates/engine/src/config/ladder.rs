//! `toolGuardian.ladder`: the thresholds for shortening, in general and for chosen servers and tools.

use super::reader::{COUNT, SWITCH, SettingsReader, ValueKind};
use tool_guardian_core::catalogue::Selector;
use tool_guardian_ladder::{self as ladder, Rules};

/// These keys tune how the Python tool-guardian samples lines, which this router does not do.
const WITHOUT_EFFECT: [&str; 4] = ["shell_sample_lines", "char_head", "char_tail", "shell_tools"];
/// Below this a notice leaves no room for a summary.
const CEILING: ValueKind<usize> = ValueKind {
    parse: |text| (COUNT.parse)(text).filter(|chars| *chars >= 1_000),
    expected: "a whole number from 1000",
};

#[derive(Clone)]
pub struct LadderSettings {
    pub general: Rules,
    /// The rules for chosen tools come before those for chosen servers, and the first that matches applies.
    particular: Vec<(Selector, Rules)>,
    exempt_tools: Vec<Selector>,
}

impl LadderSettings {
    /// `switch` is what the variables say, which beats the file.
    pub(super) fn resolve(reader: &mut SettingsReader, defaults: Rules, switch: Option<bool>) -> Self {
        let block = reader.take("ladder");
        let mut reader = reader.within("ladder", block);
        let exempt_tools = reader.list("exempt_tools").iter().map(|typed| Selector::new(typed)).collect();
        let servers = reader.members("servers");
        let tools = reader.members("tools");
        let general = rules(&mut reader, defaults, switch);

        let mut particular: Vec<(Selector, Rules)> = Vec::new();
        for (group, members) in [("servers", servers), ("tools", tools)] {
            for (name, block) in members {
                let of_server = particular.iter().find(|(server, _)| server.is_server_of(&name));
                let base = of_server.map_or(&general, |(_, rules)| rules).clone();
                let own = rules(&mut reader.within(&format!("{group}.{name}"), Some(block)), base, switch);
                particular.insert(0, (Selector::new(&name), own));
            }
        }
        Self { general, particular, exempt_tools }
    }

    pub fn is_used(&self) -> bool {
        self.general.is_enabled || self.particular.iter().any(|(_, rules)| rules.is_enabled)
    }

    /// Returns `None` where results pass whole.
    pub fn rules_for(&self, server: &str, tool: &str) -> Option<&Rules> {
        let particular = self.particular.iter().find(|(selector, _)| selector.matches_loosely(server, tool));
        Some(particular.map_or(&self.general, |(_, rules)| rules)).filter(|rules| rules.is_enabled)
    }

    pub fn reads_files(&self, server: &str, tool: &str) -> bool {
        ladder::reads_files(tool) || self.exempt_tools.iter().any(|selector| selector.matches_loosely(server, tool))
    }
}

fn rules(reader: &mut SettingsReader, base: Rules, switch: Option<bool>) -> Rules {
    let is_enabled = reader.key("enabled", &SWITCH);
    let ceiling_chars = reader.key("ceiling_chars", &CEILING).unwrap_or(base.ceiling_chars);
    let mut count = |key: &str| reader.key(key, &COUNT);
    let rules = Rules {
        is_enabled: switch.or(is_enabled).unwrap_or(base.is_enabled),
        ceiling_chars,
        compact_above_chars: count("compact_above_chars").unwrap_or(base.compact_above_chars),
        exact_read_chars: count("exact_read_chars").unwrap_or(base.exact_read_chars),
        error_summary_chars: count("error_summary_chars").unwrap_or(base.error_summary_chars),
        shell_min_chars: count("shell_min_chars").unwrap_or(base.shell_min_chars),
        struct_min_chars: count("struct_min_chars").unwrap_or(base.struct_min_chars),
        shell_head_lines: count("shell_head_lines").or(base.shell_head_lines),
        shell_tail_lines: count("shell_tail_lines").or(base.shell_tail_lines),
        struct_keep_items: count("struct_keep_items").or(base.struct_keep_items),
        diff_context_lines: count("diff_context_lines").unwrap_or(base.diff_context_lines),
        ..base
    };
    for key in WITHOUT_EFFECT {
        if reader.take(key).is_some() {
            reader.note(key, "has no effect: lines are chosen by what they say, not sampled");
        }
    }
    reader.warn_of_unknown_keys();
    rules
}
