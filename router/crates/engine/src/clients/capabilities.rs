//! What a client offers to the servers, and how much of their logging it wants.

use tool_guardian_core::json::{self, Json, JsonBuf, Object};

use crate::config::Settings;
use crate::wire::stateless;

const APPS_EXTENSION: &str = "io.modelcontextprotocol/ui";

/// The capabilities that the router passes on, each as the client wrote it.
#[derive(Clone, Default)]
pub struct ClientCapabilities {
    roots: Option<JsonBuf>,
    elicitation: Option<JsonBuf>,
    sampling: Option<JsonBuf>,
    apps: Option<JsonBuf>,
    /// The router follows a task itself, so this is its own and never the client's.
    pub(crate) accepts_tasks: bool,
}

impl ClientCapabilities {
    /// Picks them from a client's `capabilities` object.
    pub fn of(declared: &Object) -> Self {
        let pick = |key| declared.get(key).filter(|value| value.is_object()).map(Json::to_buf);
        let apps = pick("extensions").and_then(|extensions| extensions.as_json().get(APPS_EXTENSION).map(Json::to_buf));
        Self {
            roots: pick("roots"),
            elicitation: pick("elicitation"),
            sampling: pick("sampling"),
            apps,
            accepts_tasks: false,
        }
    }

    /// Returns those of a client that can show a form, and nothing else.
    pub fn only_forms() -> Self {
        Self::of(&Json::literal(r#"{"elicitation":{"form":{}}}"#).members())
    }

    pub(super) fn all() -> Self {
        let apps = Some(Json::literal(r#"{"mimeTypes":["text/html;profile=mcp-app"]}"#).to_buf());
        Self {
            apps,
            ..Self::of(&Json::literal(r#"{"roots":{},"elicitation":{"form":{},"url":{}},"sampling":{}}"#).members())
        }
    }

    /// A server must not count on its app where no tool can bring it up.
    pub fn under(mut self, settings: &Settings) -> Self {
        self.apps.take_if(|_| !settings.can_show_apps());
        self
    }

    pub fn shows_apps(&self) -> bool {
        self.apps.is_some()
    }

    pub(crate) fn shows_urls(&self) -> bool {
        self.elicitation.as_ref().is_some_and(|modes| modes.as_json().get("url").is_some_and(Json::is_object))
    }

    /// A client that names no mode of elicitation takes forms.
    pub(crate) fn shows_forms(&self) -> bool {
        self.elicitation.as_ref().is_some_and(|modes| modes.as_json().get("form").is_some() || !self.shows_urls())
    }

    /// A client of revision 2026-07-28 can be asked for roots only during a call. The router then tells an older
    /// server that they have changed, and so must have declared that they can.
    pub fn with_changing_roots(mut self) -> Self {
        if let Some(roots) = &mut self.roots {
            *roots = Json::literal(r#"{"listChanged":true}"#).to_buf();
        }
        self
    }

    /// Returns whether a server may send this request.
    pub(crate) fn allows(&self, method: &str) -> bool {
        match method {
            "roots/list" => self.roots.is_some(),
            "elicitation/create" => self.elicitation.is_some(),
            "sampling/createMessage" => self.sampling.is_some(),
            _ => false,
        }
    }

    pub(crate) fn to_json(&self) -> JsonBuf {
        let apps = self.apps.as_ref().map(|apps| (APPS_EXTENSION, apps.as_json()));
        let tasks = self.accepts_tasks.then_some((stateless::TASKS_EXTENSION, Json::EMPTY_OBJECT));
        let extensions: Object = apps.into_iter().chain(tasks).collect();
        let extensions = (!extensions.is_empty()).then(|| extensions.to_json());
        let all = [
            ("roots", &self.roots),
            ("elicitation", &self.elicitation),
            ("sampling", &self.sampling),
            ("extensions", &extensions),
        ];
        let offered: Object =
            all.into_iter().filter_map(|(key, value)| Some((key, value.as_ref()?.as_json()))).collect();
        offered.to_json()
    }
}

/// Returns whether the parameters of an elicitation ask the user to open a URL.
pub(crate) fn is_by_url(params: Json) -> bool {
    params.get("mode").map_or(params.get("url").is_some(), |mode| mode.string().is_some_and(|mode| mode == "url"))
}

/// A level of RFC 5424. The default is the lowest, `debug`.
#[derive(Clone, Copy, Default, Eq, Ord, PartialEq, PartialOrd)]
pub struct LogLevel(usize);

impl LogLevel {
    const NAMES: [&str; 8] = ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"];
    pub(super) const INFO: Self = Self(1);

    pub fn parse(name: &str) -> Option<Self> {
        Self::NAMES.iter().position(|known| *known == name).map(Self)
    }

    pub(crate) fn to_json(self) -> JsonBuf {
        json::quote(Self::NAMES[self.0])
    }
}
