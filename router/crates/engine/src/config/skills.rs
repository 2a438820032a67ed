//! The `SKILL.md` files in the folders that the user lists.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Environment, Note, syntax};
use crate::store::files::children;
use tool_guardian_core::text;

const LARGEST: u64 = 1 << 20;

pub struct Skill {
    pub name: String,
    pub description: String,
    path: PathBuf,
    /// The listed folder, with its links resolved. The file must lie inside it.
    root: PathBuf,
}

/// Of two skills with one name, the first stays.
pub(super) fn find(environment: &Environment, notes: &mut Vec<Note>) -> Vec<Skill> {
    let mut skills: Vec<Skill> = Vec::new();
    let listed = environment.filled("TOOL_GUARDIAN_SKILLS").map(std::env::split_paths).into_iter().flatten();
    for folder in listed.filter(|folder| !folder.as_os_str().is_empty()).map(|folder| environment.absolute(folder)) {
        let Ok(root) = folder.canonicalize() else {
            let problem = format!("TOOL_GUARDIAN_SKILLS names {}, which does not exist", folder.display());
            notes.push(Note::warning_with_fix(problem, "correct the variable"));
            continue;
        };
        for path in skill_files(&root) {
            match Skill::open(&path, &root) {
                Ok(skill) if skills.iter().all(|known| known.name != skill.name) => skills.push(skill),
                Ok(skill) => notes.push(Note::Info(format!(
                    "skipped {}: another skill is called {}",
                    path.display(),
                    skill.name
                ))),
                Err(error) => notes.push(Note::Info(format!("skipped {}: {error}", path.display()))),
            }
        }
    }
    skills.sort_by(|a, b| a.name.cmp(&b.name));
    skills
}

/// A skill's folder stands one or two levels below `root`.
fn skill_files(root: &Path) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for child in children(root) {
        let grandchildren = children(&child);
        folders.push(child);
        folders.extend(grandchildren.into_iter().rev());
    }
    folders.into_iter().map(|folder| folder.join("SKILL.md")).filter(|path| path.is_file()).collect()
}

impl Skill {
    fn open(path: &Path, root: &Path) -> io::Result<Self> {
        let mut skill =
            Self { name: String::new(), description: String::new(), path: path.to_owned(), root: root.to_owned() };
        let text = skill.read()?.replace("\r\n", "\n");
        let front = text
            .trim_start()
            .strip_prefix("---")
            .and_then(|rest| rest.split_once("\n---"))
            .map_or("", |(front, _)| front);
        let parsed = syntax::yaml(front).unwrap_or_default();
        // Descriptions often hold a colon, which is no valid YAML.
        let plain = |key: &str| front.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':'));
        let field = |key: &str| {
            parsed
                .get(key)
                .and_then(Value::as_str)
                .or_else(|| plain(key))
                .map(text::one_line)
                .filter(|text| !text.is_empty())
        };
        let folder = path.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy();
        skill.name = field("name").unwrap_or_else(|| text::one_line(&folder));
        skill.description = field("description").unwrap_or_default();
        Ok(skill)
    }

    /// Links are judged on each read, since one may have been changed.
    pub fn read(&self) -> io::Result<String> {
        let real = self.path.canonicalize()?;
        if !real.starts_with(&self.root) {
            return Err(io::Error::other("it is a link that leaves its folder"));
        }
        let mut bytes = Vec::new();
        std::fs::File::open(real)?.take(LARGEST + 1).read_to_end(&mut bytes)?;
        if bytes.len() as u64 > LARGEST {
            return Err(io::Error::other("it is over the limit of 1 MiB"));
        }
        Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
    }
}
