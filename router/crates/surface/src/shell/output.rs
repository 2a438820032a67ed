//! Applies the ladder to a command's output. Nothing is left out unless the original is in the archive.

use std::panic::{AssertUnwindSafe, catch_unwind};

use tool_guardian_core::json::Json;
use tool_guardian_core::text::thousands;
use tool_guardian_engine::store::archive::{Archive, Original, SpillId};
use tool_guardian_ladder::{self as ladder, Circumstances, Rules, Shortened};

pub struct OutputShortener {
    pub rules: Rules,
    pub archive: Archive,
    /// The archive's name for where the output came from.
    pub source: String,
    /// The shell command to which an id is added to read the original.
    pub show_command: String,
}

/// What is known of one text, and how long its shortened form may be.
#[derive(Clone, Copy, Default)]
pub struct OutputDetails<'a> {
    /// This holds if it is lower than the ceiling of the rules.
    pub ceiling_chars: Option<usize>,
    /// A file stays exact up to a larger size, because the model may go on to edit it.
    pub is_file: bool,
    pub is_failure: bool,
    pub arguments: Option<Json<'a>>,
}

pub struct Summary {
    /// It starts with the line that says how to read more, and ends with a line end.
    pub text: String,
    pub original_chars: usize,
    pub rule: &'static str,
    pub id: SpillId,
}

impl OutputShortener {
    /// Returns whether the output is small enough to pass exactly.
    pub fn is_small(&self, output: &[u8], is_file: bool) -> bool {
        let general = self.rules.compact_above_chars.saturating_sub(1);
        let chars = if is_file { general.max(self.rules.exact_read_chars) } else { general };
        output.len() <= chars
            || output.len() <= chars.saturating_mul(char::MAX.len_utf8())
                && String::from_utf8_lossy(output).chars().count() <= chars
    }

    /// Returns `None` if the output must go out whole, which includes any fault of ours.
    pub fn shorten(&self, output: &[u8], details: OutputDetails) -> Option<Summary> {
        let text = String::from_utf8_lossy(output);
        let chars = text.chars().count();
        let ceiling = details.ceiling_chars.unwrap_or(usize::MAX).min(self.rules.ceiling_chars);
        let shortened = catch_unwind(AssertUnwindSafe(|| self.by_ladder(&text, chars, ceiling, details))).ok()??;
        let original = Original::of_bytes(output, chars, shortened.rule);
        let id = original.id.clone();
        self.archive.store(vec![original], &self.source).ok()?;
        let notice = self.notice([chars, shortened.text.chars().count()], &id, shortened.can_select);
        let text = format!("{notice}\n{}\n", shortened.text.trim_end_matches('\n'));
        Some(Summary { text, original_chars: chars, rule: shortened.rule, id })
    }

    /// Returns whether the text reads as a program's log, and not as a document or as code.
    pub fn takes_for_log(&self, output: &[u8]) -> bool {
        let text = String::from_utf8_lossy(output);
        let rules = Rules { ceiling_chars: 2 * text.len(), ..self.rules.clone() };
        let shortened = catch_unwind(|| ladder::shorten(&text, &rules, Circumstances::default()));
        shortened.is_ok_and(|shortened| shortened.is_some_and(|shortened| shortened.rule == "log"))
    }

    fn by_ladder(&self, text: &str, chars: usize, ceiling_chars: usize, details: OutputDetails) -> Option<Shortened> {
        let rules = Rules { ceiling_chars, compact_above_chars: 0, ..self.rules.clone() };
        let circumstances = Circumstances {
            is_error: false,
            is_file: details.is_file,
            arguments: details.arguments,
            notice_chars: self.notice([chars; 2], &SpillId::of_text(""), true).chars().count() + 2,
        };
        let shortened = ladder::shorten(text, &rules, circumstances)?;
        // The start of a text does not say why a command failed, even if the text does not look like a log.
        if details.is_failure && !details.is_file && shortened.rule == "page" {
            return ladder::shorten(text, &rules, Circumstances { is_error: true, ..circumstances });
        }
        Some(shortened)
    }

    fn notice(&self, [original_chars, chars]: [usize; 2], id: &SpillId, can_select: bool) -> String {
        format!(
            "[Shortened from {} to {} chars. `{} {}` prints it all; add --grep REGEX or {} for a part]",
            thousands(original_chars),
            thousands(chars),
            self.show_command,
            id.as_str(),
            if can_select { "--select JQ" } else { "--start-line N" }
        )
    }
}
