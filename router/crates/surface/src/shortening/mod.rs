//! Applies the ladder to a result's text. Nothing is left out unless the original is in the archive.

pub(crate) mod notice;
pub(crate) mod parts;

use std::borrow::Cow;
use std::panic::{AssertUnwindSafe, catch_unwind};

use tool_guardian_core::json::{Json, JsonBuf};
use tool_guardian_engine::call::ToolResult;
use tool_guardian_engine::config::LadderSettings;
use tool_guardian_engine::store::archive::{Archive, Original, SpillId};
use tool_guardian_engine::{diagnostics, tasks};
use tool_guardian_ladder::{self as ladder, Circumstances, Rules, Shortened};

use crate::model_result::{self, Shortening};
use crate::{ModelResult, Style};
use parts::Part;

/// Writing the original takes as long as shortening it, so above this size another thread does that meanwhile.
const WRITTEN_AHEAD_CHARS: usize = 1 << 20;

pub struct Shortener {
    /// Whether the tool returns a file, which stays exact up to a larger size.
    pub reads_files: bool,
    rules: Rules,
    archive: Archive,
    /// The name in the form `server.tool`.
    tool: String,
    style: Style,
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

    /// `arguments` are those of the call that gave the result.
    pub async fn shorten(self, result: ToolResult, arguments: JsonBuf) -> ModelResult {
        let work = move || match self.shortened(&result, arguments.as_json()) {
            Some(shortened) => {
                drop_meanwhile(result.as_json().byte_len(), result);
                shortened
            }
            None => ModelResult::whole(result),
        };
        tasks::blocking(work).await
    }

    /// If anything is left out, so is `structuredContent`, which some clients would show in place of the shortened text.
    fn shortened(&self, result: &ToolResult, arguments: Json) -> Option<ModelResult> {
        let mut blocks: Vec<_> = result.blocks().map(|block| (Some(block), Part::of_block(block))).collect();
        let missing_data = model_result::data_missing_from_text(result);
        blocks.extend(missing_data.map(|data| (None, Some(Part::of_text(data.as_str().into())))));
        let parts: Vec<_> = blocks.iter().filter_map(|(_, part)| part.as_ref()).collect();
        let original_chars = parts.iter().map(|part| part.chars).sum();
        let is_exact_read = self.reads_files && original_chars <= self.rules.exact_read_chars;
        if original_chars < self.rules.compact_above_chars || is_exact_read {
            return None;
        }
        let (changes, shortening) = self.shorten_and_archive(&parts, original_chars, result, arguments)?;

        let is_joined = changes.len() < parts.len();
        let mut changes = changes.into_iter();
        let mut content = Vec::new();
        let mut resource_chars = 0;
        for (block, part) in &blocks {
            let Some(part) = part else {
                content.extend(block.map(Json::to_buf));
                continue;
            };
            // The blocks after the first are part of the text that replaces that.
            let Some(change) = changes.next() else { continue };
            let block = block.filter(|_| !is_joined || part.address.is_none());
            let text = change.as_deref().unwrap_or(&part.text);
            resource_chars += if block.is_some() && part.address.is_some() { text.chars().count() } else { 0 };
            content.push(match block {
                Some(block) if change.is_none() => block.to_buf(),
                Some(block) => parts::with_text(block, text),
                None => ToolResult::text_block(text),
            });
        }
        let content = JsonBuf::array(content.iter().map(JsonBuf::as_json));
        let mut members = result.as_json().members();
        if shortening.id.is_some() {
            members.remove(ToolResult::STRUCTURED_KEY);
        }
        members.set("content", content.as_json());
        let mut shortened = ToolResult::of_json(members.to_json());
        shortened.chars += resource_chars;
        for part in blocks.into_iter().filter_map(|(_, part)| part) {
            if let Cow::Owned(text) = part.text {
                drop_meanwhile(text.len(), text);
            }
        }
        Some(ModelResult::shortened(shortened, original_chars, shortening))
    }

    /// Returns the new text, if any, of each part, or a single one for all of them. Returns `None` if all stay whole.
    fn shorten_and_archive(
        &self,
        parts: &[&Part],
        chars: usize,
        result: &ToolResult,
        arguments: Json,
    ) -> Option<(Vec<Option<String>>, Shortening)> {
        let ceiling = parts::ceiling_for_each(parts, &self.rules);
        let joined = ceiling.is_none().then(|| parts::joined(parts));
        let units = joined.as_ref().map_or_else(|| parts.to_vec(), |joined| vec![joined]);
        let rules = Rules { ceiling_chars: ceiling.unwrap_or(self.rules.ceiling_chars), ..self.rules.clone() };
        let any_id = SpillId::of_text("");
        let longest_notice =
            notice::of_shortened(self.style, [chars; 2], &any_id, result.structured().and(Some(&any_id)), true);
        let circumstances = Circumstances {
            is_error: result.is_error,
            is_file: self.reads_files,
            arguments: Some(arguments),
            notice_chars: longest_notice.chars().count() + 1,
        };
        let mut outcomes: Vec<_> = units.iter().map(|unit| self.shorten_part(unit, &rules, circumstances)).collect();
        // Blocks that were joined must not lose their bounds for the sake of white space.
        if joined.is_some() && chars <= rules.ceiling_chars {
            outcomes[0].take_if(|(joined, _)| joined.is_complete);
        }
        let (first, _) = outcomes.iter().flatten().min_by_key(|(shortened, _)| shortened.is_complete)?;
        let mut shortening = Shortening { rule: first.rule, id: None, can_select: first.can_select };

        let data = result.structured().filter(|_| !first.is_complete);
        let mut structured = data.map(Json::as_str).map(|data| Original::new(data, data.chars().count(), "structured"));
        let mut changes = Vec::new();
        let mut originals = Vec::new();
        for (unit, outcome) in units.iter().zip(outcomes) {
            let Some((shortened, Some(original))) = outcome else {
                changes.push(outcome.map(|(complete, _)| complete.text));
                continue;
            };
            // The structured data needs no entry of its own if it is this very text.
            structured.take_if(|data| data.id == original.id);
            let structured_id = structured.as_ref().map(|data| &data.id);
            let sizes = [unit.chars, shortened.text.chars().count()];
            let notice = notice::of_shortened(self.style, sizes, &original.id, structured_id, shortened.can_select);
            changes.push(Some(format!("{notice}\n{}", shortened.text)));
            originals.push(original);
        }
        shortening.id = originals.first().map(|first| first.id.clone());
        originals.splice(..0, structured);
        if !originals.is_empty()
            && let Err(error) = self.archive.store(originals, &self.tool)
        {
            let Self { tool, archive, .. } = self;
            let folder = archive.folder.display();
            diagnostics::warn(format_args!(
                "a result of {tool} goes out whole: it cannot be archived in {folder}: {error}"
            ));
            return None;
        }
        Some((changes, shortening))
    }

    /// Returns the shortened text and, if that leaves something out, what must be archived.
    fn shorten_part<'a>(
        &self,
        part: &'a Part,
        rules: &Rules,
        circumstances: Circumstances,
    ) -> Option<(Shortened, Option<Original<'a>>)> {
        // A resource is a file, so it stays exact while it fits.
        if part.address.is_some() && part.chars <= rules.ceiling_chars {
            return None;
        }
        let circumstances = Circumstances { is_file: circumstances.is_file || part.address.is_some(), ..circumstances };
        let text = &*part.text;
        std::thread::scope(|scope| {
            let is_huge = part.chars > WRITTEN_AHEAD_CHARS.max(rules.ceiling_chars);
            let ahead = is_huge.then(|| std::thread::Builder::new().spawn_scoped(scope, || self.archive.draft(text)));
            // A fault of ours must not cost the user a result.
            let shortened = catch_unwind(AssertUnwindSafe(|| ladder::shorten(text, rules, circumstances))).ok()??;
            let original = (!shortened.is_complete).then(|| {
                let mut original = Original::new(text, part.chars, shortened.rule);
                original.draft = ahead.and_then(|thread| thread.ok()?.join().ok()?);
                original
            });
            Some((shortened, original))
        })
    }
}

/// Giving a huge text's memory back to the system takes a twentieth of the call, so the reply does not wait for it.
fn drop_meanwhile(bytes: usize, value: impl Send + 'static) {
    if bytes > WRITTEN_AHEAD_CHARS {
        let _ = std::thread::Builder::new().spawn(move || drop(value));
    }
}
