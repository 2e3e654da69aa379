//! Starting the threads.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use super::build::Workshop;
use super::counters::LiveCounters;
use super::hooks::Hooks;
use super::locked::Lock;
use super::past::{self, Past};
use super::shared::Shared;
use super::state::State;
use super::sync::{Condvar, Mutex, mpsc};
use super::timekeeper::Timekeeper;
use super::{janitor, worker};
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
    let profile = device.profile().clone();
    fit_workers(&mut config, (hooks.memory)());
    let rules = config.rules(profile.kind, profile.connections);
    let (to_timekeeper, messages) = mpsc::channel();
    let (to_janitor, bin) = mpsc::channel();
    let workshop = Arc::new(Workshop::new(device, &config));
    let shared = Arc::new(Shared {
        state: Lock::new(State::new(Policy::new(rules.clone()), to_janitor)),
        changed: Condvar::new(),
        counters: LiveCounters::default(),
        past: Past::open(&config, &profile),
        frame: 0.into(),
        trace: config.trace.as_ref().map(|_| Mutex::default()),
        origin: (hooks.clock)(),
        hooks,
        timekeeper: to_timekeeper,
        config,
        profile,
    });

    let timekeeper = Timekeeper {
        shared: shared.clone(),
        workshop: workshop.clone(),
        workers_owed: 0.into(),
    };
    let for_janitor = (shared.clone(), workshop.clone());
    let started = shared
        .spawn("vk-timekeeper".into(), PLAIN_STACK, move || {
            timekeeper.run(messages)
        })
        .and_then(|()| {
            shared.spawn("vk-janitor".into(), PLAIN_STACK, move || {
                janitor::run(&for_janitor.0, &for_janitor.1, bin)
            })
        })
        .and_then(|()| start_workers(&shared, &workshop, rules))
        .map(|()| past::start(&shared));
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
    workshop: &Arc<Workshop>,
    mut rules: Rules,
) -> io::Result<()> {
    let wanted = shared.state.lock().policy.worker_count();
    let mut workers = Vec::with_capacity(wanted);
    for id in 0..wanted {
        match worker::spawn(shared, workshop, id) {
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
