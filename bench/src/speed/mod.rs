//! Time, CPU and memory beside the peers and a direct connection, in one run.

mod measures;

use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use crate::contenders::{self, COMPRESSOR, Contender, Kind, PYTHON};
use crate::report::{Report, median, rounded};
use crate::row;

const ROUNDS: usize = 5;

const METHOD: &str = "\
Written by `cargo bench --bench peers` (Linux), which builds the release binary and installs the Python tool-guardian 0.8.1
and mcp-compressor 0.38.2 from PyPI. All run as processes in front of the stub server, ours with validation and the call
log on. They take turns for five rounds after one to warm up. A figure is the median, with the lowest and highest in
brackets. CPU and memory are the router's own, without its servers'. Times move from run to run and from machine to
machine: read the ratios, which are to the better peer. A dash marks what a program does not do.

A call wakes another process twice. Waking one on another core is charged to the router, and in a virtual machine it can
cost more than all the router's own work, so small calls are also measured with client, router and servers held to one
core. Added latency is the p50 through a router less that of the direct connection in the same round.

Where a target is missed, this is what the profiles show:

- A small call is nine system calls and about 100,000 instructions. The kernel and the C library take half of its time, and
  no function of ours takes more than 2%, so there is no hot spot left to remove.
- Of our idle RSS, under 2 MB is private. The rest is pages of the binary and of the C library, which all routers on a
  machine share, and how many the kernel maps depends on how the file came into its cache.";

/// Each round's figures for ours, the Python router, mcp-compressor and the direct connection.
struct Rounds<const N: usize>([Vec<[f64; N]>; 4]);

enum Target {
    /// Of the better peer's.
    Fraction(u32, u32),
    AtMost(f64),
    None,
}

impl<const N: usize> Rounds<N> {
    fn take(contenders: &[Contender], measure: impl Fn(&Contender) -> Result<[f64; N]>) -> Result<Self> {
        let mut rounds = Self(Default::default());
        for round in 0..=ROUNDS {
            for (contender, samples) in contenders.iter().zip(&mut rounds.0) {
                samples.extend(Some(measure(contender)?).filter(|_| round > 0));
            }
        }
        Ok(rounds)
    }

    fn figure(&self, which: usize) -> [Vec<f64>; 4] {
        self.0.each_ref().map(|rounds| rounds.iter().map(|figures| figures[which]).collect())
    }
}

struct Sheet {
    report: Report,
    rows: Vec<Vec<Value>>,
}

impl Sheet {
    fn add(&mut self, label: &str, samples: [Vec<f64>; 4], target: Target) {
        eprintln!("measured: {label}");
        let own = median(&samples[0]);
        let peer = samples[1..3].iter().filter(|peer| !peer.is_empty()).map(|peer| median(peer)).reduce(f64::min);
        let ratio =
            peer.map(|peer| if own < peer { format!("1/{:.1}", peer / own) } else { format!("{:.2}", own / peer) });
        let verdict = |goal: String, is_met: bool| format!("{goal}, {}", if is_met { "met" } else { "missed" });
        let verdict = match (target, peer, &ratio) {
            (Target::Fraction(part, whole), Some(peer), Some(ratio)) => {
                let what = label.rsplit_once(", ").map_or(label, |(what, _unit)| what);
                self.report.headline(what, format!("{ratio} of the better peer's"));
                Some(verdict(format!("{part}/{whole}"), own * f64::from(whole) <= peer * f64::from(part)))
            }
            (Target::AtMost(most), ..) => Some(verdict(most.to_string(), own <= most)),
            _ => None,
        };
        let [ours, python, compressor, direct] = samples.map(|samples| with_spread(&samples));
        self.rows.push(row![label, ours, python, compressor, direct, ratio, verdict]);
    }

    fn end_table(&mut self, title: &str) {
        let columns = ["Measure", "Ours", PYTHON, COMPRESSOR, "Direct", "Ratio", "Target, at most"];
        self.report.table(title, &columns, std::mem::take(&mut self.rows));
    }
}

fn with_spread(samples: &[f64]) -> Value {
    let (Some(lowest), Some(highest)) =
        (samples.iter().copied().reduce(f64::min), samples.iter().copied().reduce(f64::max))
    else {
        return Value::Null;
    };
    let short = |number: f64| rounded(number, (2 - number.abs().max(0.1).log10().floor() as i32).max(0));
    json!(format!("{} ({}-{})", short(median(samples)), short(lowest), short(highest)))
}

pub fn report(ours: &Path, [python, compressor]: &[std::path::PathBuf; 2]) -> Result<Report> {
    let programs = [(Kind::Ours, ours), (Kind::Python, python), (Kind::Compressor, compressor), (Kind::Direct, ours)];
    let all =
        programs.into_iter().map(|(kind, program)| Contender::new(kind, program, ours)).collect::<Result<Vec<_>>>()?;
    let method = format!("{METHOD}\n\nThis run: {}.", hardware()?);
    let mut sheet = Sheet { report: Report::new("speed", "Speed beside the peers", &method), rows: Vec::new() };
    calls(&mut sheet, &all)?;
    sheet.end_table("Calls and starts");
    large_inputs(&mut sheet, &all, ours)?;
    sheet.end_table("Large inputs");
    scaling(&mut sheet, &all[..1])?;
    sheet.end_table("Ten times the load, in times the cost");
    Ok(sheet.report)
}

fn calls(sheet: &mut Sheet, all: &[Contender]) -> Result<()> {
    let on_one = Rounds::take(all, |contender| measures::on_one_core(|| measures::small_calls(contender, json!({}))))?;
    let on_any = Rounds::take(all, |contender| measures::small_calls(contender, json!({})))?;
    for (cores, rounds) in [("all on one core", on_one), ("on any core", on_any)] {
        let (mut cpu, latency) = (rounds.figure(0), rounds.figure(1));
        cpu[3].clear();
        let mut added = latency
            .each_ref()
            .map(|own| own.iter().zip(&latency[3]).map(|(own, direct)| own - direct).collect::<Vec<_>>());
        added[3].clear();
        sheet.add(&format!("CPU per small call, {cores}, µs"), cpu, Target::Fraction(1, 6));
        sheet.add(&format!("A small call, p50, {cores}, µs"), latency, Target::None);
        sheet.add(&format!("Latency added to a small call, {cores}, µs"), added, Target::Fraction(1, 4));
    }
    let policy = Rounds::take(&all[..1], |ours| measures::on_one_core(|| measures::cost_of_policy(ours)))?;
    sheet.add("CPU with every policy rule on, in times none", policy.figure(0), Target::AtMost(1.5));
    sheet.add(
        "32 concurrent calls of 100 ms, in times one call",
        Rounds::take(all, measures::concurrency)?.figure(0),
        Target::AtMost(1.2),
    );
    let starts = Rounds::take(&all[..3], measures::start_and_idle)?;
    sheet.add("Spawn to tools/list, the seven, warm cache, ms", starts.figure(0), Target::Fraction(1, 10));
    sheet.add("Idle RSS, the seven, MB", starts.figure(1), Target::Fraction(2, 5));
    sheet.add("The Claude Code hook, ms", Rounds::take(&all[..2], measures::hook)?.figure(0), Target::Fraction(1, 10));
    Ok(())
}

fn large_inputs(sheet: &mut Sheet, all: &[Contender], ours: &Path) -> Result<()> {
    let many = Rounds::take(&all[..2], |contender| measures::search(contender, 30_000, None))?;
    sheet.add("A search in 30,000 tools, ms", many.figure(0), Target::Fraction(1, 100));
    let semantic = contenders::semantic_config(ours)?;
    let blended = Rounds::take(&all[..2], |contender| {
        measures::search(contender, 3_000, Some(&semantic).filter(|_| contender.kind == Kind::Ours))
    })?;
    sheet.add(
        "A search in 3,000 tools, ours blended and the peer's by words, ms",
        blended.figure(0),
        Target::Fraction(1, 1),
    );
    let by_words = Rounds::take(&all[..1], |ours| measures::search(ours, 3_000, None))?.figure(1);
    let added = blended.figure(1)[0].iter().zip(&by_words[0]).map(|(with, without)| with - without).collect();
    sheet.add("RSS that the model and those vectors add, MB", [added, vec![], vec![], vec![]], Target::None);

    let log = Rounds::take(&all[..2], |contender| measures::big_log(contender, 50))?;
    sheet.add("A 50 MB log, shortened and archived, s", log.figure(0), Target::Fraction(1, 3));
    sheet.add("The same, peak RSS in times its size", log.figure(1), Target::AtMost(2.5));
    sheet.add("The same, RSS kept afterwards, MB", log.figure(2), Target::None);
    sheet.add(
        "The same, the slowest small call meanwhile, ms",
        Rounds::take(&all[..1], measures::beside_big_log)?.figure(0),
        Target::None,
    );
    Ok(())
}

fn scaling(sheet: &mut Sheet, ours: &[Contender]) -> Result<()> {
    let tools = Rounds::take(ours, |ours| {
        let (few, many) = (measures::search(ours, 3_000, None)?, measures::search(ours, 30_000, None)?);
        Ok([0, 1, 2].map(|figure| many[figure] / few[figure]))
    })?;
    for (figure, what) in ["a search", "RSS", "from spawn to the first search's answer"].into_iter().enumerate() {
        sheet.add(&format!("3,000 to 30,000 tools: {what}"), tools.figure(figure), Target::None);
    }
    let size = Rounds::take(ours, |ours| Ok([measures::big_log(ours, 50)?[0] / measures::big_log(ours, 5)?[0]]))?;
    sheet.add("A log of 5 to 50 MB: time", size.figure(0), Target::None);
    sheet.add(
        "100 to 1,000 calls at once: CPU",
        Rounds::take(ours, measures::tenfold_concurrency)?.figure(0),
        Target::None,
    );
    Ok(())
}

fn hardware() -> Result<String> {
    let field = |file: &str, name: &str| {
        let text = std::fs::read_to_string(file).unwrap_or_default();
        text.lines()
            .find_map(|line| Some(line.strip_prefix(name)?.split_once(':')?.1.trim().to_owned()))
            .unwrap_or_default()
    };
    let gigabytes = field("/proc/meminfo", "MemTotal").trim_end_matches(" kB").parse::<f64>()? / f64::from(1 << 20);
    let (processor, cores) = (field("/proc/cpuinfo", "model name"), std::thread::available_parallelism()?);
    Ok(format!("{processor}, {}, {cores} cores, {gigabytes:.0} GiB", std::env::consts::ARCH))
}
