//! Says what a tool gives a script. Look-ups show this beside the tool's arguments while scripts are on.

use std::sync::Arc;

use tool_guardian_core::catalogue::Tool;
use tool_guardian_core::schema::signature;
use tool_guardian_engine::Engine;
use tool_guardian_engine::store::shapes::Shapes;

use crate::reply;

/// It may read the cache, and so is used off the serving thread.
#[derive(Default)]
pub(crate) struct Returns(Option<Arc<Shapes>>);

impl Returns {
    pub(crate) fn of_server(engine: &Engine, server: usize) -> Self {
        Self(engine.settings().has_scripts.then(|| engine.servers().shapes(server)))
    }

    /// Returns the `args:` line, followed by a `returns:` line if the shape of the result is known.
    pub(crate) fn args_and_returns_lines(&self, tool: &Tool, most_chars: usize) -> String {
        let returns = self.shape(tool, most_chars).map(|shape| format!("\n  returns: {shape}")).unwrap_or_default();
        reply::args_line(tool, most_chars) + &returns
    }

    /// A shape that was seen comes before the one that is declared, which often says only "any object".
    pub(crate) fn shape(&self, tool: &Tool, most_chars: usize) -> Option<String> {
        match self.0.as_ref()?.get(&tool.name) {
            Some(known) if known.varies => Some(format!("it varies; last time {}", known.shape.line(most_chars))),
            Some(known) => Some(known.shape.line(most_chars)),
            None => signature::render_result(tool, most_chars),
        }
    }
}
