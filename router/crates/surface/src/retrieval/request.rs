//! Reads the arguments of a retrieval. None is ignored in silence, because the reply would mislead.

use tool_guardian_core::arguments::{CLIENT_KEYS, REMARK_KEYS};
use tool_guardian_core::json::Object;
use tool_guardian_core::text;
use tool_guardian_engine::config::{Mode, Settings};
use tool_guardian_engine::store::archive::SpillId;
use tool_guardian_ladder::recovery::{Limits, PAGE_BYTES, Size};

use crate::definitions::RouterTool;
use crate::given::first_text;
use crate::reply::Reply;

/// A larger `max_chars` counts as this.
pub(super) const MOST_CHARS: usize = 100_000;
/// This is under the 256 lines at which one client has cut results.
const USUAL_LINES: usize = 250;
const MOST_LINES: usize = 2_000;

const ID_KEYS: [&str; 3] = ["id", "spill_id", "result_ref"];
const GREP_KEYS: [&str; 3] = ["grep", "pattern", "query"];
const GREP_KEYS_OF_READ_RESULT: [&str; 2] = ["grep", "pattern"];
const SELECT_KEYS: [&str; 3] = ["select", "jq", "filter"];
const NUMBER_KEYS: [&str; 4] = ["start_line", "max_lines", "max_chars", "context"];

pub(super) struct Request {
    pub(super) tool: RouterTool,
    pub(super) select: Option<String>,
    pub(super) grep: Option<String>,
    pub(super) context: Option<usize>,
    pub(super) start_line: Option<usize>,
    max_lines: Option<usize>,
    pub(super) max_chars: Option<usize>,
    pub(super) limits: Limits,
    /// Only `read_result` has this and `cursor`. For `retrieve_spill` it is another name for `grep`.
    pub(super) query: Option<String>,
    pub(super) cursor: Option<String>,
    /// `retrieve_spill` answers in spite of an unknown argument, since programs may send one, and says so.
    pub(super) warning: Option<String>,
}

impl Request {
    pub(super) fn of(tool: RouterTool, given: &Object, settings: &Settings) -> Result<Self, Reply> {
        let is_read_result = tool == RouterTool::Read;
        let warning = unknown_keys(tool, given);
        if let Some(problem) = warning.as_ref().filter(|_| is_read_result) {
            return Err(Reply::error(problem, "ask again with only those."));
        }
        let [start_line, max_lines, max_chars, context] = NUMBER_KEYS.map(|key| number(given, key));
        // Some models fill every argument, with 0 for those that they do not need.
        let from_one = |number: Option<usize>| number.filter(|number| *number > 0);
        let (max_lines, max_chars) = (from_one(max_lines?), from_one(max_chars?));
        let limits = match max_chars {
            Some(chars) => Limits { lines: max_lines.unwrap_or(usize::MAX), size: Size::Chars(chars.min(MOST_CHARS)) },
            None => Limits {
                lines: max_lines.unwrap_or(USUAL_LINES).min(MOST_LINES),
                size: Size::Bytes(page_bytes(settings)),
            },
        };
        // Spaces belong to a pattern, so `grep` is not trimmed.
        let untrimmed_grep = given.string("grep").map(String::from).filter(|typed| !typed.is_empty());
        let grep_keys: &[&str] = if is_read_result { &GREP_KEYS_OF_READ_RESULT } else { &GREP_KEYS };
        let request = Self {
            tool,
            select: first_text(given, &SELECT_KEYS),
            grep: untrimmed_grep.or_else(|| first_text(given, grep_keys)),
            context: context?,
            start_line: from_one(start_line?),
            max_lines,
            max_chars,
            limits,
            query: first_text(given, &["query"]).filter(|_| is_read_result),
            cursor: first_text(given, &["cursor"]).filter(|_| is_read_result),
            warning,
        };
        request.without_conflict()
    }

    pub(super) fn is_by_lines(&self) -> bool {
        self.select.is_some() || self.grep.is_some() || self.start_line.is_some() || self.max_lines.is_some()
    }

    fn without_conflict(self) -> Result<Self, Reply> {
        let conflict =
            |pair: &str| Reply::error(format!("{pair} cannot be used together."), "ask again with only one of them.");
        if self.query.is_some() && self.cursor.is_some() {
            return Err(conflict("query and cursor"));
        }
        if self.query.is_some() && self.grep.is_some() {
            return Err(conflict("query and grep"));
        }
        // Snippets have no pages and no neighbouring lines. A 0 or a 1 only fills the argument.
        let asks_for_lines = self.start_line > Some(1) || self.context > Some(0) || self.max_lines.is_some();
        if self.query.is_some() && asks_for_lines {
            let problem = "query gives snippets, which take no start_line, max_lines or context.";
            return Err(Reply::error(problem, "ask again without those, or with grep in place of query."));
        }
        if self.is_by_lines() && self.cursor.as_ref().is_some_and(|cursor| cursor != "0") {
            return Err(conflict(
                "cursor counts bytes of the original, so it and start_line, max_lines, grep or select",
            ));
        }
        Ok(self)
    }
}

/// Small models take a retrieval for a way to read any file. So this is checked first, or they would be sent to correct
/// the other arguments of a call that cannot work.
pub(super) fn id(given: &Object) -> Result<SpillId, Reply> {
    first_text(given, &ID_KEYS).as_deref().and_then(SpillId::parse).ok_or_else(|| {
        Reply::error(
            "that is no id: one is sp_ and 12 hex digits. This tool reads only shortened results, and no files or other data.",
            "use search_capabilities now to find a tool for the task, or give the id from the top of a shortened result.",
        )
    })
}

/// Returns a sentence about the keys that the tool does not take, if there are any.
fn unknown_keys(tool: RouterTool, given: &Object) -> Option<String> {
    let cursor: &[&str] = if tool == RouterTool::Read { &["cursor"] } else { &[] };
    let known = [&ID_KEYS[..], &GREP_KEYS, &SELECT_KEYS, &NUMBER_KEYS, cursor, &CLIENT_KEYS, &REMARK_KEYS].concat();
    let unknown = given.iter().filter(|(key, value)| !known.contains(key) && !value.is_null());
    let unknown = text::list_within(unknown.map(|(key, _)| text::one_line(key)), 200);
    let takes = match tool {
        RouterTool::Read => "result_ref, query, select, start_line, max_chars, cursor, grep, context and max_lines",
        _ => "id, grep, context, select, start_line, max_lines and max_chars",
    };
    (!unknown.is_empty()).then(|| format!("{} has an unknown field: {unknown}. It takes {takes}.", tool.name()))
}

/// A number may be written as `"1,200"` or `3.0`.
fn number(given: &Object, key: &str) -> Result<Option<usize>, Reply> {
    let Some(value) = given.get(key).filter(|value| !value.is_null() && value.as_str() != r#""""#) else {
        return Ok(None);
    };
    match value.string_or_text().trim().replace(',', "").parse::<f64>() {
        Ok(number) if number >= 0.0 => Ok(Some(number as usize)),
        _ => Err(Reply::error(
            format!("{key} must be a number, and not a negative one."),
            "ask again with such a number.",
        )),
    }
}

/// A low ceiling means a small window, so pages keep to it. In `extreme` it is meant only for the first delivery.
fn page_bytes(settings: &Settings) -> usize {
    let ceiling = settings.ladder.general.ceiling_chars;
    if settings.mode == Mode::Extreme { PAGE_BYTES } else { PAGE_BYTES.min(ceiling.saturating_sub(200)) }
}
