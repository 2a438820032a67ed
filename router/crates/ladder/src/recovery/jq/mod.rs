//! Runs a jq filter over the JSON or CSV in a text.
//!
//! The jaq library runs it. Where that differs from jq, `syntax` and `prelude.jq` make up the difference.
//!
//! A running filter cannot be interrupted, so the router calls this only in a child process that it can kill.

mod natives;
mod syntax;

use jaq_core::load::parse::Def;
use jaq_core::load::{self, Arena, File, Loader};
use jaq_core::{Compiler, Ctx, Filter, Vars, data};
use jaq_json::Val;
use tool_guardian_core::json::{self, Json};
use tool_guardian_core::text;

use crate::conversion::{self, records};
use crate::structure::{Delimited, Structure};

/// Functions whose names start like this reach outside the data, so a filter cannot use them.
const WITHHELD_FUNCTIONS: [&str; 3] = ["env", "halt", "stderr"];
/// The name under which the model's filter is defined.
const FILTER: &str = "_filter";

/// Why a filter gave no output. The model is shown the message.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum SelectError {
    #[error("it is not a valid jq filter; check its brackets and quotes.")]
    Syntax,
    #[error("it cannot import a file.")]
    Import,
    #[error(
        "these functions or variables are not available: {}. (A field has a dot before it.)",
        text::list_within(.0, 200)
    )]
    Undefined(Vec<String>),
    #[error("this result is text, and no JSON, CSV or list of records; search it instead.")]
    NoData,
    #[error("the result cannot be read as JSON: {0}")]
    UnreadableJson(String),
    #[error("the filter failed: {}", text::clip(.0, 300))]
    Failed(String),
    #[error("the filter stopped itself.")]
    Stopped,
    #[error("it gives far more than the result holds; narrow it.")]
    TooMuchOutput,
}

/// Returns the filter's results as JSON, one on each line. If the only result is a string, it returns its content.
pub fn evaluate(filter: &str, text: &str, most_bytes: usize) -> Result<String, SelectError> {
    // Lines of CSV are of no use as JSON strings.
    let gives_lines = filter.contains("@csv") || filter.contains("@tsv");
    let output = evaluate_to_json(filter, text, most_bytes)?;
    if !gives_lines && output.contains('\n') {
        return Ok(output);
    }
    Ok(output.lines().map(|line| json::unquote(line).unwrap_or(line.into())).collect::<Vec<_>>().join("\n"))
}

/// Returns each of the filter's results as JSON on a line of its own.
pub fn evaluate_to_json(filter: &str, text: &str, most_bytes: usize) -> Result<String, SelectError> {
    let filter = compile(filter)?;
    let context = Ctx::<data::JustLut<Val>>::new(&filter.lut, Vars::new([]));
    let mut output = String::new();
    for result in filter.id.run((context, input(text)?)) {
        let value = result.map_err(|exception| match exception.get_err() {
            Ok(error) => SelectError::Failed(error.to_string()),
            Err(_) => SelectError::Stopped,
        })?;
        if !output.is_empty() {
            output.push('\n');
        }
        output += &natives::for_output(value).to_string();
        if output.len() > most_bytes {
            return Err(SelectError::TooMuchOutput);
        }
    }
    Ok(output)
}

fn compile(filter: &str) -> Result<Filter<data::JustLut<Val>>, SelectError> {
    let is_offered = |name: &str| !WITHHELD_FUNCTIONS.iter().any(|withheld| name.starts_with(withheld));
    let definitions = jaq_core::defs().chain(jaq_std::defs()).chain(jaq_json::defs());
    let definitions = definitions.filter(|definition| is_offered(definition.name));
    let functions = jaq_core::funs().chain(jaq_std::funs()).chain(jaq_json::funs());
    let functions = functions.filter(|(name, ..)| is_offered(name)).chain(natives::all());

    let prelude = load::parse(include_str!("prelude.jq"), |parser| parser.defs()).ok_or(SelectError::Syntax)?;
    let imports = ["import ", "include "].iter().any(|start| filter.trim_start().starts_with(start));
    let mut body = load::parse(filter, |parser| parser.term()).ok_or(if imports {
        SelectError::Import
    } else {
        SelectError::Syntax
    })?;
    syntax::as_in_jq(&mut body);
    let own = prelude.into_iter().chain([Def { name: FILTER, args: Vec::new(), body }]);
    let definitions = definitions.collect::<Vec<Def<&str>>>().into_iter().chain(own);

    // The loader is given no way to read a file, so a filter can include no module.
    let arena = Arena::default();
    let source = File { code: FILTER, path: () };
    let modules = Loader::new(definitions).load(&arena, source).map_err(|_| SelectError::Syntax)?;
    Compiler::default().with_funs(functions).compile(modules).map_err(|errors| {
        let undefined = errors.iter().flat_map(|(_, undefined)| undefined);
        SelectError::Undefined(undefined.map(|(name, _)| (*name).to_owned()).collect())
    })
}

/// Returns the value that the filter runs on. JSON Lines become an array, and CSV becomes an array of objects.
fn input(text: &str) -> Result<Val, SelectError> {
    let structure = Structure::of(text);
    let converted = structure.is_none().then(|| conversion::to_json_with_any_table(text)).flatten();
    match structure.or_else(|| Structure::of(converted.as_deref()?)) {
        Some(Structure::Json { value, .. }) => to_val(value),
        Some(Structure::Stream { values, .. }) => values.into_iter().map(to_val).collect(),
        Some(Structure::Delimited(table)) => Ok(table_to_val(&table)),
        None => Err(SelectError::NoData),
    }
}

fn to_val(value: Json) -> Result<Val, SelectError> {
    let parsed = jaq_json::read::parse_single(value.as_str().as_bytes());
    parsed.map_err(|error| SelectError::UnreadableJson(error.to_string()))
}

fn table_to_val(table: &Delimited) -> Val {
    let names: Vec<_> = table.header.iter().cloned().map(Val::from).collect();
    let mut rows = Vec::new();
    table.for_each_row(|_, record| {
        let members = names.iter().cloned().zip(record.iter().map(field_to_val));
        rows.push(Val::obj(members.collect()));
    });
    rows.into_iter().collect()
}

fn field_to_val(field: &str) -> Val {
    to_val(records::value_of(field).as_json()).unwrap_or_else(|_| Val::from(field.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::SelectError;

    fn evaluate(filter: &str, text: &str) -> Result<String, SelectError> {
        super::evaluate(filter, text, 1_000)
    }

    #[test]
    fn json_json_lines_and_csv_are_rows_alike() {
        let texts = [
            r#"Found 3: [{"n":1,"s":"ok"},{"n":2.50,"s":"failed"},{"n":3,"s":"ok"}]"#,
            "{\"n\":1,\"s\":\"ok\"}\n{\"n\":2.50,\"s\":\"failed\"}\n{\"n\":3,\"s\":\"ok\"}\n",
            "\u{feff}n,s\r\n1,ok\r\n2.50,\"failed\"\r\n3,ok\r\n",
            "n\ts\n1\tok\n2.50\tfailed\n3\tok",
        ];
        for text in texts {
            assert_eq!(
                evaluate(r#"map(select(.s == "failed" and .n > 2))"#, text).unwrap(),
                r#"[{"n":2.50,"s":"failed"}]"#
            );
        }
    }

    #[test]
    fn two_columns_of_one_name_are_both_kept() {
        assert_eq!(evaluate(".[0]", "id,name,id\n1,a,7\n2,b,8\n").unwrap(), r#"{"id":1,"name":"a","id (column 3)":7}"#);
    }

    #[test]
    fn big_numbers_stay_exact_and_a_lone_string_is_its_text() {
        assert_eq!(evaluate(".id", r#"{"id":18446744073709551617}"#).unwrap(), "18446744073709551617");
        assert_eq!(evaluate(".out", r#"{"out":"a\nb"}"#).unwrap(), "a\nb");
        assert_eq!(evaluate(".[]", r#"["a","b"]"#).unwrap(), "\"a\"\n\"b\"");
    }

    /// Each expected output is that of jq.
    #[test]
    fn filters_mean_what_they_do_in_jq() {
        let rows = r#"[{"id":1,"n":"a \"b\"","u":null,"t":[]},{"id":3,"n":null,"u":{"k":"x"},"t":["p"]}]"#;
        let cases = [
            (".[]|[.id,.n,true]|@csv", "1,\"a \"\"b\"\"\",true\n3,,true"),
            (r#".[1]|[.id,"a\tb"]|@tsv"#, "3\ta\\tb"),
            (r#"map(.n)|join("+")"#, r#"a "b"+"#),
            ("map(.id)|add/length", "2"),
            (".[length/2].id, (.[:length/2]|length)", "3\n1"),
            ("map(.n[0:1])", r#"["a",null]"#),
            ("map(select(.id|IN(3,4)).id), (INDEX(.id)|keys)", "[3]\n[\"1\",\"3\"]"),
            (r#".[0]|.u.k.z=1|.t[1]="q"|[.u,.t]"#, r#"[{"k":{"z":1}},[null,"q"]]"#),
            (".[0]|del(.id,.n)|keys_unsorted", r#"["u","t"]"#),
            ("[1,2,3,4]|del(.[0,2]), del(.[1:3])", "[2,4]\n[1,4]"),
            (r#"[{name:"a",value:1}]|from_entries"#, r#"{"a":1}"#),
            (r#""ab1"|test("a(?!c)"), gsub("(?<l>[a-z])";"<\(.l)>"), [scan("\\d")]"#, "true\n\"<a><b>1\"\n[\"1\"]"),
            (
                r#"["1,000","12 kg","2024-01-05","","-.5"," 007","1e2",3]|map(tonumber? // 0|.+0)"#,
                "[0,0,0,0,-0.5,7,100,3]",
            ),
            (".[1].t|[tostream]", r#"[[[0],"p"],[[0]]]"#),
        ];
        for (filter, output) in cases {
            assert_eq!(evaluate(filter, rows).as_deref(), Ok(output), "{filter}");
        }
        assert!(matches!(evaluate("1/0", rows), Err(SelectError::Failed(_))));
    }

    #[test]
    fn each_mistake_has_its_own_error() {
        assert_eq!(evaluate(".[", "[1]"), Err(SelectError::Syntax));
        assert_eq!(evaluate(r#"import "a" as $a; $a"#, "[1]"), Err(SelectError::Import));
        assert_eq!(evaluate("status", "[1]"), Err(SelectError::Undefined(vec!["status".to_owned()])));
        assert_eq!(evaluate(".", "plain words"), Err(SelectError::NoData));
        assert_eq!(evaluate("repeat(1)", "[1]"), Err(SelectError::TooMuchOutput));
        assert!(matches!(evaluate(".a", "[1]"), Err(SelectError::Failed(_))));
    }

    #[test]
    fn nothing_outside_the_data_can_be_reached() {
        for filter in
            ["env", "$ENV", "input", "halt", "halt_error", r#"import "a" as $a; $a"#, r#"include "a"; ."#, "repeat(1)"]
        {
            assert!(evaluate(filter, "[1]").is_err(), "{filter}");
        }
    }
}
