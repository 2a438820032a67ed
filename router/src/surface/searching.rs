//! `search_capabilities`, and the ranking that it shares with `find_tool` and the `search` command.

use std::sync::Arc;
use std::time::Duration;

use super::lookups::{first_count, first_text, tool_line};
use super::reply::{Reply, SHORT_SIGNATURE, args_line};
use super::{Style, Surface};
use crate::catalogue::{Catalogue, names};
use crate::config::Mode;
use crate::json::Object;
use crate::search::{Hit, Index, Matches, Query};
use crate::store::call_log::CallRow;
use crate::{diagnostics, json, tasks, text};

const DEFAULT_HITS: usize = 5;
const MOST_HITS: usize = 25;
const HITS_WITH_SIGNATURE: usize = 3;
/// A catalogue this large is indexed before the first search asks for it.
const EAGER_INDEX_TOOLS: usize = 1_000;
const FIRST_RETRY: Duration = Duration::from_secs(2);
const LONGEST_RETRY: Duration = Duration::from_secs(120);

impl Surface {
    pub(super) async fn search(&self, arguments: &str, row: &mut CallRow) -> Result<Reply, Reply> {
        let given = Object::parse(arguments).unwrap_or_default();
        let mut query = first_text(&given, &["query", "q", "keywords", "keyword", "search"]);
        let mut server = first_text(&given, &["server", "server_name", "serverName"]);
        match first_text(&given, &["name"]) {
            Some(name) if query.is_none() => query = Some(name),
            Some(name) if names::find_server(&self.fleet.catalogue(), &name).is_ok() => server = server.or(Some(name)),
            _ => {}
        }
        let query = query.ok_or_else(|| {
            Reply::error(
                "query is missing.".to_owned(),
                "use search_capabilities with a few words for what you want to do.",
            )
        })?;
        let limit = first_count(&given, "limit").unwrap_or(DEFAULT_HITS).min(MOST_HITS);
        let server = self.settled(server, row).await?;
        let (catalogue, matches) = self.ranked(Query { text: &query, server, limit }).await;

        let mut lines = Vec::new();
        for (rank, Hit { located, .. }) in matches.best.iter().enumerate() {
            lines.push(tool_line(&catalogue, located, self.settings.description_words));
            lines.extend((rank < HITS_WITH_SIGNATURE).then(|| args_line(&located.tool, SHORT_SIGNATURE)));
        }
        if matches.best.is_empty() {
            lines.push(format!("No tool matches. {}", self.alternatives(&catalogue, server)));
        } else if matches.are_doubtful {
            lines.push("(No tool has the rest of the query's words, so none of these may fit)".to_owned());
        } else if matches.total > limit {
            lines.push(format!("({} more match less well)", matches.total - limit));
        }
        lines.extend(self.troubles(&catalogue, server));
        let next_step = if matches.best.is_empty() {
            "search again with other words, or use list_capabilities with a server."
        } else {
            "use call_tool with the tool that fits and its args."
        };
        Ok(Reply::ok(lines.join("\n"), next_step))
    }

    /// By meaning too, if the vectors are ready.
    pub(super) async fn ranked(&self, query: Query<'_>) -> (Arc<Catalogue>, Matches) {
        let (catalogue, index) = self.index().await;
        let mut meaning = None;
        if let Some(semantic) = self.semantic.clone() {
            let (source, text) = (catalogue.clone(), query.text.to_owned());
            // The cause may quote the query.
            meaning = tasks::blocking(move || semantic.meaning(&source, &text)).await.unwrap_or_else(|_| {
                diagnostics::warn(
                    "the model failed on a query, so that search was by words; run `tool-guardian doctor`",
                );
                None
            });
        }
        (catalogue, index.search(query, meaning.as_ref()))
    }

    /// Runs in the background after each change of the catalogue.
    pub(crate) async fn prepare_search(&self) {
        let is_large = self.fleet.catalogue().tool_count() >= EAGER_INDEX_TOOLS;
        if self.settings.mode == Mode::Native || !is_large && self.semantic.is_none() {
            return;
        }
        self.fleet.settle(None).await;
        let (catalogue, _) = self.index().await;
        let Some(semantic) = self.semantic.clone() else { return };
        let count = text::counted(catalogue.tool_count(), "tool");
        // An endpoint may be started after the client.
        for pause in std::iter::successors(Some(FIRST_RETRY), |pause| Some(LONGEST_RETRY.min(2 * *pause))) {
            let (semantic, catalogue) = (semantic.clone(), catalogue.clone());
            match tasks::blocking(move || semantic.index(&catalogue, |_, _| {})).await {
                Ok(_) => return diagnostics::note(format_args!("search: by words and meaning, in {count}")),
                Err(error) if pause == FIRST_RETRY => {
                    diagnostics::warn(format_args!("search is by words alone: {error:#}; run `tool-guardian doctor`"));
                }
                Err(_) => {}
            }
            tokio::time::sleep(pause).await;
        }
    }

    /// For a person: the text that the model would get, and whether the query could be answered. `find_tool` takes
    /// no server or limit.
    pub(crate) async fn preview(&self, query: &str, server: Option<&str>, limit: Option<usize>) -> (String, bool) {
        let result = if self.style() == Style::Compact && server.is_none() && limit.is_none() {
            self.find(&format!(r#"{{"query":{}}}"#, json::quote(query)))
                .await
                .unwrap_or_else(|reply| self.deliver(reply))
        } else {
            let arguments = serde_json::json!({"query": query, "server": server, "limit": limit}).to_string();
            let (Ok(reply) | Err(reply)) = self.search(&arguments, &mut CallRow::default()).await;
            self.deliver(reply)
        };
        let is_answered = !result.is_error;
        let tree: serde_json::Value = serde_json::from_str(&result.into_raw()).unwrap_or_default();
        (tree["content"][0]["text"].as_str().unwrap_or_default().to_owned(), is_answered)
    }

    /// For a person: why each hit stands where it does.
    pub(crate) async fn explain(&self, text: &str, server: Option<&str>, limit: Option<usize>) -> String {
        let server = server.and_then(|name| names::find_server(&self.fleet.catalogue(), name).ok());
        let (catalogue, matches) =
            self.ranked(Query { text, server, limit: limit.unwrap_or(DEFAULT_HITS).clamp(1, MOST_HITS) }).await;
        let (_, index) = self.index().await;
        let line = |hit: &Hit| {
            let exact = if hit.exactness > 0 { "exact name; " } else { "" };
            let meaning = hit.similarity.map(|similarity| format!("meaning {similarity:.2}; ")).unwrap_or_default();
            let terms = Some(index.matched_words(text, hit).join(", ")).filter(|terms| !terms.is_empty());
            let terms = terms.map(|terms| format!(" ({terms})")).unwrap_or_default();
            format!(
                "{:6.2}  {}: {exact}{meaning}words {:.2}{terms}",
                hit.score,
                catalogue.full_name(&hit.located),
                hit.words
            )
        };
        match &matches.best[..] {
            [] => "No tool shares a word with the query, or comes near enough in meaning.".to_owned(),
            hits => hits.iter().map(line).collect::<Vec<_>>().join("\n"),
        }
    }

    /// The index of the current catalogue, with that catalogue.
    async fn index(&self) -> (Arc<Catalogue>, Arc<Index>) {
        let mut cached = self.index.lock().await;
        let catalogue = self.fleet.catalogue();
        if let Some(current) = cached.as_ref().filter(|(indexed, _)| Arc::ptr_eq(indexed, &catalogue)) {
            return current.clone();
        }
        let source = catalogue.clone();
        let index = tasks::blocking(move || Index::build(&source)).await;
        cached.insert((catalogue, Arc::new(index))).clone()
    }
}
