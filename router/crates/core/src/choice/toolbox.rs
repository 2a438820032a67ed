//! Holds all the tools that a client offers, and ranks them for the user's words.
//!
//! A tool's *position* is its place in the list from which the toolbox was made.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, LazyLock, OnceLock};

use super::brief::{self, Definition};
use crate::catalogue::{Catalogue, Listing, Server, Tool};
use crate::search::{Index, Meaning, Query, keyword_stems};

/// No budget that suits a small model has room for more.
const DEEPEST_HIT: usize = 40;
/// A query is a request if it has a word of its best hit's name, scores this share of what the rarest word can, or is
/// this similar to a tool.
const REQUEST_BY_WORDS: f32 = 0.7;
const REQUEST_BY_MEANING: f32 = 0.35;

/// With these words alone, people steer a conversation, though some tools have them in their names.
static SMALL_TALK: LazyLock<HashSet<String>> = LazyLock::new(|| {
    keyword_stems(
        "yes ok okay fine right wrong nice perfect done thank go ahead continue proceed next again retry repeat wait \
         moment second stop never mind last time same look sound work",
    )
});

/// One tool as the client offers it.
pub struct Offered {
    /// The model calls the tool by this name.
    pub name: String,
    /// This is empty if the server is not known.
    pub server: String,
    /// This has the tool's name at its server.
    pub tool: Arc<Tool>,
    /// The model always gets this tool, and it does not count against the budget.
    pub stays: bool,
}

/// A tool on a model's list.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Listed {
    pub position: usize,
    /// The tool is listed only in case the better hits are wrong, so it gets the fewest words.
    pub is_spare: bool,
}

pub struct Toolbox {
    offered: Vec<Offered>,
    positions_by_name: HashMap<String, usize>,
    catalogue: Arc<Catalogue>,
    /// Gives the position of each of the catalogue's tools, in the catalogue's order.
    positions_in_catalogue: Vec<usize>,
    index: OnceLock<Index>,
    shared_sentences: OnceLock<HashSet<String>>,
    /// Each tool has its usual definition, and the one for a spare.
    definitions: Vec<[OnceLock<Definition>; 2]>,
}

/// The tools that one query finds, the best first.
pub struct Ranking {
    pub(super) hits: Vec<Ranked>,
    /// This is the highest score by words. It says how much the query has to do with tools at all.
    pub(super) strength: f32,
    /// The query plainly asks for something that a tool does, as `thanks` and `go on` do not.
    pub(super) is_request: bool,
}

pub(super) struct Ranked {
    pub(super) position: usize,
    /// This is the tool's score as a share of the best one's.
    pub(super) share: f32,
    /// The query has the tool's very name.
    pub(super) is_named: bool,
}

impl Toolbox {
    /// Of several tools with one name, [`Self::position`] finds the first.
    pub fn new(offered: Vec<Offered>) -> Self {
        let mut listings: Vec<(&str, Listing, Vec<usize>)> = Vec::new();
        let mut places = HashMap::new();
        for (position, one) in offered.iter().enumerate() {
            let place = *places.entry(&one.server).or_insert(listings.len());
            if place == listings.len() {
                listings.push((&one.server, Listing::default(), Vec::new()));
            }
            listings[place].1.offer(one.tool.clone());
            listings[place].2.push(position);
        }
        let positions_in_catalogue = listings.iter().flat_map(|(.., positions)| positions).copied().collect();
        let server = |(name, listing, _): (&str, _, _)| Server {
            name: name.to_owned(),
            description: None,
            hints: Vec::new(),
            listing: Some(Arc::new(listing)),
        };
        Self {
            catalogue: Arc::new(Catalogue { servers: listings.into_iter().map(server).collect() }),
            positions_in_catalogue,
            positions_by_name: offered
                .iter()
                .enumerate()
                .rev()
                .map(|(position, one)| (one.name.clone(), position))
                .collect(),
            index: OnceLock::new(),
            shared_sentences: OnceLock::new(),
            definitions: offered.iter().map(|_| Default::default()).collect(),
            offered,
        }
    }

    pub fn offered(&self) -> &[Offered] {
        &self.offered
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.positions_by_name.get(name).copied()
    }

    /// A [`Meaning`] must be about this catalogue.
    pub fn catalogue(&self) -> &Arc<Catalogue> {
        &self.catalogue
    }

    /// Returns what the model is told of a tool. One that stays keeps its descriptions, since a client's own tools have
    /// their formats and their rules of safety there.
    pub fn definition(&self, Listed { position, is_spare }: Listed) -> &Definition {
        self.definitions[position][usize::from(is_spare)].get_or_init(|| {
            let Offered { name, tool, stays, .. } = &self.offered[position];
            if *stays {
                return Definition::whole(name, tool);
            }
            let all = || self.offered.iter().map(|offered| &*offered.tool);
            Definition::brief(
                name,
                tool,
                self.shared_sentences.get_or_init(|| brief::shared_sentences(all())),
                is_spare,
            )
        })
    }

    pub fn staying(&self) -> impl Iterator<Item = Listed> {
        self.all().filter(|listed| self.offered[listed.position].stays)
    }

    pub fn optional(&self) -> impl Iterator<Item = Listed> {
        self.all().filter(|listed| !self.offered[listed.position].stays)
    }

    /// Returns whether there is no need to choose, given how many tokens each tool has.
    pub fn do_all_fit(&self, budget: usize, tokens: impl Fn(Listed) -> usize) -> bool {
        self.optional().try_fold(budget, |left, listed| left.checked_sub(tokens(listed))).is_some()
    }

    fn all(&self) -> impl Iterator<Item = Listed> + use<> {
        (0..self.offered.len()).map(|position| Listed { position, is_spare: false })
    }

    pub fn rank(&self, text: &str, meaning: Option<&Meaning>) -> Ranking {
        let index = self.index.get_or_init(|| Index::build(&self.catalogue));
        let query = Query { text, server: None, limit: DEEPEST_HIT };
        let mut found = index.search(query, meaning).best;
        // A tool too many costs little here, so words get their turn where nothing is near in meaning.
        if found.is_empty() && meaning.is_some() {
            found = index.search(query, None).best;
        }
        let best = found.iter().map(|hit| hit.score).fold(f32::EPSILON, f32::max);
        let mut hits: Vec<_> =
            self.named_in(text).map(|position| Ranked { position, share: 1.0, is_named: true }).collect();
        for hit in &found {
            let (position, is_named) = (self.positions_in_catalogue[hit.number], hit.exactness > 0);
            if hits.iter().all(|known| known.position != position) {
                hits.push(Ranked { position, share: if is_named { 1.0 } else { hit.score / best }, is_named });
            }
        }
        let strength = found.iter().map(|hit| hit.words).fold(0.0, f32::max);
        let highest_rarity = (self.offered.len() as f32).ln();
        let said = keyword_stems(text);
        let is_request = !said.is_subset(&SMALL_TALK)
            && (strength >= REQUEST_BY_WORDS * highest_rarity
                || found.iter().any(|hit| hit.similarity >= Some(REQUEST_BY_MEANING))
                || found.first().is_some_and(|hit| !keyword_stems(&hit.located.tool.name).is_disjoint(&said)));
        Ranking { hits, strength, is_request }
    }

    /// The index does not know the prefixes that a client puts before a name.
    fn named_in(&self, text: &str) -> impl Iterator<Item = usize> {
        let words = text.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-');
        words.filter(|word| word.contains("__")).filter_map(|word| self.position(word)).take(DEEPEST_HIT)
    }
}
