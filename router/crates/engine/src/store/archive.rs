//! The originals of shortened results: `<id>.txt`, the exact text, beside `<id>.json`, which says where it came from.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::files;
use tool_guardian_core::text;

const ID_PREFIX: &str = "sp_";
const ID_DIGITS: usize = 12;
/// A draft this old belongs to no running router.
const STALE_DRAFT: Duration = Duration::from_secs(3600);

#[derive(Clone)]
pub struct Archive {
    pub folder: PathBuf,
    pub keep: usize,
    pub max_bytes: u64,
}

/// `sp_` and twelve hex digits, and so never a path.
#[derive(Clone, PartialEq)]
pub struct SpillId(String);

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Label {
    pub id: String,
    pub tool: String,
    pub rule: String,
    pub chars: usize,
}

pub struct Original<'a> {
    pub id: SpillId,
    pub text: &'a str,
    pub rule: &'static str,
}

pub struct Entry {
    pub id: SpillId,
    pub stored: SystemTime,
    pub bytes: u64,
}

impl SpillId {
    pub fn of_text(text: &str) -> Self {
        Self(format!("{ID_PREFIX}{}", text::digest(text, ID_DIGITS)))
    }

    /// Models copy an id with the punctuation around it, or without its prefix.
    pub fn parse(typed: &str) -> Option<Self> {
        let typed =
            typed.trim().trim_matches(['"', '\'', '`', '[', ']', ',']).trim_end_matches('.').to_ascii_lowercase();
        let digits = typed.strip_prefix(ID_PREFIX).unwrap_or(&typed);
        (digits.len() == ID_DIGITS && digits.bytes().all(|byte| byte.is_ascii_hexdigit()))
            .then(|| Self(format!("{ID_PREFIX}{digits}")))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Archive {
    /// When this succeeds, all of `originals` can be read.
    pub fn store(&self, originals: &[Original], tool: &str) -> io::Result<()> {
        if originals.iter().map(|original| original.text.len() as u64).sum::<u64>() > self.max_bytes {
            return Err(io::Error::other("the result is larger than spillMaxBytes"));
        }
        files::create_folder(&self.folder)?;
        let _lock = self.lock();
        for Original { id, text, rule } in originals {
            let label = Label {
                id: id.0.clone(),
                tool: tool.to_owned(),
                rule: (*rule).to_owned(),
                chars: text.chars().count(),
            };
            files::write_atomically(&self.path(id, "txt"), text.as_bytes())?;
            files::write_atomically(&self.path(id, "json"), &serde_json::to_vec(&label)?)?;
            // The file system's own clock is too coarse to order entries that come quickly.
            let _ = File::options()
                .write(true)
                .open(self.path(id, "txt"))
                .and_then(|file| file.set_modified(SystemTime::now()));
        }
        let _ = self.remove_oldest(self.keep, |id| originals.iter().any(|original| original.id == *id));
        Ok(())
    }

    pub fn open(&self, id: &SpillId) -> io::Result<File> {
        File::open(self.path(id, "txt"))
    }

    /// Empty if it is missing or damaged: the text is what matters.
    pub fn label(&self, id: &SpillId) -> Label {
        std::fs::read(self.path(id, "json"))
            .ok()
            .and_then(|bytes| serde_json::from_slice(&bytes).ok())
            .unwrap_or_default()
    }

    /// Newest first. Files that are not entries are left out, and so never pruned.
    pub fn entries(&self) -> io::Result<Vec<Entry>> {
        let entry = |file: std::fs::DirEntry| {
            let name = file.file_name().into_string().ok()?;
            let id = SpillId::parse(name.strip_suffix(".txt")?).filter(|id| name.starts_with(id.as_str()))?;
            let metadata = file.metadata().ok()?;
            Some(Entry { id, stored: metadata.modified().ok()?, bytes: metadata.len() })
        };
        let mut entries: Vec<_> = match std::fs::read_dir(&self.folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            files => files?.flatten().filter_map(entry).collect(),
        };
        entries.sort_by(|a, b| b.stored.cmp(&a.stored).then_with(|| a.id.0.cmp(&b.id.0)));
        Ok(entries)
    }

    /// Keeps the newest `keep` within the byte cap, and returns those that it removed.
    pub fn prune(&self, keep: usize) -> io::Result<Vec<Entry>> {
        let _lock = self.lock();
        files::remove_drafts(&self.folder, STALE_DRAFT);
        self.remove_oldest(keep, |_| false)
    }

    fn remove_oldest(&self, keep: usize, is_needed: impl Fn(&SpillId) -> bool) -> io::Result<Vec<Entry>> {
        let (mut entries, mut count, mut bytes) = (self.entries()?, 0, 0);
        entries.retain(|entry| {
            (count, bytes) = (count + 1, bytes + entry.bytes);
            (count > keep || bytes > self.max_bytes) && !is_needed(&entry.id)
        });
        for entry in &entries {
            std::fs::remove_file(self.path(&entry.id, "txt"))?;
            let _ = std::fs::remove_file(self.path(&entry.id, "json"));
        }
        Ok(entries)
    }

    /// Keeps another router from pruning, as old, an entry that is being stored again. Not every system can lock a
    /// folder; each file is still replaced whole.
    fn lock(&self) -> Option<File> {
        File::open(&self.folder).ok().filter(|folder| folder.lock().is_ok())
    }

    fn path(&self, id: &SpillId, extension: &str) -> PathBuf {
        self.folder.join(&id.0).with_extension(extension)
    }
}
