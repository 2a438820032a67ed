//! Lays out a release binary so that an idle router keeps little of it in memory.
//!
//! Linux maps a program in runs of pages, and the serving path is a tenth of the code, spread over all of it. So the
//! functions in `hot-functions.txt` are linked side by side. A stale list costs memory and nothing else.

use std::env::var;
use std::path::Path;
use std::process::Command;

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=hot-functions.txt");
    let is = |name: &str, value: &str| var(name).unwrap_or_default() == value;
    let is_tested_platform = ["TARGET", "HOST"].iter().all(|name| is(name, "x86_64-unknown-linux-gnu"));
    // Another linker may not take a script.
    let has_usual_linker = is("RUSTC_LINKER", "") && is("CARGO_ENCODED_RUSTFLAGS", "");
    if !(is("PROFILE", "release") && is_tested_platform && has_usual_linker) {
        return Ok(());
    }
    let functions = std::fs::read_to_string("hot-functions.txt")?;
    let sections: String = functions
        .lines()
        .map(|name| format!("*(.text.{name}* .text.unlikely.{name}* .text.startup.{name})\n"))
        .collect();
    let script = Path::new(&var("OUT_DIR").unwrap_or_default()).join("hot.ld");
    std::fs::write(&script, format!("SECTIONS {{ .text.hot : {{\n{sections}}} }} INSERT BEFORE .text;\n"))?;
    println!("cargo::rustc-link-arg-bin=tool-guardian=-T{}", script.display());
    if reads_packed_relocations() == Some(true) {
        println!("cargo::rustc-link-arg-bin=tool-guardian=-Wl,-z,pack-relative-relocs");
    }
    Ok(())
}

/// The plain table is nearly a megabyte, all of which is read at the start.
fn reads_packed_relocations() -> Option<bool> {
    let version = Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?.stdout;
    Some(str::from_utf8(&version).ok()?.trim().strip_prefix("glibc 2.")?.parse::<u32>().ok()? >= 36)
}
