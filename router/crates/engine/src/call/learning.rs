//! Learns the shape of a tool's results, while scripts are on.

use tool_guardian_core::catalogue::Located;
use tool_guardian_core::json::Json;
use tool_guardian_core::shape::{CallWords, Shape};

use super::{Pipeline, ToolResult};
use crate::tasks;

/// Reading a larger result once more would hold its call up for long.
const LARGEST_BYTES: usize = 16 * 1024 * 1024;

impl Pipeline<'_> {
    /// Hands the result back, because it moves to another thread.
    pub(super) async fn learn_shape(
        &self,
        server: &str,
        target: &Located,
        arguments: Json<'_>,
        result: ToolResult,
    ) -> ToolResult {
        // The keys in a user's file are the user's data, and say nothing of the next file.
        let is_file = result.structured().is_none() && self.settings.ladder.reads_files(server, &target.tool.name);
        if is_file || result.as_json().byte_len() + arguments.byte_len() > LARGEST_BYTES {
            return result;
        }
        let (shapes, tool, arguments) = (self.servers.shapes(target.server), target.tool.clone(), arguments.to_buf());
        tasks::blocking(move || {
            let call_words = CallWords::of_call(&tool, arguments.as_json());
            shapes.learn(&tool.name, Shape::of(result.value().as_json(), &call_words));
            result
        })
        .await
    }
}
