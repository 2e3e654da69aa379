//! A game that exits with no shutdown. Its exit handlers take the driver apart, so compiles must
//! be out of the driver first.

use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;

use super::shared::Shared;
use crate::platform::{crash, exit};

/// How long an exit waits for compiles in flight, and then for the state to be saved.
const WAIT: Duration = Duration::from_secs(2);

static RUNNING: Mutex<Vec<Weak<Shared>>> = Mutex::new(Vec::new());

pub(super) fn listen(shared: &Arc<Shared>) {
    let mut running = RUNNING.lock();
    running.retain(|shared| shared.strong_count() > 0);
    running.push(Arc::downgrade(shared));
    exit::listen(wind_down_all);
}

fn wind_down_all() {
    // A signal handler may have called `exit` while its thread held one of our locks.
    let running = RUNNING.try_lock_for(WAIT).map(|running| running.clone());
    let running = running.iter().flatten().filter_map(Weak::upgrade);
    running.for_each(|shared| wind_down(&shared));
}

/// Fails nothing, since the game's other threads and exit handlers may still use their pipelines.
fn wind_down(shared: &Shared) {
    let Some(mut state) = shared.state.try_lock_for(WAIT) else {
        return;
    };
    let now = shared.now();
    state.policy.wind_down(now);
    state.step(shared, now);
    // After a shutdown, the host has had its wait.
    let wait = if shared.is_closed() {
        Duration::ZERO
    } else {
        WAIT
    };
    let has_drained = shared.wait_for_flights(&mut state, shared.deadline(wait));
    drop(state);
    if !has_drained && shared.config.crash_handlers {
        // They stop a compile that faults, and must outlive everything.
        std::mem::forget(crash::Handlers::install());
    }
    shared.saved.store.flush(wait);
}
