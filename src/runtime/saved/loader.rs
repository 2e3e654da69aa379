//! The thread that submits the list's pipelines and then, behind the game, the guesses.

use std::sync::Arc;
use std::time::Duration;

use crate::description::{Description, Program};
use crate::platform;
use crate::policy::Need;
use crate::runtime::failure::contain;
use crate::runtime::relay::Relay;
use crate::runtime::request::Request;
use crate::runtime::shared::Shared;
use crate::runtime::slot::Origin;
use crate::runtime::start::PLAIN_STACK;
use crate::runtime::state::State;

/// How often the loader looks whether the preparation has ended, while it has not.
const PREPARATION_POLL: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(in crate::runtime) struct Loading {
    /// More of the list may come, so the hand-off must not.
    is_reading: bool,
    is_running: bool,
    host_has_sealed: bool,
}

impl Loading {
    pub fn is_done(&self) -> bool {
        !self.is_running
    }
}

impl State {
    /// The host has submitted all that the start needs. The policy hears once the list has too.
    pub fn seal(&mut self, shared: &Shared) {
        self.loading.host_has_sealed = true;
        if !self.loading.is_reading {
            self.policy.seal();
        }
        self.step(shared, shared.now());
    }

    fn end_reading(&mut self, shared: &Shared) {
        self.loading.is_reading = false;
        if self.loading.host_has_sealed {
            self.seal(shared);
        }
    }
}

/// Tells the policy what earlier starts learned, and starts the loader if there is a list.
pub(in crate::runtime) fn start(shared: &Arc<Shared>, relay: &Relay) {
    let store = &shared.saved.store;
    let mut state = shared.state.lock();
    state.policy.remember(store.docket.clone());
    if shared.config.no_warm || !store.list.has_descriptions() {
        return;
    }
    if store.docket.withholds_all_unasked() {
        return shared.warn(
            "several starts in a row died while the list was built, so this one goes without it"
                .into(),
        );
    }
    if !store.list.is_empty() {
        state.policy.expect_list();
    }
    (state.loading.is_reading, state.loading.is_running) = (true, true);
    drop(state);
    let (for_loader, relay) = (shared.clone(), relay.clone());
    let started = shared.spawn("vk-list-loader".into(), PLAIN_STACK, move || {
        // The log's subscriber is the host's code.
        let _ = contain(|| load(&for_loader, &relay));
        relay.send(|shared, _| finish(shared));
    });
    if let Err(error) = started {
        shared.warn(format!(
            "cannot start a thread to read the list on: {error}"
        ));
        finish(shared);
    }
}

fn finish(shared: &Shared) {
    let mut state = shared.state.lock();
    state.end_reading(shared);
    state.loading.is_running = false;
    shared.changed.notify_all();
}

fn load(shared: &Shared, relay: &Relay) {
    let store = &shared.saved.store;
    let mut listed = Vec::new();
    store.read_list(|description| {
        listed.push(description.clone());
        let request = Request::from(description).need(Need::Listed);
        shared.submit(request, Origin::List, true);
        !shared.is_closed()
    });
    shared.state.lock().end_reading(shared);

    let Some(prepared) = wait_for_preparation(shared) else {
        return;
    };
    // A guess takes a listed pipeline's state, which may be what the driver dies of.
    let state = shared.state.lock();
    listed.retain(|description| !state.policy.docket().has_case(description.key()));
    drop(state);
    platform::set_thread_qos(shared.config.compile_qos);
    let go_on = || !shared.is_closed();
    store.check_list(&go_on);
    if shared.config.predict.is_zero() || listed.is_empty() {
        return;
    }
    let guesses = store.predict(&listed, prepared, &go_on);
    if guesses.is_empty() && go_on() {
        shared.warn(format!(
            "predicted no pipeline from a list of {}",
            listed.len()
        ));
    }
    for guess in guesses {
        relay.send(|shared, _| submit_guess(shared, guess));
    }
}

fn submit_guess(shared: &Shared, guess: Description) {
    let mut request = Request::from(guess).need(Need::Predicted);
    let mut state = shared.state.lock();
    if !shared.is_closed() && state.table.jobs.find(request.recipe.key()).is_none() {
        shared.counters.predicted.add_one();
        state.submit(shared, &mut request, Origin::Guess, true);
    }
}

/// Waits for the hand-off and the host's programs, and returns those. `None` after shutdown.
fn wait_for_preparation(shared: &Shared) -> Option<Vec<Program>> {
    let mut state = shared.state.lock();
    shared.wait_until(&mut state, Duration::MAX, |state| {
        shared.is_closed() || state.policy.is_handed_off()
    });
    loop {
        let programs = || state.table.programs.iter();
        if shared.is_closed() {
            return None;
        }
        if state.policy.is_finished() || programs().all(|entry| entry.analysis.is_some()) {
            let prepared = programs().filter(|entry| matches!(entry.analysis, Some(Ok(_))));
            return Some(prepared.map(|entry| entry.program.clone()).collect());
        }
        state.wait_for(&shared.changed, PREPARATION_POLL);
    }
}
