//! The inverted index. Each posting holds its finished BM25F weight, so a query only adds numbers up.

use std::collections::HashMap;

use rust_stemmers::{Algorithm, Stemmer};

use super::words;
use crate::catalogue::names::normalise;
use crate::catalogue::{Catalogue, Located};
use crate::json::Object;
use crate::text;

/// Tool name, server name, description, argument names, and the server's configured description and hints.
const FIELD_WEIGHTS: [f32; FIELDS] = [3.0, 1.5, 1.0, 0.5, 1.5];
const FIELDS: usize = 5;
const K1: f32 = 1.2;
const B: f32 = 0.75;
/// Above any BM25F score.
const EXACT_NAME_BONUS: f32 = 10_000.0;
const QUERY_CHARS: usize = 2_000;

pub(crate) struct Index {
    tools: Vec<Located>,
    vocabulary: Vocabulary,
    /// For each term: the tool's number, and what the term adds to its score.
    postings: Vec<Vec<(u32, f32)>>,
    /// Normalised `tool` and `server.tool` names.
    names: HashMap<String, Vec<u32>>,
}

pub(crate) struct Matches {
    /// Best first.
    pub(crate) best: Vec<Located>,
    pub(crate) total: usize,
}

#[derive(Default)]
struct Vocabulary {
    /// Words as they were written: typos are corrected against these, and each is stemmed only once.
    words: HashMap<String, usize>,
    stems: HashMap<String, usize>,
}

impl Index {
    pub(crate) fn build(catalogue: &Catalogue) -> Self {
        let tools: Vec<_> = catalogue.tools().collect();
        let mut vocabulary = Vocabulary::default();
        let mut names: HashMap<String, Vec<u32>> = HashMap::new();
        let mut counts: Vec<Vec<(u32, [u8; FIELDS])>> = Vec::new();
        let mut lengths = vec![[0f32; FIELDS]; tools.len()];
        for (number, located) in (0u32..).zip(&tools) {
            for (field, text) in fields(catalogue, located).iter().enumerate() {
                words::for_each(text, |word| {
                    let term = vocabulary.add(word);
                    counts.resize_with(vocabulary.stems.len(), Vec::new);
                    if counts[term].last().is_none_or(|(last, _)| *last != number) {
                        counts[term].push((number, [0; FIELDS]));
                    }
                    if let Some((_, count)) = counts[term].last_mut() {
                        count[field] = count[field].saturating_add(1);
                    }
                    lengths[number as usize][field] += 1.0;
                });
            }
            for name in [&located.tool.name, &catalogue.full_name(located)] {
                names.entry(normalise(name)).or_default().push(number);
            }
        }
        Self { postings: weigh(counts, &lengths), tools, vocabulary, names }
    }

    pub(crate) fn search(&self, query: &str, server: Option<usize>, limit: usize) -> Matches {
        let query = text::prefix(query, QUERY_CHARS);
        let mut scores = vec![0f32; self.tools.len()];
        for (term, weight) in self.terms(query) {
            for (number, score) in &self.postings[term] {
                scores[*number as usize] += weight * score;
            }
        }
        for (name, bonus) in exact_names(query) {
            for number in self.names.get(&name).into_iter().flatten() {
                scores[*number as usize] += bonus;
            }
        }

        // Ties keep the catalogue's order.
        let mut best: Vec<(f32, &Located)> = Vec::new();
        let mut total = 0;
        for (score, located) in scores.into_iter().zip(&self.tools) {
            if score <= 0.0 || server.is_some_and(|server| server != located.server) {
                continue;
            }
            total += 1;
            if best.len() < limit || best.last().is_some_and(|(worst, _)| score > *worst) {
                best.insert(best.partition_point(|(better, _)| *better >= score), (score, located));
                best.truncate(limit);
            }
        }
        Matches { best: best.into_iter().map(|(_, located)| located.clone()).collect(), total }
    }

    /// Each distinct term of the query, with its weight.
    fn terms(&self, query: &str) -> Vec<(usize, f32)> {
        let mut terms = Vec::new();
        words::for_each(query, |word| {
            let known = self.vocabulary.stems.get(&stem(word)).map(|term| (*term, 1.0));
            terms.extend(known.or_else(|| self.correct(word).map(|term| (term, typo_weight(word)))));
        });
        terms.sort_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)));
        terms.dedup_by_key(|(term, _)| *term);
        terms
    }

    /// The most used term that is one edit away.
    fn correct(&self, word: &str) -> Option<usize> {
        let near = words::one_edit_away(word).into_iter().filter_map(|edit| self.vocabulary.words.get(&edit).copied());
        near.max_by_key(|term| (self.postings[*term].len(), *term))
    }
}

impl Vocabulary {
    fn add(&mut self, word: &str) -> usize {
        if let Some(term) = self.words.get(word) {
            return *term;
        }
        let next = self.stems.len();
        let term = *self.stems.entry(stem(word)).or_insert(next);
        self.words.insert(word.to_owned(), term);
        term
    }
}

/// What a corrected word counts for. One edit from a short word there is often another real word.
fn typo_weight(word: &str) -> f32 {
    if word.len() < 7 { 0.25 } else { 0.9 }
}

fn stem(word: &str) -> String {
    Stemmer::create(Algorithm::English).stem(word).into_owned()
}

fn fields(catalogue: &Catalogue, located: &Located) -> [String; FIELDS] {
    let (server, tool) = (&catalogue.servers[located.server], &located.tool);
    let properties = tool.raw_schema().and_then(Object::parse).and_then(|schema| schema.object("properties"));
    let arguments = properties.unwrap_or_default().keys().collect::<Vec<_>>().join(" ");
    let about_server = server.hints.iter().chain(&server.description).map(String::as_str).collect::<Vec<_>>().join(" ");
    [tool.name.clone(), server.name.clone(), tool.description.clone(), arguments, about_server]
}

fn weigh(counts: Vec<Vec<(u32, [u8; FIELDS])>>, lengths: &[[f32; FIELDS]]) -> Vec<Vec<(u32, f32)>> {
    // Over the tools that have the field: hints on one server among many are not "long".
    let average: [f32; FIELDS] = std::array::from_fn(|field| {
        let present = lengths.iter().map(|length| length[field]).filter(|length| *length > 0.0);
        (present.clone().sum::<f32>() / present.count().max(1) as f32).max(1.0)
    });
    let weigh_term = |postings: Vec<(u32, [u8; FIELDS])>| {
        let with_term = postings.len() as f32;
        let rarity = (1.0 + (lengths.len() as f32 - with_term + 0.5) / (with_term + 0.5)).ln();
        let weigh_posting = |(number, count): (u32, [u8; FIELDS])| {
            let length_norm = |field: usize| 1.0 - B + B * lengths[number as usize][field] / average[field];
            let frequency: f32 =
                (0..FIELDS).map(|field| FIELD_WEIGHTS[field] * f32::from(count[field]) / length_norm(field)).sum();
            (number, rarity * frequency / (K1 + frequency))
        };
        postings.into_iter().map(weigh_posting).collect()
    };
    counts.into_iter().map(weigh_term).collect()
}

/// The whole query as a name; then, for less, the query without its stop words, and each word of it that
/// is written like an identifier.
fn exact_names(query: &str) -> impl Iterator<Item = (String, f32)> {
    let words = query.split(|c: char| c.is_whitespace() || ",;()?!".contains(c));
    let identifiers = words.filter(|word| {
        word.trim_end_matches(['.', ':']).chars().skip(1).any(|c| "_-./:".contains(c) || c.is_uppercase())
            && word.contains(char::is_lowercase)
    });
    let mut telling_words = Vec::new();
    words::for_each(query, |word| telling_words.push(word.to_owned()));
    [(normalise(query), 4.0 * EXACT_NAME_BONUS), (telling_words.join("_"), 2.0 * EXACT_NAME_BONUS)]
        .into_iter()
        .chain(identifiers.map(|word| (normalise(word), EXACT_NAME_BONUS)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{catalogue_of_names, recorded};

    fn first(catalogue: &Catalogue, query: &str) -> Option<String> {
        Index::build(catalogue).search(query, None, 1).best.first().map(|located| catalogue.full_name(located))
    }

    #[test]
    fn every_recorded_tool_is_first_for_its_own_name() {
        let catalogue = recorded(tool_guardian_fixtures::names());
        let index = Index::build(&catalogue);
        for located in catalogue.tools() {
            let full_name = catalogue.full_name(&located);
            assert_eq!(index.search(&located.tool.name, None, 1).best[0].tool.name, located.tool.name);
            assert_eq!(
                catalogue.full_name(&index.search(&format!("how to use {full_name}?"), None, 1).best[0]),
                full_name
            );
        }
    }

    #[test]
    fn stems_typos_cjk_and_hints_match() {
        let mut catalogue =
            catalogue_of_names(&[("a", &["take_screenshot", "list_files", "搜索网页"]), ("b", &["run"])]);
        catalogue.servers[1].hints = vec!["Kubernetes".to_owned()];
        assert_eq!(first(&catalogue, "listing a file").unwrap(), "a.list_files");
        assert_eq!(first(&catalogue, "screnshot").unwrap(), "a.take_screenshot");
        assert_eq!(first(&catalogue, "帮我搜索").unwrap(), "a.搜索网页");
        assert_eq!(first(&catalogue, "kubernetes pods").unwrap(), "b.run");
        assert_eq!(first(&catalogue, "the weather"), None);
    }

    #[test]
    fn a_server_filters_before_the_limit() {
        let catalogue = catalogue_of_names(&[("a", &["read", "read_x"]), ("b", &["read_y_z"])]);
        let matches = Index::build(&catalogue).search("read", Some(1), 1);
        assert_eq!((matches.total, matches.best[0].tool.name.as_str()), (1, "read_y_z"));
    }
}
