//! What each fuzz target checks, and the inputs that it starts from. `run` beside this crate starts the fuzzer.

pub mod checks;
mod seeds;

pub struct Target {
    pub name: &'static str,
    /// This panics on a finding.
    pub check: fn(&[u8]),
    pub seeds: Vec<String>,
}

pub fn targets() -> Vec<Target> {
    vec![
        Target { name: "framing", check: checks::framing, seeds: seeds::streams() },
        Target { name: "envelopes", check: checks::envelopes, seeds: seeds::calls() },
        Target { name: "repair", check: checks::repair, seeds: seeds::schemas_with_arguments() },
        Target { name: "signatures", check: checks::signatures, seeds: seeds::schemas() },
        Target { name: "ladder", check: checks::ladder, seeds: seeds::results() },
        Target { name: "text_calls", check: checks::text_calls, seeds: seeds::written_calls() },
    ]
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_seed_passes_its_check() {
        for target in super::targets() {
            assert!(!target.seeds.is_empty());
            for seed in &target.seeds {
                (target.check)(seed.as_bytes());
            }
        }
    }
}
