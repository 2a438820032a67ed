//! Notes what became of each call of a script, so that the model can go on after a failure and repeat none.
//!
//! Calls are told apart by their order, because no argument may stand in an error.

use tool_guardian_core::catalogue::{Catalogue, Located};
use tool_guardian_core::text;
use tool_guardian_script::protocol::Call;

use super::requests::Answer;

const MOST_LINES: usize = 30;
const CHARS_FOR_NUMBERS: usize = 1_000;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Verdict {
    Succeeded,
    /// The tool ran, and reported a failure.
    Failed,
    Unknown,
    NotSent,
}

pub(super) struct CallOutcome {
    pub(super) verdict: Verdict,
    pub(super) target: Option<Located>,
    pub(super) follows_restart: bool,
}

struct Entry {
    id: u64,
    line: Option<usize>,
    /// The tool's name as the script wrote it.
    spelling: String,
    /// This is `None` while the call is under way, and stays so if it is cancelled.
    outcome: Option<CallOutcome>,
}

#[derive(Default)]
pub(super) struct Ledger(Vec<Entry>);

impl Ledger {
    pub(super) fn open(&mut self, Call { id, line, server, tool, .. }: &Call) {
        let spelling = server.iter().chain([tool]).map(|name| text::one_line(&text::clip(name, 100)));
        self.0.push(Entry { id: *id, line: *line, spelling: spelling.collect::<Vec<_>>().join("."), outcome: None });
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

    /// Returns a line such as `line 2, crm.flag: calls 1-3, 5 ran; call 4 failed` for each tool in each line.
    pub(super) fn lines(&self, catalogue: &Catalogue) -> Vec<String> {
        let mut groups: Vec<(String, Vec<Option<Verdict>>)> = Vec::new();
        for Entry { line, spelling, outcome, .. } in &self.0 {
            let target = outcome.as_ref().and_then(|outcome| outcome.target.as_ref());
            let name = target.map_or(spelling.clone(), |target| catalogue.full_name(target));
            let place = format!("{}{name}", line.map(|line| format!("line {line}, ")).unwrap_or_default());
            let verdict = outcome.as_ref().map(|outcome| outcome.verdict);
            match groups.iter_mut().find(|(known, _)| *known == place) {
                Some((_, verdicts)) => verdicts.push(verdict),
                None => groups.push((place, vec![verdict])),
            }
        }
        let hidden = groups.split_off(groups.len().min(MOST_LINES));
        let mut lines: Vec<_> =
            groups.iter().map(|(place, verdicts)| format!("{place}: {}", summary(verdicts))).collect();
        if !hidden.is_empty() {
            let verdicts: Vec<_> = hidden.into_iter().flat_map(|(_, verdicts)| verdicts).collect();
            lines.push(format!("all further lines: {}", summary(&verdicts)));
        }
        lines
    }
}

fn summary(verdicts: &[Option<Verdict>]) -> String {
    let kinds = [
        (Some(Verdict::Succeeded), "ran"),
        (Some(Verdict::Failed), "ran and failed"),
        (Some(Verdict::Unknown), "gave no result, and may have run"),
        (None, "cancelled, and may have run"),
        (Some(Verdict::NotSent), "not sent"),
    ];
    let of_kind = |(kind, words): (Option<Verdict>, &str)| {
        let numbers: Vec<usize> =
            (1..).zip(verdicts).filter(|(_, own)| **own == kind).map(|(number, _)| number).collect();
        let runs = numbers.chunk_by(|number, next| number + 1 == *next).map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        });
        match numbers.len() {
            0 => None,
            _ if verdicts.len() == 1 => Some(words.to_owned()),
            1 => Some(format!("call {} {words}", numbers[0])),
            _ => Some(format!("calls {} {words}", text::list_within(runs, CHARS_FOR_NUMBERS))),
        }
    };
    kinds.into_iter().filter_map(of_kind).collect::<Vec<_>>().join("; ")
}
