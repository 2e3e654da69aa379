//! What the child does around each compile.

use std::any::Any;

use parking_lot::RwLock;
use vk_precompile::platform::{self, Qos};

use super::wire::{News, Plan};

/// Compiles share it, and a suspect has it to itself.
static DRIVER: RwLock<()> = RwLock::new(());

struct InFlight {
    key: u64,
    _turn: Box<dyn Any>,
}

/// Refuses a culprit. Any other pipeline is known to be in flight until the result is dropped.
pub fn enter(plan: &Plan, qos: Option<Qos>, key: u64) -> Result<Box<dyn Any>, String> {
    if let Some(reason) = plan.culprits.get(&key) {
        return Err(reason.clone());
    }
    if let Some(qos) = qos {
        platform::set_thread_qos(qos);
    }
    let _turn: Box<dyn Any> = match plan.suspects.contains(&key) {
        true => Box::new(DRIVER.write()),
        false => Box::new(DRIVER.read()),
    };
    News::Began(key).send();
    Ok(Box::new(InFlight { key, _turn }))
}

impl Drop for InFlight {
    fn drop(&mut self) {
        News::Ended(self.key).send();
    }
}
