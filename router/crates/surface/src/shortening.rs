//! Applies the ladder to a result's text. Nothing is left out unless the original is in the archive.

use std::borrow::Cow;
use std::panic::{AssertUnwindSafe, catch_unwind};

use tool_guardian_core::json::{Json, JsonBuf};
use tool_guardian_core::text::{self, thousands};
use tool_guardian_engine::call::ToolResult;
use tool_guardian_engine::config::LadderSettings;
use tool_guardian_engine::store::archive::{Archive, Original, SpillId};
use tool_guardian_engine::{diagnostics, tasks};
use tool_guardian_ladder::{self as ladder, Circumstances, Rules, Shortened};

use crate::model_result::{self, Shortening};
use crate::{ModelResult, Style, text_blocks};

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

/// The text of one block.
struct Part<'a> {
    text: Cow<'a, str>,
    /// An embedded resource has one.
    address: Option<String>,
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

    /// `arguments` are those of the call that gave the result.
    pub async fn shorten(self, result: ToolResult, arguments: JsonBuf) -> ModelResult {
        let work = move || self.shortened(&result, arguments.as_json()).unwrap_or_else(|| ModelResult::whole(result));
        tasks::blocking(work).await
    }

    /// If anything is left out, so is `structuredContent`, which some clients would show in place of the shortened text.
    fn shortened(&self, result: &ToolResult, arguments: Json) -> Option<ModelResult> {
        let missing_data = model_result::data_missing_from_text(result);
        let resource_chars: usize =
            result.blocks().filter_map(text_blocks::text_of_resource).filter_map(Json::string_chars).sum();
        let original_chars =
            result.chars + resource_chars + missing_data.map_or(0, |data| data.as_str().chars().count());
        let is_exact_read = self.reads_files && original_chars <= self.rules.exact_read_chars;
        if original_chars < self.rules.compact_above_chars || is_exact_read {
            return None;
        }
        let part = |block| Some(Part { text: text_blocks::text(block)?.string()?, address: address_of(block) });
        let mut parts: Vec<_> = result.blocks().filter_map(part).collect();
        parts.extend(missing_data.map(|data| Part { text: data.as_str().into(), address: None }));
        let (changes, shortening) = self.shorten_and_archive(&parts, original_chars, result, arguments)?;

        let mut changes = changes.into_iter();
        let mut blocks = Vec::new();
        for block in result.blocks() {
            match text_blocks::text(block).and_then(|_| changes.next()) {
                None | Some(Change::Keep) => blocks.push(block.to_buf()),
                Some(Change::Replace(text)) => blocks.push(text_blocks::with_text(block, &text)),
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
        if shortening.id.is_some() {
            members.remove(ToolResult::STRUCTURED_KEY);
        }
        members.set("content", content.as_json());
        let mut shortened = ToolResult::of_json(members.to_json());
        let resources = shortened.blocks().filter_map(text_blocks::text_of_resource);
        shortened.chars += resources.filter_map(Json::string_chars).sum::<usize>();
        Some(ModelResult::shortened(shortened, original_chars, shortening))
    }

    /// Returns a change for each part, or `None` if all stay whole.
    fn shorten_and_archive(
        &self,
        parts: &[Part],
        chars: usize,
        result: &ToolResult,
        arguments: Json,
    ) -> Option<(Vec<Change>, Shortening)> {
        let (units, rules) = self.units(parts);
        let any_id = SpillId::of_text("");
        let longest_notice = self.notice(chars, chars, &any_id, result.structured().and(Some(&any_id)));
        let circumstances = Circumstances {
            is_error: result.is_error,
            is_file: self.reads_files,
            arguments: Some(arguments),
            notice_chars: longest_notice.chars().count() + 1,
        };
        let (mut shortened, ids) = shorten_and_identify(&units, chars, &rules, circumstances)?;
        // Blocks that were joined must not lose their bounds for the sake of white space.
        if units.len() < parts.len() && chars <= rules.ceiling_chars {
            shortened[0].take_if(|joined| joined.is_complete);
        }
        let first = shortened.iter().flatten().min_by_key(|shortened| shortened.is_complete)?;
        let mut shortening = Shortening { rule: first.rule, id: None, can_select: first.can_select };

        let mut structured = result.structured().filter(|_| !first.is_complete).map(|data| Original {
            id: SpillId::of_text(data.as_str()),
            text: data.as_str(),
            rule: "structured",
        });
        let mut changes = Vec::new();
        let mut originals = Vec::new();
        for ((Part { text, .. }, id), shortened) in units.iter().zip(ids).zip(shortened) {
            let (Some(shortened), Some(id)) = (shortened.as_ref().filter(|shortened| !shortened.is_complete), id)
            else {
                changes.push(shortened.map_or(Change::Keep, |complete| Change::Replace(complete.text)));
                continue;
            };
            // The structured data needs no entry of its own if it is this very text.
            structured.take_if(|data| data.id == id);
            let structured_id = structured.as_ref().map(|data| &data.id);
            let notice = self.notice(text.chars().count(), shortened.text.chars().count(), &id, structured_id);
            changes.push(Change::Replace(format!("{notice}\n{}", shortened.text)));
            originals.push(Original { id, text, rule: shortened.rule });
        }
        changes.resize(parts.len(), Change::Remove);
        shortening.id = originals.first().map(|first| first.id.clone());
        originals.splice(..0, structured);
        if !originals.is_empty()
            && let Err(error) = self.archive.store(&originals, &self.tool)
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

    /// Returns the texts to shorten, and rules that keep them under the ceiling together. A few long blocks are
    /// shortened each in its place. A list that came as one block for each item is joined into one text.
    fn units<'a>(&self, parts: &'a [Part]) -> (Vec<Part<'a>>, Rules) {
        let apart =
            || parts.iter().map(|part| Part { text: (*part.text).into(), address: part.address.clone() }).collect();
        if parts.len() == 1 {
            return (apart(), self.rules.clone());
        }
        let sizes = parts.iter().map(|part| part.text.chars().count());
        let (long, short): (Vec<_>, Vec<_>) = sizes.partition(|size| *size >= self.rules.compact_above_chars);
        let room_for_long = self.rules.ceiling_chars.saturating_sub(short.iter().sum());
        let share = room_for_long / long.len().max(1);
        let has_resources = parts.iter().any(|part| part.address.is_some());
        let fits = long.iter().chain(&short).sum::<usize>() <= self.rules.ceiling_chars;
        if fits && (has_resources || !long.is_empty()) {
            (apart(), self.rules.clone())
        } else if !long.is_empty() && share >= LEAST_SHARE {
            (apart(), Rules { ceiling_chars: share, ..self.rules.clone() })
        } else {
            // A resource is named as `head` names a file, which the ladder knows.
            let named = |part: &'a Part| match &part.address {
                Some(address) => format!("==> {address} <==\n{}", part.text).into(),
                None => Cow::Borrowed(&*part.text),
            };
            let joined = parts.iter().map(named).collect::<Vec<_>>().join("\n");
            (vec![Part { text: joined.into(), address: None }], self.rules.clone())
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

fn address_of(block: Json) -> Option<String> {
    let resource = block.get("resource").filter(|_| ToolResult::text_of_block(block).is_none())?;
    Some(text::one_line(&resource.get("uri").and_then(Json::string).unwrap_or_default()))
}

/// Returns each part's summary and, if that leaves something out, its id in the archive. Returns `None` if the ladder
/// panicked.
fn shorten_and_identify(
    parts: &[Part],
    chars: usize,
    rules: &Rules,
    circumstances: Circumstances,
) -> Option<(Vec<Option<Shortened>>, Vec<Option<SpillId>>)> {
    let identify = |part: &Part| SpillId::of_text(&part.text);
    let shorten = |part: &Part| {
        let is_file = circumstances.is_file || part.address.is_some();
        ladder::shorten(&part.text, rules, Circumstances { is_file, ..circumstances })
    };
    std::thread::scope(|scope| {
        let identify_all = || parts.iter().map(identify).map(Some).collect();
        let hashing = (chars > HASH_APART_CHARS).then(|| std::thread::Builder::new().spawn_scoped(scope, identify_all));
        // A fault of ours must not cost the user a result.
        let shortened: Vec<_> = catch_unwind(AssertUnwindSafe(|| parts.iter().map(shorten).collect())).ok()?;
        let id_if_needed = |(part, shortened): (&Part, &Option<Shortened>)| {
            shortened.as_ref().is_some_and(|shortened| !shortened.is_complete).then(|| identify(part))
        };
        let ids = hashing.and_then(|thread| thread.ok()?.join().ok());
        let ids = ids.unwrap_or_else(|| parts.iter().zip(&shortened).map(id_if_needed).collect());
        Some((shortened, ids))
    })
}
