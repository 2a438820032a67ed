//! Writes lines to a pipe or a terminal from a thread of its own, because such a write blocks when nobody reads.

use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use tool_guardian_core::text;

use crate::diagnostics;

/// Once this much is waiting for one destination, further lines are dropped and counted.
const MOST_WAITING_BYTES: usize = 4 * 1024 * 1024;

/// The lines that are waiting in all writers together.
static UNWRITTEN_LINES: AtomicUsize = AtomicUsize::new(0);

/// The thread ends once this is dropped and its last line is written.
pub(crate) struct BackgroundWriter {
    lines: mpsc::Sender<Vec<u8>>,
    backlog: Arc<Backlog>,
}

#[derive(Default)]
struct Backlog {
    waiting_bytes: AtomicUsize,
    dropped_lines: AtomicUsize,
}

impl BackgroundWriter {
    /// `name` stands for the destination in the warning about dropped lines.
    pub(crate) fn start(name: String, output: impl Write + Send + 'static) -> Self {
        Self::reporting_to(output, move |dropped| {
            let lines = text::counted(dropped, "line");
            diagnostics::warn(format_args!("dropped {lines} while nothing was reading {name}"));
        })
    }

    fn reporting_to(mut output: impl Write + Send + 'static, report_dropped: impl Fn(usize) + Send + 'static) -> Self {
        let (lines, waiting) = mpsc::channel::<Vec<u8>>();
        let backlog = Arc::<Backlog>::default();
        let shared = backlog.clone();
        // If there is no thread to be had, the lines are lost and the router goes on.
        let _ = std::thread::Builder::new().spawn(move || {
            for line in waiting {
                let _ = output.write_all(&line);
                let has_caught_up = shared.waiting_bytes.fetch_sub(line.len(), Ordering::Relaxed) == line.len();
                let dropped = if has_caught_up { shared.dropped_lines.swap(0, Ordering::Relaxed) } else { 0 };
                if dropped > 0 {
                    report_dropped(dropped);
                }
                UNWRITTEN_LINES.fetch_sub(1, Ordering::Release);
            }
        });
        Self { lines, backlog }
    }

    /// Never blocks. `line` includes its line end.
    pub(crate) fn write(&self, line: Vec<u8>) {
        if self.backlog.waiting_bytes.load(Ordering::Relaxed) >= MOST_WAITING_BYTES {
            self.backlog.dropped_lines.fetch_add(1, Ordering::Relaxed);
            return;
        }
        self.backlog.waiting_bytes.fetch_add(line.len(), Ordering::Relaxed);
        UNWRITTEN_LINES.fetch_add(1, Ordering::Relaxed);
        if self.lines.send(line).is_err() {
            UNWRITTEN_LINES.fetch_sub(1, Ordering::Relaxed);
        }
    }
}

/// Waits until every writer has written its lines. It gives up once no line has been written for `patience`, so a slow
/// reader gets them all, and an absent one does not keep the process alive.
pub(crate) fn flush_all(patience: Duration) {
    let mut fewest_unwritten = usize::MAX;
    let mut last_progress = Instant::now();
    while fewest_unwritten > 0 && last_progress.elapsed() < patience {
        let unwritten = UNWRITTEN_LINES.load(Ordering::Acquire);
        if unwritten < fewest_unwritten {
            fewest_unwritten = unwritten;
            last_progress = Instant::now();
        } else {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};

    use super::*;

    #[test]
    fn every_line_is_written_in_order_or_counted_as_dropped_when_nothing_reads() {
        const LINES: usize = 6_000;
        let (reader, pipe) = std::io::pipe().unwrap();
        let (report, reports) = mpsc::channel();
        let writer = BackgroundWriter::reporting_to(pipe, move |dropped| report.send(dropped).unwrap());
        for number in 0..LINES {
            writer.write(format!("{number:01023}\n").into_bytes());
        }
        drop(writer);

        let written: Vec<usize> = BufReader::new(reader).lines().map(|line| line.unwrap().parse().unwrap()).collect();
        let dropped: usize = reports.iter().sum();
        assert!(written.is_sorted() && written.len() >= MOST_WAITING_BYTES / 1024 && dropped > 0);
        assert_eq!(written.len() + dropped, LINES);
    }
}
