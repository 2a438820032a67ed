//! The shape of a result: the names of its fields and their types, which a model needs to write a script or a filter.
//! A shape holds no value, and no key that `keys` takes for data.

mod keys;
mod line;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::json::Json;
pub use keys::CallWords;
use keys::Column;

/// These bound the work, and the size of a shape.
const MOST_LEVELS: usize = 7;
const MOST_SAMPLES: usize = 100;
const MOST_KEYS: usize = 200;
const MOST_FIELDS: usize = 500;
/// JavaScript's numbers are exact up to here.
const LARGEST_EXACT_INTEGER: u64 = (1 << 53) - 1;

/// All that has been seen at one place.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct Shape {
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    kinds: BTreeSet<Kind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    items: Option<Box<Shape>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    fields: Vec<Field>,
    /// The values under the keys that are data.
    #[serde(skip_serializing_if = "Option::is_none")]
    others: Option<Box<Shape>>,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
struct Field {
    name: String,
    optional: bool,
    shape: Shape,
}

#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Object,
    Array,
    String,
    Number,
    BigInt,
    Boolean,
    Null,
}

impl Kind {
    fn of(value: Json) -> Self {
        let digits = value.as_str().trim_start_matches('-');
        match value.as_str().as_bytes().first() {
            Some(b'{') => Self::Object,
            Some(b'[') => Self::Array,
            Some(b'"') => Self::String,
            Some(b't' | b'f') => Self::Boolean,
            Some(b'n') => Self::Null,
            _ if digits.contains(['.', 'e', 'E']) => Self::Number,
            _ if digits.parse().is_ok_and(|integer: u64| integer <= LARGEST_EXACT_INTEGER) => Self::Number,
            _ => Self::BigInt,
        }
    }
}

impl Shape {
    pub fn of(value: Json, call_words: &CallWords) -> Self {
        Reader { call_words, fields_left: MOST_FIELDS }.shape(&[value], 0, false)
    }

    /// Adds what a later result shows. Returns false if that has other fields altogether, as the answer to another
    /// query has. Those then replace the earlier ones.
    pub fn absorb(&mut self, later: Self) -> bool {
        let is_alike = self.merge(later.clone());
        if self.field_count() > 2 * MOST_FIELDS {
            *self = later;
        }
        is_alike
    }

    fn merge(&mut self, later: Self) -> bool {
        let mut is_alike = true;
        let shared = later.fields.iter().filter(|field| self.fields.iter().any(|own| own.name == field.name)).count();
        if !self.kinds.contains(&Kind::Object) {
            self.fields = later.fields;
        } else if 2 * shared <= self.fields.len().min(later.fields.len()) && !later.fields.is_empty() {
            is_alike = self.fields.is_empty();
            self.fields = later.fields;
        } else if later.kinds.contains(&Kind::Object) {
            for own in &mut self.fields {
                own.optional |= later.fields.iter().all(|field| field.name != own.name);
            }
            for field in later.fields {
                match self.fields.iter_mut().find(|own| own.name == field.name) {
                    Some(own) => {
                        own.optional |= field.optional;
                        is_alike &= own.shape.merge(field.shape);
                    }
                    None => self.fields.push(Field { optional: true, ..field }),
                }
            }
        }
        for (own, inner) in [(&mut self.items, later.items), (&mut self.others, later.others)] {
            if let Some(inner) = inner {
                is_alike &= own.get_or_insert_default().merge(*inner);
            }
        }
        self.kinds.extend(later.kinds);
        is_alike
    }

    fn field_count(&self) -> usize {
        let in_fields: usize = self.fields.iter().map(|field| 1 + field.shape.field_count()).sum();
        in_fields + self.items.iter().chain(&self.others).map(|inner| inner.field_count()).sum::<usize>()
    }
}

struct Reader<'a> {
    call_words: &'a CallWords,
    fields_left: usize,
}

impl Reader<'_> {
    /// `values` all stand at one place, such as the `id` of each row.
    fn shape(&mut self, values: &[Json], level: usize, are_rows: bool) -> Shape {
        let mut shape = Shape { kinds: values.iter().copied().map(Kind::of).collect(), ..Shape::default() };
        if level == MOST_LEVELS {
            return shape;
        }
        let items: Vec<_> = values.iter().filter_map(|value| value.items()).flatten().take(MOST_SAMPLES).collect();
        shape.items = (!items.is_empty()).then(|| Box::new(self.shape(&items, level + 1, true)));

        let objects: Vec<_> = values.iter().copied().filter(|value| value.is_object()).collect();
        let columns = columns(&objects);
        let are_fields = keys::are_fields(&columns, if are_rows { objects.len() } else { 0 }, self.call_words);
        // The outer fields matter most, so they are counted before any inner one.
        let room = self.fields_left;
        self.fields_left = room.saturating_sub(are_fields.iter().filter(|is_field| **is_field).count());
        let mut others = Vec::new();
        for (Column { key, values }, is_field) in columns.into_iter().zip(are_fields) {
            if is_field && shape.fields.len() < room {
                let (name, optional) = (key.into_owned(), values.len() < objects.len());
                shape.fields.push(Field { name, optional, shape: self.shape(&values, level + 1, false) });
            } else {
                others.extend(values);
            }
        }
        others.truncate(MOST_SAMPLES);
        shape.others = (!others.is_empty()).then(|| Box::new(self.shape(&others, level + 1, false)));
        shape
    }
}

fn columns<'a>(objects: &[Json<'a>]) -> Vec<Column<'a>> {
    let mut columns: Vec<Column> = Vec::new();
    let position = |columns: &[Column], key: &Cow<str>| columns.iter().position(|column| column.key == *key);
    for (key, value) in objects.iter().flat_map(|object| object.entries().take(MOST_KEYS)) {
        match position(&columns, &key) {
            Some(known) => columns[known].values.push(value),
            None if columns.len() < MOST_KEYS => columns.push(Column { key, values: vec![value] }),
            None => {}
        }
    }
    columns
}
