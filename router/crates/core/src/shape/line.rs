//! Writes a shape as one line, in the notation of signatures: `{total: number, rows: [{id: string, note?: string}]}`.

use super::{Kind, MOST_LEVELS, Shape};
use crate::text;

impl Shape {
    /// If the line has more than `chars` characters, it is written again with fewer levels of objects.
    pub fn line(&self, chars: usize) -> String {
        let mut longer = self.written(MOST_LEVELS);
        if longer.chars().count() <= chars {
            return longer;
        }
        for levels in (1..MOST_LEVELS).rev() {
            let line = self.written(levels);
            match line.chars().count() {
                length if length > chars => longer = line,
                // The first columns of the rows inside a wrapper say more than the wrapper alone.
                length if length < chars / 3 => break,
                _ => return line,
            }
        }
        text::clip(&longer, chars).into_owned()
    }

    fn written(&self, levels: usize) -> String {
        let of_kind = |kind: &Kind| match kind {
            Kind::Object => self.object(levels),
            Kind::Array => format!("[{}]", self.items.as_ref().map(|items| items.written(levels)).unwrap_or_default()),
            Kind::String => "string".to_owned(),
            Kind::Number => "number".to_owned(),
            Kind::BigInt => "bigint".to_owned(),
            Kind::Boolean => "boolean".to_owned(),
            Kind::Null => "null".to_owned(),
        };
        self.kinds.iter().map(of_kind).collect::<Vec<_>>().join("|")
    }

    fn object(&self, levels: usize) -> String {
        let Some(levels) = levels.checked_sub(1).filter(|_| !self.fields.is_empty() || self.others.is_some()) else {
            return "{…}".to_owned();
        };
        let fields = self.fields.iter().map(|field| {
            format!("{}{}: {}", field.name, if field.optional { "?" } else { "" }, field.shape.written(levels))
        });
        let others = self.others.iter().map(|values| format!("[key]: {}", values.written(levels)));
        format!("{{{}}}", fields.chain(others).collect::<Vec<_>>().join(", "))
    }
}
