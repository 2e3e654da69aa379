//! Where and when play is, for a render thread that must not wait for the runtime's lock.

use crate::policy::{FirstUse, Millis, PlayClock, Time};

#[derive(Default)]
pub(super) struct Play {
    /// A copy of the policy's.
    pub clock: PlayClock,
    /// The host has said where its start ends, so what came before that was submitted up front.
    pub is_sealed: bool,
    /// The scene that the host named last, and the time played by then.
    scene: Option<(u64, Millis)>,
}

impl Play {
    pub fn enter(&mut self, scene: u64, now: Time) {
        self.scene = Some((scene, self.clock.read(now)));
    }

    pub fn first_use(&self, key: u64, is_upfront: bool, now: Time) -> FirstUse {
        let at = self.clock.read(now);
        FirstUse {
            key,
            at,
            is_upfront: is_upfront && self.is_sealed,
            scene: self
                .scene
                .map(|(scene, began)| (scene, at.saturating_sub(began))),
        }
    }
}
