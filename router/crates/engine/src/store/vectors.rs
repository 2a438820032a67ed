//! One model's vectors, by a digest of the text. The file is the number of dimensions, then each digest and its
//! vector, all little-endian.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sha2::{Digest, Sha256};

use tool_guardian_core::text;

pub type Vector = Arc<[f32]>;
type Key = [u8; 32];

/// Those that another config, or an earlier version of a server, may want again.
const MOST_SPARE: usize = 5_000;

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
        let Some((path, any)) = self.path.as_ref().zip(self.vectors.values().next()) else { return Ok(()) };
        let mut all = read(path).unwrap_or_default();
        all.extend(self.vectors.clone());
        let in_use: HashSet<_> = in_use.iter().map(|text| key(text)).collect();
        let (used, spare): (Vec<_>, Vec<_>) =
            all.iter().filter(|(_, vector)| vector.len() == any.len()).partition(|(key, _)| in_use.contains(*key));
        let mut bytes = (any.len() as u32).to_le_bytes().to_vec();
        for (key, vector) in used.into_iter().chain(spare.into_iter().take(MOST_SPARE)) {
            bytes.extend(key.iter().copied().chain(vector.iter().flat_map(|number| number.to_le_bytes())));
        }
        super::files::write_atomically(path, &bytes)
    }
}

fn key(text: &str) -> Key {
    Sha256::digest(text).into()
}

fn read(path: &Path) -> Option<HashMap<Key, Vector>> {
    let bytes = std::fs::read(path).ok()?;
    let (dimensions, records) = bytes.split_first_chunk()?;
    let record = |record: &[u8]| {
        let (key, numbers) = record.split_first_chunk()?;
        let vector: Vector = numbers.as_chunks().0.iter().map(|number| f32::from_le_bytes(*number)).collect();
        let has_length_one = (vector.iter().map(|number| number * number).sum::<f32>() - 1.0).abs() < 0.01;
        has_length_one.then_some((*key, vector))
    };
    let size = (u32::from_le_bytes(*dimensions) as usize).checked_mul(4)?.checked_add(size_of::<Key>())?;
    Some(records.chunks_exact(size).filter_map(record).collect())
}
