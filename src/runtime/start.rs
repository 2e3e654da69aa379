//! Starting the threads.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use super::counters::LiveCounters;
use super::factory::Factory;
use super::hooks::Hooks;
use super::locked::Lock;
use super::relay::{self, Errand, Relay};
use super::saved::{self, SavedState};
use super::shared::Shared;
use super::state::State;
use super::sync::{Condvar, Mutex, channel};
use super::timekeeper::Timekeeper;
use super::{janitor, logger, worker};
use crate::Config;
use crate::platform::Memory;
use crate::policy::{Policy, Rules};
use crate::vulkan::Device;

/// For threads that never enter the compiler, but do run the host's logger and destructors.
pub(super) const PLAIN_STACK: usize = 2 << 20;
/// The address space that glibc sets aside for each thread that allocates.
const HEAP_RESERVE: u64 = 64 << 20;

/// `config` is resolved. After an error, no thread is left using the device.
pub(super) fn start(device: Device, mut config: Config, hooks: Hooks) -> io::Result<Arc<Shared>> {
    let (profile, host) = (device.profile().clone(), device.application());
    fit_workers(&mut config, (hooks.memory)());
    let rules = config.rules(profile.kind, profile.connections);
    let (to_timekeeper, messages) = channel::unbounded();
    let (to_janitor, chores) = channel::unbounded();
    let (to_logger, lines) = channel::unbounded();
    let (relay, errands) = Relay::new();
    let factory = Arc::new(Factory::new(device, &config));
    let shared = Arc::new(Shared {
        state: Lock::new(State::new(Policy::new(rules.clone()), to_janitor)),
        changed: Condvar::new(),
        counters: LiveCounters::default(),
        saved: SavedState::open(&config, &profile, host),
        play: Mutex::default(),
        frame: 0.into(),
        trace: config.trace.as_ref().map(|_| Mutex::default()),
        origin: (hooks.clock)(),
        hooks,
        timekeeper: to_timekeeper,
        logger: to_logger,
        factory: Arc::downgrade(&factory),
        closed: false.into(),
        config,
        profile,
    });

    let timekeeper = Timekeeper {
        shared: shared.clone(),
        factory: factory.clone(),
        relay: relay.clone(),
        workers_owed: 0.into(),
    };
    let spawn = |name: &str, body: Errand| {
        let (own, factory) = (shared.clone(), factory.clone());
        shared.spawn(name.into(), PLAIN_STACK, move || body(&own, &factory))
    };
    let start_all = || {
        spawn(
            "vk-timekeeper",
            Box::new(move |_, _| timekeeper.run(messages)),
        )?;
        spawn(
            "vk-logger",
            Box::new(move |shared, _| logger::run(shared, lines)),
        )?;
        spawn(
            "vk-janitor",
            Box::new(move |shared, factory| janitor::run(shared, factory, chores)),
        )?;
        spawn(
            "vk-relay",
            Box::new(move |shared, factory| relay::run(shared, factory, errands)),
        )?;
        start_workers(&shared, &factory, &relay, rules)?;
        saved::start(&shared, &relay);
        #[cfg(all(unix, not(all(test, shuttle))))]
        super::exit::listen(&shared);
        Ok(())
    };
    let started = start_all();
    drop(relay);
    if started.is_err() {
        let mut state = shared.state.lock();
        state.close(&shared, shared.deadline(Duration::from_secs(1)));
        // Nothing was submitted, so no thread can be stuck in the driver.
        shared.wait_until(&mut state, Duration::MAX, |state| {
            state.threads_running == 0
        });
    }
    started.map(|()| shared)
}

/// Under a limit on address space, stacks count although they are never touched. Workers that fill
/// it would leave the driver's next allocation to fail, which ends the process.
fn fit_workers(config: &mut Config, memory: Option<Memory>) {
    let each = config.stack_bytes as u64 + HEAP_RESERVE;
    let fit = memory.map_or(u64::MAX, |memory| (memory.total_bytes / 4 / each).max(1));
    if let Some(wanted) = config.workers.filter(|&wanted| wanted as u64 > fit) {
        tracing::info!("memory is too small for {wanted} workers: using {fit}");
        config.workers = Some(fit as usize);
    }
}

/// Makes do with as many workers as the system allows.
fn start_workers(
    shared: &Arc<Shared>,
    factory: &Arc<Factory>,
    relay: &Relay,
    mut rules: Rules,
) -> io::Result<()> {
    let wanted = shared.state.lock().policy.worker_count();
    let mut workers = Vec::with_capacity(wanted);
    for id in 0..wanted {
        match worker::spawn(shared, factory, relay, id) {
            Ok(worker) => workers.push(worker),
            Err(error) if id == 0 => return Err(error),
            Err(error) => {
                shared.warn(format!(
                    "only {id} of {wanted} workers could be started: {error}"
                ));
                rules.workers = (id - 1).max(1);
                rules.connections = rules.connections.min(rules.workers);
                shared.state.lock().policy = Policy::new(rules.clone());
                break;
            }
        }
    }
    let on = |on| if on { "on" } else { "off" };
    shared.info(format!(
        "{:?} on {:?}: {} workers, service rules {}, worker caches {}",
        shared.profile.driver,
        shared.profile.device,
        rules.workers,
        on(rules.service),
        on(rules.worker_caches),
    ));
    let mut state = shared.state.lock();
    workers.truncate(state.policy.worker_count());
    state.workers = workers;
    Ok(())
}
