//! Reads the id under which a router has archived the whole of a result that it shortened.

const ID_PREFIX: &str = "sp_";
const ID_LENGTH: usize = ID_PREFIX.len() + 12;

/// Returns the first archive id in a shortened result.
pub fn find_id(result: &str) -> Option<&str> {
    let mut candidates = result.match_indices(ID_PREFIX).filter_map(|(start, _)| result.get(start..start + ID_LENGTH));
    candidates.find(|id| id[ID_PREFIX.len()..].bytes().all(|byte| byte.is_ascii_hexdigit()))
}
