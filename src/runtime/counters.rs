//! How well the precompile is serving play.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

macro_rules! counters {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// Counts since the start. Each pipeline that play asks for is counted once, as `ready`,
        /// `late` or `missed`, unless it has failed by then.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[non_exhaustive]
        pub struct Counters {
            $($(#[$doc])* pub $name: u64,)*
        }

        #[derive(Default)]
        pub(super) struct LiveCounters {
            $(pub $name: Count,)*
        }

        impl LiveCounters {
            pub fn read(&self) -> Counters {
                Counters { $($name: self.$name.0.load(Relaxed),)* }
            }
        }
    };
}

counters! {
    /// Built before play first asked for it.
    ready,
    /// Submitted in advance, but not built when play first asked for it.
    late,
    /// Not submitted until the frame that asked for it.
    missed,
    /// Pipelines built.
    built,
    /// Pipelines that failed, other than unsupported ones.
    failed,
    /// Pipelines that need something that the device lacks.
    unsupported,
    /// Compiles that were tried again.
    retried,
    /// Calls of [`Pipeline::try_get`](crate::Pipeline::try_get) that gave nothing.
    skipped_draws,
    /// Pipelines that no list or request had named, and that prediction queued.
    predicted,
    /// Of those, the ones built before the host submitted them.
    predicted_built,
    /// Of those, the ones that play then used.
    predicted_used,
}

#[derive(Default)]
pub(super) struct Count(AtomicU64);

impl Count {
    pub fn add_one(&self) {
        self.0.fetch_add(1, Relaxed);
    }
}
