//! Runs asynchronous work for a command.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tool_guardian_engine::Engine;
use tool_guardian_engine::clients::Clients;
use tool_guardian_engine::config::Config;
use tool_guardian_engine::status::Status;

use crate::front::signals;

/// A thread that reads a terminal never ends, so the runtime's threads get only this long.
const WAIT_FOR_THREADS: Duration = Duration::from_millis(200);

pub(super) fn block_on<T>(work: impl Future<Output = T>) -> Result<T> {
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().build().context("cannot start the runtime")?;
    let output = runtime.block_on(work);
    runtime.shutdown_timeout(WAIT_FOR_THREADS);
    Ok(output)
}

/// Starts every server, lazy ones too, and stops them again. Returns how they stood once each had started or failed.
pub(super) fn try_servers(mut config: Config) -> Result<Status> {
    for server in &mut config.servers {
        server.keep_running();
    }
    block_on(async {
        let terminated = signals::termination();
        let engine = Engine::start(config, Arc::new(Clients::none()));
        let mut status = tokio::select! {
            () = engine.servers().wait_until_started() => Some(engine.status()),
            () = terminated => None,
        };
        if let Some(status) = &mut status {
            status.measure_memory();
        }
        engine.stop().await;
        status.context("interrupted")
    })?
}
