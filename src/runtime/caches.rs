//! The pipeline caches that the policy's decisions refer to (rule 1).

use std::sync::Arc;

use super::sync::Mutex;
use crate::policy::CacheUse;
use crate::vulkan::{Cache, Device};

/// A worker's own cache, or the shared one. It is made on first use, by a worker.
#[derive(Default)]
pub(super) struct CacheSlot(Mutex<Option<Arc<Cache>>>);

impl CacheSlot {
    /// `None` if the driver cannot make a cache, which only makes the compile slower.
    pub fn lend(&self, device: &Device, how: CacheUse, one_user: bool) -> Option<Arc<Cache>> {
        let create = |one_user| device.create_cache(&[], one_user).ok().map(Arc::new);
        if how == CacheUse::Private {
            return create(true);
        }
        let mut cache = self.0.lock();
        if how == CacheUse::Renewed || cache.is_none() {
            // Compiles that are still using the old one keep it alive.
            *cache = create(one_user);
        }
        cache.clone()
    }
}
