//! The tools that only read the catalogue: list, describe and groups.

use std::sync::Arc;

use super::Surface;
use super::reply::{LONG_SIGNATURE, Reply, SHORT_SIGNATURE, args_line, trouble};
use crate::arguments::envelope::Envelope;
use crate::catalogue::{Catalogue, Located, Server, Tool, groups, names};
use crate::config::Detail;
use crate::json::{self, Object};
use crate::schema::signature;
use crate::store::call_log::CallRow;
use crate::{tasks, text, tokens};

const INSTRUCTIONS_CHARS: usize = 4_000;

/// An error is a reply too; it is apart so that `?` can return it.
type Answered = Result<Reply, Reply>;

impl Surface {
    pub(super) async fn list(&self, arguments: &str, row: &mut CallRow) -> Answered {
        let given = Object::parse(arguments).unwrap_or_default();
        let server =
            self.settled(first_text(&given, &["server", "server_name", "serverName", "name", "query"]), row).await?;
        let catalogue = self.fleet.catalogue();
        let Some(position) = server else {
            let lines: Vec<_> =
                (0..catalogue.servers.len()).map(|position| self.server_line(&catalogue, position)).collect();
            return Ok(Reply::ok(
                lines.join("\n"),
                "use call_tool with one of these tools, or search_capabilities to see its args first.",
            ));
        };
        let server = &catalogue.servers[position];
        let mut lines = vec![self.heading(server, position)];
        lines.extend(self.troubles(&catalogue, Some(position)));
        if let Some(instructions) = server.listing.as_ref().and_then(|listing| listing.instructions.as_deref()) {
            let room = INSTRUCTIONS_CHARS.min(self.settings.catalogue_chars / 3);
            lines.push(format!("Its instructions: {}", text::clip(&text::one_line(instructions), room)));
        }
        let (words, room) = (self.settings.description_words, self.settings.catalogue_chars);
        // About what one definition takes.
        let text = tasks::sized(server.tools().len() * 500, move || {
            with_tools(lines.join("\n"), &catalogue, position, words, room)
        })
        .await;
        Ok(Reply::ok(text, "use call_tool with the tool that fits and its args."))
    }

    pub(super) async fn describe(&self, arguments: &str, row: &mut CallRow) -> Answered {
        let envelope = Envelope::open(arguments, &self.fleet.catalogue());
        let name = envelope.tool.as_deref().ok_or_else(|| self.no_tool_named(envelope.server.as_deref()))?;
        let server = self.settled(envelope.server.clone(), row).await?;
        if names::find_tool(&self.fleet.catalogue(), server, name).is_err() {
            self.fleet.relist(server).await;
        }
        let catalogue = self.fleet.catalogue();
        let located = names::find_tool(&catalogue, server, name).map_err(|miss| self.missing(miss))?;
        let tool = &located.tool;
        (row.server, row.target) = (catalogue.servers[located.server].name.clone(), tool.name.clone());

        let detail = first_text(&envelope.members(), &["detail"]).and_then(|detail| Detail::parse(&detail));
        let mut lines = Vec::new();
        if detail.unwrap_or(self.settings.describe_detail) == Detail::Full {
            lines.push(json::compact(&tool.definition));
        } else {
            lines.push(format!("{}: {}", catalogue.full_name(&located), text::one_line(&tool.description)));
            lines.push(args_line(tool, LONG_SIGNATURE));
            lines.extend(
                signature::descriptions(tool.schema())
                    .iter()
                    .map(|(path, description)| format!("  {path}: {description}")),
            );
        }
        lines.extend(self.troubles(&catalogue, Some(located.server)));
        Ok(Reply::ok(
            lines.join("\n"),
            format!("use call_tool with server {}, tool {} and these args.", row.server, tool.name),
        ))
    }

    pub(super) async fn groups(&self, arguments: &str) -> Answered {
        self.fleet.settle(None).await;
        let catalogue = self.fleet.catalogue();
        let wanted = first_text(&Object::parse(arguments).unwrap_or_default(), &["group"]);
        let (source, settings) = (catalogue.clone(), self.settings.clone());
        let mut lines = tasks::blocking(move || group_lines(&source, &settings.groups, wanted.as_deref())).await;
        let own = self.layout().cost(tokens::estimate);
        lines.push(format!(
            "The router itself: ~{own} tokens. A group is not loaded; that is what it would add to every request."
        ));
        lines.extend(self.troubles(&catalogue, None));
        Ok(Reply::ok(lines.join("\n"), "use search_capabilities to find a tool, then call_tool."))
    }

    /// Finds the named server, if any, and waits for whatever is in scope. A server with no known tools is an error.
    pub(super) async fn settled(&self, name: Option<String>, row: &mut CallRow) -> Result<Option<usize>, Reply> {
        let catalogue = self.fleet.catalogue();
        let means_all = |name: &str| ["all", "*", "tool_guardian"].contains(&names::normalise(name).as_str());
        let server = match name.map(|name| (names::find_server(&catalogue, &name), name)) {
            Some((Err(miss), name)) if !means_all(&name) => return Err(self.missing(miss)),
            found => found.and_then(|(server, _)| server.ok()),
        };
        self.fleet.settle(server).await;
        let Some(position) = server else { return Ok(None) };
        row.server.clone_from(&catalogue.servers[position].name);
        match self.fleet.catalogue().servers[position].listing {
            Some(_) => Ok(server),
            None => Err(self.unavailable(position, &self.fleet.status(position))),
        }
    }

    /// A line for each server in scope that is not simply running.
    pub(super) fn troubles(&self, catalogue: &Catalogue, server: Option<usize>) -> Vec<String> {
        let of = |position: usize| {
            let server = &catalogue.servers[position];
            trouble(&server.name, &self.fleet.status(position), server.listing.is_some())
        };
        self.fleet.scope(server).filter_map(of).collect()
    }

    /// What there is, for a model that asked for something else.
    pub(super) fn alternatives(&self, catalogue: &Catalogue, server: Option<usize>) -> String {
        const CHARS: usize = 900;
        let in_scope = &catalogue.servers[self.fleet.scope(server)];
        let share = (CHARS / in_scope.len().max(1)).max(40);
        let with_tools = |server: &Server| match server.tools() {
            [] => server.name.clone(),
            _ => format!("{} ({})", server.name, text::list_within(server.tool_names(), share)),
        };
        format!("Servers: {}.", text::list_within(in_scope.iter().map(with_tools), 3 * CHARS))
    }

    fn heading(&self, server: &Server, position: usize) -> String {
        let description = server
            .description
            .as_ref()
            .map(|text| format!("; {}", text::first_words(text, self.settings.description_words)));
        let count = text::counted(server.tools().len(), "tool");
        format!("{} ({}, {count}{})", server.name, self.fleet.status(position).label(), description.unwrap_or_default())
    }

    fn server_line(&self, catalogue: &Catalogue, position: usize) -> String {
        let server = &catalogue.servers[position];
        let names = || text::list_within(server.tool_names(), self.settings.catalogue_chars);
        let listed = server.listing.is_some().then(|| format!("{}: {}", self.heading(server, position), names()));
        listed.into_iter().chain(self.troubles(catalogue, Some(position))).collect::<Vec<_>>().join("\n")
    }
}

/// The first of `keys` that holds something. Numbers and lists of words count as text.
pub(super) fn first_text(given: &Object, keys: &[&str]) -> Option<String> {
    let as_text = |raw: &str| match json::items(raw) {
        Some(words) => Some(words.into_iter().filter_map(json::string).collect::<Vec<_>>().join(" ")),
        None if json::is_number(raw) => Some(raw.to_owned()),
        None => json::string(raw).map(|text| text.trim().to_owned()),
    };
    keys.iter().find_map(|key| as_text(given.get(key)?).filter(|text| !text.is_empty()))
}

/// A number from 1, however it is written.
pub(super) fn first_count(given: &Object, key: &str) -> Option<usize> {
    first_text(given, &[key])?
        .replace(',', "")
        .parse::<f64>()
        .ok()
        .filter(|count| *count >= 1.0)
        .map(|count| count as usize)
}

pub(super) fn tool_line(catalogue: &Catalogue, located: &Located, words: usize) -> String {
    let description = located.tool.description.trim();
    // A line that starts in lower case goes on with a wrapped sentence.
    let ends_purpose = |at: &usize| !description[at + 1..].trim_start_matches(' ').starts_with(char::is_lowercase);
    let end = description.match_indices('\n').map(|(at, _)| at).find(ends_purpose).unwrap_or(description.len());
    format!("{}: {}", catalogue.full_name(located), text::first_words(&description[..end], words)).trim_end().to_owned()
}

/// Adds a server's tools to `text`, up to `room` characters in all.
fn with_tools(mut text: String, catalogue: &Catalogue, server: usize, words: usize, room: usize) -> String {
    let mut chars = text.chars().count();
    for (shown, located) in catalogue.tools_of(server).enumerate() {
        let entry =
            format!("\n{}\n{}", tool_line(catalogue, &located, words), args_line(&located.tool, SHORT_SIGNATURE));
        chars += entry.chars().count();
        if chars > room && shown > 0 {
            let hidden = catalogue.servers[server].tools().len() - shown;
            return format!("{text}\n[+{hidden} more tools not shown; search_capabilities finds them]");
        }
        text += &entry;
    }
    text
}

/// All groups, or the wanted one with its tools.
fn group_lines(catalogue: &Catalogue, configured: &[(String, Vec<String>)], wanted: Option<&str>) -> Vec<String> {
    let mut groups = groups::build(catalogue, configured);
    let wanted = wanted.filter(|name| groups.iter().any(|group| group.name == *name));
    groups.retain(|group| wanted.is_none_or(|name| group.name == name));
    groups.iter().map(|group| group_line(catalogue, group, &[], wanted.is_some())).collect()
}

/// `builtins` are the host's own tools in the group.
pub(super) fn group_line(
    catalogue: &Catalogue,
    group: &groups::Group,
    builtins: &[Arc<Tool>],
    names_tools: bool,
) -> String {
    let tools = || group.tools.iter().map(|located| &located.tool).chain(builtins);
    let cost: usize = tools().map(|tool| tokens::estimate(&tool.as_sent_to_model())).sum();
    let mut line = format!("{}: {}, ~{cost} tokens", group.name, text::counted(tools().count(), "tool"));
    if !group.unmatched.is_empty() {
        line += &format!("; these selectors match nothing: {}", group.unmatched.join(", "));
    }
    if names_tools {
        let names = group.tools.iter().map(|located| catalogue.full_name(located));
        line +=
            &format!("\n  {}", text::list_within(names.chain(builtins.iter().map(|tool| tool.name.clone())), 8_000));
    }
    line
}
