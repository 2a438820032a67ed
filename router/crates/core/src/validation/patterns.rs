//! Compiles and keeps the regular expressions of one schema. Matching takes linear time, so it can be paid for ahead.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use regex::bytes::{Regex, RegexBuilder};

use crate::budget::{Budget, PastBound};

const LONGEST_PATTERN: usize = 4_096;
const MOST_KEPT: usize = 64;
/// These limits on the size of a compiled pattern are tried in turn. A match costs more, the larger it is.
const SIZES: [usize; 3] = [4 << 10, 32 << 10, 512 << 10];
/// This is more than a small budget, so no pattern is compiled on the serving thread.
const STEPS_TO_COMPILE: usize = 50_000;
const MOST_STEPS_TO_MATCH: usize = 400_000;

/// A pattern's text, and whether it is for ASCII text.
type Key = (String, bool);

#[derive(Debug, Default)]
pub(crate) struct Patterns(Mutex<HashMap<Key, Option<Arc<Compiled>>>>);

#[derive(Debug)]
struct Compiled {
    regex: Regex,
    size: usize,
}

impl Patterns {
    /// Returns `None` if the pattern cannot be applied: it has look-around, back-references or flags, or would cost too much.
    pub(super) fn matches(&self, pattern: &str, text: &str, budget: &Budget) -> Result<Option<bool>, PastBound> {
        if !is_applicable(pattern) {
            return Ok(None);
        }
        budget.spend_on_bytes(pattern.len() + text.len())?;
        let Some(compiled) = self.compiled(pattern, text.is_ascii(), budget)? else { return Ok(None) };
        let steps = 4 + text.len().saturating_mul(compiled.size / SIZES[0]);
        if steps > MOST_STEPS_TO_MATCH {
            return Ok(None);
        }
        budget.spend(steps)?;
        Ok(Some(compiled.regex.is_match(text.as_bytes())))
    }

    fn compiled(&self, pattern: &str, is_ascii: bool, budget: &Budget) -> Result<Option<Arc<Compiled>>, PastBound> {
        let kept = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (pattern.to_owned(), is_ascii);
        if let Some(known) = kept().get(&key) {
            return Ok(known.clone());
        }
        budget.spend(STEPS_TO_COMPILE)?;
        // `\w` for all of Unicode is thousands of times larger than for ASCII, and means the same on ASCII text.
        let compiled = is_ascii.then(|| compile(pattern, false)).flatten().or_else(|| compile(pattern, true));
        let mut kept = kept();
        if kept.len() >= MOST_KEPT {
            kept.clear();
        }
        Ok(kept.entry(key).or_insert(compiled.map(Arc::new)).clone())
    }
}

/// JSON Schema's patterns have no inline flags. With `(?i)`, a short pattern can take seconds to compile.
pub(crate) fn is_applicable(pattern: &str) -> bool {
    pattern.len() <= LONGEST_PATTERN && pattern.split("(?").skip(1).all(|group| group.starts_with([':', '<', 'P']))
}

fn compile(pattern: &str, is_unicode: bool) -> Option<Compiled> {
    for size in SIZES {
        match RegexBuilder::new(pattern).unicode(is_unicode).size_limit(size).dfa_size_limit(SIZES[1]).build() {
            Ok(regex) => return Some(Compiled { regex, size }),
            Err(regex::Error::CompiledTooBig(_)) => {}
            Err(_) => break,
        }
    }
    None
}
