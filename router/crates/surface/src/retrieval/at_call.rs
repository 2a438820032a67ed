//! Applies the `select`, `grep` and `max_chars` of a call to its result, as a retrieval would. The tool has run by then,
//! so no reply from here may read as if it should be called again.

use std::io;

use tool_guardian_core::catalogue::{Located, Tool};
use tool_guardian_core::json::{Json, JsonBuf};
use tool_guardian_core::shape::{CallWords, Shape};
use tool_guardian_core::text::{self, thousands};
use tool_guardian_engine::call::ToolResult;
use tool_guardian_engine::store::archive::{Archive, Original, SpillId};
use tool_guardian_engine::{select, tasks};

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
    let select = request.as_ref().ok().and_then(|request| request.select.clone());
    let can_select = select.is_some();
    let bytes = result.as_json().byte_len();
    let read = move || (Originals::of(&result, select.as_deref().unwrap_or_default()), result);
    let (originals, result) = tasks::sized(bytes, read).await;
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
            let mut closing = format!("[{failure}Filtered: {position}; {sizes}. {}{go_on}]", way_back(id));
            if can_select && ["null", "[]", "(nothing)"].contains(&text.as_str()) {
                closing =
                    format!("{}\n{closing}", outline(&originals.texts[0], &ids[0], &settings.archive, target).await);
            }
            (text, closing, id)
        }
        Err(Reply { text: problem, .. }) => {
            let warning =
                format!("WARNING: {name} did run, and its result is stored. The filter on it failed: {problem}");
            let closing = format!("[{}]", way_back(&ids[0]));
            if chars <= SHORT_CHARS || result.is_error || !settings.ladder.is_used() {
                return Filtered::NotApplied(result, Some(format!("{warning} {closing}")));
            }
            let outline = outline(&originals.texts[0], &ids[0], &settings.archive, target).await;
            (format!("{warning}\n{outline}"), closing, &ids[0])
        }
    };
    let closing = format!("{closing} {}", notice::passing_on(style, true));
    let shortening = Shortening { rule: RULE, id: Some(id.clone()), can_select };
    let replace = move || ModelResult::shortened(with_texts(&result, &text, &closing), chars, shortening);
    Filtered::Done(tasks::sized(chars, replace).await)
}

/// The tool ran without an argument that the model may have meant for it.
pub(crate) fn warning_of_same_name(filter: &JsonBuf, arguments: &JsonBuf, tool: &Tool) -> Option<String> {
    let is_doubtful = |key: &str| tool.declared_keys().has(key) && arguments.as_json().get(key).is_none();
    let (key, _) = filter.as_json().entries().find(|(key, _)| is_doubtful(key))?;
    Some(format!("WARNING: {key} was taken as a filter on the result. The tool's own {key} goes inside its arguments."))
}

/// Returns the page, and the original that it is from. A `select` that finds nothing in the text is tried on the data.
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
        (Ok(in_text), Some(data)) if in_text.0 == "null" => selected(data).await.unwrap_or(in_text),
        (outcome, _) => outcome?,
    };
    Ok((tasks::sized(whole.len(), move || page::of(&whole, &request)).await?, id))
}

impl Originals {
    fn of(result: &ToolResult, select: &str) -> Self {
        let parts: Vec<_> = result.blocks().filter_map(parts::Part::of_block).collect();
        let text = match &parts[..] {
            [only] => only.text.to_string(),
            _ => parts::joined(&parts.iter().collect::<Vec<_>>()).text.into_owned(),
        };
        // Look-ups show a copy's wrapper, as in `{content: string}`, so a filter may start from that.
        let is_named = |data: &Json| data.entries().take(1).any(|(key, _)| select.contains(&format!(".{key}")));
        let data = result.structured().filter(|data| is_named(data) || !model_result::is_copy_of(*data, &text));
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

/// A filter mostly fails because the model has guessed the result's shape. This is the shape that a filter gets, in
/// which CSV is an array of objects.
async fn outline(text: &str, id: &SpillId, archive: &Archive, target: &Located) -> String {
    const START_CHARS: usize = 400;
    let data = async { select::run_for_json(".", archive.open(id).ok()?).await.ok() }.await.unwrap_or_default();
    let tool = target.tool.clone();
    let shape_of = move || Some(Shape::of(Json::parse(&data)?, &CallWords::of_call(&tool, Json::EMPTY_OBJECT)));
    match tasks::blocking(shape_of).await {
        Some(shape) => format!("The result's shape: {}", shape.line(SHORT_SIGNATURE)),
        None => format!("The result starts:\n{}", text::clip(text, START_CHARS)),
    }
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
