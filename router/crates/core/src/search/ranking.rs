//! Combines each tool's scores, and picks the best few tools.

use super::Index;
use super::scoring::WordScores;
use crate::catalogue::Located;
use crate::text;

const QUERY_CHARS: usize = 2_000;
/// The words make up this share of a blended score, and the meaning makes up the rest.
const WORDS_SHARE: f32 = 0.25;
/// A tool's *fit* decides whether it matches at all. It is its similarity, plus this much for each point of BM25F.
const FIT_PER_POINT: f32 = 0.03;

#[derive(Clone, Copy)]
pub struct Query<'a> {
    pub text: &'a str,
    /// Only the tools of the server at this position are searched.
    pub server: Option<usize>,
    pub limit: usize,
}

/// Holds what the embeddings say about one query.
pub struct Meaning {
    /// Lists the cosine similarity of each tool to the query, in the order of the catalogue's tools.
    pub similarities: Vec<f32>,
    /// Unless some tool fits at least this well, only tools that the query names are returned.
    pub least_fit: f32,
}

pub struct Matches {
    /// The best hit comes first.
    pub best: Vec<Hit>,
    /// This many tools match, including those past the limit.
    pub total: usize,
    /// The hits may be chance, because the search had only words to go by and most of them match no tool.
    pub are_doubtful: bool,
}

pub struct Hit {
    pub located: Located,
    pub(crate) number: usize,
    /// Says how plainly the query names the tool, and is 0 if it does not. A higher exactness beats any score.
    pub exactness: u8,
    pub score: f32,
    /// This is the BM25F score alone.
    pub words: f32,
    pub similarity: Option<f32>,
}

/// Ranks compare by exactness first, and then by score.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Rank {
    exactness: u8,
    score: f32,
}

impl Index {
    pub fn search(&self, query: Query, meaning: Option<&Meaning>) -> Matches {
        let text = text::prefix(query.text, QUERY_CHARS);
        let words = self.word_scores(text);
        let exactness = self.exactness(text);
        let is_in_scope = |number: &usize| query.server.is_none_or(|server| server == self.tools[*number].server);
        let in_scope = (0..self.tools.len()).filter(is_in_scope);
        let blend = meaning.map(|meaning| Blend::of(meaning, &words, in_scope.clone()));

        let mut best = Vec::new();
        let mut total = 0;
        for number in in_scope {
            let score = match &blend {
                Some(blend) => blend.score(number),
                None if words.scores[number] > 0.0 => Some(words.scores[number]),
                None => None,
            };
            if score.is_some() || exactness[number] > 0 {
                total += 1;
                let rank = Rank { exactness: exactness[number], score: score.unwrap_or(0.0) };
                keep_if_among_best(&mut best, rank, number, query.limit);
            }
        }

        let hit = |(Rank { exactness, score }, number): (Rank, usize)| Hit {
            located: self.tools[number].clone(),
            number,
            exactness,
            score,
            words: words.scores[number],
            similarity: meaning.map(|meaning| meaning.similarities[number]),
        };
        let best: Vec<_> = best.into_iter().map(hit).collect();
        let is_first_unnamed = best.first().is_some_and(|hit| hit.exactness == 0);
        Matches { best, total, are_doubtful: meaning.is_none() && words.is_mostly_unknown && is_first_unnamed }
    }
}

/// Keeps `best` sorted and no longer than `limit`. Of tools with equal ranks, the one that was added first stays first.
fn keep_if_among_best(best: &mut Vec<(Rank, usize)>, rank: Rank, number: usize, limit: usize) {
    if best.len() < limit || best.last().is_some_and(|(worst, _)| rank > *worst) {
        let position = best.partition_point(|(better, _)| *better >= rank);
        best.insert(position, (rank, number));
        best.truncate(limit);
    }
}

/// Scales the similarities and the word scores of one query to run from 0 to 1, so that they can be added.
struct Blend<'a> {
    meaning: &'a Meaning,
    words: &'a WordScores,
    lowest_similarity: f32,
    highest_similarity: f32,
    highest_word_score: f32,
    does_any_tool_fit: bool,
}

impl<'a> Blend<'a> {
    fn of(meaning: &'a Meaning, words: &'a WordScores, in_scope: impl Iterator<Item = usize>) -> Self {
        let mut blend = Self {
            meaning,
            words,
            lowest_similarity: f32::INFINITY,
            highest_similarity: f32::NEG_INFINITY,
            highest_word_score: f32::EPSILON,
            does_any_tool_fit: false,
        };
        for number in in_scope {
            blend.lowest_similarity = blend.lowest_similarity.min(meaning.similarities[number]);
            blend.highest_similarity = blend.highest_similarity.max(meaning.similarities[number]);
            blend.highest_word_score = blend.highest_word_score.max(words.scores[number]);
            blend.does_any_tool_fit |= blend.fit(number) >= meaning.least_fit;
        }
        blend
    }

    fn fit(&self, number: usize) -> f32 {
        if self.words.has_all_keywords[number] {
            return 1.0;
        }
        self.meaning.similarities[number] + FIT_PER_POINT * self.words.scores[number]
    }

    /// Returns `None` for a tool that does not match.
    fn score(&self, number: usize) -> Option<f32> {
        // If some tool reaches the least fit, the query is on topic, so half of that fit is enough for the others.
        let is_match = self.does_any_tool_fit && self.fit(number) >= self.meaning.least_fit / 2.0;
        let spread = (self.highest_similarity - self.lowest_similarity).max(f32::EPSILON);
        let by_meaning = (self.meaning.similarities[number] - self.lowest_similarity) / spread;
        let by_words = WORDS_SHARE * self.words.scores[number] / self.highest_word_score;
        is_match.then_some((1.0 - WORDS_SHARE) * by_meaning + by_words)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalogue::Catalogue;
    use crate::testing::{catalogue_of_names, recorded};

    fn names(catalogue: &Catalogue, matches: &Matches) -> Vec<String> {
        matches.best.iter().map(|hit| catalogue.full_name(&hit.located)).collect()
    }

    fn first(catalogue: &Catalogue, text: &str) -> Option<String> {
        names(catalogue, &Index::build(catalogue).search(Query { text, server: None, limit: 1 }, None)).pop()
    }

    #[test]
    fn every_recorded_tool_is_first_for_its_own_name() {
        let catalogue = recorded(tool_guardian_fixtures::names());
        let index = Index::build(&catalogue);
        let first = |text: &str| index.search(Query { text, server: None, limit: 1 }, None).best.remove(0).located;
        for located in catalogue.tools() {
            let full_name = catalogue.full_name(&located);
            assert_eq!(first(&located.tool.name).tool.name, located.tool.name);
            assert_eq!(catalogue.full_name(&first(&format!("how to use {full_name}?"))), full_name);
        }
    }

    #[test]
    fn stems_typos_synonyms_parts_cjk_and_hints_match() {
        let tools = ["take_screenshot", "list_files", "delete_directory", "remove_user", "webscraper", "搜索网页"];
        let mut catalogue = catalogue_of_names(&[("a", &tools), ("b", &["run"])]);
        catalogue.servers[1].hints = vec!["Kubernetes".to_owned()];
        for (query, tool) in [
            ("listing a file", "a.list_files"),
            ("screnshot", "a.take_screenshot"),
            ("erase a folder", "a.delete_directory"),
            ("remove it", "a.remove_user"),
            ("scrape", "a.webscraper"),
            ("帮我搜索", "a.搜索网页"),
            ("kubernetes pods", "b.run"),
        ] {
            assert_eq!(first(&catalogue, query).unwrap(), tool);
        }
        assert_eq!([first(&catalogue, "the weather"), first(&catalogue, "a cake")], [None, None]);
        let doubts = |text| Index::build(&catalogue).search(Query { text, server: None, limit: 1 }, None).are_doubtful;
        assert!(doubts("take my dog outside") && !doubts("list my files"));
    }

    #[test]
    fn plain_requests_find_tools_that_are_described_in_other_words() {
        let catalogue = recorded(tool_guardian_fixtures::names());
        let index = Index::build(&catalogue);
        for (text, tool) in [
            ("remember a fact", "memory.create_entities"),
            ("download web page", "fetch.fetch"),
            ("commit history of one file", "github.list_commits"),
            ("show me https://example.com/issues/branch", "fetch.fetch"),
            ("open /srv/browser/click.txt and read it", "filesystem.read_text_file"),
        ] {
            let hits = names(&catalogue, &index.search(Query { text, server: None, limit: 5 }, None));
            assert!(hits.iter().any(|hit| hit == tool), "{text}: {hits:?}");
        }
        let seven = recorded(tool_guardian_fixtures::SEVEN);
        assert_eq!(first(&seven, "make a new folder").unwrap(), "filesystem.create_directory");
    }

    #[test]
    fn a_server_filters_before_the_limit() {
        let catalogue = catalogue_of_names(&[("a", &["read", "read_x"]), ("b", &["read_y_z"])]);
        let matches = Index::build(&catalogue).search(Query { text: "read", server: Some(1), limit: 1 }, None);
        assert_eq!((matches.total, names(&catalogue, &matches)), (1, vec!["b.read_y_z".to_owned()]));
    }

    #[test]
    fn meaning_beats_words_but_not_an_exact_name_and_unrelated_tools_are_left_out() {
        let catalogue = catalogue_of_names(&[("a", &["show_time", "git_diff", "echo"])]);
        let search = |text: &str, similarities: [f32; 3]| {
            let meaning = Meaning { similarities: similarities.into(), least_fit: 0.24 };
            names(&catalogue, &Index::build(&catalogue).search(Query { text, server: None, limit: 5 }, Some(&meaning)))
        };
        assert_eq!(search("show what changed", [0.2, 0.5, 0.0]), ["a.git_diff", "a.show_time"]);
        assert_eq!(search("echo", [0.2, 0.9, 0.0])[0], "a.echo");
        assert_eq!(search("diff", [0.0; 3]), ["a.git_diff"]);
        assert_eq!(search("show me a pizza", [0.15, 0.1, 0.1]), [""; 0]);
    }
}
