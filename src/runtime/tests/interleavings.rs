//! The real runtime under shuttle, which picks the thread that runs at each lock, atomic and channel.
//!
//! No timeout ever ends here, so a lost wake-up shows as a deadlock.
//! `VK_PRECOMPILE_SCHEDULES` sets the number of schedules for each test.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use ash::vk;
use shuttle::scheduler::{PctScheduler, RandomScheduler};
use shuttle::{Runner, thread};

use super::{LONG, closure, compute, config, hooks, shut_down_cleanly, words};
use crate::runtime::Hooks;
use crate::sim::{MockDriver, Model, Persona};
use crate::{Failure, FailureKind, Pipeline, Precompiler, Program, Request};

#[derive(Clone)]
struct Host {
    precompiler: Arc<Precompiler>,
    mock: Arc<MockDriver>,
    code: Arc<[Arc<[u32]>; 4]>,
}

const GIANT: usize = 3;

/// Runs `test` with one worker and with two, and then checks the shutdown.
fn explore(test: fn(&Host)) {
    let schedules = std::env::var("VK_PRECOMPILE_SCHEDULES").map_or(2000, |n| n.parse().unwrap());
    let code = Arc::new(std::array::from_fn(|n| words(n as u64, n == GIANT)));
    for workers in [1, 2] {
        let code = code.clone();
        let run = move || {
            let mock = Arc::new(MockDriver::new(Model::new(Persona::MoltenVk)));
            let hooks = Hooks {
                clock: Box::new(|| Duration::ZERO),
                ..hooks()
            };
            let precompiler = Precompiler::with_hooks(mock.device(), config(workers), hooks);
            let host = Host {
                precompiler: Arc::new(precompiler.unwrap()),
                mock,
                code: code.clone(),
            };
            test(&host);
            shut_down_cleanly(&host.precompiler, &host.mock);
        };
        let mut config = shuttle::Config::new();
        config.stack_size = 1 << 20;
        config.silence_warnings = true;
        let each = schedules / 4;
        Runner::new(RandomScheduler::new_from_seed(1, each), config.clone()).run(run.clone());
        Runner::new(PctScheduler::new_from_seed(1, 4, each), config).run(run);
    }
}

impl Host {
    fn described(&self, n: usize) -> Request {
        compute(Program::new(self.code[n].clone())).into()
    }

    fn submit(&self, n: usize) -> Pipeline {
        self.precompiler.submit(self.described(n))
    }

    fn submit_closure(&self, n: usize, first: impl Fn(&Self) + Send + Sync + 'static) -> Pipeline {
        let host = self.clone();
        let request = closure(&self.mock, self.code[n].clone(), move || first(&host));
        self.precompiler.submit(request)
    }

    fn submit_translated(
        &self,
        n: usize,
        first: impl Fn(&Self) + Send + Sync + 'static,
    ) -> Pipeline {
        let host = self.clone();
        let translate = move || {
            first(&host);
            Ok(host.code[n].to_vec())
        };
        self.precompiler
            .submit(compute(Program::translated(n as u64, 1, translate)))
    }

    fn beside(&self, body: impl FnOnce(&Self) + Send + 'static) -> thread::JoinHandle<()> {
        let host = self.clone();
        thread::spawn(move || body(&host))
    }

    /// As a draw or a derived pipeline would, with other threads running meanwhile.
    fn use_for_a_while(&self, raw: vk::Pipeline) {
        thread::yield_now();
        assert!(self.mock.is_live(raw), "destroyed while in use");
    }
}

fn join(threads: impl IntoIterator<Item = thread::JoinHandle<()>>) {
    for thread in threads {
        thread.join().unwrap();
    }
}

fn built_or_shut_down(result: Result<vk::Pipeline, Failure>) -> Option<vk::Pipeline> {
    result
        .inspect_err(|failure| assert_eq!(failure.kind(), FailureKind::ShutDown))
        .ok()
}

#[test]
fn a_release_never_takes_the_pipeline_of_a_handle_that_was_submitted_meanwhile() {
    explore(|host| {
        let first = host.submit(0);
        let user = host.beside(|host| {
            for _ in 0..2 {
                let again = host.submit(0);
                host.use_for_a_while(again.get().unwrap());
            }
        });
        let drawer = host.beside(|host| _ = host.submit(0).clone().try_get());
        drop(first);
        join([user, drawer]);
    });
}

#[test]
fn a_prewarmed_pipeline_outlives_a_handle_that_is_released_before_it() {
    explore(|host| {
        let released = host.beside(|host| drop(host.submit(1)));
        host.precompiler.prewarm(host.described(0));
        assert!(host.precompiler.wait_for_all(LONG));
        released.join().unwrap();
        assert_eq!(host.submit(0).outcome(), Some(Ok(())));
    });
}

#[test]
fn promoting_and_presenting_wake_every_waiter() {
    explore(|host| {
        let [drawn, giant, plain] = [0, GIANT, 1].map(|n| host.submit(n));
        let frames = host.beside(move |host| {
            let _ = drawn.try_get();
            host.precompiler.present();
            host.use_for_a_while(drawn.get().unwrap());
        });
        let held = giant.clone();
        let dispatch = host.beside(move |host| host.use_for_a_while(held.get().unwrap()));
        assert!(host.precompiler.wait_for_handoff(LONG) && host.precompiler.wait_for_all(LONG));
        assert_eq!(
            [giant.outcome(), plain.outcome()],
            [Some(Ok(())), Some(Ok(()))]
        );
        join([frames, dispatch]);
        assert_eq!(host.precompiler.counters().built, 3);
    });
}

#[test]
fn shutdown_may_meet_every_other_call() {
    explore(|host| {
        let giant = host.submit(GIANT);
        let threads = [
            host.beside(|host| _ = built_or_shut_down(host.submit(0).get())),
            host.beside(move |host| {
                let _ = giant.try_get();
                host.precompiler.present();
                host.precompiler.prepare(Program::new(host.code[1].clone()));
            }),
            host.beside(|host| assert!(host.precompiler.wait_for_all(LONG))),
            host.beside(|host| shut_down_cleanly(&host.precompiler, &host.mock)),
        ];
        shut_down_cleanly(&host.precompiler, &host.mock);
        assert_eq!(
            host.submit(2).get().unwrap_err().kind(),
            FailureKind::ShutDown
        );
        join(threads);
    });
}

#[test]
fn a_closure_or_translator_may_ask_for_another_pipeline() {
    explore(|host| {
        let outer = host.submit_closure(0, |host| {
            // The giant is held until a first frame that never comes.
            let inner = host.submit_translated(1, |host| _ = host.submit(GIANT).get().unwrap());
            host.use_for_a_while(inner.get().unwrap());
        });
        let rival = host.beside(|host| _ = host.submit(GIANT).get().unwrap());
        outer.get().unwrap();
        rival.join().unwrap();
    });
}

#[test]
fn shutdown_leaves_a_running_closure_the_pipeline_that_it_asked_for() {
    explore(|host| {
        let base = host.submit(1);
        let (is_live, heard) = shuttle::sync::mpsc::channel();
        let _derived = host.submit_closure(0, move |host| {
            let raw = base.get().unwrap();
            is_live.send(true).unwrap();
            // Its own compile is in flight, so only the shutdown ends this wait.
            host.precompiler.wait_for_all(LONG);
            (0..20).for_each(|_| thread::yield_now());
            // The runtime would catch a failed assertion here.
            is_live.send(host.mock.is_live(raw)).unwrap();
        });
        heard.recv().unwrap();
        shut_down_cleanly(&host.precompiler, &host.mock);
        assert!(heard.recv().unwrap(), "destroyed while in use");
    });
}

#[test]
fn a_cycle_is_refused_at_one_link_and_every_pipeline_is_built() {
    explore(|host| {
        type Ring = Arc<OnceLock<[Pipeline; 3]>>;
        let (ring, refusals) = (Ring::default(), Arc::new(std::sync::Mutex::new(Vec::new())));
        let gate = Arc::new(shuttle::sync::Mutex::new(()));
        let closed = gate.lock().unwrap();
        let ask = |next: usize| {
            let (ring, refusals, gate) = (Arc::downgrade(&ring), refusals.clone(), gate.clone());
            move |_: &Host| {
                drop(gate.lock());
                let refusal = ring.upgrade().unwrap().get().unwrap()[next].get().err();
                refusals
                    .lock()
                    .unwrap()
                    .extend(refusal.map(|failure| failure.kind()));
            }
        };
        let pipelines = [
            host.submit_closure(0, ask(1)),
            host.submit_translated(1, ask(2)),
            host.submit_closure(2, ask(0)),
        ];
        let pipelines = ring.get_or_init(|| pipelines);
        drop(closed);
        pipelines
            .iter()
            .for_each(|pipeline| _ = pipeline.get().unwrap());
        assert_eq!(*refusals.lock().unwrap(), [FailureKind::Cycle]);
    });
}
