//! Notes what became of each call of a script, so that the model can go on after a failure and repeat none.
//!
//! Calls are told apart by their order, because no argument may stand in an error.

use tool_guardian_core::catalogue::{Catalogue, Located};
use tool_guardian_core::text;
use tool_guardian_script::protocol::Call;

use super::requests::Answer;

const MOST_LINES: usize = 30;
const CHARS_FOR_A_LIST: usize = 1_000;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Verdict {
    Succeeded,
    /// The server reported no failure, but its text reads like one.
    LikelyFailed,
    /// The tool ran, and reported a failure.
    Failed,
    Unknown,
    NotSent,
}

pub(super) struct CallOutcome {
    pub(super) verdict: Verdict,
    pub(super) target: Option<Located>,
    pub(super) follows_restart: bool,
    /// The result's text, if the server calls it a success and it reads like an error.
    pub(super) likely_error: Option<String>,
    /// The keys that were sent although the tool does not declare them.
    pub(super) unknown_arguments: Vec<String>,
}

impl CallOutcome {
    pub(super) fn without_result(verdict: Verdict, target: Option<Located>) -> Self {
        Self { verdict, target, follows_restart: false, likely_error: None, unknown_arguments: Vec::new() }
    }
}

struct Entry {
    id: u64,
    line: Option<usize>,
    /// The tool's name as the script wrote it.
    spelling: String,
    is_timed_by_others: bool,
    /// This is `None` while the call is under way, and stays so if it is cancelled.
    outcome: Option<CallOutcome>,
}

impl Entry {
    fn name(&self, catalogue: &Catalogue) -> String {
        let target = self.outcome.as_ref().and_then(|outcome| outcome.target.as_ref());
        target.map_or(self.spelling.clone(), |target| catalogue.full_name(target))
    }
}

#[derive(Default)]
pub(super) struct CallList(Vec<Entry>);

impl CallList {
    pub(super) fn open(&mut self, Call { id, line, server, tool, is_timed_by_others, .. }: &Call) {
        let spelling = server.iter().chain([tool]).map(|name| text::one_line(&text::clip(name, 100)));
        let spelling = spelling.collect::<Vec<_>>().join(".");
        self.0.push(Entry { id: *id, line: *line, spelling, is_timed_by_others: *is_timed_by_others, outcome: None });
    }

    pub(super) fn close(&mut self, answer: &mut Answer) {
        if let Some(entry) = self.0.iter_mut().rfind(|entry| entry.id == answer.id) {
            entry.outcome = answer.outcome.take();
        }
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn has_open_calls(&self) -> bool {
        self.0.iter().any(|entry| entry.outcome.is_none())
    }

    pub(super) fn line_of_open_call(&self) -> Option<usize> {
        self.0.iter().find(|entry| entry.outcome.is_none())?.line
    }

    pub(super) fn outcomes(&self) -> impl Iterator<Item = &CallOutcome> {
        self.0.iter().filter_map(|entry| entry.outcome.as_ref())
    }

    /// Returns a list such as `db.read_query, crm.flag ×30`.
    pub(super) fn counts(&self, catalogue: &Catalogue) -> String {
        let groups = self.grouped(|entry| entry.name(catalogue));
        let count = |(name, entries): &(String, Vec<_>)| match entries.len() {
            1 => name.clone(),
            count => format!("{name} ×{count}"),
        };
        text::list_within(groups.iter().map(count), CHARS_FOR_A_LIST)
    }

    /// Returns a line such as `line 2, crm.flag: calls 1-3, 5 ran; call 4 failed` for each tool in each line.
    pub(super) fn lines(&self, catalogue: &Catalogue) -> Vec<String> {
        let mut groups = self.grouped(|entry| {
            format!("{}{}", entry.line.map(|line| format!("line {line}, ")).unwrap_or_default(), entry.name(catalogue))
        });
        if groups.len() > MOST_LINES {
            let further = groups.drain(MOST_LINES..).flat_map(|(_, entries)| entries).collect();
            groups.push(("all further lines".to_owned(), further));
        }
        groups.iter().map(|(place, entries)| format!("{place}: {}", summary(entries))).collect()
    }

    fn grouped(&self, key_of: impl Fn(&Entry) -> String) -> Vec<(String, Vec<&Entry>)> {
        let mut groups: Vec<(String, Vec<_>)> = Vec::new();
        for entry in &self.0 {
            let key = key_of(entry);
            match groups.iter_mut().find(|(known, _)| *known == key) {
                Some((_, entries)) => entries.push(entry),
                None => groups.push((key, vec![entry])),
            }
        }
        groups
    }
}

fn summary(entries: &[&Entry]) -> String {
    let kinds = [
        (Some(Verdict::Succeeded), "ran"),
        (Some(Verdict::LikelyFailed), "ran, and seemed to fail"),
        (Some(Verdict::Failed), "ran and failed"),
        (Some(Verdict::Unknown), "gave no result, and may have run"),
        (None, "cancelled, and may have run"),
        (Some(Verdict::NotSent), "not sent"),
    ];
    let of_kind = |(kind, words): (Option<Verdict>, &str)| {
        let is_of_kind = |entry: &Entry| entry.outcome.as_ref().map(|outcome| outcome.verdict) == kind;
        let numbers: Vec<usize> =
            (1..).zip(entries).filter(|(_, entry)| is_of_kind(entry)).map(|(number, _)| number).collect();
        let runs = numbers.chunk_by(|number, next| number + 1 == *next).map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        });
        match numbers.len() {
            0 => None,
            _ if entries.len() == 1 => Some(words.to_owned()),
            1 => Some(format!("call {} {words}", numbers[0])),
            _ => Some(format!("calls {} {words}", text::list_within(runs, CHARS_FOR_A_LIST))),
        }
    };
    let summary = kinds.into_iter().filter_map(of_kind).collect::<Vec<_>>().join("; ");
    if entries.len() > 1 && entries.iter().any(|entry| entry.is_timed_by_others) {
        return summary + ". Timing set this order, so these are NOT places in your list: check which items are done";
    }
    summary
}
