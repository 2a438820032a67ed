//! Finds the data in a request: addresses, paths, names of files and quoted text.
//!
//! The words inside data say little about the tool that is needed. The kind of data says more: `/srv/music/a.txt` asks
//! for a tool that works on files, and not for one that plays music.

use std::ops::Range;

#[rustfmt::skip]
const FILE_ENDINGS: [&str; 44] = [
    "txt", "md", "pdf", "csv", "tsv", "json", "jsonl", "yaml", "yml", "toml", "ini", "conf", "xml", "html", "css", "log",
    "doc", "docx", "xls", "xlsx", "ppt", "pptx", "png", "jpg", "jpeg", "gif", "svg", "mp3", "mp4", "wav", "zip", "gz",
    "py", "js", "ts", "tsx", "rs", "go", "java", "c", "cpp", "h", "sh", "sql",
];
const QUOTATION_MARKS: [(char, char); 4] = [('"', '"'), ('\'', '\''), ('“', '”'), ('‘', '’')];

pub(crate) struct Literal<'a> {
    pub(crate) span: Range<usize>,
    /// These words name the kind of data, and stand for it in a search.
    pub(super) kind: Vec<&'a str>,
}

/// Returns the literals in the order of the text.
pub(crate) fn find(text: &str) -> Vec<Literal<'_>> {
    let mut literals = Vec::new();
    let mut at = 0;
    while let Some(skipped) = text[at..].find(|c: char| !c.is_whitespace()) {
        let start = at + skipped;
        let rest = &text[start..];
        // Some clients put the whole request between quotation marks.
        let quoted = quotation(rest).filter(|quoted| quoted.len() < text.trim().len());
        let word = || rest.split(char::is_whitespace).next().unwrap_or(rest);
        let found = quoted.unwrap_or_else(word);
        let bare = found.trim_end_matches(|c: char| ".,;:!?)`\"'”’".contains(c));
        let kind = kind_of(bare.trim_start_matches(|c: char| "(`\"'“‘".contains(c)));
        if quoted.is_some() || !kind.is_empty() {
            literals.push(Literal { span: start..start + quoted.unwrap_or(bare).len(), kind });
        }
        at = start + found.len();
    }
    literals
}

/// Returns the quotation with which `text` begins. A mark inside a word is an apostrophe.
fn quotation(text: &str) -> Option<&str> {
    let (opening, closing) = QUOTATION_MARKS.into_iter().find(|(opening, _)| text.starts_with(*opening))?;
    let mut ends = text.match_indices(closing).map(|(at, mark)| at + mark.len());
    let end = ends.find(|end| *end > opening.len_utf8() && !text[*end..].starts_with(char::is_alphanumeric))?;
    Some(&text[..end])
}

fn kind_of(word: &str) -> Vec<&str> {
    if word.starts_with("http://") || word.starts_with("https://") || word.starts_with("www.") {
        return vec!["url"];
    }
    let is_ending = |ending: &&str| FILE_ENDINGS.iter().any(|known| known.eq_ignore_ascii_case(ending));
    if let Some(ending) = word.rsplit_once('.').map(|(_, ending)| ending).filter(is_ending) {
        return vec!["file", ending];
    }
    let is_path = ["/", "~/", "./", "../"].iter().any(|start| word.starts_with(start)) || word.get(1..3) == Some(":\\");
    if is_path && word.len() > 1 { vec!["path"] } else { Vec::new() }
}

#[cfg(test)]
mod tests {
    fn found(text: &str) -> Vec<String> {
        let shown = |literal: super::Literal| format!("{} = {}", &text[literal.span], literal.kind.join(" "));
        super::find(text).into_iter().map(shown).collect()
    }

    #[test]
    fn addresses_paths_and_quotations_are_data() {
        assert_eq!(
            found(r"Save https://a.test/b.pdf, as 'my notes.md' in C:\Docs. Don't say “it's done” to ~/x."),
            [
                "https://a.test/b.pdf = url",
                "'my notes.md' = file md",
                r"C:\Docs = path",
                "“it's done” = ",
                "~/x = path"
            ]
        );
    }

    #[test]
    fn a_tools_name_and_a_wholly_quoted_request_are_not() {
        assert_eq!(found("use github.get_issue or git/log / the user's list"), [""; 0]);
        assert_eq!(found(r#""Push two files""#), [""; 0]);
    }
}
