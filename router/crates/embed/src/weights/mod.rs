//! Reads a safetensors file: the header's length in eight bytes, a JSON header, and then each tensor's numbers.
//!
//! Tensors are read one at a time, so the file is never in memory beside the network that is made from it.

mod number;

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::json::Field;
use crate::{EmbedError, WEIGHTS, folder};
use number::NumberType;

/// BERT-large takes 1.3 GB.
const MAX_FILE_BYTES: u64 = 8 << 30;
/// BERT-large's header takes under 100 kB.
const MAX_HEADER_BYTES: u64 = 16 << 20;
const LENGTH_BYTES: u64 = 8;

pub(crate) struct Weights {
    path: PathBuf,
    file: File,
    header: Value,
    /// The position in the file from which the header's offsets count.
    data_start: u64,
}

/// A table of numbers in the form in which the file stores them. A vector is a table with one row.
pub(crate) struct Tensor {
    number_type: NumberType,
    row_bytes: usize,
    bytes: Vec<u8>,
}

/// Where a tensor lies in the file. Its size has been checked against the file's, so it is safe to allocate for.
pub(crate) struct Location {
    number_type: NumberType,
    start: u64,
    row_bytes: usize,
    rows: usize,
}

impl Weights {
    pub(crate) fn open(folder: &Path) -> Result<Self, EmbedError> {
        let (file, file_length) = folder::open(folder, WEIGHTS, MAX_FILE_BYTES)?;
        let mut weights = Self { path: folder.join(WEIGHTS), file, header: Value::Null, data_start: 0 };
        let Ok(header_length) = weights.read(0, LENGTH_BYTES)?.try_into().map(u64::from_le_bytes) else {
            return Err(damaged("it has no header"));
        };
        if header_length > MAX_HEADER_BYTES || LENGTH_BYTES + header_length > file_length {
            return Err(damaged("it does not start with a safetensors header"));
        }
        let header = String::from_utf8(weights.read(LENGTH_BYTES, header_length)?).map_err(damaged)?;
        weights.header = serde_json::from_str(&header).map_err(damaged)?;
        weights.data_start = LENGTH_BYTES + header_length;
        check_layout(&weights.header, file_length - weights.data_start)?;
        Ok(weights)
    }

    pub(crate) fn contains(&self, name: &str) -> bool {
        self.header.get(name).is_some()
    }

    /// Reads the whole tensor called `name`, which must have this `shape`.
    pub(crate) fn tensor(&mut self, name: &str, shape: &[usize]) -> Result<Tensor, EmbedError> {
        let location = self.locate(name, shape)?;
        self.read_rows(&location, 0..location.rows)
    }

    /// Finds the tensor called `name`, which must have this `shape`. No dimension may be zero.
    pub(crate) fn locate(&self, name: &str, shape: &[usize]) -> Result<Location, EmbedError> {
        let Some(entry) = self.header.get(name) else {
            return Err(damaged(format!("it has no tensor {name}")));
        };
        let entry = Field::new(WEIGHTS, name, entry);
        let stored_shape = counts(entry.get("shape"))?;
        if stored_shape != shape {
            return Err(damaged(format!("{name} has the shape {stored_shape:?}, but config.json implies {shape:?}")));
        }
        let number_type = NumberType::named(entry.get("dtype").text()?)?;
        let (start, end) = byte_range(entry)?;
        let length = shape.iter().try_fold(number_type.size(), |length, &size| length.checked_mul(size));
        if length != Some(end - start) {
            return Err(damaged(format!("the length of {name} does not fit its shape")));
        }
        let row_bytes = shape.last().copied().unwrap_or(1) * number_type.size();
        Ok(Location { number_type, start: self.data_start + start as u64, row_bytes, rows: (end - start) / row_bytes })
    }

    /// Returns some of a tensor's rows as a tensor of their own.
    pub(crate) fn read_rows(&mut self, location: &Location, rows: Range<usize>) -> Result<Tensor, EmbedError> {
        let Location { number_type, start, row_bytes, .. } = *location;
        let length = rows.len() * row_bytes;
        let bytes = self.read(start + (rows.start * row_bytes) as u64, length as u64)?;
        if bytes.len() != length {
            return Err(damaged("it became shorter while it was read"));
        }
        Ok(Tensor { number_type, row_bytes, bytes })
    }

    /// Returns fewer than `length` bytes if the file ends first.
    fn read(&mut self, start: u64, length: u64) -> Result<Vec<u8>, EmbedError> {
        let unreadable = |cause| EmbedError::Unreadable { path: self.path.clone(), cause };
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(length as usize).map_err(|_| EmbedError::TooLarge { file: WEIGHTS })?;
        self.file.seek(SeekFrom::Start(start)).map_err(unreadable)?;
        (&self.file).take(length).read_to_end(&mut bytes).map_err(unreadable)?;
        Ok(bytes)
    }
}

impl Tensor {
    pub(crate) fn rows(&self) -> usize {
        self.bytes.len() / self.row_bytes
    }

    /// Returns the row at `index`, which must be less than `rows()`.
    pub(crate) fn row(&self, index: usize) -> Vec<f32> {
        self.number_type.decode(&self.bytes[index * self.row_bytes..][..self.row_bytes])
    }
}

/// Checks that the tensors fill the data with no gap and no overlap. If they could share bytes, a small file could
/// describe a network of any size.
fn check_layout(header: &Value, data_length: u64) -> Result<(), EmbedError> {
    let entries = header.as_object().ok_or_else(|| damaged("its header is no JSON object"))?;
    let mut ranges = Vec::new();
    for (name, entry) in entries {
        if name != "__metadata__" {
            ranges.push(byte_range(Field::new(WEIGHTS, name, entry))?);
        }
    }
    ranges.sort_unstable();
    let mut filled = 0;
    for (start, end) in ranges {
        if start != filled {
            return Err(damaged("its tensors overlap or leave a gap"));
        }
        filled = end;
    }
    if filled as u64 != data_length {
        return Err(damaged(format!("it has {data_length} bytes of data, but its header lists {filled}")));
    }
    Ok(())
}

fn byte_range(entry: Field) -> Result<(usize, usize), EmbedError> {
    let offsets = entry.get("data_offsets");
    match counts(offsets)?[..] {
        [start, end] if start <= end => Ok((start, end)),
        _ => Err(offsets.is_not("a start and an end")),
    }
}

fn counts(list: Field) -> Result<Vec<usize>, EmbedError> {
    let mut counts = Vec::new();
    for item in list.items()? {
        counts.push(item.count()?);
    }
    Ok(counts)
}

fn damaged(problem: impl std::fmt::Display) -> EmbedError {
    EmbedError::damaged(WEIGHTS, problem)
}
