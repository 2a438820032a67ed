//! Applies the `select`, `grep` and `max_chars` of a call to its result, as a retrieval would. The tool has run by then,
//! so no reply from here may read as if it should be called again.

use std::io;

use tool_guardian_core::catalogue::Located;
use tool_guardian_core::json::{Json, JsonBuf};
use tool_guardian_core::shape::{Clues, Shape};
use tool_guardian_core::text::{self, thousands};
use tool_guardian_engine::call::{ToolResult, value_of_text};
use tool_guardian_engine::store::archive::{Archive, Original, SpillId};
use tool_guardian_engine::tasks;

use super::page::{self, Page, Rest};
use super::request::{MOST_CHARS, Request};
use crate::definitions::RouterTool;
use crate::model_result::{self, Shortening};
use crate::reply::{Reply, SHORT_SIGNATURE};
use crate::shortening::{notice, parts};
use crate::{ModelResult, Surface};

/// The call log and the archive have this in place of a rung's name.
const RULE: &str = "filter";
/// A filter could hide why a call failed, so a short failure is shown whole. So is a short result whose filter fails.
const SHORT_CHARS: usize = 2_000;

pub(crate) enum Filtered {
    Done(ModelResult),
    /// The result is to be shown as if there were no filter, with this warning if there is one.
    NotApplied(ToolResult, Option<String>),
}

/// The texts of a result that a filter can run on. The first is the one that a model would have read.
struct Originals {
    texts: Vec<String>,
    chars: usize,
}

pub(crate) async fn filtered(surface: &Surface, result: ToolResult, filter: JsonBuf, target: &Located) -> Filtered {
    let name = &surface.engine().catalogue().full_name(target);
    let (settings, style) = (surface.settings(), surface.style());
    let request = Request::of(RouterTool::Retrieve, &filter.as_json().members(), settings);
    let (originals, result) = tasks::sized(result.as_json().byte_len(), move || (Originals::of(&result), result)).await;
    let chars = originals.chars;
    if let Ok(Request { select: None, grep: None, max_chars, .. }) = &request {
        match max_chars {
            Some(most) if chars <= MOST_CHARS.min(*most) => return Filtered::Done(ModelResult::whole(result)),
            Some(_) => {}
            None => return Filtered::NotApplied(result, None),
        }
    }
    if chars == 0 || result.is_error && chars <= SHORT_CHARS {
        return Filtered::NotApplied(result, None);
    }

    let (archive, label) = (settings.archive.clone(), name.to_owned());
    let (stored, originals) = tasks::blocking(move || (originals.store(&archive, &label), originals)).await;
    let ids = match stored {
        Ok(ids) => ids,
        Err(error) => {
            let warning =
                format!("WARNING: {name} did run. Its result is not filtered, since it cannot be archived: {error}.");
            return Filtered::NotApplied(result, Some(warning));
        }
    };
    let way_back = |id: &SpillId| notice::way_back(settings.ladder.is_used().then_some(style), id);
    let can_select = request.as_ref().is_ok_and(|request| request.select.is_some());
    let (text, closing, id) = match first_page(request, &ids, &settings.archive).await {
        Ok((Page { text, position, rest }, id)) => {
            let all = if *id == ids[0] { chars } else { originals.texts[1].chars().count() };
            let shown = text.chars().count();
            let sizes = format!("{} of {} chars are left out", thousands(all.saturating_sub(shown)), thousands(all));
            let go_on = match rest {
                Rest::FromLine(line) if settings.ladder.is_used() => {
                    format!(". To go on, give that tool the same filter and start_line={line}")
                }
                _ => String::new(),
            };
            let failure = if result.is_error { "The tool reports a failure. " } else { "" };
            (text, format!("[{failure}Filtered: {position}; {sizes}. {}{go_on}]", way_back(id)), id)
        }
        Err(Reply { text: problem, .. }) => {
            let warning =
                format!("WARNING: {name} did run, so do not call it again for this. Only the filter failed: {problem}");
            let closing = format!("[{}]", way_back(&ids[0]));
            if chars <= SHORT_CHARS || result.is_error || !settings.ladder.is_used() {
                return Filtered::NotApplied(result, Some(format!("{warning} {closing}")));
            }
            let tool = target.tool.clone();
            let describe = move || outline(&originals.texts[0], &Clues::of_call(&tool, Json::EMPTY_OBJECT));
            (format!("{warning}\n{}", tasks::blocking(describe).await), closing, &ids[0])
        }
    };
    let closing = format!("{closing} {}", notice::passing_on(style, true));
    let shortening = Shortening { rule: RULE, id: Some(id.clone()), can_select };
    let replace = move || ModelResult::shortened(with_texts(&result, &text, &closing), chars, shortening);
    Filtered::Done(tasks::sized(chars, replace).await)
}

/// Returns the page, and the original that it is from. A `select` that fails on the text is tried on the data.
async fn first_page<'a>(
    request: Result<Request, Reply>,
    ids: &'a [SpillId],
    archive: &Archive,
) -> Result<(Page, &'a SpillId), Reply> {
    let request = request?;
    let selected = async |id: &'a SpillId| {
        let original = archive.open(id).map_err(super::unreadable)?;
        Ok::<_, Reply>((super::selected(original, &request).await?, id))
    };
    let (whole, id) = match (selected(&ids[0]).await, ids.get(1)) {
        (Err(problem), Some(data)) => selected(data).await.map_err(|_| problem)?,
        (outcome, _) => outcome?,
    };
    Ok((tasks::sized(whole.len(), move || page::of(&whole, &request)).await?, id))
}

impl Originals {
    fn of(result: &ToolResult) -> Self {
        let parts: Vec<_> = result.blocks().filter_map(parts::Part::of_block).collect();
        let text = match &parts[..] {
            [only] => only.text.to_string(),
            _ => parts::joined(&parts.iter().collect::<Vec<_>>()).text.into_owned(),
        };
        let data = result.structured().filter(|data| !model_result::is_copy_of(*data, &text));
        let mut texts: Vec<_> = [text].into_iter().chain(data.map(|data| data.as_str().to_owned())).collect();
        if model_result::data_missing_from_text(result).is_some() {
            texts.reverse();
        }
        texts.retain(|text| !text.is_empty());
        Self { chars: texts.first().map_or(0, |text| text.chars().count()), texts }
    }

    fn store(&self, archive: &Archive, tool: &str) -> io::Result<Vec<SpillId>> {
        let originals: Vec<_> = self.texts.iter().map(|text| Original::new(text, text.chars().count(), RULE)).collect();
        let ids = originals.iter().map(|original| original.id.clone()).collect();
        archive.store(originals, tool).map(|()| ids)
    }
}

/// A filter mostly fails because the model has guessed the result's shape.
fn outline(text: &str, clues: &Clues) -> String {
    const START_CHARS: usize = 400;
    let value = value_of_text(text);
    if value.as_json().is_string() {
        return format!("The result starts:\n{}", text::clip(text, START_CHARS));
    }
    format!("The result's shape: {}", Shape::of(value.as_json(), clues).line(SHORT_SIGNATURE))
}

/// Blocks without text stay. `structuredContent` goes, since some clients would show it in place of the text.
fn with_texts(result: &ToolResult, text: &str, closing: &str) -> ToolResult {
    let (text, closing) = (ToolResult::text_block(text), ToolResult::text_block(closing));
    let others = result.blocks().filter(|block: &Json| parts::Part::of_block(*block).is_none());
    let content = JsonBuf::array([text.as_json()].into_iter().chain(others).chain([closing.as_json()]));
    let mut members = result.as_json().members();
    members.remove(ToolResult::STRUCTURED_KEY);
    members.set("content", content.as_json());
    ToolResult::of_json(members.to_json())
}
