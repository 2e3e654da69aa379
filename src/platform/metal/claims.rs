//! Carries a pipeline's key from the worker to the thread on which MoltenVK calls Metal.
//!
//! MoltenVK fills in a Metal descriptor on the worker and compiles it on a dispatch queue. The
//! descriptor's address is all that the two share.

use std::any::Any;
use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::platform::{QOS, Qos};

type Owner = Arc<dyn Any + Send + Sync>;

/// One pipeline that a worker is creating.
struct Creation {
    owner: Owner,
    key: u64,
    qos: Qos,
    claims: AtomicU64,
}

/// One Metal compile on behalf of a worker, which sleeps until it ends.
pub struct Claim {
    pub owner: Owner,
    pub key: u64,
    pub qos: Qos,
}

thread_local! {
    static CURRENT: RefCell<Option<Arc<Creation>>> = const { RefCell::new(None) };
}

static DESCRIPTORS: Mutex<Vec<(usize, Arc<Creation>)>> = Mutex::new(Vec::new());

/// Runs `compile`. Descriptors that this thread fills in meanwhile belong to the pipeline `key`.
pub fn run<T>(owner: Owner, key: u64, compile: impl FnOnce() -> T) -> T {
    struct Leave(Option<Arc<Creation>>);
    impl Drop for Leave {
        fn drop(&mut self) {
            if let Some(ended) = CURRENT.replace(self.0.take()) {
                DESCRIPTORS
                    .lock()
                    .retain(|(_, creation)| !Arc::ptr_eq(creation, &ended));
            }
        }
    }
    let qos = QOS.get().unwrap_or(Qos::Default);
    let _leave = Leave(CURRENT.replace(Some(Arc::new(Creation {
        owner,
        key,
        qos,
        claims: AtomicU64::new(0),
    }))));
    compile()
}

/// Notes that the calling thread is filling in the descriptor at this address.
pub fn mark(descriptor: usize) {
    // Any thread of the host may come here, even one that is ending.
    let current = CURRENT
        .try_with(|current| current.borrow().clone())
        .ok()
        .flatten();
    let mut descriptors = DESCRIPTORS.lock();
    // An address comes back once its descriptor is freed.
    descriptors.retain(|(known, _)| *known != descriptor);
    descriptors.extend(current.map(|creation| (descriptor, creation)));
}

/// Whose descriptor this is, if it is a worker's.
///
/// Tessellation and multiview make several states, always in one order, so each gets its own key.
pub fn claim(descriptor: usize) -> Option<Claim> {
    let descriptors = DESCRIPTORS.lock();
    let (_, creation) = descriptors.iter().find(|(known, _)| *known == descriptor)?;
    let ordinal = creation.claims.fetch_add(1, Ordering::Relaxed);
    Some(Claim {
        owner: creation.owner.clone(),
        key: xxh3_64_with_seed(&creation.key.to_le_bytes(), ordinal),
        qos: creation.qos,
    })
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    /// Claims from another thread, as MoltenVK's queue does.
    fn key_of(descriptor: usize) -> Option<u64> {
        thread::spawn(move || claim(descriptor).map(|claim| claim.key))
            .join()
            .unwrap()
    }

    #[test]
    fn each_state_of_a_pipeline_has_its_own_key_and_the_same_one_every_time() {
        let keys = |pipeline, descriptor| {
            run(Arc::new(()), pipeline, || {
                mark(descriptor);
                [key_of(descriptor).unwrap(), key_of(descriptor).unwrap()]
            })
        };
        let first = keys(7, 100);
        assert_ne!(first[0], first[1]);
        assert_eq!(keys(7, 101), first);
        assert_ne!(keys(8, 100), first);
    }

    #[test]
    fn descriptors_of_others_are_left_alone_even_at_a_reused_address() {
        run(Arc::new(()), 1, || {
            mark(200);
            thread::spawn(|| mark(200)).join().unwrap();
            assert_eq!(key_of(200), None);
            mark(201);
        });
        assert_eq!(key_of(201), None);
    }

    #[test]
    fn an_inner_compile_gives_the_thread_back_even_if_it_panics() {
        crate::platform::set_thread_qos(Qos::Utility);
        run(Arc::new("outer"), 1, || {
            assert!(
                std::panic::catch_unwind(|| run(Arc::new("inner"), 2, || panic!(
                    "a host's closure"
                )))
                .is_err()
            );
            mark(300);
            let claim = claim(300).unwrap();
            assert_eq!(
                (claim.owner.downcast_ref(), claim.qos),
                (Some(&"outer"), Qos::Utility)
            );
        });
    }
}
