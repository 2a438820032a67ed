//! Says how closely two common English words are related in meaning, as `hotel` is to `travel`.
//!
//! Nobody chose these relations. `cargo bench --bench word_vectors` derives them from an embedding model.

/// A record is a stem that is padded with zeros, and then the signs of its vector, a bit each.
const STEM_BYTES: usize = 16;
const VECTOR_BYTES: usize = 48;
/// The records are sorted. They are searched where they lie, so they cost neither memory nor time at the start.
static RECORDS: &[u8] = include_bytes!("word_vectors.bin");

#[derive(Clone, Copy)]
pub(super) struct WordVector([u64; VECTOR_BYTES / 8]);

impl WordVector {
    pub(super) fn of(stem: &str) -> Option<Self> {
        let (records, _) = RECORDS.as_chunks::<{ STEM_BYTES + VECTOR_BYTES }>();
        let key = padded(stem)?;
        let record = &records[records.binary_search_by(|record| record[..STEM_BYTES].cmp(&key)).ok()?];
        let (words, _) = record[STEM_BYTES..].as_chunks::<8>();
        Some(Self(std::array::from_fn(|at| u64::from_le_bytes(words[at]))))
    }

    /// This is 1 for the same word, and about 0 for words that have nothing to do with each other.
    #[inline]
    fn similarity(&self, other: &Self) -> f32 {
        let differing: u32 = self.0.iter().zip(&other.0).map(|(a, b)| (a ^ b).count_ones()).sum();
        1.0 - 2.0 * differing as f32 / (8 * VECTOR_BYTES) as f32
    }
}

/// Returns whether a stem is that of one of the ten thousand or so commonest English words.
pub(crate) fn is_english(stem: &str) -> bool {
    WordVector::of(stem).is_some()
}

/// Returns the places of the vectors that are at least this similar, each with its similarity, the nearest first.
#[multiversion::multiversion(targets("x86_64+popcnt"))]
pub(super) fn near(own: &WordVector, others: &[WordVector], least: f32) -> Vec<(usize, f32)> {
    let mut near = Vec::new();
    for (place, other) in others.iter().enumerate() {
        let similarity = own.similarity(other);
        if similarity >= least {
            near.push((place, similarity));
        }
    }
    near.sort_by(|(_, a), (_, b)| b.total_cmp(a));
    near
}

/// Returns a stem's record for the table, or `None` if the stem or the vector does not fit one.
pub fn word_record(stem: &str, vector: &[f32]) -> Option<Vec<u8>> {
    let signs = vector.chunks(8).map(|eight| eight.iter().fold(0, |byte, number| byte << 1 | u8::from(*number > 0.0)));
    Some(padded(stem)?.into_iter().chain(signs).collect()).filter(|_| vector.len() == 8 * VECTOR_BYTES)
}

fn padded(stem: &str) -> Option<[u8; STEM_BYTES]> {
    let mut padded = [0; STEM_BYTES];
    padded.get_mut(..stem.len())?.copy_from_slice(stem.as_bytes());
    Some(padded)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn related_words_are_nearer_than_others() {
        let others = ["file", "travel", "music"].map(|stem| WordVector::of(stem).unwrap());
        let nearest = |stem| near(&WordVector::of(stem).unwrap(), &others, 0.25).first().map(|(place, _)| *place);
        assert_eq!(["trip", "song", "folder", "onion"].map(nearest), [Some(1), Some(2), Some(0), None]);
        assert!(["", "zzzz", "语", "averyveryverylongword"].iter().all(|stem| WordVector::of(stem).is_none()));
    }

    #[test]
    fn the_records_are_whole_and_sorted() {
        let (records, rest) = RECORDS.as_chunks::<{ STEM_BYTES + VECTOR_BYTES }>();
        assert!(rest.is_empty() && records.len() > 9_000 && records.is_sorted());
    }
}
