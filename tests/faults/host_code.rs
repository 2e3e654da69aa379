//! The host's own code, run by us: destructors and the log's subscriber.

use std::panic::resume_unwind;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, OnceLock};

use ash::vk;
use vk_precompile::sim::{Model, Persona};
use vk_precompile::{Config, Precompiler, Program, Request};

use crate::harness::Folder;
use crate::support::{isolated, wait_until};
use crate::{Gate, LONG, NO_ENV, numbered, shut_down_cleanly, start, workers};

struct OnDrop<F: Fn()>(F);

impl<F: Fn()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}

/// A closure and its translator, which each call `on_drop` when they are dropped.
fn request(key: u64, on_drop: impl Fn() + Clone + Send + Sync + 'static) -> Request {
    let (of_closure, of_translator) = (OnDrop(on_drop.clone()), OnDrop(on_drop));
    let program = Program::translated(key, 1, move || {
        let _ = &of_translator;
        Ok(numbered(0).stages()[0].program().unwrap().words()?.to_vec())
    });
    // SAFETY: it returns no pipeline.
    unsafe {
        Request::closure(key, [program], move |_| {
            let _ = &of_closure;
            Err(vk::Result::ERROR_UNKNOWN)
        })
    }
}

fn on_demand() -> Config {
    Config {
        no_warm: true,
        ..workers(1)
    }
}

#[test]
fn destructors_may_call_back_in() {
    let (mock, precompiler) = start(Model::new(Persona::Plain), on_demand());
    let precompiler = Arc::new(precompiler);
    let weak = Arc::downgrade(&precompiler);
    let ran = Arc::new(AtomicUsize::new(0));
    let counted = ran.clone();
    let call_back = move || {
        drop(weak.upgrade().unwrap().submit(numbered(1)));
        counted.fetch_add(1, Relaxed);
    };
    let submit = |key| precompiler.submit(request(key, call_back.clone()));
    let [built, twin, released, left] = [1, 1, 2, 3].map(submit);
    built.get().unwrap_err();
    drop(released);
    shut_down_cleanly(&precompiler, &mock);
    drop((built, twin, left, submit(4)));
    assert_eq!(ran.load(Relaxed), 2 * 5);
}

#[test]
fn a_destructor_that_blocks_holds_up_no_compile() {
    let (mock, precompiler) = start(Model::new(Persona::Plain), workers(1));
    let gate = Arc::<Gate>::default();
    let closed = gate.lock.write();
    let blocks = |key| {
        let gate = gate.clone();
        precompiler.submit(request(key, move || gate.pass()))
    };
    let _held = Vec::from_iter((0..20).map(blocks));
    gate.wait_for(1);
    assert!(precompiler.wait_for_all(LONG));
    drop(closed);
    shut_down_cleanly(&precompiler, &mock);
}

#[test]
fn destructors_that_panic_cost_nothing() {
    let (mock, precompiler) = start(Model::new(Persona::Plain), on_demand());
    let kept = precompiler.submit(numbered(1));
    kept.get().unwrap();
    let have_panicked = [(); 3].map(|()| Arc::new(OnceLock::new()));
    for (key, has_panicked) in (0..).zip(have_panicked.clone()) {
        // Two panics in one value's destructor would end any Rust program.
        precompiler.prewarm(request(key, move || {
            if has_panicked.set(()).is_ok() {
                resume_unwind(Box::new("a host's destructor"));
            }
        }));
    }
    shut_down_cleanly(&precompiler, &mock);
    assert!(have_panicked.iter().all(|has| has.get().is_some()));
}

#[test]
fn a_subscriber_that_calls_back_in_and_panics_costs_nothing() {
    static PRECOMPILER: OnceLock<Precompiler> = OnceLock::new();
    isolated(NO_ENV, || {
        let unruly = || -> std::io::Sink {
            let Some(precompiler) = PRECOMPILER.get() else {
                return std::io::sink();
            };
            precompiler.progress();
            resume_unwind(Box::new("a host's subscriber"))
        };
        tracing_subscriber::fmt().with_writer(unruly).init();
        let folder = Folder::new();
        let config = Config {
            trace: Some(folder.path("trace.json")),
            state_dir: Some(folder.path("state")),
            ..workers(2)
        };
        let (mock, precompiler) = start(Model::new(Persona::MoltenVk), config);
        let precompiler = PRECOMPILER.get_or_init(|| precompiler);
        precompiler.submit(request(1, || ())).get().unwrap_err();
        precompiler.submit(numbered(1)).get().unwrap();
        assert!(precompiler.wait_for_all(LONG));
        shut_down_cleanly(precompiler, &mock);
        assert!(folder.path("trace.json").exists());
    });
}

#[test]
fn a_subscriber_that_blocks_holds_up_no_draw() {
    static GATE: LazyLock<Gate> = LazyLock::new(Gate::default);
    isolated(NO_ENV, || {
        let (mock, precompiler) = start(Model::new(Persona::Plain), on_demand());
        let closed = GATE.lock.write();
        let blocking = || {
            GATE.pass();
            std::io::sink()
        };
        tracing_subscriber::fmt().with_writer(blocking).init();
        precompiler.submit(numbered(1)).get().unwrap();
        GATE.wait_for(1);
        let drawn = precompiler.submit(numbered(2));
        wait_until("the draw's pipeline", || drawn.try_get().is_some());
        drop(closed);
        shut_down_cleanly(&precompiler, &mock);
    });
}
