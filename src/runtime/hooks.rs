//! The machine as the runtime sees it. The model and the fault tests put in their own.

use std::io;
use std::time::Duration;

use crate::platform::{self, Memory};

type Hook<T> = Box<dyn Fn() -> T + Send + Sync>;

pub(crate) struct Hooks {
    /// Stands still while the machine sleeps.
    pub clock: Hook<Duration>,
    /// How many of the policy's seconds pass in one of `clock`'s.
    pub speed: f64,
    pub memory: Hook<Option<Memory>>,
    /// Asked before each thread is started.
    pub may_spawn: Hook<io::Result<()>>,
}

impl Default for Hooks {
    fn default() -> Self {
        Self {
            clock: Box::new(platform::awake_time),
            speed: 1.0,
            memory: Box::new(platform::memory),
            may_spawn: Box::new(|| Ok(())),
        }
    }
}
