//! The one thread that writes the state folder. It sleeps until there is something to save.

use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::files::{Changes, Files};

/// How long changes gather before they are written together.
const LINGER: Duration = Duration::from_millis(500);

pub(super) struct Writer {
    shared: Arc<Shared>,
    thread: Mutex<Option<JoinHandle<()>>>,
}

#[derive(Default)]
struct Shared {
    queue: Mutex<Queue>,
    wake: Condvar,
    /// A batch was written, or the thread has ended.
    written: Condvar,
}

#[derive(Default)]
struct Queue {
    changes: Changes,
    /// When the gathered changes are to be written. `None` while there are none.
    due: Option<Instant>,
    is_writing: bool,
    is_closed: bool,
    has_ended: bool,
}

impl Writer {
    pub fn start(files: Files) -> io::Result<Self> {
        let shared = Arc::new(Shared::default());
        let for_thread = shared.clone();
        let thread = thread::Builder::new()
            .name("vk-state-writer".into())
            .spawn(move || {
                // The log's subscriber and a translator's destructor are the host's code.
                let _ = panic::catch_unwind(AssertUnwindSafe(|| for_thread.run(files)));
                let mut queue = for_thread.queue.lock();
                (queue.is_closed, queue.has_ended) = (true, true);
                for_thread.written.notify_all();
            })?;
        Ok(Self {
            shared,
            thread: Mutex::new(Some(thread)),
        })
    }

    /// Queues a change. Only the first of a batch wakes the thread.
    pub fn soon(&self, change: impl FnOnce(&mut Changes)) {
        self.queue(change, LINGER);
    }

    pub fn at_once(&self, change: impl FnOnce(&mut Changes)) {
        self.queue(change, Duration::ZERO);
    }

    fn queue(&self, change: impl FnOnce(&mut Changes), delay: Duration) {
        let mut queue = self.shared.queue.lock();
        if queue.is_closed {
            return;
        }
        change(&mut queue.changes);
        if queue.due.is_none() || delay.is_zero() {
            queue.due = Some(Instant::now() + delay);
            self.shared.wake.notify_one();
        }
    }

    /// For an exit, whose thread may hold the queue's lock if a signal handler began it.
    #[cfg(unix)]
    pub fn flush(&self, timeout: Duration) {
        let Some(mut queue) = self.shared.queue.try_lock_for(timeout) else {
            return;
        };
        queue.due = queue.due.map(|_| Instant::now());
        self.shared.wake.notify_one();
        let is_busy =
            |queue: &mut Queue| (queue.due.is_some() || queue.is_writing) && !queue.has_ended;
        (self.shared.written).wait_while_for(&mut queue, is_busy, timeout);
    }

    /// Ends the thread after a last write, and ignores changes from here on. False if `timeout`
    /// passed first.
    pub fn close(&self, timeout: Duration) -> bool {
        self.at_once(|_| {});
        let mut queue = self.shared.queue.lock();
        queue.is_closed = true;
        self.shared.wake.notify_one();
        self.shared
            .written
            .wait_while_for(&mut queue, |queue| !queue.has_ended, timeout);
        let has_ended = queue.has_ended;
        drop(queue);
        // It has only to leave our code, after which the host may unload it.
        let thread = self.thread.lock().take_if(|_| has_ended);
        thread.map_or(has_ended, |thread| thread.join().is_ok())
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.close(Duration::ZERO);
    }
}

impl Shared {
    fn run(&self, mut files: Files) {
        let mut queue = self.queue.lock();
        loop {
            match queue.due {
                None if queue.is_closed => return,
                None => self.wake.wait(&mut queue),
                Some(due) if due > Instant::now() => _ = self.wake.wait_until(&mut queue, due),
                Some(_) => {
                    let changes = std::mem::take(&mut queue.changes);
                    (queue.due, queue.is_writing) = (None, true);
                    MutexGuard::unlocked(&mut queue, || files.write(changes));
                    queue.is_writing = false;
                    self.written.notify_all();
                }
            }
        }
    }
}
