//! The thread that takes the lock for threads of low priority.
//!
//! A busy game can keep such a thread off the CPU for a long time. If it held the lock then, the
//! game's own `submit` or `progress` would wait for it.

use super::factory::Factory;
use super::failure::contain;
use super::shared::Shared;
use super::sync::channel;

pub(super) type Errand = Box<dyn FnOnce(&Shared, &Factory) + Send>;

#[derive(Clone)]
pub(super) struct Relay(channel::Sender<Errand>);

impl Relay {
    /// The thread ends once every `Relay` is dropped.
    pub fn new() -> (Self, channel::Receiver<Errand>) {
        let (sender, errands) = channel::unbounded();
        (Self(sender), errands)
    }

    pub fn send(&self, errand: impl FnOnce(&Shared, &Factory) + Send + 'static) {
        // The thread listens for as long as there is a sender.
        let _ = self.0.send(Box::new(errand));
    }
}

pub(super) fn run(shared: &Shared, factory: &Factory, errands: channel::Receiver<Errand>) {
    for errand in errands {
        // Dropping what it carries may run the host's destructors.
        let _ = contain(|| errand(shared, factory));
    }
}
