//! Lends open batches to compiles, one each, and saves them on a thread of its own.

use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::Metal;
use super::saver::Saver;
use crate::platform::{Qos, set_thread_qos};

pub(super) const BATCH_PIPELINES: usize = 128;
/// A pipeline this slow closes its batch. Halving never compiles it again, since the scheduler
/// would not know of that compile and could not keep it apart from other giants.
pub(super) const SLOW: Duration = Duration::from_secs(5);
/// A batch is saved at this age, since a game may be ended without notice.
pub(super) const MAX_AGE: Duration = Duration::from_secs(60);

pub(super) type Entry<M> = (u64, <M as Metal>::Pipeline);

pub(super) struct Batch<M: Metal> {
    pub archive: M::Archive,
    opened: Duration,
    pub entries: Vec<Entry<M>>,
    /// In the archive, but not in `entries`.
    pub slow_key: Option<u64>,
    pub refused: Vec<u64>,
}

impl<M: Metal> Batch<M> {
    pub fn push(&mut self, key: u64, pipeline: M::Pipeline, took: Duration) {
        if took >= SLOW {
            self.slow_key = Some(key);
        } else {
            self.entries.push((key, pipeline));
        }
    }

    pub fn refuse(&mut self, key: u64, reason: &str) {
        tracing::debug!("Metal will not archive {key:016x}: {reason:?}");
        self.refused.push(key);
    }

    fn is_due(&self, now: Duration) -> bool {
        self.slow_key.is_some()
            || self.entries.len() + self.refused.len() >= BATCH_PIPELINES
            || now.saturating_sub(self.opened) >= MAX_AGE
    }
}

struct Pool<M: Metal> {
    batches: Vec<Batch<M>>,
    lent: usize,
    saving: bool,
    closed: bool,
}

pub(super) struct OpenBatches<M: Metal> {
    metal: Arc<M>,
    pool: Mutex<Pool<M>>,
    changed: Condvar,
}

impl<M: Metal> OpenBatches<M> {
    pub fn start(metal: Arc<M>, saver: Saver<M>, stack_bytes: usize) -> io::Result<Arc<Self>> {
        let pool = Pool {
            batches: Vec::new(),
            lent: 0,
            saving: false,
            closed: false,
        };
        let batches = Arc::new(Self {
            metal,
            pool: Mutex::new(pool),
            changed: Condvar::new(),
        });
        let shared = batches.clone();
        thread::Builder::new()
            .name("vk-precompile archives".into())
            .stack_size(stack_bytes)
            .spawn(move || shared.run(saver))?;
        Ok(batches)
    }

    pub fn borrow_batch(&self) -> Option<Batch<M>> {
        let now = self.metal.now();
        let mut pool = self.pool.lock();
        if pool.closed {
            return None;
        }
        let batch = match pool.batches.iter().rposition(|batch| !batch.is_due(now)) {
            Some(position) => pool.batches.remove(position),
            None => {
                let archive = self.metal.open(None).inspect_err(|reason| {
                    tracing::warn!("Metal makes no archives here: {reason:?}");
                    pool.closed = true;
                });
                Batch {
                    archive: archive.ok()?,
                    opened: now,
                    entries: Vec::new(),
                    slow_key: None,
                    refused: Vec::new(),
                }
            }
        };
        pool.lent += 1;
        Some(batch)
    }

    pub fn return_batch(&self, batch: Batch<M>) {
        let mut pool = self.pool.lock();
        pool.lent -= 1;
        pool.batches.push(batch);
        self.changed.notify_all();
    }

    /// Does not wait for a batch that a compile still holds. That one is saved if it comes back.
    pub fn stop(&self, timeout: Duration) {
        let mut pool = self.pool.lock();
        pool.closed = true;
        self.changed.notify_all();
        self.changed.wait_while_for(
            &mut pool,
            |pool| pool.saving || !pool.batches.is_empty(),
            timeout,
        );
    }

    fn run(&self, saver: Saver<M>) {
        set_thread_qos(Qos::Utility);
        let mut saver = Some(saver);
        let mut pool = self.pool.lock();
        loop {
            let now = self.metal.now();
            if let Some(position) = pool
                .batches
                .iter()
                .position(|batch| pool.closed || batch.is_due(now))
            {
                let batch = pool.batches.remove(position);
                pool.saving = true;
                MutexGuard::unlocked(&mut pool, || {
                    saver = saver.take().and_then(|saver| saver.save_or_give_up(batch))
                });
                pool.saving = false;
                pool.closed |= saver.is_none();
                self.changed.notify_all();
            } else if pool.closed && pool.lent == 0 {
                return;
            } else if pool.batches.is_empty() {
                self.changed.wait(&mut pool);
            } else {
                self.changed.wait_for(&mut pool, Duration::from_secs(1));
            }
        }
    }
}
