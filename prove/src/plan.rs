//! Decides which trials a run has, in which order, and how long the rest will take. This module does no I/O.

use crate::arm::Arm;
use crate::suite::TaskLabel;

#[derive(Clone)]
pub(crate) struct PlannedTrial {
    pub(crate) round: u64,
    pub(crate) arm: Arm,
    pub(crate) task: TaskLabel,
    pub(crate) task_index: usize,
    /// This is the same in every arm, so that all get the same codes.
    pub(crate) seed: u64,
}

/// Within a round, one arm runs all its tasks before the next starts. A local server keeps only its last prompt, so
/// taking turns would make it read the tool definitions again for each trial, which a user's client never does.
pub(crate) fn trials(
    tasks: &[TaskLabel],
    sample: Option<usize>,
    arms: &[Arm],
    repeat: u64,
    seed: u64,
) -> Vec<PlannedTrial> {
    let chosen = sample_of(tasks.len(), sample, seed);
    let mut planned = Vec::new();
    for round in 0..repeat {
        for arm in arms {
            planned.extend(chosen.iter().map(|&task_index| PlannedTrial {
                round: round + 1,
                arm: arm.clone(),
                task: tasks[task_index].clone(),
                task_index,
                seed: seed.wrapping_add(1_000 * round + task_index as u64),
            }));
        }
    }
    planned
}

/// Returns indices in order. A larger sample with the same seed holds the smaller one, so a saved run can be extended.
fn sample_of(tasks: usize, size: Option<usize>, seed: u64) -> Vec<usize> {
    let mut indices: Vec<_> = (0..tasks).collect();
    fastrand::Rng::with_seed(seed).shuffle(&mut indices);
    indices.truncate(size.unwrap_or(tasks));
    indices.sort_unstable();
    indices
}

/// Estimates the seconds for trials in the arms `to_come`, from the arm and the seconds of each finished trial. An arm
/// that has finished none is taken to be like the others.
pub(crate) fn seconds_left<'a>(to_come: impl Iterator<Item = &'a str>, finished: &[(&str, f64)]) -> Option<f64> {
    let mean = |arm: Option<&str>| {
        let of_arm = finished.iter().filter(|(own, _)| arm.is_none_or(|arm| arm == *own));
        let seconds: Vec<_> = of_arm.map(|(_, seconds)| *seconds).collect();
        // The first trial also loads the model and reads the definitions, so it counts only while it is alone.
        let typical = seconds.get(1..).filter(|rest| !rest.is_empty()).unwrap_or(&seconds);
        (!typical.is_empty()).then(|| typical.iter().sum::<f64>() / typical.len() as f64)
    };
    let mut means = std::collections::HashMap::new();
    to_come.map(|arm| *means.entry(arm).or_insert_with(|| mean(Some(arm)).or_else(|| mean(None)))).sum()
}

/// Writes a time no more exactly than it can be known.
pub(crate) fn rough_time(seconds: f64) -> String {
    match seconds {
        ..90.0 => format!("{:.0} s", seconds.max(1.0)),
        ..5_400.0 => format!("{:.0} min", seconds / 60.0),
        _ => format!("{:.1} hours", seconds / 3_600.0),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_depends_on_the_seed_and_holds_every_smaller_one() {
        let [small, large] = [5, 30].map(|size| sample_of(800, Some(size), 1));
        assert!(large.len() == 30 && small.iter().all(|index| large.contains(index)));
        assert_ne!(small, sample_of(800, Some(5), 2));
        assert_eq!(sample_of(3, Some(9), 1), [0, 1, 2]);
    }

    #[test]
    fn each_arm_is_expected_to_keep_the_pace_that_it_has_after_its_first_trial() {
        let finished = [("direct", 100.0), ("router", 70.0), ("router", 20.0), ("router", 30.0)];
        assert_eq!(seconds_left(["direct", "router", "compact"].into_iter(), &finished), Some(100.0 + 25.0 + 40.0));
        assert_eq!(seconds_left(["direct"].into_iter(), &[]), None);
        assert_eq!([0.2, 175.0, 9_000.0].map(rough_time), ["1 s", "3 min", "2.5 hours"]);
    }
}
