//! The pipeline caches that the policy's decisions refer to.

use std::sync::Arc;

use ash::vk;

use super::shared::Shared;
use super::sync::Mutex;
use crate::Config;
use crate::policy::{CacheUse, WorkerId};
use crate::vulkan::{Cache, Device};

pub(super) struct Caches {
    per_worker: bool,
    slots: Mutex<Vec<Arc<CacheSlot>>>,
}

/// A worker's own cache, or the shared one. It is made on first use, by a worker.
pub(super) struct CacheSlot {
    place: usize,
    one_user: bool,
    /// Held while the cache is made, which can take long, so that it is made once.
    making: Mutex<()>,
    held: Mutex<Held>,
}

#[derive(Clone, Default)]
pub(super) struct Held {
    /// `None` if the driver cannot make one, which only makes compiles slower.
    pub cache: Option<Arc<Cache>>,
    /// It began with what an earlier start saved.
    pub is_saved: bool,
    saw_failure: bool,
}

impl Caches {
    pub fn new(config: &Config) -> Self {
        Self {
            per_worker: config.worker_caches == Some(true),
            slots: Mutex::default(),
        }
    }

    pub fn for_worker(&self, worker: WorkerId) -> Arc<CacheSlot> {
        let place = if self.per_worker { worker } else { 0 };
        let mut slots = self.slots.lock();
        for place in slots.len()..=place {
            slots.push(Arc::new(CacheSlot {
                place,
                one_user: self.per_worker,
                making: Mutex::default(),
                held: Mutex::default(),
            }));
        }
        slots[place].clone()
    }

    /// What to save: one cache's data, or each worker's where they cannot be merged.
    pub fn data(&self, device: &Device) -> Result<Vec<Vec<u8>>, vk::Result> {
        let slots = self.slots.lock().clone();
        let held = slots.iter().map(|slot| slot.held.lock().clone());
        if device.profile().traits().caches_hold_libraries {
            // The driver saves a failed library too, and then refuses to load the cache.
            let sound = held.map(|held| held.cache.filter(|_| !held.saw_failure));
            return sound
                .map(|cache| cache.map_or(Ok(Vec::new()), |cache| cache.data()))
                .collect();
        }
        let caches: Vec<_> = held.filter_map(|held| held.cache).collect();
        if let [only] = &caches[..] {
            return Ok(vec![only.data()?]);
        }
        let merged = device.create_cache(&[], false)?;
        let raw: Vec<_> = caches.iter().map(|cache| cache.raw()).collect();
        if !raw.is_empty() {
            // SAFETY: all are this device's, `merged` is ours alone, and a cache that is to be
            // saved does its own locking.
            unsafe { device.raw().merge_pipeline_caches(merged.raw(), &raw)? };
        }
        Ok(vec![merged.data()?])
    }
}

impl CacheSlot {
    pub fn lend(&self, shared: &Shared, device: &Device, how: CacheUse) -> Held {
        let create = |data: &[u8], one_user| Held {
            cache: device.create_cache(data, one_user).ok().map(Arc::new),
            is_saved: !data.is_empty(),
            saw_failure: false,
        };
        if how == CacheUse::Private {
            return create(&[], true);
        }
        let _making = self.making.lock();
        let held = self.held.lock().clone();
        if how == CacheUse::Kept && held.cache.is_some() {
            return held;
        }
        let saved = &shared.saved;
        // Saving reads the cache from another thread.
        let one_user = self.one_user && !saved.saves_cache;
        let new = if saved.saves_cache && held.cache.is_none() {
            let is_saved_apart = shared.profile.traits().caches_hold_libraries;
            let place = if is_saved_apart { self.place } else { 0 };
            saved.with_saved_cache(place, |data| create(data, one_user))
        } else {
            create(&[], one_user)
        };
        // Compiles that are still using the old one keep it alive.
        *self.held.lock() = new.clone();
        new
    }

    pub fn note_failure(&self, how: CacheUse) {
        self.held.lock().saw_failure |= how != CacheUse::Private;
    }
}
