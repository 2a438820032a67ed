//! Fills in each `{"$result": …}` of a call's arguments from the archive, so that repair and policy judge what is sent.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use tool_guardian_core::arguments::references::{self, Reference, Unusable};
use tool_guardian_core::catalogue::Tool;
use tool_guardian_core::json::{Json, JsonBuf};
use tool_guardian_core::limits;

use crate::select::{self, SelectError};
use crate::store::archive::{Archive, SpillId, read_text};
use crate::tasks;

/// Each may start a process for its filter.
const MOST_REFERENCES: usize = 256;
const MOST_BYTES: usize = 64 * 1024 * 1024;

/// Each text follows the words "a $result in the args".
#[derive(Debug, thiserror::Error)]
pub enum PassingError {
    #[error(transparent)]
    Unusable(#[from] Unusable),
    #[error("has no id: one is sp_ and 12 hex digits, from the notice of a shortened result.")]
    NoId,
    #[error("names {0}, which is not in the archive: it has been pruned, or never was there.")]
    NotArchived(String),
    #[error("cannot be read from the archive: {0}.")]
    Unreadable(#[from] io::Error),
    #[error("has a select that gave nothing: {0}")]
    Select(#[from] SelectError),
    #[error("stands where data is wanted, but {0}")]
    NoData(SelectError),
    #[error("gives a value that is not JSON.")]
    NoJson,
    #[error("stands for all the args, so it must give an object.")]
    NoObject,
    #[error("is one too many: a call may have {MOST_REFERENCES}.")]
    TooMany,
    #[error("would take them past the limit of 64 MiB, or of 128 levels.")]
    TooLarge,
}

/// What was filled into one call.
#[derive(Default)]
pub struct Passed {
    pub sizes: Vec<Size>,
    /// Whether an argument was a text that reads like `{"$result": …}`, and was sent as it is.
    pub has_reference_as_text: bool,
}

pub enum Size {
    Text { chars: usize, lines: usize },
    Items(usize),
    Other { chars: usize },
}

impl Size {
    fn of(value: Json) -> Self {
        match (value.string(), value.items()) {
            (Some(text), _) => Self::Text { chars: text.chars().count(), lines: text.lines().count() },
            (_, Some(items)) => Self::Items(items.count()),
            _ => Self::Other { chars: value.as_str().chars().count() },
        }
    }
}

/// What is filled in is not searched again, so a stored result cannot pull in another.
pub(super) async fn fill(
    arguments: JsonBuf,
    tool: Arc<Tool>,
    archive: &Archive,
) -> Result<(JsonBuf, Passed), PassingError> {
    let (found, arguments) = tasks::blocking(move || (references::find(arguments.as_json(), &tool), arguments)).await;
    let found = found?;
    if found.references.len() > MOST_REFERENCES {
        return Err(PassingError::TooMany);
    }
    let (mut values, mut bytes) = (Vec::new(), 0);
    for reference in found.references {
        let value = value_of(&reference, archive).await?;
        bytes += value.byte_len();
        if bytes > MOST_BYTES {
            return Err(PassingError::TooLarge);
        }
        values.push((reference, value));
    }
    tasks::sized(bytes + arguments.byte_len(), move || {
        let sizes = values.iter().map(|(_, value)| Size::of(value.as_json())).collect();
        match references::filled(arguments.as_json(), values) {
            filled if !filled.as_json().is_object() => Err(PassingError::NoObject),
            filled if filled.as_json().is_deeper_than(limits::ARGUMENT_DEPTH) => Err(PassingError::TooLarge),
            filled => Ok((filled, Passed { sizes, has_reference_as_text: found.has_one_as_text })),
        }
    })
    .await
}

async fn value_of(reference: &Reference, archive: &Archive) -> Result<JsonBuf, PassingError> {
    let id = SpillId::parse(&reference.id).ok_or(PassingError::NoId)?;
    let open = || {
        archive.open_for_use(&id).map_err(|error| match error.kind() {
            ErrorKind::NotFound => PassingError::NotArchived(id.as_str().to_owned()),
            _ => error.into(),
        })
    };
    let wanted = reference.wanted;
    let outputs = match &reference.select {
        Some(filter) => select::run_for_json(filter, open()?).await?,
        None => {
            let original = open()?;
            if original.metadata()?.len() > MOST_BYTES as u64 {
                return Err(PassingError::TooLarge);
            }
            let read = move || read_text(original).map(|text| wanted.value_of_original(&text));
            if let Some(value) = tasks::blocking(read).await? {
                return Ok(value);
            }
            // A filter gets CSV and other rows as JSON.
            select::run_for_json(".", open()?).await.map_err(PassingError::NoData)?
        }
    };
    tasks::sized(outputs.len(), move || {
        let outputs: Vec<_> = outputs.lines().map(Json::parse).collect::<Option<_>>().ok_or(PassingError::NoJson)?;
        Ok(wanted.value_of_outputs(&outputs)?)
    })
    .await
}
