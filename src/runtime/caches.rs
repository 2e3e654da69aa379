//! The pipeline caches that the policy's decisions refer to (rules 1 and 2).

use std::sync::Arc;

use ash::vk;

use super::shared::Shared;
use super::sync::Mutex;
use crate::Config;
use crate::policy::{CacheUse, WorkerId};
use crate::vulkan::{Cache, Device, DriverKind};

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
struct Held {
    cache: Option<Arc<Cache>>,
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

    /// What to save: one cache's data, or each worker's on MoltenVK, where merging frees twice.
    pub fn data(&self, device: &Device) -> Result<Vec<Vec<u8>>, vk::Result> {
        let slots = self.slots.lock().clone();
        let held = slots.iter().map(|slot| slot.held.lock().clone());
        if device.profile().kind == DriverKind::MoltenVk {
            // It saves a failed library too, and then refuses to load the cache.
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
    /// `None` if the driver cannot make a cache, which only makes the compile slower.
    pub fn lend(&self, shared: &Shared, device: &Device, how: CacheUse) -> Option<Arc<Cache>> {
        if how == CacheUse::Private {
            return device.create_cache(&[], true).ok().map(Arc::new);
        }
        let _making = self.making.lock();
        let held = self.held.lock().cache.clone();
        if how == CacheUse::Kept && held.is_some() {
            return held;
        }
        let past = &shared.past;
        // Saving reads the cache from another thread.
        let one_user = self.one_user && !past.saves_cache;
        let cache = if past.saves_cache && held.is_none() {
            let place = if shared.profile.kind == DriverKind::MoltenVk {
                self.place
            } else {
                0
            };
            past.with_saved_cache(place, |data| device.create_cache(data, one_user))
        } else {
            device.create_cache(&[], one_user)
        };
        let cache = cache.ok().map(Arc::new);
        // Compiles that are still using the old one keep it alive.
        *self.held.lock() = Held {
            cache: cache.clone(),
            saw_failure: false,
        };
        cache
    }

    pub fn note_failure(&self, how: CacheUse) {
        self.held.lock().saw_failure |= how != CacheUse::Private;
    }
}
