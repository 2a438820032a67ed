//! From each tool's scores to the best few.

use super::Index;
use super::index::WordScores;
use crate::catalogue::Located;
use crate::text;

const QUERY_CHARS: usize = 2_000;
/// Of a blended score, in which both parts run from 0 to 1.
const WORDS_SHARE: f32 = 0.25;
/// What a point of BM25F adds to a similarity, in deciding whether a tool fits at all.
const FIT_PER_POINT: f32 = 0.03;

#[derive(Clone, Copy)]
pub(crate) struct Query<'a> {
    pub(crate) text: &'a str,
    pub(crate) server: Option<usize>,
    pub(crate) limit: usize,
}

pub(crate) struct Meaning {
    /// Cosines, in the order of the catalogue's tools.
    pub(crate) similarities: Vec<f32>,
    pub(crate) least_fit: f32,
}

pub(crate) struct Matches {
    /// Best first.
    pub(crate) best: Vec<Hit>,
    pub(crate) total: usize,
    /// Words alone cannot tell a stranger from a tool that the query puts differently.
    pub(crate) are_doubtful: bool,
}

pub(crate) struct Hit {
    pub(crate) located: Located,
    pub(super) number: usize,
    /// How plainly the query names the tool; 0 if it does not. This beats any score.
    pub(crate) exactness: u8,
    pub(crate) score: f32,
    pub(crate) words: f32,
    pub(crate) similarity: Option<f32>,
}

impl Index {
    pub(crate) fn search(&self, query: Query, meaning: Option<&Meaning>) -> Matches {
        let text = text::prefix(query.text, QUERY_CHARS);
        let (WordScores { scores: words, has_all, is_mostly_unknown }, exactness) =
            (self.word_scores(text), self.exactness(text));
        let in_scope =
            || (0..words.len()).filter(|number| query.server.is_none_or(|server| server == self.tools[*number].server));
        let blend = meaning.map(|meaning| Blend::of(meaning, &words, &has_all, in_scope()));

        let (mut best, mut total) = (Vec::<(u8, f32, usize)>::new(), 0);
        for number in in_scope() {
            let score =
                blend.as_ref().map_or((words[number] > 0.0).then_some(words[number]), |blend| blend.score(number));
            if score.is_none() && exactness[number] == 0 {
                continue;
            }
            total += 1;
            let rank = (exactness[number], score.unwrap_or(0.0));
            if best.len() < query.limit || best.last().is_some_and(|worst| rank > (worst.0, worst.1)) {
                // Ties keep the catalogue's order.
                best.insert(best.partition_point(|better| (better.0, better.1) >= rank), (rank.0, rank.1, number));
                best.truncate(query.limit);
            }
        }
        let hit = |(exactness, score, number): (u8, f32, usize)| {
            let similarity = meaning.map(|meaning| meaning.similarities[number]);
            Hit { located: self.tools[number].clone(), number, exactness, score, words: words[number], similarity }
        };
        let are_doubtful =
            meaning.is_none() && is_mostly_unknown && best.first().is_some_and(|(exactness, ..)| *exactness == 0);
        Matches { best: best.into_iter().map(hit).collect(), total, are_doubtful }
    }
}

struct Blend<'a> {
    similarities: &'a [f32],
    words: &'a [f32],
    has_all_words: &'a [bool],
    similarity_range: (f32, f32),
    most_words: f32,
    least_fit: f32,
}

impl<'a> Blend<'a> {
    fn of(
        meaning: &'a Meaning,
        words: &'a [f32],
        has_all_words: &'a [bool],
        in_scope: impl Iterator<Item = usize>,
    ) -> Self {
        let similarities = &meaning.similarities;
        let mut blend = Self {
            similarities,
            words,
            has_all_words,
            similarity_range: (0.0, f32::EPSILON),
            most_words: f32::EPSILON,
            least_fit: f32::INFINITY,
        };
        let (mut lowest, mut highest) = (f32::INFINITY, f32::NEG_INFINITY);
        for number in in_scope {
            (lowest, highest) = (lowest.min(similarities[number]), highest.max(similarities[number]));
            blend.most_words = blend.most_words.max(words[number]);
            // Once one tool fits, those that come near it are worth showing too.
            if blend.fit(number) >= meaning.least_fit {
                blend.least_fit = meaning.least_fit / 2.0;
            }
        }
        Self { similarity_range: (lowest, (highest - lowest).max(f32::EPSILON)), ..blend }
    }

    fn fit(&self, number: usize) -> f32 {
        if self.has_all_words[number] { 1.0 } else { self.similarities[number] + FIT_PER_POINT * self.words[number] }
    }

    fn score(&self, number: usize) -> Option<f32> {
        let (lowest, spread) = self.similarity_range;
        let by_meaning = (self.similarities[number] - lowest) / spread;
        let score = (1.0 - WORDS_SHARE) * by_meaning + WORDS_SHARE * self.words[number] / self.most_words;
        (self.fit(number) >= self.least_fit).then_some(score)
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
    fn a_server_filters_before_the_limit() {
        let catalogue = catalogue_of_names(&[("a", &["read", "read_x"]), ("b", &["read_y_z"])]);
        let matches = Index::build(&catalogue).search(Query { text: "read", server: Some(1), limit: 1 }, None);
        assert_eq!((matches.total, names(&catalogue, &matches)), (1, vec!["b.read_y_z".to_owned()]));
    }

    #[test]
    fn meaning_beats_words_but_not_an_exact_name_and_strangers_are_left_out() {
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
