//! Looks up the words that are related to a word in meaning, as `hotel` is to `travel`.
//!
//! Nobody chose these words. `cargo bench --bench related_words` derives the table from an embedding model.

/// The lines are sorted. Each has a stem, its close relatives and its loose ones: `stem:close close|loose loose`.
const TABLE: &str = include_str!("related_words.txt");

/// Both lists hold stems with spaces between them, the nearest first.
#[derive(Default)]
pub(super) struct Relatives {
    pub(super) close: &'static str,
    pub(super) loose: &'static str,
}

/// The table is searched where it lies, so that it costs neither memory nor time at the start.
pub(super) fn of(stem: &str) -> Relatives {
    let mut lines = TABLE;
    while !lines.is_empty() {
        let start = lines[..lines.len() / 2].rfind('\n').map_or(0, |end| end + 1);
        let Some((line, after)) = lines[start..].split_once('\n') else { break };
        let Some((own, relatives)) = line.split_once(':') else { break };
        if own == stem {
            let (close, loose) = relatives.split_once('|').unwrap_or_default();
            return Relatives { close, loose };
        }
        lines = if stem < own { &lines[..start] } else { after };
    }
    Relatives::default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_is_found_by_its_stem() {
        assert!(TABLE.is_ascii() && TABLE.lines().count() > 5_000);
        for line in TABLE.lines() {
            let (stem, _) = line.split_once(':').unwrap();
            let Relatives { close, loose } = of(stem);
            assert_eq!(format!("{stem}:{close}|{loose}"), line);
        }
        assert!(["", "zzzz", "语"].iter().all(|stem| of(stem).loose.is_empty()));
    }
}
