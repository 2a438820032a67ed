//! Caches one model's vectors by a digest of the text. The file has the number of dimensions, then each digest and
//! its vector, all little-endian.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sha2::{Digest, Sha256};
use tool_guardian_core::text;

use super::files;

pub type Vector = Arc<[f32]>;
type Key = [u8; 32];

/// Some unused vectors are kept, because another config or an earlier version of a server may want them again.
const MAX_UNUSED: usize = 5_000;

pub struct VectorCache {
    path: Option<PathBuf>,
    vectors: HashMap<Key, Vector>,
}

impl VectorCache {
    /// A missing or damaged file is an empty cache.
    pub fn open(folder: Option<&Path>, model: &str) -> Self {
        let path = folder.map(|folder| folder.join(format!("vectors-1-{}.bin", text::digest(model, 24))));
        Self { vectors: path.as_deref().and_then(read).unwrap_or_default(), path }
    }

    pub fn get(&self, text: &str) -> Option<Vector> {
        self.vectors.get(&key(text)).cloned()
    }

    pub fn insert(&mut self, text: &str, vector: Vector) {
        self.vectors.insert(key(text), vector);
    }

    /// What other routers have saved meanwhile is kept.
    pub fn save(&self, in_use: &[String]) -> io::Result<()> {
        let Some(path) = &self.path else { return Ok(()) };
        let Some(dimensions) = self.vectors.values().next().map(|vector| vector.len()) else { return Ok(()) };
        let mut all = read(path).unwrap_or_default();
        all.extend(self.vectors.clone());
        all.retain(|_, vector| vector.len() == dimensions);
        let in_use: HashSet<_> = in_use.iter().map(|text| key(text)).collect();
        let (used, unused): (Vec<_>, Vec<_>) = all.iter().partition(|(key, _)| in_use.contains(*key));

        let mut bytes = (dimensions as u32).to_le_bytes().to_vec();
        for (key, vector) in used.into_iter().chain(unused.into_iter().take(MAX_UNUSED)) {
            bytes.extend_from_slice(key);
            bytes.extend(vector.iter().flat_map(|number| number.to_le_bytes()));
        }
        files::write_atomically(path, &bytes)
    }
}

fn key(text: &str) -> Key {
    Sha256::digest(text).into()
}

fn read(path: &Path) -> Option<HashMap<Key, Vector>> {
    let bytes = std::fs::read(path).ok()?;
    let (dimensions, records) = bytes.split_first_chunk()?;
    let dimensions = u32::from_le_bytes(*dimensions) as usize;
    let record_size = dimensions.checked_mul(size_of::<f32>())?.checked_add(size_of::<Key>())?;
    Some(records.chunks_exact(record_size).filter_map(parse_record).collect())
}

/// Every vector is saved with length one, so a record with any other length is damaged.
fn parse_record(record: &[u8]) -> Option<(Key, Vector)> {
    let (key, numbers) = record.split_first_chunk()?;
    let vector: Vector = numbers.as_chunks().0.iter().map(|number| f32::from_le_bytes(*number)).collect();
    let squared_length: f32 = vector.iter().map(|number| number * number).sum();
    if (squared_length - 1.0).abs() < 0.01 { Some((*key, vector)) } else { None }
}
