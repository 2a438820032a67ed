//! Makes the form that asks the user about one call, and reads the answer.

use serde_json::json;

use crate::json::{Json, JsonBuf};
use crate::text;

const FIELD: &str = "allow";
/// The values share this room, so that a long one cannot push another out of sight.
const CHARS_FOR_VALUES: usize = 4_000;
const LEAST_CHARS_FOR_A_VALUE: usize = 200;

/// Returns the parameters of `elicitation/create`. `arguments` are those that would be sent.
///
/// The form has a field, because Codex accepts a form without any by itself when its approvals are off.
pub fn form(tool: &str, arguments: Json) -> JsonBuf {
    let field = json!({"type": "boolean", "title": "Allow this call", "default": true});
    let schema = json!({"type": "object", "properties": {FIELD: field}});
    json!({"message": message(tool, arguments), "requestedSchema": schema}).into()
}

/// Returns the question of a form, if it is one that [`form`] has made.
pub fn message_of(form: Json) -> Option<String> {
    form.get("requestedSchema")?.get("properties")?.get(FIELD)?;
    Some(form.get("message")?.string()?.into_owned())
}

/// A form that is accepted as it stands is a yes.
pub fn is_yes(answer: Json) -> bool {
    let field = answer.get("content").and_then(|content| content.get(FIELD));
    answer.get("action").and_then(Json::string).is_some_and(|action| action == "accept")
        && field.is_none_or(Json::is_true)
}

/// Returns the answer that a user's yes or no comes to.
pub fn answer(is_yes: bool) -> JsonBuf {
    json!({"action": if is_yes { "accept" } else { "decline" }}).into()
}

fn message(tool: &str, arguments: Json) -> String {
    let room = (CHARS_FOR_VALUES / arguments.entries().count().max(1)).max(LEAST_CHARS_FOR_A_VALUE);
    let mut lines = vec![format!("Allow this call of {}?", text::one_line(tool))];
    for (key, value) in arguments.entries() {
        let value = value.compact();
        let hidden = value.as_str().chars().count().saturating_sub(room);
        let rest = if hidden == 0 { String::new() } else { format!("… ({} more chars)", text::thousands(hidden)) };
        lines.push(format!("{}: {}{rest}", text::one_line(&key), text::prefix(value.as_str(), room)));
    }
    text::visible(&lines.join("\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_value_hides_no_other_and_starts_no_line() {
        let arguments = JsonBuf::from(json!({"body": "x".repeat(9_000), "to\nme": "a\nb\u{202e}"}));
        let lines: Vec<_> = message("mail.send", arguments.as_json()).lines().map(str::to_owned).collect();
        assert_eq!([&lines[0], &lines[2]], ["Allow this call of mail.send?", r#"to me: "a\nb\u202e""#]);
        assert!(lines[1].ends_with("x… (7,002 more chars)") && lines.len() == 3);
    }

    #[test]
    fn only_an_accepted_form_whose_field_is_not_switched_off_is_a_yes() {
        for (answer, expected) in [
            (r#"{"action":"accept"}"#, true),
            (r#"{"action":"accept","content":{"allow":true}}"#, true),
            (r#"{"action":"accept","content":{"allow":false}}"#, false),
            (r#"{"action":"accept","content":{"allow":"no"}}"#, false),
            (r#"{"action":"decline","content":{"allow":true}}"#, false),
            (r#"{"action":"cancel"}"#, false),
            ("{}", false),
        ] {
            assert_eq!(is_yes(Json::literal(answer)), expected, "{answer}");
        }
    }
}
