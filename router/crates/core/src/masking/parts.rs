//! Splits a value into the parts that may be shown and those that may not.

use super::MASK;
use super::harmless::{is_flag, is_name, is_package, is_path, is_scheme, is_secret_name, is_variable_name, is_word};

/// A longer value is hidden whole, so that the work stays small.
const LONGEST_VALUE: usize = 4_096;

#[derive(Clone, Copy)]
pub(super) enum Part<'a> {
    Shown(&'a str),
    Hidden(&'a str),
}

use Part::{Hidden, Shown};

pub(super) fn joined(parts: &[Part]) -> String {
    let mut text = String::new();
    for part in parts {
        match part {
            Shown(shown) => text += shown,
            Hidden(_) => text += MASK,
        }
    }
    text
}

/// A flag names the argument after it.
pub(super) fn of_arguments(args: &[String]) -> Vec<Vec<Part<'_>>> {
    let flags = std::iter::once("").chain(args.iter().map(|arg| if is_flag(arg) { arg.as_str() } else { "" }));
    flags.zip(args).map(|(flag, arg)| of_argument(flag, arg)).collect()
}

fn of_argument<'a>(flag: &str, arg: &'a str) -> Vec<Part<'a>> {
    if is_flag(arg) && !(is_secret_name(flag) && arg.contains(|c: char| c.is_uppercase() || c.is_ascii_digit()))
        || is_name_after(flag, arg)
        || arg.split_once('=').is_some_and(|(flag, value)| is_name_after(flag, value))
        || is_package(arg) && !is_secret_name(flag)
    {
        return vec![Shown(arg)];
    }
    // This is `--flag=value`, `NAME=value` or `Header: value`.
    if let Some((name, value)) = arg.split_once(['=', ':'])
        && !value.starts_with(['/', '\\', '='])
        && !value.is_empty()
        && !is_secret_name(flag)
        && (is_flag(name) || is_name(name) && (arg[name.len()..].starts_with('=') || is_header_name(name, value)))
    {
        return [vec![Shown(&arg[..=name.len()])], of_value(name, value)].concat();
    }
    match arg.split_once('=') {
        Some((name, value)) if is_flag(name) => [vec![Shown(&arg[..=name.len()])], of_value(name, value)].concat(),
        _ => of_value(flag, arg),
    }
}

/// Returns whether the flag takes the name of a variable, a package or a server, and this is one.
fn is_name_after(flag: &str, arg: &str) -> bool {
    match flag {
        "-e" | "--env" => is_variable_name(arg),
        "-y" | "-m" | "--from" | "--package" => arg.split('@').enumerate().all(|(index, part)| {
            if index == 0 {
                is_name(part) && part == part.to_lowercase() && !part.ends_with(char::is_numeric)
            } else {
                is_word(part)
            }
        }),
        "--client" | "--without" | "--forwarded" => arg.split(',').all(is_name),
        _ => false,
    }
}

/// What stands before the colon of `user:password` is no name.
fn is_header_name(name: &str, value: &str) -> bool {
    value.starts_with([' ', '$']) || name == "Authorization" || name.starts_with("X-")
}

pub(super) fn of_value<'a>(name: &str, value: &'a str) -> Vec<Part<'a>> {
    if value.len() > LONGEST_VALUE {
        return vec![Hidden(value)];
    }
    if let Some(parts) = of_url(value) {
        return parts;
    }
    let is_suspect = is_secret_name(name);
    around_references(value, &|text| {
        is_scheme(text)
            || is_path(text) && text.contains(['/', '\\'])
            || !is_suspect && (is_word(text) || is_path(text))
    })
}

/// Shows the references to variables, and the text between them if it `is_harmless`.
fn around_references<'a>(text: &'a str, is_harmless: &dyn Fn(&str) -> bool) -> Vec<Part<'a>> {
    let judged = |text: &'a str| if text.is_empty() || is_harmless(text) { Shown(text) } else { Hidden(text) };
    if text.strip_prefix('$').is_some_and(is_variable_name) {
        return vec![Shown(text)];
    }
    let mut parts = Vec::new();
    let mut rest = text;
    while let Some((start, default, end)) = first_reference(rest) {
        parts.extend([judged(&rest[..start]), Shown(&rest[start..default])]);
        let closing = rest[default..end].trim_end_matches('}').len() + default;
        parts.extend([judged(&rest[default..closing]), Shown(&rest[closing..end])]);
        rest = &rest[end..];
    }
    parts.push(judged(rest));
    parts
}

/// Returns where the first reference starts, where its default starts, and where it ends, in any client's form.
fn first_reference(text: &str) -> Option<(usize, usize, usize)> {
    let start = ["${", "{env:"].iter().filter_map(|opening| text.find(opening)).min()?;
    let inner_end = start + text[start..].find('}')?;
    let body = &text[start..inner_end];
    let operator = [":-", "??"].iter().filter_map(|operator| body.find(operator)).min();
    let name = body[..operator.unwrap_or(body.len())].trim_matches(['$', '{', ' ']);
    // `${$}` is a sign within a text, and a text is judged whole.
    if !name.split(':').all(is_name) {
        return None;
    }
    let end = inner_end + if body.starts_with("${{") && text[inner_end..].starts_with("}}") { 2 } else { 1 };
    Some((start, operator.map_or(inner_end, |at| start + at + 2), end))
}

/// The scheme, the host and the port are shown. Any login is hidden, and the rest is judged piece by piece.
fn of_url(text: &str) -> Option<Vec<Part<'_>>> {
    let (scheme, rest) = text.split_once("://")?;
    if !scheme.split([':', '+']).all(is_name) || text.contains(char::is_whitespace) {
        return None;
    }
    let mut parts = vec![Shown(&text[..scheme.len() + 3])];
    let is_host = |host: &str| {
        let (name, port) = host.rsplit_once(':').unwrap_or((host, ""));
        is_word(port) && name.chars().all(|c| c.is_ascii_alphanumeric() || ".-_[]:".contains(c))
    };
    // A password may have a slash or an at sign of its own, so a login ends at the last at sign before the parameters.
    let authority = rest.split(['/', '?', '#', ';']).next().unwrap_or(rest);
    let before_parameters = &rest[..rest[authority.len()..].find('=').map_or(rest.len(), |at| authority.len() + at)];
    let rest = match before_parameters.rfind('@').or(rest.rfind('@')).filter(|_| !is_host(authority)) {
        Some(end) => {
            parts.extend([Hidden(&rest[..end]), Shown("@")]);
            &rest[end + 1..]
        }
        None => rest,
    };
    let (host, rest) = rest.split_at(rest.find(['/', '?', '#', ';']).unwrap_or(rest.len()));
    parts.extend(around_references(host, &is_host));
    for piece in rest.split_inclusive(['/', '?', '#', '&', ';']) {
        let content = piece.trim_end_matches(['/', '?', '#', '&', ';']);
        let (name, value) = content
            .split_once('=')
            .filter(|(name, value)| is_name(name) && value.contains(|c| c != '='))
            .unwrap_or(("", content));
        parts.push(Shown(&content[..content.len() - value.len()]));
        parts.extend(around_references(value, &|text| !is_secret_name(name) && is_word(text)));
        parts.push(Shown(&piece[content.len()..]));
    }
    Some(parts)
}
