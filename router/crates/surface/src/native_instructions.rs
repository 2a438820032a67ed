//! Finds a place for each server's instructions in `native` mode, which has no look-up that could show them.

use tool_guardian_core::catalogue::{Catalogue, Server};

use crate::ToolLoading;

/// The router's instructions have this much room for the servers', beside their names.
const SHARED_CHARS: usize = 1_730;

/// Where the instructions of one server stand.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Place {
    RoutersInstructions,
    /// A client that defers shows them when it loads one of the server's tools.
    EachOwnTool,
    DescriptionOfReadResult,
}

/// Returns a place for each server.
pub(crate) fn places(catalogue: &Catalogue, loading: ToolLoading) -> Vec<Place> {
    let mut room = SHARED_CHARS;
    let place = |server: &Server| match (loading, room.checked_sub(line(server).chars().count())) {
        // Codex would repeat the router's instructions with each tool that it finds.
        (ToolLoading::BySearch, _) | (ToolLoading::ByName, None) => Place::EachOwnTool,
        (ToolLoading::UpFront, None) => Place::DescriptionOfReadResult,
        (_, Some(left)) => {
            room = left;
            Place::RoutersInstructions
        }
    };
    catalogue.servers.iter().map(place).collect()
}

/// Returns the instructions that stand in one place, each on a new line after its server's name.
pub(crate) fn in_place(catalogue: &Catalogue, loading: ToolLoading, wanted: Place) -> String {
    let placed = catalogue.servers.iter().zip(places(catalogue, loading));
    placed.filter(|(_, place)| *place == wanted).map(|(server, _)| line(server)).collect()
}

pub(crate) fn line(server: &Server) -> String {
    let own = server.listing.as_ref().and_then(|listing| listing.instructions.as_ref());
    own.map(|own| format!("\n{}: {own}", server.name)).unwrap_or_default()
}
