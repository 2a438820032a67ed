//! Writes each target's first inputs into a folder of its name, under the folder that is given.

use std::path::PathBuf;

fn main() -> std::io::Result<()> {
    let root = PathBuf::from(std::env::args_os().nth(1).ok_or(std::io::Error::other("name a folder"))?);
    for target in tool_guardian_fuzz::targets() {
        let folder = root.join(target.name);
        std::fs::create_dir_all(&folder)?;
        for (number, seed) in target.seeds.iter().enumerate() {
            std::fs::write(folder.join(format!("seed-{number}")), seed)?;
        }
    }
    Ok(())
}
