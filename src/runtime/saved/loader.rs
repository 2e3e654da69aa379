//! The thread that submits the list's pipelines and then, behind the game, the guesses.

use std::sync::Arc;
use std::time::Duration;

use crate::description::{Description, Program};
use crate::list::Read;
use crate::platform;
use crate::policy::{JobId, ListRead, Need};
use crate::runtime::failure::contain;
use crate::runtime::relay::Relay;
use crate::runtime::request::Request;
use crate::runtime::shared::Shared;
use crate::runtime::slot::Origin;
use crate::runtime::start::PLAIN_STACK;

/// How often the loader looks whether the preparation has ended, while it has not.
const PREPARATION_POLL: Duration = Duration::from_millis(250);

/// Tells the policy what earlier starts learned, and starts the loader if there is a list.
pub(in crate::runtime) fn start(shared: &Arc<Shared>, relay: &Relay) {
    let store = &shared.saved.store;
    let mut state = shared.state.lock();
    state.policy.remember(store.docket.clone());
    if shared.config.no_warm {
        return;
    }
    state.policy.expect(store.list.take_forecast());
    if !store.list.has_descriptions() {
        return;
    }
    if store.docket.withholds_all_unasked() {
        return shared.warn(
            "several starts in a row died while the list was built, so this one goes without it"
                .into(),
        );
    }
    state.policy.set_list_read(ListRead::Nothing);
    state.is_loading_list = true;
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
    set_read(shared, ListRead::All);
    shared.state.lock().is_loading_list = false;
    shared.changed.notify_all();
}

fn set_read(shared: &Shared, read: ListRead) {
    let mut state = shared.state.lock();
    state.policy.set_list_read(read);
    state.step(shared, shared.now());
}

fn load(shared: &Shared, relay: &Relay) {
    let store = &shared.saved.store;
    let mut listed = Vec::new();
    store.read_list(|read| {
        match read {
            Read::Pipeline(description) => {
                listed.push(description.clone());
                shared.submit(description.into(), Origin::List, true);
            }
            Read::EndOfSoon => set_read(shared, ListRead::Soon),
        }
        !shared.is_closed()
    });
    set_read(shared, ListRead::All);

    let Some(prepared) = wait_for_preparation(shared) else {
        return;
    };
    // A guess takes a listed pipeline's state, which may be what the driver dies of.
    let state = shared.state.lock();
    listed.retain(|description| {
        let (key, policy) = (description.key(), &state.policy);
        let id = state.table.jobs.find(key).map(JobId);
        !policy.docket().has_case(key) && id.is_none_or(|id| policy.believes_in(id))
    });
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
        state.submit(shared, &mut request, Origin::Guess, None, true);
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
