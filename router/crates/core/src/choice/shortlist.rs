//! The list of tools that a model is shown in one conversation.
//!
//! A model server keeps what it has read of the last request, and the tools stand near its start. So the list only
//! grows, at its end, and only when it must.

use std::collections::HashMap;

use super::toolbox::{Ranked, Ranking, Toolbox};

/// A hit counts this much less for each hit before it, so that every clause gets its first few.
const RANK_DECAY: f32 = 0.2;
/// A tool that scores less than this share of the best one is not worth reading.
const LEAST_SHARE: f32 = 0.25;
/// A later clause must match some tool this well, by words or in meaning, to count as a new need.
const LEAST_STRENGTH: f32 = 1.5;
const LEAST_SIMILARITY: f32 = 0.35;
/// A listed tool that scores this share of the best one will do for a later clause.
const SUFFICIENT_SHARE: f32 = 0.9;
/// For a new need or a model's own search, this many of the best hits are added, if they score this share.
const HITS_FOR_A_NEED: usize = 4;
const SHARE_FOR_A_NEED: f32 = 0.5;

pub struct Shortlist<'a> {
    toolbox: &'a Toolbox,
    budget: usize,
    /// The positions of the tools that were chosen, in the order in which they came. None of them stays anyway.
    chosen: Vec<usize>,
    tokens: usize,
}

impl<'a> Shortlist<'a> {
    pub fn new(toolbox: &'a Toolbox, budget: usize) -> Self {
        Self { toolbox, budget, chosen: Vec::new(), tokens: 0 }
    }

    pub fn chosen(&self) -> &[usize] {
        &self.chosen
    }

    /// Adds a tool whatever it costs, as when the model has called it.
    pub fn add(&mut self, position: usize) {
        if !self.has(position) {
            self.chosen.push(position);
            self.tokens += self.toolbox.definition(position).tokens;
        }
    }

    /// Adds the tools for what the user says first. `rankings` has one for each of the message's queries.
    pub fn begin(&mut self, rankings: &[Ranking]) {
        let hits = rankings.iter().map(|ranking| (ranking, ranking.hits.len(), LEAST_SHARE));
        self.add_within(self.budget, by_priority(hits, rankings));
    }

    /// Adds the tools for those clauses of a later message that no listed tool fits. They get what is left of the
    /// budget, and at least half of it.
    pub fn follow(&mut self, rankings: &[Ranking]) {
        let needs = rankings.iter().filter(|ranking| self.is_new_need(ranking));
        let hits = by_priority(needs.map(|ranking| (ranking, HITS_FOR_A_NEED, SHARE_FOR_A_NEED)), rankings);
        self.add_within(self.budget.max(self.tokens + self.budget / 2), hits);
    }

    /// Adds the tools that the model's own search finds, and returns them with those that were listed already.
    pub fn search(&mut self, rankings: &[Ranking]) -> Vec<usize> {
        let limit = self.tokens + self.budget;
        let mut found = Vec::new();
        let mut added = 0;
        let hits = rankings.iter().map(|ranking| (ranking, ranking.hits.len(), SHARE_FOR_A_NEED));
        for hit in by_priority(hits, rankings).into_iter().take(2 * HITS_FOR_A_NEED) {
            let is_new = !self.has(hit.position);
            if is_new && added > 0 && (added == HITS_FOR_A_NEED || !self.has_room_for(hit.position, limit)) {
                continue;
            }
            added += usize::from(is_new);
            self.add(hit.position);
            found.push(hit.position);
        }
        found
    }

    fn is_new_need(&self, ranking: &Ranking) -> bool {
        let is_strong = ranking.strength >= LEAST_STRENGTH || ranking.similarity >= Some(LEAST_SIMILARITY);
        let is_met = ranking.hits.iter().any(|hit| hit.share >= SUFFICIENT_SHARE && self.has(hit.position));
        is_strong && !is_met || ranking.hits.iter().any(|hit| hit.is_named && !self.has(hit.position))
    }

    fn add_within(&mut self, limit: usize, hits: Vec<&Ranked>) {
        for hit in hits {
            // A tool that the user names comes even if it is larger than the whole budget.
            if self.has_room_for(hit.position, limit) || hit.is_named && self.chosen.is_empty() {
                self.add(hit.position);
            }
        }
    }

    fn has(&self, position: usize) -> bool {
        self.toolbox.offered()[position].stays || self.chosen.contains(&position)
    }

    fn has_room_for(&self, position: usize, limit: usize) -> bool {
        /// No definition is smaller, so none need be written to see that it does not fit.
        const SMALLEST: usize = 30;
        self.tokens + SMALLEST <= limit && self.tokens + self.toolbox.definition(position).tokens <= limit
    }
}

/// Merges the hits of several queries, the most wanted first. Each query comes with how many of its hits count, and the
/// share that they must score.
fn by_priority<'r>(queries: impl Iterator<Item = (&'r Ranking, usize, f32)>, all: &[Ranking]) -> Vec<&'r Ranked> {
    // The whole message outscores any of its clauses, so they are compared with each other.
    let strongest_clause = all.iter().skip(1).map(|ranking| ranking.strength).fold(f32::EPSILON, f32::max);
    let mut best: HashMap<usize, (f32, &Ranked)> = HashMap::new();
    for (ranking, depth, least_share) in queries {
        let weight = if all.len() == 1 { 1.0 } else { (ranking.strength / strongest_clause).clamp(0.1, 1.0).sqrt() };
        for (rank, hit) in ranking.hits.iter().take(depth).enumerate().filter(|(_, hit)| hit.share >= least_share) {
            let priority = if hit.is_named { 2.0 } else { weight * hit.share / (1.0 + RANK_DECAY * rank as f32) };
            let known = best.entry(hit.position).or_insert((priority, hit));
            if priority > known.0 {
                *known = (priority, hit);
            }
        }
    }
    let mut hits: Vec<_> = best.into_values().collect();
    hits.sort_by(|(a, first), (b, second)| b.total_cmp(a).then(first.position.cmp(&second.position)));
    hits.into_iter().map(|(_, hit)| hit).collect()
}
