//! Random games on a driver with random faults. A seed fixes the game, not the threads' timing.

use std::collections::HashMap;
use std::panic::resume_unwind;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::{Duration, Instant};

use ash::vk;
use fastrand::Rng;
use parking_lot::{Mutex, RwLock};

use super::{LONG, closure, compute, config, for_each_seed, hooks, shut_down_cleanly, words};
use crate::platform::{Memory, Pressure};
use crate::runtime::Hooks;
use crate::sim::{Fault, Machine, MockDriver, Model, Persona, ProgramCost};
use crate::{Config, FailureKind, Goal, Need, Pipeline, Precompiler, Program, Request};

/// The policy's seconds in a real one.
const SPEED: f64 = 200.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Trouble {
    None,
    ServiceDiesOnce,
    KillsTheService,
    /// Holds a connection and its cache's lock until the service dies.
    HangsInTheService,
    /// Until after the shutdown.
    NeverReturns,
    FailsOnce(vk::Result),
    FailsAlways(vk::Result),
    Refused,
    ClosurePanics,
    TranslatorPanics,
    TranslatorFails,
}

const TROUBLES: [Trouble; 12] = [
    Trouble::ServiceDiesOnce,
    Trouble::KillsTheService,
    Trouble::HangsInTheService,
    Trouble::NeverReturns,
    Trouble::FailsOnce(vk::Result::ERROR_OUT_OF_HOST_MEMORY),
    Trouble::FailsOnce(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY),
    Trouble::FailsAlways(vk::Result::ERROR_OUT_OF_HOST_MEMORY),
    Trouble::FailsAlways(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY),
    Trouble::Refused,
    Trouble::ClosurePanics,
    Trouble::TranslatorPanics,
    Trouble::TranslatorFails,
];

/// Every fifth is a giant.
static PROGRAMS: LazyLock<Vec<Program>> = LazyLock::new(|| {
    (0..16)
        .map(|n| Program::new(words(n, n % 5 == 4)))
        .collect()
});

#[derive(Debug)]
struct Game {
    seed: u64,
    persona: Persona,
    /// One for each pipeline, whose program has the same index.
    troubles: Vec<Trouble>,
    /// From this compile on.
    device_lost_at: Option<u64>,
    threads_fail: bool,
    /// Host threads that ask for pipelines, release them and submit them again.
    players: usize,
    quits_early: bool,
}

impl Game {
    fn new(seed: u64, rng: &mut Rng) -> Self {
        let kinds = rng.choose_multiple(TROUBLES, 3);
        let count = rng.usize(1..=PROGRAMS.len());
        let trouble = |_| kinds.get(rng.usize(..10)).copied().unwrap_or(Trouble::None);
        Self {
            seed,
            troubles: (0..count).map(trouble).collect(),
            persona: [Persona::MoltenVk, Persona::MoltenVk, Persona::Plain][rng.usize(..3)],
            device_lost_at: (rng.u8(..10) == 0).then(|| rng.u64(..count as u64)),
            threads_fail: rng.u8(..5) == 0,
            players: rng.usize(..3),
            quits_early: rng.u8(..5) == 0,
        }
    }

    fn has(&self, trouble: Trouble) -> bool {
        self.troubles.contains(&trouble)
    }

    fn hangs(&self) -> bool {
        self.has(Trouble::NeverReturns) || self.has(Trouble::HangsInTheService)
    }

    fn model(&self, rng: &mut Rng, frozen: Arc<RwLock<()>>) -> Model {
        let troubles = PROGRAMS.iter().zip(&self.troubles);
        let tries: HashMap<_, _> = troubles
            .map(|(program, &trouble)| (program.key(), (trouble, AtomicU32::new(0))))
            .collect();
        let (lost_at, cost) = (
            self.device_lost_at,
            Duration::from_micros(rng.u64(..3) * 200),
        );
        let machine = Machine {
            connections: rng.usize(1..5),
            ..Machine::default()
        };
        let model = Model::new(self.persona).machine(machine);
        model
            .costs(move |_, _| ProgramCost::of(cost))
            .faults(move |compile| {
                if lost_at.is_some_and(|at| compile.index >= at) {
                    return Some(Fault::Returns(vk::Result::ERROR_DEVICE_LOST));
                }
                // Any other program is a control.
                let (trouble, tries) = tries.get(&compile.programs[0])?;
                match (*trouble, tries.fetch_add(1, Relaxed)) {
                    (Trouble::ServiceDiesOnce, 0) | (Trouble::KillsTheService, _) => {
                        Some(Fault::ServiceDies)
                    }
                    (Trouble::HangsInTheService, 0) => Some(Fault::Hangs),
                    (Trouble::FailsOnce(code), 0) | (Trouble::FailsAlways(code), _) => {
                        Some(Fault::Returns(code))
                    }
                    (Trouble::Refused, _) => Some(Fault::Refused),
                    (Trouble::NeverReturns, _) => {
                        drop(frozen.read());
                        None
                    }
                    _ => None,
                }
            })
    }

    fn config(&self, rng: &mut Rng) -> Config {
        Config {
            goal: [Goal::GameStart, Goal::FinishAll][rng.usize(..2)],
            connections: rng.bool().then(|| rng.usize(1..5)),
            worker_caches: [None, Some(true), Some(false)][rng.usize(..3)],
            giant_compiles: rng.u32(..3),
            giant_hold: Duration::from_secs(1),
            // On a busy machine any compile may pass for stale, and then spoil another's try by itself.
            stale_compile: Duration::from_secs(self.hangs().into()),
            stall: Duration::from_secs(1),
            ..config(rng.usize(1..5))
        }
    }

    fn hooks(&self, rng: &mut Rng) -> Hooks {
        let (threads_fail, dice) = (self.threads_fail, Mutex::new(rng.fork()));
        let memory = rng.bool().then(|| Memory {
            available_bytes: rng.u64(..16) << 30,
            total_bytes: 16 << 30,
            pressure: [Pressure::Normal, Pressure::Warning, Pressure::Critical][rng.usize(..3)],
        });
        Hooks {
            speed: SPEED,
            memory: Box::new(move || memory),
            may_spawn: Box::new(move || match threads_fail && dice.lock().u8(..4) == 0 {
                true => Err(std::io::ErrorKind::WouldBlock.into()),
                false => Ok(()),
            }),
            ..hooks()
        }
    }

    fn request(&self, mock: &Arc<MockDriver>, index: usize) -> Request {
        let words = PROGRAMS[index].words().unwrap();
        let translated = |translate: Box<dyn Fn() -> _ + Send + Sync>| {
            compute(Program::translated(index as u64, 1, translate)).into()
        };
        // `resume_unwind` is a panic that prints nothing.
        let request = match (self.troubles[index], (self.seed as usize + index) % 3) {
            (Trouble::ClosurePanics, _) => closure(mock, words, || resume_unwind(Box::new("no"))),
            (Trouble::TranslatorPanics, _) => translated(Box::new(|| resume_unwind(Box::new(7)))),
            (Trouble::TranslatorFails, _) => translated(Box::new(|| Err("no".into()))),
            (_, 0) => closure(mock, words, || ()),
            (_, 1) => translated(Box::new(move || Ok(words.to_vec()))),
            _ => compute(PROGRAMS[index].clone()).into(),
        };
        request.need(self.need(index))
    }

    fn need(&self, index: usize) -> Need {
        [Need::Unlisted, Need::Listed, Need::Later, Need::Title][self.seed as usize / 3 * index % 4]
    }

    /// Whether a pipeline with this trouble may end so.
    fn allows(&self, trouble: Trouble, outcome: Result<(), FailureKind>) -> bool {
        let deaths = self.has(Trouble::ServiceDiesOnce) || self.has(Trouble::KillsTheService);
        // Only Metal's drivers try again. A hang is ended here by killing the service over and over.
        let may_be_lost =
            self.has(Trouble::HangsInTheService) || (deaths && self.persona == Persona::Plain);
        match (trouble, outcome) {
            (_, Err(FailureKind::ShutDown)) => self.quits_early || self.has(Trouble::NeverReturns),
            (Trouble::ClosurePanics, _) => outcome == Err(FailureKind::Panicked),
            (Trouble::TranslatorPanics | Trouble::TranslatorFails, _) => {
                outcome == Err(FailureKind::Program)
            }
            (_, Err(FailureKind::DeviceLost)) => self.device_lost_at.is_some(),
            (Trouble::KillsTheService, Err(FailureKind::SetAside)) => true,
            (Trouble::KillsTheService | Trouble::FailsAlways(_) | Trouble::Refused, _) => {
                outcome == Err(FailureKind::Driver)
            }
            (_, Err(kind)) => {
                may_be_lost && matches!(kind, FailureKind::Driver | FailureKind::SetAside)
            }
            (_, Ok(())) => true,
        }
    }

    /// Asks for, releases and submits pipelines at random.
    fn play(&self, precompiler: &Precompiler, mock: &Arc<MockDriver>, mut rng: Rng) {
        for _ in 0..4 {
            let index = rng.usize(..self.troubles.len());
            let pipeline = precompiler.submit(self.request(mock, index));
            match rng.u8(..4) {
                0 => precompiler.present(),
                1 => _ = pipeline.try_get(),
                _ => {
                    let began = Instant::now();
                    let got = pipeline.get_within(LONG).map(drop);
                    assert!(began.elapsed() < LONG, "a waiter slept on: {self:?}");
                    self.check(index, got);
                }
            }
        }
    }

    fn check(&self, index: usize, outcome: Result<(), crate::Failure>) {
        let kind = outcome.clone().map_err(|failure| failure.kind());
        let allowed = self.allows(self.troubles[index], kind);
        assert!(allowed, "pipeline {index} ended {outcome:?}: {self:?}");
    }

    /// Until each pipeline has ended that can.
    fn wait_for(&self, precompiler: &Precompiler, mock: &MockDriver, held: &[(usize, Pipeline)]) {
        let began = Instant::now();
        let is_pending = |(index, pipeline): &(usize, Pipeline)| {
            pipeline.outcome().is_none() && self.troubles[*index] != Trouble::NeverReturns
        };
        // The hand-off waits for what the title needs, so the host has to go on without it.
        let holds_the_title = |(index, &trouble): (usize, &Trouble)| {
            trouble == Trouble::NeverReturns && self.need(index) == Need::Title
        };
        while !precompiler.wait_for_all(Duration::from_millis(5)) && held.iter().any(is_pending) {
            assert!(began.elapsed() < LONG, "stuck with {held:?}: {self:?}");
            if self.troubles.iter().enumerate().any(holds_the_title) {
                precompiler.present();
            }
            self.end_service_hangs(mock);
        }
    }

    fn end_service_hangs(&self, mock: &MockDriver) {
        if self.has(Trouble::HangsInTheService) {
            mock.compiler().kill_service();
        }
    }

    fn run(&self, rng: &mut Rng) {
        let frozen = Arc::<RwLock<()>>::default();
        let freeze = frozen.write();
        let mock = Arc::new(MockDriver::new(self.model(rng, frozen.clone())));
        let folder = (rng.u8(..16) == 0).then(|| tempfile::tempdir().unwrap());
        let config = Config {
            state_dir: folder.as_ref().map(|folder| folder.path().into()),
            ..self.config(rng)
        };
        let Ok(precompiler) = Precompiler::with_hooks(mock.device(), config, self.hooks(rng))
        else {
            assert!(self.threads_fail);
            return assert_eq!(mock.misuses_and_leaks(), [""; 0], "{self:?}");
        };
        let submit = |index| (index, precompiler.submit(self.request(&mock, index)));
        let mut held: Vec<_> = (0..self.troubles.len()).map(submit).collect();

        thread::scope(|scope| {
            let mut start = |_| {
                let (precompiler, mock, rng) = (&precompiler, &mock, rng.fork());
                scope.spawn(move || self.play(precompiler, mock, rng))
            };
            let players: Vec<_> = (0..self.players).map(&mut start).collect();
            held.retain(|_| rng.u8(..6) > 0);
            if self.quits_early {
                thread::sleep(Duration::from_micros(rng.u64(..1000)));
            } else {
                self.wait_for(&precompiler, &mock, &held);
                while !self.has(Trouble::NeverReturns) && !players.iter().all(|p| p.is_finished()) {
                    thread::sleep(Duration::from_millis(1));
                    self.end_service_hangs(&mock);
                }
            }
            // It wakes the players even if a compile never returns.
            let _ = precompiler.shutdown(Duration::from_millis(1));
        });
        for (index, pipeline) in &held {
            self.check(*index, pipeline.outcome().unwrap());
            assert_eq!(pipeline.try_get(), None, "{self:?}");
        }

        drop(freeze);
        let began = Instant::now();
        while precompiler.shutdown(Duration::from_millis(5)).is_err() && began.elapsed() < LONG {
            self.end_service_hangs(&mock);
        }
        shut_down_cleanly(&precompiler, &mock);
    }
}

#[test]
fn under_driver_faults_every_pipeline_ends_every_waiter_wakes_and_nothing_leaks() {
    for_each_seed(200, |seed, mut rng| Game::new(seed, &mut rng).run(&mut rng));
}
