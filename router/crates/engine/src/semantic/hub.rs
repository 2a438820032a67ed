//! Downloads a model into the Hugging Face cache, which other programs share. There `refs/main` names a commit, and
//! `snapshots/` has that commit's files. `.no_exist/` has an empty file for each one that the commit is known to lack.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytes::{Buf, Bytes};
use reqwest::{Client, RequestBuilder, Response, StatusCode};
use tokio::sync::mpsc;
use tool_guardian_embed::{EmbedError, Encoder, FILES, OPTIONAL};
use url::Url;

use crate::config::HubModel;
use crate::store::files;
use crate::tasks;
use crate::web::{self, ClientError, ClientOptions, Redirects, RequestError};

/// This limits each read. A whole file may take longer.
const READ_TIMEOUT: Duration = Duration::from_secs(300);
/// This many chunks may wait for the disk before the download pauses.
const QUEUED_CHUNKS: usize = 16;

/// What [`download`] reports for each file that it fetches.
pub enum DownloadEvent {
    Started { file: &'static str, total_bytes: Option<u64> },
    Received { bytes: u64 },
    Finished,
}

/// Each message is whole: it includes that of its cause.
#[derive(Debug, thiserror::Error)]
pub enum DownloadError {
    #[error(transparent)]
    Client(#[from] ClientError),
    #[error("cannot reach {origin}: {cause}; without a network, name a local folder with --model")]
    Unreachable { origin: String, cause: RequestError },
    #[error("the hub has no model {name} (HTTP {status}); check its name, or set HF_TOKEN")]
    NoModel { name: String, status: StatusCode },
    #[error("the hub gave no {file} for {name} (HTTP {status}); choose a model that has one")]
    NoFile { name: String, file: &'static str, status: StatusCode },
    #[error("cannot download {file}; run this again: {cause}")]
    BrokenOff { file: &'static str, cause: RequestError },
    #[error("cannot download {file}; run this again: {cause}")]
    NotSaved { file: &'static str, cause: io::Error },
    #[error("{name} cannot be used: {cause}")]
    Unusable { name: String, cause: EmbedError },
}

pub(super) fn repository(model: &HubModel) -> PathBuf {
    model.cache.join(format!("models--{}", model.name.replace('/', "--")))
}

/// Returns the model's folder, if it has every file that is needed.
pub(super) fn cached(model: &HubModel) -> Option<PathBuf> {
    let commit = std::fs::read_to_string(repository(model).join("refs/main")).ok()?;
    let folder = repository(model).join("snapshots").join(commit.trim());
    FILES.iter().all(|file| OPTIONAL.contains(file) || folder.join(file).exists()).then_some(folder)
}

/// Fetches the files that the cache lacks, and returns the model's folder.
pub async fn download(model: &HubModel, mut report: impl FnMut(DownloadEvent)) -> Result<PathBuf, DownloadError> {
    let wanted = model.clone();
    let (cached, model) = tasks::blocking(move || (cached(&wanted), with_stored_token(wanted))).await;
    let model = &model;
    let client =
        web::client(ClientOptions { read_timeout: Some(READ_TIMEOUT), ..ClientOptions::new(Redirects::Never) })?;
    // Another program may have left out the optional files, and a model without its pooling gives wrong vectors.
    let commit = match cached.as_deref().and_then(Path::file_name) {
        Some(commit) => commit.to_string_lossy().into_owned(),
        None => latest_commit(model, &client).await?,
    };
    let folder = repository(model).join("snapshots").join(&commit);
    for file in FILES {
        let path = folder.join(file);
        let absence = repository(model).join(".no_exist").join(&commit).join(file);
        let marker = absence.clone();
        if !tasks::blocking(move || path.exists() || OPTIONAL.contains(&file) && marker.exists()).await {
            let response = send(model, client.get(file_url(model, &commit, file)), |_| true).await?;
            match response.status() {
                StatusCode::OK => save(response, &folder, file, &mut report).await?,
                StatusCode::NOT_FOUND if OPTIONAL.contains(&file) => {
                    // The marker only saves a request the next time.
                    let _ = tasks::blocking(move || files::write_atomically(&absence, b"")).await;
                }
                status if status.is_client_error() && OPTIONAL.contains(&file) => {}
                status => return Err(DownloadError::NoFile { name: model.name.clone(), file, status }),
            }
        }
        // The first file tells the kind of model, so one that cannot be used is refused before its large files.
        if file == FILES[0] && cached.is_none() {
            check_kind(model, folder.clone()).await?;
        }
    }
    if cached.is_some() {
        return Ok(folder);
    }
    let reference = repository(model).join("refs/main");
    let written = tasks::blocking(move || files::write_atomically(&reference, commit.as_bytes())).await;
    written.map_err(|cause| DownloadError::NotSaved { file: "refs/main", cause })?;
    Ok(folder)
}

fn with_stored_token(model: HubModel) -> HubModel {
    let stored = || Some(std::fs::read_to_string(&model.token_file).ok()?.trim().to_owned());
    HubModel { token: model.token.clone().or_else(stored).filter(|token| !token.is_empty()), ..model }
}

async fn latest_commit(model: &HubModel, client: &Client) -> Result<String, DownloadError> {
    // Only the hub's own answer names the commit. So a renamed model is followed, but not a file to its storage.
    let is_on_hub = |url: &Url| url.path().contains("/resolve/");
    let response = send(model, client.head(file_url(model, "main", FILES[0])), is_on_hub).await?;
    match response.headers().get("x-repo-commit").and_then(|commit| commit.to_str().ok()) {
        // The commit becomes the name of a folder, so it must be nothing but a hash.
        Some(commit) if !commit.is_empty() && commit.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
            Ok(commit.to_owned())
        }
        _ => Err(DownloadError::NoModel { name: model.name.clone(), status: response.status() }),
    }
}

async fn check_kind(model: &HubModel, folder: PathBuf) -> Result<(), DownloadError> {
    match tasks::blocking(move || Encoder::check_folder(&folder)).await {
        Ok(_) => Ok(()),
        Err(cause) => Err(DownloadError::Unusable { name: model.name.clone(), cause }),
    }
}

fn file_url(model: &HubModel, revision: &str, file: &str) -> String {
    format!("{}/{}/resolve/{revision}/{file}", model.origin.trim_end_matches('/'), model.name)
}

async fn send(
    model: &HubModel,
    mut request: RequestBuilder,
    follows: fn(&Url) -> bool,
) -> Result<Response, DownloadError> {
    if let Some(token) = &model.token {
        request = request.bearer_auth(token);
    }
    let sent = web::send_following(request, follows).await;
    sent.map_err(|cause| DownloadError::Unreachable { origin: model.origin.clone(), cause })
}

/// Writes the body on another thread as it arrives. The file appears only when it is whole.
async fn save(
    response: Response,
    folder: &Path,
    file: &'static str,
    report: &mut impl FnMut(DownloadEvent),
) -> Result<(), DownloadError> {
    report(DownloadEvent::Started { file, total_bytes: response.content_length() });
    let (sender, chunks) = mpsc::channel(QUEUED_CHUNKS);
    let path = folder.join(file);
    let reader = ChunkReader { chunks, unread: Some(Bytes::new()) };
    let writing = tasks::blocking(move || files::copy_atomically(&path, reader));
    let (received, written) = tokio::join!(receive(response, sender, report), writing);
    received.map_err(|cause| DownloadError::BrokenOff { file, cause })?;
    written.map_err(|cause| DownloadError::NotSaved { file, cause })?;
    report(DownloadEvent::Finished);
    Ok(())
}

/// Passes on each chunk of the body, and then `None`. A failed send means that the writer has an error to report.
async fn receive(
    mut response: Response,
    chunks: mpsc::Sender<Option<Bytes>>,
    report: &mut impl FnMut(DownloadEvent),
) -> Result<(), RequestError> {
    while let Some(chunk) = response.chunk().await? {
        report(DownloadEvent::Received { bytes: chunk.len() as u64 });
        if chunks.send(Some(chunk)).await.is_err() {
            return Ok(());
        }
    }
    let _ = chunks.send(None).await;
    Ok(())
}

/// Reads what [`receive`] sends. A channel that closes before the final `None` is an error, so that a download which
/// failed or was cancelled is never kept as a whole file.
struct ChunkReader {
    chunks: mpsc::Receiver<Option<Bytes>>,
    /// This is `None` once the body has ended.
    unread: Option<Bytes>,
}

impl Read for ChunkReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(unread) = &mut self.unread {
            if !unread.is_empty() {
                return unread.reader().read(buffer);
            }
            self.unread = self.chunks.blocking_recv().ok_or(io::ErrorKind::UnexpectedEof)?;
        }
        Ok(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(messages: &[Option<&'static str>]) -> io::Result<String> {
        let (sender, chunks) = mpsc::channel(QUEUED_CHUNKS);
        for message in messages {
            sender.try_send(message.map(Bytes::from)).unwrap();
        }
        drop(sender);
        io::read_to_string(ChunkReader { chunks, unread: Some(Bytes::new()) })
    }

    #[test]
    fn a_body_is_whole_only_if_its_end_arrived() {
        assert_eq!(read(&[Some("ab"), Some(""), Some("c"), None]).unwrap(), "abc");
        assert_eq!(read(&[Some("ab")]).unwrap_err().kind(), io::ErrorKind::UnexpectedEof);
    }
}
