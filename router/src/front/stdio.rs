//! Serves one client on standard input and output, until the input ends or a signal comes.

use std::sync::Arc;
use std::time::Duration;

use tokio::io::AsyncRead;
use tokio::time::timeout;
use tool_guardian_engine::clients::Clients;
use tool_guardian_engine::config::Config;
use tool_guardian_engine::wire::frame::MessageReader;

use super::client::Client;
use super::router::Router;
use super::session::{Extension, Session};
use super::signals;
use super::standard_streams::StandardStreams;

/// Requests that were piped in ahead of the end of input get this long to finish.
const WAIT_FOR_LAST_REQUESTS: Duration = Duration::from_secs(3);
const WAIT_FOR_LAST_WRITES: Duration = Duration::from_millis(500);

pub(crate) async fn serve(config: Config) {
    serve_with(config, None).await;
}

pub(super) async fn serve_with(config: Config, extension: Option<Box<dyn Extension>>) {
    let terminated = signals::termination();
    let StandardStreams { input, output, saved_modes: _saved_modes } = StandardStreams::open();
    let client = Client::new();
    let router = Router::start(config, Clients::one(client.clone()));
    let session = Session::new(router.clone(), client.clone(), router.log.only_session(), extension);

    let outbox = client.peer.outbox.clone();
    let mut writer = tokio::spawn(async move { outbox.write_to(output).await });
    let mut reader = tokio::spawn(read_messages(input, session));
    tokio::select! {
        _ = &mut reader => {}
        _ = &mut writer => {}
        () = terminated => {}
    }

    reader.abort();
    router.clients.close();
    router.surface().engine().stop().await;
    let all_written = async {
        router.wait_until_idle().await;
        client.peer.outbox.close();
        if !writer.is_finished() {
            let _ = writer.await;
        }
    };
    let _ = timeout(WAIT_FOR_LAST_WRITES, all_written).await;
}

async fn read_messages(input: impl AsyncRead + Unpin, session: Arc<Session>) {
    let mut messages = MessageReader::new(input);
    while let Some(incoming) = messages.next().await {
        session.receive(incoming, None);
        // A client that does not read its replies gets no more of them made.
        session.client.peer.outbox.wait_for_room().await;
    }
    session.client.peer.disconnect();
    let _ = timeout(WAIT_FOR_LAST_REQUESTS, session.router.wait_until_idle()).await;
}
