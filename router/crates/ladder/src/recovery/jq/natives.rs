//! The functions of `prelude.jq` that cannot be written in jq, or would be too slow in it.

use std::cell::RefCell;
use std::rc::Rc;

use fancy_regex::{Captures, Regex};
use jaq_core::data::JustLut;
use jaq_core::native::{self, Fun, bome};
use jaq_json::{Error, Map, Num, Val, ValR};
use jaq_std::ValT as _;

/// Up to here, a float holds every whole number.
const LARGEST_EXACT: f64 = (1_u64 << 53) as f64;

thread_local! {
    /// A filter uses one pattern on every row, and compiling it takes far longer than matching.
    static PATTERNS: RefCell<Vec<Rc<Regex>>> = const { RefCell::new(Vec::new()) };
}

pub(super) fn all() -> [Fun<JustLut<Val>>; 3] {
    [
        native::run::<JustLut<Val>>(("_delete", native::v(1), |(mut context, value)| {
            let paths = context.pop_var();
            bome(Ok(without(value, items(&paths).iter().map(items).collect())))
        })),
        native::run::<JustLut<Val>>(("_whole", native::v(0), |(_, value)| bome(Ok(whole(value))))),
        native::run::<JustLut<Val>>(("_matches", native::v(2), |(mut context, text)| {
            let (flags, pattern) = (context.pop_var(), context.pop_var());
            bome(matches(&text, &pattern, &flags))
        })),
    ]
}

/// Turns a computed `2.0` into `2`. A number from the data stays as it was typed.
fn whole(value: Val) -> Val {
    match value {
        Val::Num(Num::Float(number)) if number.fract() == 0.0 && number.abs() <= LARGEST_EXACT => {
            (number as isize).into()
        }
        other => other,
    }
}

/// Does that at every depth of an output, and makes sure that it can be written as JSON.
pub(super) fn for_output(value: Val) -> Val {
    match value {
        Val::Num(Num::Float(number)) if !number.is_finite() => Val::Null,
        Val::Arr(items) => Rc::unwrap_or_clone(items).into_iter().map(for_output).collect(),
        Val::Obj(members) => {
            let member = |(key, value): (Val, Val)| (jaq_core::ValT::into_string(key), for_output(value));
            Val::obj(Rc::unwrap_or_clone(members).into_iter().map(member).collect())
        }
        other => whole(other),
    }
}

fn items(array: &Val) -> &[Val] {
    if let Val::Arr(items) = array { items } else { &[] }
}

/// Removes what the paths lead to. A step into an array is an index, or a slice with a `start` and an `end`.
fn without(value: Val, paths: Vec<&[Val]>) -> Val {
    let length = items(&value).len() as isize;
    let index = |step: &Val| step.as_isize().map(|index| if index < 0 { index + length } else { index });
    let mut rests_by_step = Map::<Val, Vec<&[Val]>>::default();
    for path in paths {
        let Some((step, rest)) = path.split_first() else { return Val::Null };
        let steps: Vec<_> = match step {
            Val::Obj(slice) => {
                let [start, end] = ["start", "end"].map(|key| slice.get(&Val::from(key.to_owned())).and_then(index));
                (start.unwrap_or(0).max(0)..end.unwrap_or(length).min(length)).map(Val::from).collect()
            }
            _ => vec![index(step).map_or_else(|| step.clone(), Val::from)],
        };
        for step in steps {
            rests_by_step.entry(step).or_default().push(rest);
        }
    }
    let mut kept = |step: &Val, part: Val| match rests_by_step.swap_remove(step) {
        None => Some(part),
        Some(rests) => rests.iter().all(|rest| !rest.is_empty()).then(|| without(part, rests)),
    };
    match value {
        Val::Arr(items) => items.iter().enumerate().filter_map(|(at, item)| kept(&at.into(), item.clone())).collect(),
        Val::Obj(members) => Val::obj(
            members.iter().filter_map(|(key, member)| Some((key.clone(), kept(key, member.clone())?))).collect(),
        ),
        other => other,
    }
}

/// Returns an array of what jq's `match` gives.
fn matches(text: &Val, pattern: &Val, flags: &Val) -> ValR {
    let [text, pattern, flags] = [text, pattern, flags].map(|value| {
        let string = value.as_utf8_bytes().and_then(|bytes| str::from_utf8(bytes).ok());
        string.ok_or_else(|| Error::str(format_args!("{value} cannot be matched, as it is not a string")))
    });
    let (text, flags) = (text?, flags?);
    let inline: String =
        flags.chars().filter(|flag| "ix".contains(*flag)).chain(flags.contains('p').then_some('s')).collect();
    let regex = compiled(&if inline.is_empty() { pattern?.to_owned() } else { format!("(?{inline}){}", pattern?) })?;
    let found = regex.captures_iter(text).take(if flags.contains('g') { usize::MAX } else { 1 });
    found.map(|groups| Ok(match_object(&groups.map_err(Error::str)?, &regex, text))).collect()
}

fn compiled(pattern: &str) -> Result<Rc<Regex>, Error> {
    const MOST_KEPT: usize = 16;
    PATTERNS.with_borrow_mut(|known| {
        if let Some(regex) = known.iter().find(|regex| regex.as_str() == pattern) {
            return Ok(regex.clone());
        }
        let regex = Rc::new(Regex::new(pattern).map_err(|error| Error::str(format_args!("invalid regex: {error}")))?);
        known.insert(0, regex.clone());
        known.truncate(MOST_KEPT);
        Ok(regex)
    })
}

fn match_object(groups: &Captures<str>, regex: &Regex, text: &str) -> Val {
    let chars = |part: &str| Val::from(part.chars().count());
    let described = |number: usize, last: (&str, Val)| {
        let (offset, length, string) = match groups.get(number) {
            Some(group) => (chars(&text[..group.start()]), chars(group.as_str()), group.as_str().to_owned().into()),
            None => (Val::from(-1_isize), Val::from(0_isize), Val::Null),
        };
        let members = [("offset", offset), ("length", length), ("string", string), last];
        Val::obj(members.into_iter().map(|(key, value)| (key.to_owned().into(), value)).collect())
    };
    let names = regex.capture_names().enumerate().skip(1);
    let captures =
        names.map(|(number, name)| described(number, ("name", name.map_or(Val::Null, |name| name.to_owned().into()))));
    described(0, ("captures", captures.collect()))
}
