//! Puts a log's findings in the order in which they deserve room.

use rustc_hash::FxHashMap;

use super::survey::{Finding, Survey};
use crate::ladder::{alarms, rarity};

/// A kind with more findings than this is one message about many things, and three of them stand for it.
const MOST_CAUSES: usize = 60;

/// Most telling first, each with whether it must be shown even at a cost.
pub(super) fn ranked<'a>(survey: &'a Survey) -> Vec<(&'a Finding<'a>, bool)> {
    let lines = survey.model.lines;
    let rarity = |finding: &Finding, own: f64| own.max(finding.count.saturating_sub(1) as f64 / lines as f64);
    let mut findings: Vec<_> = survey.findings.iter().collect();
    findings.sort_by(|a, b| rarity(a, a.joint_rarity).total_cmp(&rarity(b, b.joint_rarity)));

    let (mut shown_of_kind, mut shown_of_family) =
        (FxHashMap::<u64, usize>::default(), FxHashMap::<_, usize>::default());
    let mut families: FxHashMap<_, usize> = FxHashMap::default();
    survey.kinds.values().for_each(|kind| *families.entry(kind.family).or_default() += kind.count);
    let mut guesses = 0;
    let mut ranked: Vec<_> = findings
        .into_iter()
        .map(|finding| {
            let earlier = *shown_of_kind.entry(finding.kind).and_modify(|count| *count += 1).or_default();
            let kind = survey.kinds.get(&finding.kind);
            let (of_kind, family) = kind.map_or((1, [0; 2]), |kind| (kind.findings, kind.family));
            let in_family = *shown_of_family.entry(family).and_modify(|count| *count += 1).or_default();
            // Such as "registered the error page", on hundreds of lines.
            let is_routine = in_family > 0
                && families.get(&family).is_some_and(|count| *count > MOST_CAUSES.max(lines / 50))
                && !alarms::is_emphatic(finding.first.text);
            let is_sample = earlier < 3;
            let stands_out = is_sample && rarity(finding, finding.rarity) <= rarity::threshold(lines);
            // The further down the list, the likelier a guess is noise.
            let is_sure = guesses < 6;
            let is_strong = if finding.is_alarm {
                stands_out || !is_routine && (is_sample || of_kind <= MOST_CAUSES)
            } else {
                stands_out && is_sure
            };
            guesses += usize::from(is_strong && !finding.is_alarm);
            (finding, is_strong, is_sample)
        })
        .collect();
    ranked.sort_by_key(|(_, _, is_sample)| !is_sample);
    ranked.into_iter().map(|(finding, is_strong, _)| (finding, is_strong)).collect()
}
