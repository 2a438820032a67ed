//! Computes each arm's figures, and recommends an arm if they allow it. This module does no I/O.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::arm::Arm;
use crate::cost::Cost;
use crate::trial::Trial;

/// An arm can be recommended only if its pass rate is at least this share of the best arm's.
const MIN_SHARE_OF_BEST_RATE: f64 = 0.9;
/// An arm counts as costlier only if its price is this many times as high, since a smaller difference may be chance.
const CLEAR_COST_RATIO: f64 = 1.25;

/// One arm's figures over all of its trials.
#[derive(Default, Serialize)]
pub(crate) struct Score {
    pub(crate) arm: String,
    pub(crate) passed: usize,
    pub(crate) trials: usize,
    /// The lower and upper bound of the pass rate, at 95% confidence.
    pub(crate) interval: [f64; 2],
    pub(crate) requests_per_task: f64,
    pub(crate) tokens_per_task: f64,
    /// This is the largest of any trial, since the window must hold that one too.
    pub(crate) peak_context: u64,
    pub(crate) read_anew_per_task: f64,
    pub(crate) price_per_task: f64,
    pub(crate) seconds_per_task: f64,
    pub(crate) is_estimated: bool,
    pub(crate) is_cache_estimated: bool,
    pub(crate) causes: BTreeMap<String, usize>,
    #[serde(skip)]
    advice: String,
}

impl Score {
    /// Returns `None` if the arm has finished no trial.
    pub(crate) fn of(arm: &Arm, trials: &[&Trial]) -> Option<Self> {
        let own: Vec<_> = trials.iter().filter(|trial| trial.arm == arm.name()).collect();
        if own.is_empty() {
            return None;
        }
        let count = own.len() as f64;
        let total: Cost = own.iter().map(|trial| trial.measured.cost).sum();
        let mut causes = BTreeMap::new();
        for failure in own.iter().filter_map(|trial| trial.failure.as_ref()) {
            *causes.entry(failure.cause.to_string()).or_default() += 1;
        }
        let passed = own.iter().filter(|trial| trial.passed).count();
        Some(Self {
            arm: arm.name().to_owned(),
            trials: own.len(),
            interval: wilson(passed, own.len()),
            requests_per_task: total.requests as f64 / count,
            tokens_per_task: total.tokens() as f64 / count,
            peak_context: total.peak_context,
            read_anew_per_task: total.read_anew() as f64 / count,
            price_per_task: total.price() / count,
            seconds_per_task: own.iter().map(|trial| trial.seconds).sum::<f64>() / count,
            is_estimated: own.iter().any(|trial| trial.measured.is_estimated),
            is_cache_estimated: own.iter().any(|trial| trial.measured.is_cache_estimated),
            advice: arm.advice(),
            passed,
            causes,
        })
    }

    pub(crate) fn rate(&self) -> f64 {
        self.passed as f64 / self.trials as f64
    }
}

/// Returns Wilson's score interval at 95%, which stays meaningful for few trials and for rates near 0 or 1.
fn wilson(passed: usize, trials: usize) -> [f64; 2] {
    const Z: f64 = 1.96;
    let count = trials as f64;
    let rate = passed as f64 / count;
    let centre = rate + Z * Z / (2.0 * count);
    let spread = Z * (rate * (1.0 - rate) / count + (Z / (2.0 * count)).powi(2)).sqrt();
    let scale = 1.0 + Z * Z / count;
    [centre - spread, centre + spread].map(|bound| (bound / scale).clamp(0.0, 1.0))
}

/// Recommends the cheapest of the arms that pass nearly as many tasks as the best, or says why none can be recommended.
pub(crate) fn recommendation(scores: &[Score], passed_a_tool_task: bool) -> String {
    if scores.iter().any(|score| score.trials != scores[0].trials) {
        return "The arms cannot be compared yet, because they have not run the same tasks.".to_owned();
    }
    let chosen = match cheapest_good_arm(scores) {
        Some(chosen) if passed_a_tool_task => chosen,
        _ => return "This run cannot tell the arms apart: the model passed no task that needs a tool.".to_owned(),
    };
    let mut worse = Vec::new();
    let mut costlier = Vec::new();
    let mut similar = Vec::new();
    for other in scores.iter().filter(|score| score.arm != chosen.arm) {
        let [_, others_upper_bound] = other.interval;
        let [chosen_lower_bound, _] = chosen.interval;
        if others_upper_bound < chosen_lower_bound {
            worse.push(other.arm.as_str());
        } else if other.price_per_task > CLEAR_COST_RATIO * chosen.price_per_task {
            costlier.push(other.arm.as_str());
        } else {
            similar.push(other.arm.as_str());
        }
    }
    if worse.is_empty() && costlier.is_empty() {
        return "This run cannot tell the arms apart: none passes clearly more tasks, and none that passes about as many \
                as the best costs clearly less. A higher --repeat may."
            .to_owned();
    }

    let mut text = format!("Recommendation: {}.", chosen.arm);
    if !worse.is_empty() {
        text += &format!(" It passes more tasks than {}.", worse.join(", "));
    }
    if !costlier.is_empty() {
        text += &format!(" It costs less than {}, and is not shown to pass fewer tasks.", costlier.join(", "));
    }
    if !similar.is_empty() {
        text += &format!(" This run cannot tell it from {}.", similar.join(", "));
    }
    format!("{text}\nTo use it, {}.", chosen.advice)
}

fn cheapest_good_arm(scores: &[Score]) -> Option<&Score> {
    let best_rate = scores.iter().map(Score::rate).fold(0.0, f64::max);
    scores
        .iter()
        .filter(|score| score.rate() >= MIN_SHARE_OF_BEST_RATE * best_rate)
        .min_by(|a, b| a.price_per_task.total_cmp(&b.price_per_task))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn score(arm: &str, passed: usize, price_per_task: f64) -> Score {
        Score {
            arm: arm.to_owned(),
            passed,
            trials: 24,
            interval: wilson(passed, 24),
            price_per_task,
            ..Score::default()
        }
    }

    #[test]
    fn the_interval_is_wilsons() {
        assert_eq!(wilson(8, 10).map(|bound| (bound * 1000.0).round()), [490.0, 943.0]);
    }

    #[test]
    fn a_cheap_arm_wins_only_if_it_passes_about_as_many() {
        let advice =
            |passed, price| recommendation(&[score("direct", 22, 30_000.0), score("router", passed, price)], true);
        assert!(advice(21, 3_000.0).starts_with("Recommendation: router. It costs less than direct"));
        assert!(advice(6, 3_000.0).starts_with("Recommendation: direct. It passes more tasks than router"));
        assert!(advice(21, 28_000.0).starts_with("This run cannot tell"));
        assert!(advice(17, 3_000.0).starts_with("This run cannot tell"));
    }
}
