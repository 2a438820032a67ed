//! Collects the rounds of each measurement, and sets them out in tables with their targets.

use anyhow::Result;
use serde_json::{Value, json};

use crate::contenders::{COMPRESSOR, Contender, Kind, PYTHON};
use crate::report::{Report, median, rounded};
use crate::row;

const ROUNDS: usize = 5;
const COLUMNS: [(Kind, &str); 5] = [
    (Kind::Ours, "Ours"),
    (Kind::Python, PYTHON),
    (Kind::Compressor, COMPRESSOR),
    (Kind::Relay, "Bare relay"),
    (Kind::Direct, "Direct"),
];

/// The `N` figures that each contender gave in each round.
pub(super) struct Rounds<const N: usize>(Vec<(Kind, Vec<[f64; N]>)>);

/// One figure, as each contender gave it in each round.
pub(super) struct Samples(Vec<(Kind, Vec<f64>)>);

pub(super) enum Target {
    /// Ours may be at most one part in so many of the better peer's figure.
    PartOfPeer(u32),
    AtMost(f64),
    None,
}

pub(super) struct Sheet {
    pub(super) report: Report,
    rows: Vec<(String, Samples, Option<String>)>,
}

impl<const N: usize> Rounds<N> {
    /// The contenders take turns, so that a busy moment of the machine hits them alike. The first round only warms up.
    pub(super) fn take(contenders: &[Contender], measure: impl Fn(&Contender) -> Result<[f64; N]>) -> Result<Self> {
        let mut rounds: Vec<_> = contenders.iter().map(|contender| (contender.kind, Vec::new())).collect();
        for round in 0..=ROUNDS {
            for (contender, (_, taken)) in contenders.iter().zip(&mut rounds) {
                let figures = measure(contender)?;
                if round > 0 {
                    taken.push(figures);
                }
            }
        }
        Ok(Self(rounds))
    }

    pub(super) fn figure(&self, index: usize) -> Samples {
        let pick = |rounds: &Vec<[f64; N]>| rounds.iter().map(|figures| figures[index]).collect();
        Samples(self.0.iter().map(|(kind, rounds)| (*kind, pick(rounds))).collect())
    }
}

impl Samples {
    pub(super) fn of(&self, kind: Kind) -> &[f64] {
        self.0.iter().find(|(other, _)| *other == kind).map_or(&[], |(_, samples)| samples)
    }

    pub(super) fn without(mut self, kind: Kind) -> Self {
        self.0.retain(|(other, _)| *other != kind);
        self
    }

    /// Subtracts from each sample that of `baseline` in the same round.
    pub(super) fn less(&self, baseline: &[f64]) -> Self {
        let subtract = |samples: &Vec<f64>| samples.iter().zip(baseline).map(|(own, base)| own - base).collect();
        Self(self.0.iter().map(|(kind, samples)| (*kind, subtract(samples))).collect())
    }

    /// Divides each of our samples by that of `other` in the same round.
    pub(super) fn ours_in_times(&self, other: Kind) -> Self {
        let ratios = self.of(Kind::Ours).iter().zip(self.of(other)).map(|(ours, other)| ours / other);
        Self(vec![(Kind::Ours, ratios.collect())])
    }

    fn better_peer(&self) -> Option<(&'static str, f64)> {
        let peers = [("the Python tool-guardian", Kind::Python), ("mcp-compressor", Kind::Compressor)];
        let measured = peers.into_iter().filter(|(_, kind)| !self.of(*kind).is_empty());
        measured.map(|(name, kind)| (name, median(self.of(kind)))).min_by(|one, other| one.1.total_cmp(&other.1))
    }
}

impl Sheet {
    pub(super) fn new(report: Report) -> Self {
        Self { report, rows: Vec::new() }
    }

    pub(super) fn add(&mut self, label: &str, samples: Samples, target: Target) {
        eprintln!("measured: {label}");
        let ours = median(samples.of(Kind::Ours));
        let goal = match (target, samples.better_peer()) {
            (Target::PartOfPeer(1), Some((_, peer))) => Some(("the peer's".to_owned(), ours <= peer)),
            (Target::PartOfPeer(parts), Some((_, peer))) => {
                Some((format!("1/{parts} of the peer's"), ours * f64::from(parts) <= peer))
            }
            (Target::AtMost(most), _) => Some((most.to_string(), ours <= most)),
            _ => None,
        };
        let verdict = goal.map(|(goal, is_met)| format!("{goal}, {}", if is_met { "met" } else { "missed" }));
        self.rows.push((label.to_owned(), samples, verdict));
    }

    /// Adds a row that the README repeats. Its label ends with a comma and the unit.
    pub(super) fn add_headline(&mut self, label: &str, samples: Samples, target: Target) {
        let (what, unit) = label.rsplit_once(", ").unwrap_or((label, ""));
        let mut figure = format!("**{} {unit}**", short(median(samples.of(Kind::Ours))));
        if let Some((name, peer)) = samples.better_peer() {
            figure += &format!("; {} {unit} with {name}", short(peer));
        }
        if let relay @ [_, ..] = samples.of(Kind::Relay) {
            figure += &format!(", {} {unit} with a relay that only copies bytes", short(median(relay)));
        }
        self.report.headline(what, figure);
        self.add(label, samples, target);
    }

    /// Makes a table of the rows added since the last one, with a column for each contender that has a figure.
    pub(super) fn end_table(&mut self, title: &str) {
        let rows = std::mem::take(&mut self.rows);
        let is_measured = |(kind, _): &(Kind, &str)| rows.iter().any(|(_, samples, _)| !samples.of(*kind).is_empty());
        let contenders: Vec<_> = COLUMNS.into_iter().filter(is_measured).collect();
        let mut columns = vec!["Measure"];
        columns.extend(contenders.iter().map(|(_, name)| name));
        columns.push("Target, at most");
        let cells = |(label, samples, verdict): &(String, Samples, Option<String>)| {
            let mut cells = row![label];
            cells.extend(contenders.iter().map(|(kind, _)| with_spread(samples.of(*kind))));
            cells.push(json!(verdict));
            cells
        };
        self.report.table(title, &columns, rows.iter().map(cells).collect());
    }
}

fn with_spread(samples: &[f64]) -> Value {
    if samples.is_empty() {
        return Value::Null;
    }
    let lowest = samples.iter().copied().fold(f64::INFINITY, f64::min);
    let highest = samples.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    json!(format!("{} ({} to {})", short(median(samples)), short(lowest), short(highest)))
}

/// Rounds to three significant digits, but never within the whole part.
fn short(number: f64) -> f64 {
    let magnitude = number.abs().max(0.1).log10().floor() as i32;
    rounded(number, (2 - magnitude).max(0))
}
