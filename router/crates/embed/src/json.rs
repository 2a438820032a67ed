//! Reads the fields of a model's JSON files. Derived `Deserialize` code would do the same, but is slow to compile.

use serde_json::Value;

use crate::EmbedError;

/// A JSON value with the names of its file and its key, which an error gives to the user.
#[derive(Clone, Copy)]
pub(crate) struct Field<'a> {
    file: &'static str,
    key: &'a str,
    pub(crate) value: &'a Value,
}

impl<'a> Field<'a> {
    pub(crate) fn new(file: &'static str, key: &'a str, value: &'a Value) -> Self {
        Self { file, key, value }
    }

    /// Returns the member named `key`. A missing member is null.
    pub(crate) fn get(self, key: &'a str) -> Self {
        Self { file: self.file, key, value: &self.value[key] }
    }

    /// Returns the member named `key`, unless it is missing or null.
    pub(crate) fn optional(self, key: &'a str) -> Option<Self> {
        let member = self.get(key);
        if member.value.is_null() { None } else { Some(member) }
    }

    pub(crate) fn has(self, key: &'a str) -> bool {
        self.optional(key).is_some()
    }

    pub(crate) fn items(self) -> Result<Vec<Self>, EmbedError> {
        let items = self.value.as_array().ok_or_else(|| self.is_not("a list"))?;
        Ok(items.iter().map(|value| Self { value, ..self }).collect())
    }

    pub(crate) fn text(self) -> Result<&'a str, EmbedError> {
        self.value.as_str().ok_or_else(|| self.is_not("a string"))
    }

    pub(crate) fn text_or(self, default: &'a str) -> Result<&'a str, EmbedError> {
        if self.value.is_null() { Ok(default) } else { self.text() }
    }

    pub(crate) fn character(self) -> Result<char, EmbedError> {
        self.text()?.parse().map_err(|_| self.is_not("one character"))
    }

    pub(crate) fn flag(self) -> Result<bool, EmbedError> {
        self.value.as_bool().ok_or_else(|| self.is_not("true or false"))
    }

    pub(crate) fn flag_or(self, default: bool) -> Result<bool, EmbedError> {
        if self.value.is_null() { Ok(default) } else { self.flag() }
    }

    pub(crate) fn number(self) -> Result<f64, EmbedError> {
        self.value.as_f64().ok_or_else(|| self.is_not("a number"))
    }

    pub(crate) fn count(self) -> Result<usize, EmbedError> {
        let count = self.value.as_u64().and_then(|count| count.try_into().ok());
        count.ok_or_else(|| self.is_not("a whole number"))
    }

    pub(crate) fn positive_count(self) -> Result<usize, EmbedError> {
        match self.count()? {
            0 => Err(self.is_not("above zero")),
            count => Ok(count),
        }
    }

    pub(crate) fn token_id(self) -> Result<u32, EmbedError> {
        self.count()?.try_into().map_err(|_| self.is_not("a token id"))
    }

    /// Returns the error for a value that is not what `expected` says.
    pub(crate) fn is_not(self, expected: &str) -> EmbedError {
        EmbedError::damaged(self.file, format!("\"{}\" must be {expected}", self.key))
    }
}
