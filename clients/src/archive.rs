//! Reads the id under which a router has archived the whole of a result that it shortened.

const ID_PREFIX: &str = "sp_";
const ID_LENGTH: usize = ID_PREFIX.len() + 12;

/// Returns the first archive id in a shortened result.
pub(crate) fn find_id(result: &str) -> Option<&str> {
    let start = result.find(ID_PREFIX)?;
    result.get(start..start + ID_LENGTH)
}
