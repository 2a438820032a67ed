//! Lists the synonyms and the filler words that are common in English requests for tools.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use super::words::stem;

/// Each line's words may stand for one another.
const SYNONYMS: &str = "\
delete remove erase drop destroy discard forget purge clear
create make add new generate produce build
get fetch retrieve read show view display obtain return see print load
search find lookup look locate query seek discover
update edit modify change alter patch replace
list enumerate
write save store persist
run execute invoke launch evaluate trigger
send post submit publish
start begin
stop end halt cancel terminate
move rename relocate
copy duplicate clone
check validate verify test
navigate go visit browse open
select choose pick
convert transform
calculate compute
compare diff difference
reply answer respond
upload attach
download fetch
wait pause sleep
close quit exit
click press tap
summarize summary digest
analyze analyse analysis examine inspect
recommend suggest advise
buy purchase order shop
directory folder dir
file document
image picture photo
repository repo
information info details metadata
database db
configuration config settings
documentation docs
website site webpage page
url link
several multiple many batch
location place
current now latest recent
price cost
message msg
email mail
issue ticket bug
error failure exception
user member account
film movie
song music
job career
chart graph plot diagram";

/// These do not say what a request is about. They still count a little, because they can be part of a tool's name.
const FILLERS: &str = "\
help assist assistance tell give provide know let try possible able available specific particular certain various \
different include based related regarding use via way thing something anything everything someone good best great \
really kindly interested curious wondering thanks hi hey hello sure exactly actually well all every one only over \
within through between without out up now tool";

static SYNONYMS_BY_STEM: LazyLock<HashMap<String, Vec<String>>> = LazyLock::new(|| {
    let mut synonyms = HashMap::<_, Vec<_>>::new();
    for line in SYNONYMS.lines() {
        let stems: Vec<_> = line.split(' ').map(stem).collect();
        for own in &stems {
            let others = stems.iter().filter(|other| *other != own).cloned();
            synonyms.entry(own.clone()).or_default().extend(others);
        }
    }
    synonyms
});

/// Returns the stems of the words that may stand for the word with this stem.
pub(super) fn synonyms(stem: &str) -> &'static [String] {
    SYNONYMS_BY_STEM.get(stem).map_or(&[], Vec::as_slice)
}

/// Returns whether requests for tools often have this word, as they have `get` and `file`.
pub(crate) fn is_common_word(word: &str) -> bool {
    !synonyms(&stem(word)).is_empty()
}

pub(super) fn is_filler(word_stem: &str) -> bool {
    static STEMS: LazyLock<HashSet<String>> = LazyLock::new(|| FILLERS.split(' ').map(stem).collect());
    STEMS.contains(word_stem)
}
