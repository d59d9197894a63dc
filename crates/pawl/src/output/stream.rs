//! A queue in front of an output, so that the thread that renews the journal never hangs in a write.
//!
//! A thread of its own does the writing. When the queue is full, a sender waits a little for room, which is all that
//! a reader that keeps up needs. Beyond that, progress is dropped and counted until the reader has caught up.

use std::collections::VecDeque;
use std::io::{ErrorKind, Write};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// In bytes.
const CAPACITY: usize = 4 << 20;
/// The most bytes that are written at once, unless one text is longer.
const BATCH: usize = 16 << 10;
/// The longest that senders wait for room at a stretch.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(super) struct Stream(Arc<Shared>);

struct Shared {
    queue: Mutex<Queue>,
    filled: Condvar,
    written: Condvar,
}

struct Queue {
    /// Each ends where a text ends.
    batches: VecDeque<String>,
    /// Those of the batch that is being written count too.
    bytes: usize,
    gap: Option<Gap>,
    /// How long senders may still wait. It grows with the time in which they do not.
    allowance: Duration,
    last_wait: Instant,
}

/// The texts that were dropped since the last one that was queued.
struct Gap {
    count: usize,
    notice: Box<dyn Fn(usize) -> String + Send>,
}

impl Queue {
    fn push(&mut self, text: String) {
        let text = match self.gap.take() {
            Some(Gap { count, notice }) => notice(count) + &text,
            None => text,
        };
        self.bytes += text.len();
        match self.batches.back_mut() {
            Some(batch) if batch.len() + text.len() <= BATCH => batch.push_str(&text),
            _ => self.batches.push_back(text),
        }
    }
}

impl Stream {
    pub(super) fn new(output: impl Write + Send + 'static) -> Self {
        let queue =
            Queue { batches: VecDeque::new(), bytes: 0, gap: None, allowance: LONGEST_WAIT, last_wait: Instant::now() };
        let shared = Shared { queue: Mutex::new(queue), filled: Condvar::new(), written: Condvar::new() };
        let stream = Self(Arc::new(shared));
        let writer = stream.clone();
        std::thread::spawn(move || writer.write_for_ever(output));
        stream
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.0.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Queues a text however full the queue is. This is for results, which are in memory anyway.
    pub(super) fn keep(&self, text: String) {
        self.queue().push(text);
        self.0.filled.notify_one();
    }

    /// Queues a text if there is room. `notice` words what stands in for a number of dropped texts.
    pub(super) fn offer(&self, text: String, notice: impl Fn(usize) -> String + Send + 'static) {
        let mut queue = self.queue();
        if queue.bytes >= CAPACITY && queue.gap.is_none() {
            queue = self.wait_for_room(queue);
        }
        let limit = if queue.gap.is_some() { CAPACITY / 2 } else { CAPACITY };
        if queue.bytes < limit {
            queue.push(text);
            self.0.filled.notify_one();
        } else {
            queue.gap.get_or_insert_with(|| Gap { count: 0, notice: Box::new(notice) }).count += 1;
        }
    }

    fn wait_for_room<'a>(&self, queue: MutexGuard<'a, Queue>) -> MutexGuard<'a, Queue> {
        let allowance = LONGEST_WAIT.min(queue.allowance + queue.last_wait.elapsed());
        let began = Instant::now();
        let waited = self.0.written.wait_timeout_while(queue, allowance, |queue| queue.bytes >= CAPACITY);
        let (mut queue, _) = waited.unwrap_or_else(PoisonError::into_inner);
        queue.allowance = allowance.saturating_sub(began.elapsed());
        queue.last_wait = Instant::now();
        queue
    }

    /// Waits until the queue is empty, and tells whether it is. Gives up once nothing was written for `limit`.
    pub(super) fn drain(&self, limit: Duration) -> bool {
        let mut queue = self.queue();
        if queue.gap.is_some() {
            queue.push(String::new());
            self.0.filled.notify_one();
        }
        while queue.bytes > 0 {
            let (later, wait) = self.0.written.wait_timeout(queue, limit).unwrap_or_else(PoisonError::into_inner);
            if wait.timed_out() {
                return false;
            }
            queue = later;
        }
        true
    }

    fn write_for_ever(&self, mut output: impl Write) {
        loop {
            let filled = self.0.filled.wait_while(self.queue(), |queue| queue.batches.is_empty());
            let batch = filled.unwrap_or_else(PoisonError::into_inner).batches.pop_front().unwrap_or_default();
            write_or_discard(&mut output, batch.as_bytes());
            self.queue().bytes -= batch.len();
            self.0.written.notify_all();
        }
    }
}

/// A reader that has gone, or a disk that is full, is no reason to stop an upgrade.
fn write_or_discard(output: &mut impl Write, mut bytes: &[u8]) {
    while !bytes.is_empty() {
        match output.write(bytes) {
            Ok(count @ 1..) => bytes = &bytes[count..],
            // Whoever shares the pipe may have made it non-blocking.
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                std::thread::sleep(Duration::from_millis(1));
            }
            _ => return,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, PipeReader};

    use super::*;

    /// Three times what the queue holds.
    const LINES: usize = 3 * CAPACITY / 100;

    fn flood(stream: &Stream) {
        for number in 0..LINES {
            stream.offer(format!("{number:099}\n"), |count| format!("dropped {count}\n"));
        }
        stream.keep("end\n".into());
    }

    fn read_to_the_end(reader: PipeReader) -> Vec<String> {
        BufReader::new(reader).lines().map(Result::unwrap).take_while(|line| line != "end").collect()
    }

    #[test]
    fn a_reader_that_keeps_up_loses_nothing() {
        let (reader, writer) = std::io::pipe().unwrap();
        let reading = std::thread::spawn(|| read_to_the_end(reader));
        flood(&Stream::new(writer));
        assert!(reading.join().unwrap().iter().map(|line| line.parse().ok()).eq((0..LINES).map(Some)));
    }

    #[test]
    fn a_reader_that_has_stopped_costs_bounded_memory_and_is_told_what_it_missed() {
        let (reader, writer) = std::io::pipe().unwrap();
        let stream = Stream::new(writer);
        flood(&stream);
        assert!(stream.queue().bytes < CAPACITY + BATCH);
        assert!(!stream.drain(Duration::from_millis(10)));

        let mut lines = read_to_the_end(reader);
        let notice = lines.pop().unwrap();
        assert_eq!(notice, format!("dropped {}", LINES - lines.len()));
    }

    #[test]
    fn what_is_written_to_a_closed_pipe_is_discarded() {
        let (_, writer) = std::io::pipe().unwrap();
        let stream = Stream::new(writer);
        flood(&stream);
        assert!(stream.drain(Duration::from_mins(1)));
    }
}
