//! Evaluates a jq filter over the data in a text. It cannot be interrupted, so only `select`'s child process calls it.

use jaq_core::load::{Arena, File, Loader, import};
use jaq_core::{Compiler, Ctx, Vars, data};
use jaq_json::Val;

use crate::json;
use crate::ladder::structure::{Delimited, Structure};
use crate::text;

/// These reach outside the data. Modules cannot be loaded either: the loader is given no way to read one.
const WITHHELD: [&str; 3] = ["env", "halt", "stderr"];

/// Each result on a line; a lone string as its own text. The error is a sentence for the model.
pub(crate) fn evaluate(filter: &str, text: &str, most_bytes: usize) -> Result<String, String> {
    let is_offered = |name: &str| !WITHHELD.iter().any(|withheld| name.starts_with(withheld));
    let definitions = jaq_core::defs()
        .chain(jaq_std::defs())
        .chain(jaq_json::defs())
        .filter(|definition| is_offered(definition.name));
    let functions =
        jaq_core::funs().chain(jaq_std::funs()).chain(jaq_json::funs()).filter(|function| is_offered(function.0));
    let arena = Arena::default();
    let modules = Loader::new(definitions).load(&arena, File { code: filter, path: () });
    let modules = modules.map_err(|_| "it is not a valid jq filter; check its brackets and quotes.")?;
    import(&modules, |_| Err(String::new())).map_err(|_| "it cannot import a file.")?;
    let filter = Compiler::default().with_funs(functions).compile(modules).map_err(|errors| {
        let names = errors.iter().flat_map(|(_, undefined)| undefined).map(|(name, _)| *name);
        format!(
            "these functions or variables are not available: {}. (A field has a dot before it.)",
            text::list_within(names, 200)
        )
    })?;

    let context = Ctx::<data::JustLut<Val>>::new(&filter.lut, Vars::new([]));
    let (mut output, mut count) = (String::new(), 0);
    for result in filter.id.run((context, input(text)?)) {
        let value = result.map_err(|exception| match exception.get_err() {
            Ok(error) => format!("the filter failed: {}", text::clip(&error.to_string(), 300)),
            Err(_) => "the filter stopped itself.".to_owned(),
        })?;
        output.extend([if count > 0 { "\n" } else { "" }, &value.to_string()]);
        count += 1;
        if output.len() > most_bytes {
            return Err("it gives far more than the result holds; narrow it.".to_owned());
        }
    }
    Ok(json::string(&output).filter(|_| count == 1).map(String::from).unwrap_or(output))
}

/// JSON Lines and CSV become an array, the latter of objects.
fn input(text: &str) -> Result<Val, String> {
    let parse = |raw: &str| {
        jaq_json::read::parse_single(raw.as_bytes())
            .map_err(|error| format!("the result cannot be read as JSON: {error}"))
    };
    match Structure::of(text) {
        Some(Structure::Json { value, .. }) => parse(value),
        Some(Structure::Stream { values, .. }) => values.into_iter().map(parse).collect(),
        Some(Structure::Delimited(table)) => Ok(rows(&table)),
        None => Err("this result is neither JSON nor CSV; use grep on it.".to_owned()),
    }
}

fn rows(table: &Delimited) -> Val {
    let names: Vec<_> = table.header.iter().cloned().map(Val::from).collect();
    // Only what JSON would take for a number becomes one: `007` is a code.
    let cell = |field: &str| {
        let number = json::validated(field).filter(|raw| json::is_number(raw) && !raw.contains(['e', 'E']));
        number
            .and_then(|raw| jaq_json::read::parse_single(raw.as_bytes()).ok())
            .unwrap_or_else(|| Val::from(field.to_owned()))
    };
    let mut rows = Vec::new();
    table.for_each_row(|_, record| rows.push(Val::obj(names.iter().cloned().zip(record.iter().map(cell)).collect())));
    rows.into_iter().collect()
}

#[cfg(test)]
mod tests {
    fn evaluate(filter: &str, text: &str) -> Result<String, String> {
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
    fn big_numbers_stay_exact_and_a_lone_string_is_its_text() {
        assert_eq!(evaluate(".id", r#"{"id":18446744073709551617}"#).unwrap(), "18446744073709551617");
        assert_eq!(evaluate(".out", r#"{"out":"a\nb"}"#).unwrap(), "a\nb");
        assert_eq!(evaluate(".[]", r#"["a","b"]"#).unwrap(), "\"a\"\n\"b\"");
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
