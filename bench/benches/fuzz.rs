//! Fuzzes each parser for `FUZZ_SECONDS` (30), from `FUZZ_SEED` (random). Run it with `--profile dev`, which checks
//! for overflow.

fn main() -> anyhow::Result<()> {
    let number = |name: &str| std::env::var(name).ok().map(|text| text.parse()).transpose();
    let time = std::time::Duration::from_secs(number("FUZZ_SECONDS")?.unwrap_or(30));
    tool_guardian_bench::fuzz::run(time, number("FUZZ_SEED")?.unwrap_or_else(|| fastrand::u64(..)))
}
