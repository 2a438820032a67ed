//! Each arm's figures, and what they allow one to conclude. Pure.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::arm::Arm;
use crate::output::Trial;

/// An arm that passes this share of the best one's tasks competes with it on cost.
const NEARLY: f64 = 0.9;
/// A smaller difference in tokens may be chance.
const DEARER: f64 = 1.25;

#[derive(Serialize)]
pub(crate) struct Score {
    pub(crate) arm: String,
    pub(crate) passed: usize,
    pub(crate) trials: usize,
    /// Of the pass rate: Wilson's, at 95%.
    pub(crate) interval: [f64; 2],
    pub(crate) requests_per_task: f64,
    pub(crate) tokens_per_task: f64,
    pub(crate) seconds_per_task: f64,
    pub(crate) is_estimated: bool,
    pub(crate) causes: BTreeMap<&'static str, usize>,
    #[serde(skip)]
    advice: String,
}

impl Score {
    /// `None` if the arm has finished nothing.
    pub(crate) fn of(arm: &Arm, trials: &[Trial]) -> Option<Self> {
        let own: Vec<_> = trials.iter().filter(|trial| trial.arm == arm.name()).collect();
        let mean = |figure: fn(&Trial) -> f64| own.iter().map(|trial| figure(trial)).sum::<f64>() / own.len() as f64;
        let mut causes = BTreeMap::new();
        for failure in own.iter().filter_map(|trial| trial.failure.as_ref()) {
            *causes.entry(failure.cause.name()).or_default() += 1;
        }
        let passed = own.iter().filter(|trial| trial.passed).count();
        (!own.is_empty()).then(|| Self {
            arm: arm.name().to_owned(),
            trials: own.len(),
            interval: wilson(passed, own.len()),
            requests_per_task: mean(|trial| trial.requests as f64),
            tokens_per_task: mean(|trial| (trial.prompt_tokens + trial.completion_tokens) as f64),
            seconds_per_task: mean(|trial| trial.seconds),
            is_estimated: own.iter().any(|trial| trial.is_estimated),
            advice: arm.advice(),
            passed,
            causes,
        })
    }

    fn rate(&self) -> f64 {
        self.passed as f64 / self.trials as f64
    }
}

fn wilson(passed: usize, trials: usize) -> [f64; 2] {
    const Z: f64 = 1.96;
    let (rate, count) = (passed as f64 / trials as f64, trials as f64);
    let (centre, spread) =
        (rate + Z * Z / (2.0 * count), Z * (rate * (1.0 - rate) / count + (Z / (2.0 * count)).powi(2)).sqrt());
    [centre - spread, centre + spread].map(|bound| (bound / (1.0 + Z * Z / count)).clamp(0.0, 1.0))
}

/// For two arms or more. `used_a_tool`: some task that needs one was passed.
pub(crate) fn recommendation(scores: &[Score], used_a_tool: bool) -> String {
    let best_rate = scores.iter().map(Score::rate).fold(0.0, f64::max);
    let contenders = scores.iter().filter(|score| score.rate() >= NEARLY * best_rate);
    let Some(pick) = contenders.min_by(|a, b| a.tokens_per_task.total_cmp(&b.tokens_per_task)).filter(|_| used_a_tool)
    else {
        return "This run cannot tell the arms apart: the model passed no task that needs a tool.".to_owned();
    };
    let names = |is_meant: &dyn Fn(&Score) -> bool| {
        let meant = scores.iter().filter(|score| score.arm != pick.arm && is_meant(score));
        Some(meant.map(|score| score.arm.as_str()).collect::<Vec<_>>().join(", ")).filter(|names| !names.is_empty())
    };
    let is_worse = |score: &Score| score.interval[1] < pick.interval[0];
    let is_dearer = |score: &Score| !is_worse(score) && score.tokens_per_task > DEARER * pick.tokens_per_task;
    let reasons = [
        names(&is_worse).map(|names| format!(" It passes more tasks than {names}.")),
        names(&is_dearer)
            .map(|names| format!(" It costs fewer tokens than {names}, and is not shown to pass fewer tasks.")),
    ];
    if reasons.iter().all(Option::is_none) {
        return "This run cannot tell the arms apart, by tasks passed or by tokens. A higher --repeat may.".to_owned();
    }
    let level = names(&|score| !is_worse(score) && !is_dearer(score))
        .map(|names| format!(" This run cannot tell it from {names}."));
    let reasons: String = reasons.into_iter().chain([level]).flatten().collect();
    format!("Recommendation: {}.{reasons}\nTo use it, {}.", pick.arm, pick.advice)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn score(arm: &str, passed: usize, tokens_per_task: f64) -> Score {
        Score {
            arm: arm.to_owned(),
            passed,
            trials: 24,
            interval: wilson(passed, 24),
            requests_per_task: 2.0,
            tokens_per_task,
            seconds_per_task: 1.0,
            is_estimated: false,
            causes: BTreeMap::new(),
            advice: String::new(),
        }
    }

    #[test]
    fn the_interval_is_wilsons() {
        assert_eq!(wilson(8, 10).map(|bound| (bound * 1000.0).round()), [490.0, 943.0]);
    }

    #[test]
    fn a_cheap_arm_wins_only_if_it_passes_about_as_many() {
        let advice =
            |passed, tokens| recommendation(&[score("direct", 22, 30_000.0), score("router", passed, tokens)], true);
        assert!(advice(21, 3_000.0).starts_with("Recommendation: router. It costs fewer tokens than direct"));
        assert!(advice(6, 3_000.0).starts_with("Recommendation: direct. It passes more tasks than router"));
        assert!(advice(21, 28_000.0).starts_with("This run cannot tell"));
        assert!(advice(17, 3_000.0).starts_with("This run cannot tell"));
    }
}
