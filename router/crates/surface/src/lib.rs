//! The surface is what a model sees of Tool Guardian: the router's tools in each mode, and the words of every reply.
//! It turns the engine's typed answers into text, and shortens big results. Start at [`Surface`].
//!
//! This crate is no public API. It changes with the `tool-guardian` command, in any release.

mod apps;
mod calling;
mod definitions;
pub mod direct;
pub mod failures;
mod find_tool;
pub mod given;
mod layout;
pub mod lookups;
mod model_result;
pub mod more_tools;
mod native_instructions;
mod overview;
mod plan;
pub mod prediction;
mod presenting;
pub mod reply;
mod retrieval;
mod returns;
mod scripts;
pub mod searching;
pub mod shell;
pub mod shortening;
mod shown_names;
pub mod skills;
mod suggestions;
mod surface;
pub mod task_cost;

pub use layout::Layout;
pub use model_result::ModelResult;
pub use plan::{Plan, Style};
pub use surface::{ClientState, Surface};
pub use task_cost::ToolLoading;
