//! Applies the ladder to a result's text. Nothing is left out unless the original is in the archive.

use std::borrow::Cow;

use crate::diagnostics;
use crate::ladder::{self, Circumstances, Rules};
use crate::store::archive::{Archive, Original, SpillId};

/// With less room than this for each long block, the blocks are taken as one text.
const LEAST_SHARE: usize = 1_500;
/// The digest takes a third of the time, so for a large text another core makes it.
const HASH_APART_CHARS: usize = 1 << 20;

/// What the line above a shortened text has to say.
pub(crate) struct Notice<'a> {
    pub(crate) original_chars: usize,
    pub(crate) chars: usize,
    pub(crate) id: &'a SpillId,
    /// The archived `structuredContent`, if that is not this same text.
    pub(crate) structured: Option<&'a SpillId>,
}

pub(crate) struct Shortener {
    pub(super) rules: Rules,
    pub(super) reads_files: bool,
    pub(super) archive: Archive,
    /// `server.tool`.
    pub(super) tool: String,
    pub(super) wording: fn(&Notice) -> String,
}

/// What becomes of one text block.
#[derive(Clone)]
pub(super) enum Fate {
    Kept,
    Replaced(String),
    /// It is part of the text that replaced an earlier block.
    Joined,
}

pub(super) struct Shortening {
    pub(super) fates: Vec<Fate>,
    pub(super) record: Record,
}

/// For the call log.
#[derive(Clone)]
pub(crate) struct Record {
    pub(crate) rule: &'static str,
    pub(crate) id: SpillId,
}

impl Shortener {
    /// `texts` are a result's text blocks, and `structured` its raw `structuredContent`. `None` leaves it whole.
    pub(super) fn apply(&self, texts: &[&str], structured: Option<&str>, is_error: bool) -> Option<Shortening> {
        let sizes: Vec<_> = texts.iter().map(|text| text.chars().count()).collect();
        let total: usize = sizes.iter().sum();
        if total < self.rules.compact_above_chars || self.reads_files && total <= self.rules.exact_read_chars {
            return None;
        }
        let (units, rules) = self.units(texts, &sizes);
        let stand_in = SpillId::of_text("");
        let longest_notice =
            Notice { original_chars: total, chars: total, id: &stand_in, structured: structured.and(Some(&stand_in)) };
        let circumstances =
            Circumstances { is_error, notice_chars: (self.wording)(&longest_notice).chars().count() + 1 };
        let shorten = || units.iter().map(|text| ladder::shorten(text, &rules, circumstances)).collect::<Vec<_>>();
        let identify = || units.iter().map(|text| SpillId::of_text(text)).collect::<Vec<_>>();
        let (shortened, ids) = std::thread::scope(|scope| {
            let hashing = (total > HASH_APART_CHARS).then(|| std::thread::Builder::new().spawn_scoped(scope, identify));
            // A fault of ours must not cost the user a result.
            let shortened = std::panic::catch_unwind(std::panic::AssertUnwindSafe(shorten)).ok();
            shortened.zip(Some(hashing.and_then(|thread| thread.ok()?.join().ok()).unwrap_or_else(identify)))
        })?;
        shortened.iter().flatten().next()?;

        let mut structured = structured.map(|text| Original { id: SpillId::of_text(text), text, rule: "structured" });
        let (mut fates, mut originals) = (vec![Fate::Joined; texts.len()], Vec::new());
        for (((text, id), shortened), fate) in units.iter().zip(ids).zip(shortened).zip(&mut fates) {
            *fate = shortened.map_or(Fate::Kept, |shortened| {
                structured.take_if(|data| data.id == id);
                let structured = structured.as_ref().map(|data| &data.id);
                let notice = Notice {
                    original_chars: text.chars().count(),
                    chars: shortened.text.chars().count(),
                    id: &id,
                    structured,
                };
                let replaced = format!("{}\n{}", (self.wording)(&notice), shortened.text);
                originals.push(Original { id, text, rule: shortened.rule });
                Fate::Replaced(replaced)
            });
        }
        let record = originals.first().map(|first| Record { rule: first.rule, id: first.id.clone() })?;
        originals.splice(..0, structured);
        if let Err(error) = self.archive.store(&originals, &self.tool) {
            let folder = self.archive.folder.display();
            diagnostics::warn(format_args!(
                "a result of {} goes out whole: it cannot be archived in {folder}: {error}",
                self.tool
            ));
            return None;
        }
        Some(Shortening { fates, record })
    }

    /// The texts to shorten, and rules that keep them under the ceiling together. A few long blocks are shortened each
    /// in its place; a list that came as a block for each item is one text.
    fn units<'a>(&self, texts: &[&'a str], sizes: &[usize]) -> (Vec<Cow<'a, str>>, Rules) {
        let (long, short): (Vec<usize>, Vec<usize>) =
            sizes.iter().partition(|size| **size >= self.rules.compact_above_chars);
        let (ceiling, short) = (self.rules.ceiling_chars, short.iter().sum::<usize>());
        let share = ceiling.saturating_sub(short) / long.len().max(1);
        let apart = || texts.iter().copied().map(Cow::Borrowed).collect();
        if texts.len() == 1 || !long.is_empty() && short + long.iter().sum::<usize>() <= ceiling {
            (apart(), self.rules.clone())
        } else if !long.is_empty() && share >= LEAST_SHARE {
            (apart(), Rules { ceiling_chars: share, ..self.rules.clone() })
        } else {
            (vec![texts.join("\n").into()], self.rules.clone())
        }
    }
}
