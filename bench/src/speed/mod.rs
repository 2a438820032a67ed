//! Measures time, CPU and memory beside the peers, a bare relay and a direct connection, all in one run.

mod measures;
mod real_servers;
mod sheet;
mod shell;

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;

use crate::contenders::{self, Contender, Kind};
use crate::report::Report;
use measures::on_one_core;
use real_servers::RealServers;
use sheet::{Rounds, Sheet, Target};

const METHOD: &str = "\
Written by `cargo bench --bench peers` (Linux), which builds the packaged binary and installs two other routers from PyPI:
the Python tool-guardian 0.8.1 and mcp-compressor 0.38.2. These are the peers. Each program runs as a process in front of
the stub server, ours with validation and the call log on. \"The seven\" are the servers of the demo.

The bare relay copies bytes between the client and one server, with one `read` and one `write` for each message. It shows
the least that any program in the middle can cost. \"Direct\" has nothing in the middle.

The programs take turns for five rounds, after one round to warm up. A figure is the median, with the lowest and the
highest in brackets. Times move from run to run and from machine to machine, so compare the figures within a row. A target
that names the peer means whichever peer did better. A dash marks what a program does not do.

CPU and memory are the program's own, without its servers'. Private memory is Linux's `RssAnon`, which is what each further
running router costs. RSS also counts the pages of the binary and the C library, which all routers on a machine share.

The table of lazy servers is the exception, and sums over whole process trees. Its servers are the official filesystem,
memory, everything and sequential-thinking under `npx`, and git, time and fetch under `uvx`, all downloaded beforehand. The
client lists tools, prompts and resources, offers no roots, and makes one call; fetch is never the one that is called. RSS
counts a shared page in each process, and PSS divides it among them. Direct loading shares more, so PSS favours it. The
sandbox is measured around the stub, on one core.

A call wakes another process twice. Waking one on another core is charged to the router, and in a virtual machine it can
cost more than all the router's own work. So small calls are also measured with the client, the router and the servers held
to one core. Added latency is the median time of a call less that of the direct connection in the same round.

Where a target for a small call is missed, this is what is left. The counts are from `strace` and `callgrind`.

- A call makes nine system calls, and the relay makes four. The other five are two waits for any pipe, two reads that find
  a pipe empty, and the row in the call log. A relay in C that makes the same nine costs 1.5 times the bare one. The empty
  reads stay because a short read does not prove that a pipe is empty.
- A call runs about 60,000 instructions in about 250 functions. Most of those run once, just after another process has had
  the core, so the time follows the amount of different code. In `perf`, no function of ours stands out, and switching off
  every optional step saves only what the table shows.";

pub fn report(ours: &Path, [python, compressor]: &[PathBuf; 2], relay: &Path) -> Result<Report> {
    let programs = [
        (Kind::Ours, ours),
        (Kind::Python, python),
        (Kind::Compressor, compressor),
        (Kind::Relay, relay),
        (Kind::Direct, ours),
    ];
    let all = programs.into_iter().map(|(kind, program)| Contender::new(kind, program, ours));
    let all = all.collect::<Result<Vec<_>>>()?;
    let (only_ours, with_python, routers) = (&all[..1], &all[..2], &all[..3]);

    let method = format!("{METHOD}\n\nThis run: {}.", hardware()?);
    let mut sheet = Sheet::new(Report::new("speed", "Speed beside the peers", &method));
    small_calls(&mut sheet, &all)?;
    sheet.end_table("Small calls");
    policy(&mut sheet, only_ours)?;
    sheet.end_table("A policy with every rule on, all on one core");
    starts(&mut sheet, routers, with_python)?;
    sheet.end_table("Starts and memory");
    lazy_servers(&mut sheet, only_ours)?;
    sheet.end_table("Lazy servers and the sandbox");
    searches(&mut sheet, with_python, only_ours, ours)?;
    big_log(&mut sheet, with_python, only_ours)?;
    sheet.end_table("Large inputs");
    shell(&mut sheet, only_ours)?;
    sheet.end_table("The ladder on the shell");
    scaling(&mut sheet, only_ours)?;
    sheet.end_table("Ten times the load, in times the cost");
    Ok(sheet.report)
}

fn small_calls(sheet: &mut Sheet, all: &[Contender]) -> Result<()> {
    let on_one = Rounds::take(all, |contender| on_one_core(|| measures::small_calls(contender, json!({}))))?;
    let cpu = on_one.figure(0).without(Kind::Direct);
    let (to_relay, to_compressor) = (cpu.ours_in_times(Kind::Relay), cpu.ours_in_times(Kind::Compressor));
    sheet.add_headline("CPU per small call, all on one core, µs", cpu, Target::None);
    sheet.add("The same, in times the bare relay's", to_relay, Target::AtMost(2.5));
    sheet.add("The same, in times mcp-compressor's", to_compressor, Target::AtMost(0.2));
    let without_features = Rounds::take(&all[..1], |ours| on_one_core(|| measures::without_features(ours)))?;
    sheet.add("CPU per small call with the call log off, µs", without_features.figure(0), Target::None);
    let label = "The same with validation, the loop guard and hints off too, µs";
    sheet.add(label, without_features.figure(1), Target::None);
    latency(sheet, &on_one, "all on one core");

    let on_any = Rounds::take(all, |contender| measures::small_calls(contender, json!({})))?;
    sheet.add("CPU per small call, on any core, µs", on_any.figure(0).without(Kind::Direct), Target::PartOfPeer(6));
    latency(sheet, &on_any, "on any core");

    let concurrent = Rounds::take(all, measures::concurrency)?.figure(0);
    sheet.add("32 concurrent calls of 100 ms, in times one call", concurrent, Target::AtMost(1.2));
    Ok(())
}

fn latency(sheet: &mut Sheet, rounds: &Rounds<2>, cores: &str) {
    let whole = rounds.figure(1);
    let added = whole.less(whole.of(Kind::Direct)).without(Kind::Direct);
    sheet.add(&format!("Time of a small call, {cores}, µs"), whole, Target::None);
    sheet.add(&format!("Latency added to a small call, {cores}, µs"), added, Target::PartOfPeer(4));
}

fn policy(sheet: &mut Sheet, ours: &[Contender]) -> Result<()> {
    let cost = Rounds::take(ours, |ours| on_one_core(|| measures::cost_of_policy(ours)))?;
    sheet.add(
        "CPU per call in front of the seven, in times that without a policy",
        cost.figure(0),
        Target::AtMost(1.5),
    );

    let by_size = Rounds::take(ours, |ours| {
        on_one_core(|| {
            let [few, few_with_policy] = measures::call_by_bare_name(ours, 100)?;
            let [many, many_with_policy] = measures::call_by_bare_name(ours, 30_000)?;
            Ok([few_with_policy - few, many_with_policy - many, many_with_policy / few_with_policy])
        })
    })?;
    sheet.add("CPU added to a call by the tool's name alone, in 100 tools, µs", by_size.figure(0), Target::None);
    sheet.add("The same in 30,000 tools, µs", by_size.figure(1), Target::None);
    sheet.add("CPU of that whole call in 30,000 tools, in times that in 100", by_size.figure(2), Target::AtMost(1.1));
    Ok(())
}

fn starts(sheet: &mut Sheet, routers: &[Contender], with_hook: &[Contender]) -> Result<()> {
    let starts = Rounds::take(routers, measures::start_and_idle)?;
    let label = "From the start to the answer to tools/list, the seven, warm cache, ms";
    sheet.add_headline(label, starts.figure(0), Target::PartOfPeer(10));
    sheet.add_headline("Private memory when idle, the seven, MB", starts.figure(1), Target::AtMost(3.0));
    let hook = Rounds::take(with_hook, measures::hook)?;
    sheet.add_headline("The Claude Code hook, ms", hook.figure(0), Target::PartOfPeer(10));
    Ok(())
}

fn lazy_servers(sheet: &mut Sheet, ours: &[Contender]) -> Result<()> {
    let servers = RealServers::prepare(&ours[0])?;
    let rounds = Rounds::take(ours, |_| servers.round())?;
    sheet.add("RSS of seven real servers, loaded directly, MB", rounds.figure(0), Target::None);
    sheet.add("RSS of the router and its servers, once a task has used filesystem, MB", rounds.figure(1), Target::None);
    let label = "Memory of seven real lazy servers of which a task uses one, times that of direct loading";
    sheet.add_headline(label, rounds.figure(2), Target::AtMost(0.2));
    sheet.add("The same for whichever server is the largest", rounds.figure(4), Target::AtMost(0.2));
    sheet.add("The same for filesystem, in PSS", rounds.figure(3), Target::AtMost(0.2));
    sheet.add_headline("The wait on the first call to such a server under npx, ms", rounds.figure(5), Target::None);
    sheet.add("That server's own start and first call, without the router, ms", rounds.figure(6), Target::None);

    let cost = Rounds::take(ours, |ours| on_one_core(|| measures::cost_of_sandbox(ours)))?;
    sheet.add("Time that a sandbox adds to a server's start, ms", cost.figure(0), Target::AtMost(20.0));
    sheet.add("Time of a small call to a sandboxed server, in times that without", cost.figure(1), Target::None);
    Ok(())
}

fn searches(sheet: &mut Sheet, with_search: &[Contender], ours: &[Contender], program: &Path) -> Result<()> {
    let many = Rounds::take(with_search, |contender| measures::search(contender, 30_000, None))?;
    sheet.add_headline("A search in 30,000 tools, ms", many.figure(0), Target::PartOfPeer(100));

    let semantic = contenders::semantic_config(program)?;
    let blended = Rounds::take(with_search, |contender| {
        measures::search(contender, 3_000, (contender.kind == Kind::Ours).then_some(&semantic))
    })?;
    let label = "A search in 3,000 tools, ours by words and meaning and the peer's by words, ms";
    sheet.add_headline(label, blended.figure(0), Target::PartOfPeer(1));

    let by_words = Rounds::take(ours, |ours| measures::search(ours, 3_000, None))?.figure(1);
    let added = blended.figure(1).without(Kind::Python).less(by_words.of(Kind::Ours));
    sheet.add("RSS that the model and those vectors add, MB", added, Target::None);
    Ok(())
}

fn big_log(sheet: &mut Sheet, with_archive: &[Contender], ours: &[Contender]) -> Result<()> {
    let log = Rounds::take(with_archive, |contender| measures::big_log(contender, 50))?;
    sheet.add_headline("A 50 MB log, shortened and archived, s", log.figure(0), Target::PartOfPeer(4));
    sheet.add("The same, peak RSS in times its size", log.figure(1), Target::AtMost(2.5));
    sheet.add("The same, RSS kept afterwards, MB", log.figure(2), Target::None);
    let beside = Rounds::take(ours, measures::beside_big_log)?;
    sheet.add("The same, the slowest small call meanwhile, ms", beside.figure(0), Target::None);
    Ok(())
}

fn shell(sheet: &mut Sheet, ours: &[Contender]) -> Result<()> {
    let added = Rounds::take(ours, shell::added_time)?;
    sheet.add("Time that `run` adds to a command that prints one line, ms", added.figure(0), Target::AtMost(10.0));
    sheet.add_headline(
        "Time that `run` adds to a command that prints a 98 KB log, ms",
        added.figure(1),
        Target::AtMost(10.0),
    );
    let memory = Rounds::take(ours, shell::peak_memory)?;
    sheet.add("Peak RSS of `shorten` for a log of 50 MB, MB", memory.figure(0), Target::None);
    sheet.add("The same for 500 MB, MB", memory.figure(1), Target::None);
    Ok(())
}

fn scaling(sheet: &mut Sheet, ours: &[Contender]) -> Result<()> {
    let tools = Rounds::take(ours, |ours| {
        let few = measures::search(ours, 3_000, None)?;
        let many = measures::search(ours, 30_000, None)?;
        Ok([0, 1, 2].map(|figure| many[figure] / few[figure]))
    })?;
    for (figure, what) in ["a search", "RSS", "from the start to the first search's answer"].into_iter().enumerate() {
        sheet.add(&format!("3,000 to 30,000 tools: {what}"), tools.figure(figure), Target::None);
    }
    let size = Rounds::take(ours, |ours| Ok([measures::big_log(ours, 50)?[0] / measures::big_log(ours, 5)?[0]]))?;
    sheet.add("A log of 5 to 50 MB: time", size.figure(0), Target::None);
    let concurrent = Rounds::take(ours, measures::tenfold_concurrency)?;
    sheet.add("100 to 1,000 calls at once: CPU", concurrent.figure(0), Target::None);
    Ok(())
}

fn hardware() -> Result<String> {
    let field = |file: &str, name: &str| {
        let text = std::fs::read_to_string(file).unwrap_or_default();
        let value = text.lines().find_map(|line| Some(line.strip_prefix(name)?.split_once(':')?.1.trim().to_owned()));
        value.unwrap_or_default()
    };
    let gigabytes = field("/proc/meminfo", "MemTotal").trim_end_matches(" kB").parse::<f64>()? / f64::from(1 << 20);
    let processor = field("/proc/cpuinfo", "model name");
    let cores = std::thread::available_parallelism()?;
    Ok(format!("{processor}, {}, {cores} cores, {gigabytes:.0} GiB", std::env::consts::ARCH))
}
