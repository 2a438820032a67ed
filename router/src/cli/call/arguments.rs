//! Makes a call's arguments of the command line's `--args` and `key=value`.

use std::io::Read;

use tool_guardian_core::catalogue::Tool;
use tool_guardian_core::json::{self, Json, JsonBuf};
use tool_guardian_core::text;

pub(super) struct GivenArguments {
    object: JsonBuf,
    pairs: Vec<(String, String)>,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum ArgumentsError {
    #[error("cannot read --args from standard input: {0}")]
    Unreadable(#[from] std::io::Error),
    #[error(r#"--args is not one JSON object. Write it like '{{"path": "notes.md"}}', or give KEY=VALUE"#)]
    NotAnObject,
    #[error(
        "argument {0} after the tool's name is not KEY=VALUE. Write it like path=notes.md, or give JSON with --args"
    )]
    NotAPair(usize),
    #[error("{0} is given twice. For a list, write it like {0}='[\"a\", \"b\"]'")]
    KeyTwice(String),
}

impl GivenArguments {
    pub(super) fn read(object: Option<&str>, typed_pairs: &[String]) -> Result<Self, ArgumentsError> {
        let mut pairs = Vec::new();
        for (number, typed) in (1..).zip(typed_pairs) {
            let pair = typed.split_once('=').filter(|(key, _)| !key.is_empty() && !key.starts_with('{'));
            let (key, value) = pair.ok_or(ArgumentsError::NotAPair(number))?;
            if pairs.iter().any(|(known, _)| known == key) {
                return Err(ArgumentsError::KeyTwice(text::one_line(key)));
            }
            pairs.push((key.to_owned(), value.to_owned()));
        }
        let mut input = Vec::new();
        let object = match object {
            Some("-") => std::io::stdin().read_to_end(&mut input).map(|_| encoding_rs::UTF_8.decode(&input).0)?,
            other => other.unwrap_or("{}").into(),
        };
        let object = Json::parse(&object).filter(|object| object.is_object()).ok_or(ArgumentsError::NotAnObject)?;
        Ok(Self { object: object.compact(), pairs })
    }

    /// `tool` is `None` if it is not known.
    pub(super) fn for_tool(mut self, tool: Option<&Tool>) -> JsonBuf {
        for (key, typed) in &self.pairs {
            let is_text = tool.is_some_and(|tool| tool.types_of_argument(key).contains(&"string"));
            let value = Json::parse(typed).filter(|_| !is_text).map_or_else(|| json::quote(typed), Json::compact);
            self.object.set(key, value.as_json());
        }
        self.object
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_stays_text_where_the_schema_takes_text() {
        let definition = r#"{"name":"t","inputSchema":{"type":"object","properties":{
            "zip":{"type":"string"},"body":{"anyOf":[{"type":"string"},{"type":"null"}]},"n":{"type":"number"}}}}"#;
        let tool = Tool::of_definition(Json::literal(definition));
        let pairs =
            ["zip=10115", r#"body={"a": 1}"#, "n=1.10", "id=12345678901234567890", "q=a=b", "e="].map(String::from);
        let given = GivenArguments::read(Some(r#"{"n": 0, "keep": [1]}"#), &pairs).unwrap();
        assert_eq!(
            given.for_tool(tool.as_ref()).as_str(),
            r#"{"n":1.10,"keep":[1],"zip":"10115","body":"{\"a\": 1}","id":12345678901234567890,"q":"a=b","e":""}"#
        );
    }
}
