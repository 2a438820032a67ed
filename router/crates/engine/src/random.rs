//! Ids that cannot be guessed.

/// Returns 128 random bits as 32 hex digits.
pub fn id() -> String {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).expect("the system has random numbers");
    format!("{:032x}", u128::from_le_bytes(bytes))
}
