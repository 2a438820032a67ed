//! Applies the ladder to a result's text. Nothing is left out unless the original is in the archive.

use std::borrow::Cow;
use std::panic::{AssertUnwindSafe, catch_unwind};

use tool_guardian_core::json::{self, Json, JsonBuf};
use tool_guardian_core::text::thousands;
use tool_guardian_engine::call::ToolResult;
use tool_guardian_engine::config::LadderSettings;
use tool_guardian_engine::store::archive::{Archive, Original, SpillId};
use tool_guardian_engine::{diagnostics, tasks};
use tool_guardian_ladder::{self as ladder, Circumstances, Rules, Shortened};

use crate::model_result::{self, Shortening};
use crate::{ModelResult, Style};

/// With less room than this for each long block, the blocks are taken as one text.
const LEAST_SHARE: usize = 1_500;
/// The digest takes a third of the time, so for a text above this size another core makes it.
const HASH_APART_CHARS: usize = 1 << 20;

pub struct Shortener {
    /// Whether the tool returns a file, which stays exact up to a larger size.
    pub reads_files: bool,
    rules: Rules,
    archive: Archive,
    /// The name in the form `server.tool`.
    tool: String,
    style: Style,
}

/// What becomes of one text.
#[derive(Clone)]
enum Change {
    Keep,
    Replace(String),
    /// The text is part of the one that replaces an earlier block.
    Remove,
}

impl Shortener {
    /// Returns `None` if the result passes whole in any case.
    pub fn for_result(
        result: &ToolResult,
        server: &str,
        tool: &str,
        settings: &LadderSettings,
        archive: &Archive,
        style: Style,
    ) -> Option<Self> {
        let rules = settings.rules_for(server, tool)?;
        if result.as_json().byte_len() < rules.compact_above_chars {
            return None;
        }
        Some(Self {
            reads_files: settings.reads_files(server, tool),
            rules: rules.clone(),
            archive: archive.clone(),
            tool: format!("{server}.{tool}"),
            style,
        })
    }

    pub async fn shorten(self, result: ToolResult) -> ModelResult {
        tasks::blocking(move || self.shortened(&result).unwrap_or_else(|| ModelResult::whole(result))).await
    }

    /// The new result has no `structuredContent`, which some clients would show in place of the shortened text.
    fn shortened(&self, result: &ToolResult) -> Option<ModelResult> {
        let missing_data = model_result::data_missing_from_text(result);
        let original_chars = result.chars + missing_data.map_or(0, |data| data.as_str().chars().count());
        let is_exact_read = self.reads_files && original_chars <= self.rules.exact_read_chars;
        if original_chars < self.rules.compact_above_chars || is_exact_read {
            return None;
        }
        let mut texts: Vec<_> =
            result.blocks().filter_map(ToolResult::text_of_block).filter_map(Json::string).collect();
        texts.extend(missing_data.map(|data| Cow::Borrowed(data.as_str())));
        let (changes, shortening) = self.shorten_and_archive(&texts, original_chars, result)?;

        let mut changes = changes.into_iter();
        let mut blocks = Vec::new();
        for block in result.blocks() {
            match ToolResult::text_of_block(block).and_then(|_| changes.next()) {
                None | Some(Change::Keep) => blocks.push(block.to_buf()),
                Some(Change::Replace(text)) => {
                    let text = json::quote(&text);
                    let mut members = block.members();
                    members.set("text", text.as_json());
                    blocks.push(members.to_json());
                }
                Some(Change::Remove) => {}
            }
        }
        match (changes.next(), missing_data) {
            (Some(Change::Replace(text)), _) => blocks.push(ToolResult::text_block(&text)),
            (Some(Change::Keep), Some(data)) => blocks.push(ToolResult::text_block(data.as_str())),
            _ => {}
        }
        let content = JsonBuf::array(blocks.iter().map(JsonBuf::as_json));
        let mut members = result.as_json().members();
        members.remove(ToolResult::STRUCTURED_KEY);
        members.set("content", content.as_json());
        Some(ModelResult::shortened(ToolResult::of_json(members.to_json()), original_chars, shortening))
    }

    /// Returns a change for each text, or `None` if all stay whole.
    fn shorten_and_archive(
        &self,
        texts: &[Cow<str>],
        chars: usize,
        result: &ToolResult,
    ) -> Option<(Vec<Change>, Shortening)> {
        let (units, rules) = self.units(texts);
        let any_id = SpillId::of_text("");
        let longest_notice = self.notice(chars, chars, &any_id, result.structured().and(Some(&any_id)));
        let circumstances =
            Circumstances { is_error: result.is_error, notice_chars: longest_notice.chars().count() + 1 };
        let (shortened, ids) = shorten_and_identify(&units, chars, &rules, circumstances)?;
        if shortened.iter().all(Option::is_none) {
            return None;
        }

        let mut structured = result.structured().map(|data| Original {
            id: SpillId::of_text(data.as_str()),
            text: data.as_str(),
            rule: "structured",
        });
        let mut changes = Vec::new();
        let mut originals = Vec::new();
        for ((text, id), shortened) in units.iter().zip(ids).zip(shortened) {
            let Some(shortened) = shortened else {
                changes.push(Change::Keep);
                continue;
            };
            // The structured data needs no entry of its own if it is this very text.
            structured.take_if(|data| data.id == id);
            let structured_id = structured.as_ref().map(|data| &data.id);
            let notice = self.notice(text.chars().count(), shortened.text.chars().count(), &id, structured_id);
            changes.push(Change::Replace(format!("{notice}\n{}", shortened.text)));
            originals.push(Original { id, text, rule: shortened.rule });
        }
        changes.resize(texts.len(), Change::Remove);
        let shortening = originals.first().map(|first| Shortening { rule: first.rule, id: first.id.clone() })?;
        originals.splice(..0, structured);
        if let Err(error) = self.archive.store(&originals, &self.tool) {
            let Self { tool, archive, .. } = self;
            let folder = archive.folder.display();
            diagnostics::warn(format_args!(
                "a result of {tool} goes out whole: it cannot be archived in {folder}: {error}"
            ));
            return None;
        }
        Some((changes, shortening))
    }

    /// Returns the texts to shorten, and rules that keep them under the ceiling together. A few long blocks are
    /// shortened each in its place. A list that came as one block for each item is joined into one text.
    fn units<'a>(&self, texts: &'a [Cow<str>]) -> (Vec<Cow<'a, str>>, Rules) {
        let apart = || texts.iter().map(|text| Cow::Borrowed(&**text)).collect();
        if texts.len() == 1 {
            return (apart(), self.rules.clone());
        }
        let sizes = texts.iter().map(|text| text.chars().count());
        let (long, short): (Vec<_>, Vec<_>) = sizes.partition(|size| *size >= self.rules.compact_above_chars);
        let room_for_long = self.rules.ceiling_chars.saturating_sub(short.iter().sum());
        let share = room_for_long / long.len().max(1);
        if !long.is_empty() && long.iter().sum::<usize>() <= room_for_long {
            (apart(), self.rules.clone())
        } else if !long.is_empty() && share >= LEAST_SHARE {
            (apart(), Rules { ceiling_chars: share, ..self.rules.clone() })
        } else {
            (vec![texts.join("\n").into()], self.rules.clone())
        }
    }

    /// Words the line above a shortened text. `structured` is the archived `structuredContent`, if it has its own id.
    fn notice(&self, original_chars: usize, chars: usize, id: &SpillId, structured: Option<&SpillId>) -> String {
        let way_back = match self.style {
            Style::Router => "retrieve_spill has it all, id",
            Style::Compact | Style::Native => "read_result has it all, result_ref",
        };
        let structured = structured.map(|id| format!("; structuredContent: {}", id.as_str())).unwrap_or_default();
        let sizes = format!("from {} to {} chars", thousands(original_chars), thousands(chars));
        format!("[Shortened {sizes}. {way_back} {}{structured}]", id.as_str())
    }
}

/// Returns each text's summary and its id in the archive, or `None` if the ladder panicked.
fn shorten_and_identify(
    texts: &[Cow<str>],
    chars: usize,
    rules: &Rules,
    circumstances: Circumstances,
) -> Option<(Vec<Option<Shortened>>, Vec<SpillId>)> {
    let identify = || texts.iter().map(|text| SpillId::of_text(text)).collect::<Vec<_>>();
    let shorten = || texts.iter().map(|text| ladder::shorten(text, rules, circumstances)).collect();
    std::thread::scope(|scope| {
        let hashing = if chars > HASH_APART_CHARS {
            std::thread::Builder::new().spawn_scoped(scope, identify).ok()
        } else {
            None
        };
        // A fault of ours must not cost the user a result.
        let shortened = catch_unwind(AssertUnwindSafe(shorten)).ok()?;
        let ids = hashing.and_then(|thread| thread.join().ok()).unwrap_or_else(identify);
        Some((shortened, ids))
    })
}
