//! Keeps the originals of shortened results. `<id>.txt` has the exact text, and `<id>.json` says where it came from.

use std::fs::{DirEntry, File, TryLockError};
use std::io::{self, Read};
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use tool_guardian_core::text;

use super::files;

const ID_PREFIX: &str = "sp_";
const ID_DIGITS: usize = 12;
/// A temporary file this old belongs to no running router.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);
const LONGEST_WAIT_FOR_LOCK: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Archive {
    pub folder: PathBuf,
    pub keep: usize,
    pub max_bytes: u64,
}

/// An id is `sp_` and twelve hex digits, so it is never a path.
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
    bytes: &'a [u8],
    chars: usize,
    rule: &'static str,
    /// This already holds the text, and is removed unless the original is stored.
    pub draft: Option<NamedTempFile>,
}

impl<'a> Original<'a> {
    /// `chars` is the number of characters in `text`.
    pub fn new(text: &'a str, chars: usize, rule: &'static str) -> Self {
        Self::of_bytes(text.as_bytes(), chars, rule)
    }

    /// A command's output is kept exactly, even where it is not UTF-8.
    pub fn of_bytes(bytes: &'a [u8], chars: usize, rule: &'static str) -> Self {
        Self { id: SpillId::of_bytes(bytes), bytes, chars, rule, draft: None }
    }
}

pub struct Entry {
    pub id: SpillId,
    pub stored: SystemTime,
    pub bytes: u64,
}

impl SpillId {
    pub fn of_text(text: &str) -> Self {
        Self::of_bytes(text.as_bytes())
    }

    fn of_bytes(bytes: &[u8]) -> Self {
        Self(format!("{ID_PREFIX}{}", text::digest_of_bytes(bytes, ID_DIGITS)))
    }

    /// Models copy an id with the punctuation around it, or without its prefix.
    pub fn parse(typed: &str) -> Option<Self> {
        let typed =
            typed.trim().trim_matches(['"', '\'', '`', '[', ']', ',']).trim_end_matches('.').to_ascii_lowercase();
        let digits = typed.strip_prefix(ID_PREFIX).unwrap_or(&typed);
        if digits.len() != ID_DIGITS || !digits.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return None;
        }
        Some(Self(format!("{ID_PREFIX}{digits}")))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// Reads the whole of an original that has been opened. It blocks.
pub fn read_text(mut original: File) -> io::Result<String> {
    let mut bytes = Vec::new();
    original.read_to_end(&mut bytes).map(|_| text::of_bytes(bytes))
}

impl Entry {
    fn of_file(file: &DirEntry) -> Option<Self> {
        let name = file.file_name().into_string().ok()?;
        let id = SpillId::parse(name.strip_suffix(".txt")?)?;
        // `parse` also accepts spellings that no entry's file has.
        if !name.starts_with(id.as_str()) {
            return None;
        }
        let metadata = file.metadata().ok()?;
        Some(Self { id, stored: metadata.modified().ok()?, bytes: metadata.len() })
    }
}

impl Archive {
    /// Does the slow part of storing a text, before its id is known. If writing fails, [`Self::store`] says why.
    pub fn draft(&self, text: &str) -> Option<NamedTempFile> {
        let fits = text.len() as u64 <= self.max_bytes;
        fits.then(|| files::draft_beside(&self.folder.join("new"), text.as_bytes()).ok())?
    }

    /// When this succeeds, all of `originals` can be read.
    pub fn store(&self, originals: Vec<Original>, tool: &str) -> io::Result<()> {
        if originals.iter().map(|original| original.bytes.len() as u64).sum::<u64>() > self.max_bytes {
            return Err(io::Error::other("the result is larger than spillMaxBytes"));
        }
        files::create_folder(&self.folder)?;
        let _lock = self.lock();
        self.redate_future_entries();
        let ids: Vec<_> = originals.iter().map(|original| original.id.clone()).collect();
        for Original { ref id, bytes, chars, rule, draft } in originals {
            let label = Label { id: id.0.clone(), tool: tool.to_owned(), rule: rule.to_owned(), chars };
            let (text_path, label_path) = (self.path(id, "txt"), self.path(id, "json"));
            let written = match draft {
                Some(draft) => files::put_in_place(draft, &text_path),
                None => files::write_atomically(&text_path, bytes),
            };
            // Windows may refuse to replace a file that another router has open. The entry is then stored already.
            if written.is_err() && !std::fs::read(&text_path).is_ok_and(|stored| stored == bytes) {
                return written;
            }
            let labelled = files::write_atomically(&label_path, &serde_json::to_vec(&label)?);
            if labelled.is_err() && !label_path.is_file() {
                return labelled;
            }
            // The file system's own clock is too coarse to order entries that come quickly.
            self.set_time(id, SystemTime::now());
        }
        // The originals are stored, so a failure to prune is no failure of this call.
        let _ = self.remove_oldest(self.keep, |id| ids.contains(id));
        Ok(())
    }

    pub fn open(&self, id: &SpillId) -> io::Result<File> {
        File::open(self.path(id, "txt"))
    }

    /// Does what [`Self::open`] does, and counts the entry as new, so that it is not pruned while a model pages it.
    pub fn open_for_use(&self, id: &SpillId) -> io::Result<File> {
        let original = self.open(id)?;
        self.set_time(id, SystemTime::now());
        Ok(original)
    }

    /// Returns an empty label if it is missing or damaged, because the text is what matters.
    pub fn label(&self, id: &SpillId) -> Label {
        let bytes = std::fs::read(self.path(id, "json")).unwrap_or_default();
        serde_json::from_slice(&bytes).unwrap_or_default()
    }

    /// Returns the entries, newest first. Other files are left out, and so are never pruned.
    pub fn entries(&self) -> io::Result<Vec<Entry>> {
        let mut entries: Vec<_> = match std::fs::read_dir(&self.folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            files => files?.flatten().filter_map(|file| Entry::of_file(&file)).collect(),
        };
        entries.sort_by(|a, b| b.stored.cmp(&a.stored).then_with(|| a.id.0.cmp(&b.id.0)));
        Ok(entries)
    }

    /// Keeps the newest `keep` within the byte cap, and returns those that it removed.
    pub fn prune(&self, keep: usize) -> io::Result<Vec<Entry>> {
        let _lock = self.lock();
        self.remove_oldest(keep, |_| false)
    }

    /// Drafts that a killed router left behind go too.
    fn remove_oldest(&self, keep: usize, is_needed: impl Fn(&SpillId) -> bool) -> io::Result<Vec<Entry>> {
        files::remove_temporary_files(&self.folder, ABANDONED_AFTER);
        let mut removed = Vec::new();
        let mut bytes_so_far = 0;
        for (index, entry) in self.entries()?.into_iter().enumerate() {
            bytes_so_far += entry.bytes;
            let is_over_limit = index >= keep || bytes_so_far > self.max_bytes;
            if is_over_limit && !is_needed(&entry.id) {
                std::fs::remove_file(self.path(&entry.id, "txt"))?;
                let _ = std::fs::remove_file(self.path(&entry.id, "json"));
                removed.push(entry);
            }
        }
        Ok(removed)
    }

    /// After the clock was set back, old entries would pass for newer than any to come. They keep their order.
    fn redate_future_entries(&self) {
        let now = SystemTime::now();
        let entries = self.entries().unwrap_or_default();
        for (entry, rank) in entries.iter().take_while(|entry| entry.stored > now).zip(1..) {
            self.set_time(&entry.id, now - Duration::from_millis(rank));
        }
    }

    fn set_time(&self, id: &SpillId, time: SystemTime) {
        if let Ok(file) = File::options().write(true).open(self.path(id, "txt")) {
            let _ = file.set_modified(time);
        }
    }

    /// Keeps another router from pruning, as old, an entry that is being stored again. Not every system can lock a
    /// folder, and a router that was suspended may hold the lock for ever. Each file is still replaced whole.
    fn lock(&self) -> Option<File> {
        let folder = File::open(&self.folder).ok()?;
        let deadline = Instant::now() + LONGEST_WAIT_FOR_LOCK;
        loop {
            match folder.try_lock() {
                Ok(()) => return Some(folder),
                Err(TryLockError::WouldBlock) if Instant::now() < deadline => {
                    std::thread::sleep(Duration::from_millis(2))
                }
                Err(_) => return None,
            }
        }
    }

    fn path(&self, id: &SpillId, extension: &str) -> PathBuf {
        self.folder.join(&id.0).with_extension(extension)
    }
}
