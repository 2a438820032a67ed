//! What a client offers to the servers, and how much of their logging it wants.

use tool_guardian_core::json::{self, Json, JsonBuf, Object};

/// The capabilities that the router passes on, each as the client wrote it.
#[derive(Clone, Default)]
pub struct ClientCapabilities {
    roots: Option<JsonBuf>,
    elicitation: Option<JsonBuf>,
    sampling: Option<JsonBuf>,
}

impl ClientCapabilities {
    /// Picks them from a client's `capabilities` object.
    pub fn of(declared: &Object) -> Self {
        let pick = |key| declared.get(key).filter(|value| value.is_object()).map(Json::to_buf);
        Self { roots: pick("roots"), elicitation: pick("elicitation"), sampling: pick("sampling") }
    }

    pub(super) fn all() -> Self {
        Self::of(&Json::literal(r#"{"roots":{},"elicitation":{"form":{},"url":{}},"sampling":{}}"#).members())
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
        let all = [("roots", &self.roots), ("elicitation", &self.elicitation), ("sampling", &self.sampling)];
        let offered: Object =
            all.into_iter().filter_map(|(key, value)| Some((key, value.as_ref()?.as_json()))).collect();
        offered.to_json()
    }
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
