//! The list of tools that a model is shown in one conversation.
//!
//! A model server keeps what it has read of the last request, and the tools stand near its start. So the list only
//! grows, at its end, and only when it must.

use std::collections::HashSet;

use super::toolbox::{Listed, Ranked, Ranking, Toolbox};

/// A hit counts this much less for each hit before it, so that every clause gets its first few.
const RANK_DECAY: f32 = 0.2;
/// The best hit of all has the priority 1. Below the first of these a tool is a spare, and below the second it is left out.
const SPARE_PRIORITY: f32 = 0.6;
const LEAST_PRIORITY: f32 = 0.03;
/// The user's words let the list grow to this many budgets. After that the model must search.
const MOST_BUDGETS: usize = 3;
/// A later clause needs nothing new if its best hit is listed, and the second too if that scores this share.
const SHARE_OF_A_RIVAL: f32 = 0.75;
/// For a new need or a model's own search, this many of the best hits are added, if they score this share.
const HITS_FOR_A_NEED: usize = 5;
const SHARE_FOR_A_NEED: f32 = 0.35;

pub struct Shortlist<'a> {
    toolbox: &'a Toolbox,
    budget: usize,
    /// These are in the order in which they came. None of them is a tool that stays anyway.
    chosen: Vec<Listed>,
    tokens: usize,
}

struct Candidate {
    listed: Listed,
    priority: f32,
    is_named: bool,
}

impl<'a> Shortlist<'a> {
    pub fn new(toolbox: &'a Toolbox, budget: usize, chosen: Vec<Listed>) -> Self {
        let tokens = chosen.iter().map(|listed| toolbox.definition(*listed).tokens).sum();
        Self { toolbox, budget, chosen, tokens }
    }

    pub fn chosen(&self) -> &[Listed] {
        &self.chosen
    }

    pub fn has(&self, position: usize) -> bool {
        self.toolbox.offered()[position].stays || self.chosen.iter().any(|listed| listed.position == position)
    }

    /// Adds a tool whatever it costs, as when the model has called it.
    pub fn add(&mut self, position: usize) {
        self.push(Listed { position, is_spare: false });
    }

    /// Adds the tools for what the user says first. `rankings` has one for each of the message's queries.
    pub fn begin(&mut self, rankings: &[Ranking]) {
        self.add_within(self.budget, candidates(rankings, |ranking| &ranking.hits));
    }

    /// Adds the tools for those clauses of a later message that no listed tool fits. They get what is left of the
    /// budget, and at least half of it.
    pub fn follow(&mut self, rankings: &[Ranking]) {
        let needed = candidates(rankings, |ranking| if self.is_new_need(ranking) { best_hits(ranking) } else { &[] });
        let limit = self.budget.max(self.tokens.saturating_add(self.budget / 2));
        self.add_within(limit.min(self.budget.saturating_mul(MOST_BUDGETS)), needed);
    }

    /// Adds the tools that the model's own search finds, and returns them with those that were listed already.
    pub fn search(&mut self, rankings: &[Ranking]) -> Vec<usize> {
        let limit = self.tokens.saturating_add(self.budget);
        let mut found = Vec::new();
        for candidate in candidates(rankings, best_hits).into_iter().take(HITS_FOR_A_NEED) {
            let listed = Listed { is_spare: false, ..candidate.listed };
            if found.is_empty() || self.has(listed.position) || self.has_room_for(listed, limit) {
                self.push(listed);
                found.push(listed.position);
            }
        }
        found
    }

    fn is_new_need(&self, ranking: &Ranking) -> bool {
        let mut likeliest = ranking.hits.iter().take(2).filter(|hit| hit.share >= SHARE_OF_A_RIVAL);
        let is_met = likeliest.all(|hit| self.has(hit.position));
        ranking.is_request && !is_met || ranking.hits.iter().any(|hit| hit.is_named && !self.has(hit.position))
    }

    fn add_within(&mut self, limit: usize, candidates: Vec<Candidate>) {
        for Candidate { listed, is_named, .. } in candidates {
            let spare = Listed { is_spare: true, ..listed };
            // A tool that the user names comes even if it is larger than the whole budget.
            let is_demanded = is_named && self.chosen.is_empty();
            if self.has_room_for(listed, limit) {
                self.push(listed);
            } else if is_demanded || self.has_room_for(spare, limit) {
                self.push(spare);
            }
        }
    }

    fn push(&mut self, listed: Listed) {
        if !self.has(listed.position) {
            self.chosen.push(listed);
            self.tokens += self.toolbox.definition(listed).tokens;
        }
    }

    fn has_room_for(&self, listed: Listed, limit: usize) -> bool {
        /// No definition is smaller, so none need be written to see that it does not fit.
        const SMALLEST: usize = 30;
        self.tokens + SMALLEST <= limit && self.tokens + self.toolbox.definition(listed).tokens <= limit
    }
}

fn best_hits(ranking: &Ranking) -> &[Ranked] {
    let count = ranking.hits.iter().take(HITS_FOR_A_NEED).take_while(|hit| hit.share >= SHARE_FOR_A_NEED).count();
    &ranking.hits[..count]
}

/// Merges the hits that count in each of a message's rankings, the most wanted first.
fn candidates(rankings: &[Ranking], hits_of: impl Fn(&Ranking) -> &[Ranked]) -> Vec<Candidate> {
    // The whole message outscores any of its clauses, so they are compared with each other.
    let strongest_clause = rankings.iter().skip(1).map(|ranking| ranking.strength).fold(f32::EPSILON, f32::max);
    let mut candidates = Vec::new();
    for (number, ranking) in rankings.iter().enumerate() {
        let weight = if number == 0 { 1.0 } else { (ranking.strength / strongest_clause).clamp(0.1, 1.0) };
        for (rank, Ranked { position, share, is_named }) in (0u8..).zip(hits_of(ranking)) {
            let priority = if *is_named { 2.0 } else { weight * share / (1.0 + RANK_DECAY * f32::from(rank)) };
            let listed = Listed { position: *position, is_spare: priority < SPARE_PRIORITY };
            candidates.push(Candidate { listed, priority, is_named: *is_named });
        }
    }
    candidates.sort_by(|a, b| b.priority.total_cmp(&a.priority));
    let mut seen = HashSet::new();
    candidates.retain(|candidate| candidate.priority >= LEAST_PRIORITY && seen.insert(candidate.listed.position));
    candidates
}
