//! Summarises what the call log says of how the router is used. Nothing here does I/O.

pub(crate) mod bypasses;
pub(crate) mod page;
pub(crate) mod stats;

use chrono::NaiveDateTime;
use tool_guardian_engine::store::history::Row;

fn time_of(row: &Row) -> Option<NaiveDateTime> {
    NaiveDateTime::parse_and_remainder(&row.timestamp, "%Y-%m-%dT%H:%M:%S").ok().map(|(time, _)| time)
}
