//! `toolGuardian.ladder`: the thresholds for shortening, in general and for chosen servers and tools.

use super::sources::{COUNT, Kind, SWITCH, Sources};
use crate::catalogue::Selector;
use crate::ladder::{self, Rules};

/// The Python tool-guardian samples blindly, and these tune that.
const WITHOUT_EFFECT: [&str; 4] = ["shell_sample_lines", "char_head", "char_tail", "shell_tools"];
/// Below this a notice leaves no room for a summary.
const CEILING: Kind<usize> = Kind(|text| COUNT.0(text).filter(|chars| *chars >= 1_000), "a whole number from 1000");

#[derive(Clone)]
pub(crate) struct LadderSettings {
    pub(crate) general: Rules,
    /// Those for tools come before those for servers.
    particular: Vec<(Selector, Rules)>,
    exempt_tools: Vec<Selector>,
}

impl LadderSettings {
    /// `switch` is what the variables say, which beats the file.
    pub(super) fn resolve(from: &mut Sources, defaults: Rules, switch: Option<bool>) -> Self {
        let block = from.take("ladder");
        let mut from = from.within("ladder", block);
        let exempt_tools = from.list("exempt_tools").iter().map(|typed| Selector::new(typed)).collect();
        let (servers, tools) = (from.members("servers"), from.members("tools"));
        let general = rules(&mut from, defaults, switch);

        let mut particular: Vec<(Selector, Rules)> = Vec::new();
        for (group, members) in [("servers", servers), ("tools", tools)] {
            for (name, block) in members {
                let of_server = particular.iter().find(|(server, _)| server.is_server_of(&name));
                let base = of_server.map_or(&general, |(_, rules)| rules).clone();
                let own = rules(&mut from.within(&format!("{group}.{name}"), Some(block)), base, switch);
                particular.insert(0, (Selector::new(&name), own));
            }
        }
        Self { general, particular, exempt_tools }
    }

    pub(crate) fn is_used(&self) -> bool {
        self.general.is_enabled || self.particular.iter().any(|(_, rules)| rules.is_enabled)
    }

    /// `None` where results pass whole.
    pub(crate) fn rules_for(&self, server: &str, tool: &str) -> Option<&Rules> {
        let particular = self.particular.iter().find(|(selector, _)| selector.matches_loosely(server, tool));
        Some(particular.map_or(&self.general, |(_, rules)| rules)).filter(|rules| rules.is_enabled)
    }

    pub(crate) fn reads_files(&self, server: &str, tool: &str) -> bool {
        ladder::reads_files(tool) || self.exempt_tools.iter().any(|selector| selector.matches_loosely(server, tool))
    }
}

fn rules(from: &mut Sources, base: Rules, switch: Option<bool>) -> Rules {
    let is_enabled = from.key("enabled", &SWITCH);
    let ceiling_chars = from.key("ceiling_chars", &CEILING).unwrap_or(base.ceiling_chars);
    let mut count = |key: &str| from.key(key, &COUNT);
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
        if from.take(key).is_some() {
            from.note(key, "has no effect: lines are chosen by what they say, not sampled");
        }
    }
    from.warn_of_the_rest();
    rules
}
