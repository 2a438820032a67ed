//! Starts `tool-guardian proxy` on a free port.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, bail};

/// The proxy is killed when this is dropped.
pub struct RunningProxy {
    /// The start of the proxy's URLs, such as `http://127.0.0.1:4711`.
    pub origin: String,
    process: Child,
    log: Arc<Mutex<String>>,
}

impl RunningProxy {
    /// `command` is the router's, with any further flags.
    pub fn start(command: &mut Command, upstream: &str) -> Result<Self> {
        let mut process =
            command.args(["proxy", "--listen", "0", "--upstream", upstream]).stderr(Stdio::piped()).spawn()?;
        let mut lines =
            BufReader::new(process.stderr.take().context("no standard error")?).lines().map_while(Result::ok);
        let mut proxy = Self { origin: String::new(), process, log: Arc::default() };
        let mut said = String::new();
        while proxy.origin.is_empty() {
            let Some(line) = lines.next() else { bail!("the proxy did not start: {said}") };
            let origin = line.split_once("listening on ").and_then(|(_, rest)| rest.split(',').next());
            origin.unwrap_or_default().clone_into(&mut proxy.origin);
            said += &line;
        }
        let log = proxy.log.clone();
        std::thread::spawn(move || {
            for line in lines {
                log.lock().unwrap_or_else(PoisonError::into_inner).extend([&line, "\n"]);
            }
        });
        Ok(proxy)
    }

    /// Returns what the proxy has written to standard error since it began to listen.
    pub fn log(&self) -> String {
        self.log.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl Drop for RunningProxy {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
