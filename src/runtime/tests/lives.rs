//! Random series of starts in one state folder, with outages, crashes and patches.
//!
//! A death is acted out: the folder is copied as the process would have left it, and the next
//! start gets the copy.

use std::fs;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use ash::vk;
use fastrand::Rng;
use parking_lot::Mutex;
use tempfile::{TempDir, tempdir};

use super::{LONG, compute, config, for_each_seed, hooks, shut_down_cleanly, words};
use crate::runtime::Hooks;
use crate::sim::{Fault, MockDriver, Model, Persona};
use crate::{Config, FailureKind, Precompiler, Program};

/// The policy's seconds in a real one.
const SPEED: f64 = 500.0;

static PROGRAMS: LazyLock<[Program; 6]> =
    LazyLock::new(|| std::array::from_fn(|n| Program::new(words(n as u64, false))));

#[derive(Clone, Debug, PartialEq)]
enum Trouble {
    None,
    /// Every compile fails this way, for these seconds after the first.
    Outage(Fault, Range<f64>),
    /// Every compile crashes, as under a broken overlay.
    OutsideCrash,
    Crashes(usize),
    /// The process is killed for memory while it compiles.
    IsKilled(usize),
    KillsTheService(usize),
}

struct Life {
    rng: Rng,
    persona: Persona,
    folder: TempDir,
    /// The pipelines that the game has at present.
    pipelines: Vec<usize>,
    /// Those that have ever done harm themselves.
    culprits: Vec<usize>,
    story: Vec<String>,
}

impl Life {
    /// The pipelines that failed, or `None` if the process died.
    fn start(&mut self, trouble: &Trouble) -> Option<Vec<(usize, FailureKind)>> {
        let remains = Arc::new(Mutex::new(None));
        let mock = MockDriver::new(self.model(trouble.clone(), remains.clone()));
        let config = Config {
            state_dir: Some(self.folder.path().into()),
            crash_handlers: false,
            // On a busy machine any compile may pass for hung at this speed.
            stale_compile: Duration::ZERO,
            ..config(self.rng.usize(1..4))
        };
        let hooks = Hooks {
            speed: SPEED,
            ..hooks()
        };
        let precompiler = Precompiler::with_hooks(mock.device(), config, hooks).unwrap();
        let submit = |&n: &usize| (n, precompiler.submit(compute(PROGRAMS[n].clone())));
        if self.rng.bool() {
            assert!(precompiler.wait_for_all(LONG));
        }
        let held = Vec::from_iter(self.pipelines.iter().map(submit));
        if self.rng.bool() {
            assert!(precompiler.wait_for_handoff(LONG));
        }
        precompiler.present();
        let failure = |(n, pipeline): &(_, crate::Pipeline)| {
            Some((*n, pipeline.get_within(LONG).err()?.kind()))
        };
        let failed = Vec::from_iter(held.iter().filter_map(failure));
        assert!(precompiler.wait_for_all(LONG));
        shut_down_cleanly(&precompiler, &mock);

        let ending = match remains.lock().take() {
            Some(remains) => {
                self.folder = remains;
                None
            }
            None => Some(failed),
        };
        self.story.push(format!("{trouble:?}: {ending:?}"));
        for (n, _) in ending.iter().flatten() {
            assert!(self.culprits.contains(n), "{n} is sound: {:#?}", self.story);
        }
        ending
    }

    fn model(&self, trouble: Trouble, remains: Arc<Mutex<Option<TempDir>>>) -> Model {
        let (folder, first_compile) = (self.folder.path().to_owned(), Mutex::new(None));
        Model::new(self.persona).faults(move |compile| {
            let is = |&n: &usize| compile.programs[0] == PROGRAMS[n].key();
            let mut remains = remains.lock();
            let crashes = match &trouble {
                _ if remains.is_some() => return None,
                Trouble::Outage(fault, seconds) => {
                    let began = *first_compile.lock().get_or_insert_with(Instant::now);
                    let now = began.elapsed().as_secs_f64() * SPEED;
                    return seconds.contains(&now).then_some(*fault);
                }
                Trouble::KillsTheService(n) => return is(n).then_some(Fault::ServiceDies),
                Trouble::OutsideCrash => true,
                Trouble::Crashes(n) if is(n) => true,
                Trouble::IsKilled(n) if is(n) => false,
                _ => return None,
            };
            if crashes {
                crate::note_crash();
            }
            *remains = Some(copy_of(&folder));
            None
        })
    }

    fn some_trouble(&mut self) -> Trouble {
        let culprit = *self.rng.choice(&self.pipelines).unwrap();
        let begins = self.rng.f64() * self.rng.f64();
        let seconds = begins..begins + 60.0 * self.rng.f64();
        let no_memory = Fault::Returns(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY);
        let has_service = self.persona == Persona::MoltenVk;
        let trouble = match self.rng.u8(..7) {
            0 | 1 if has_service => return Trouble::Outage(Fault::ServiceDies, seconds),
            0..=2 => return Trouble::Outage(no_memory, seconds),
            3 => return Trouble::OutsideCrash,
            4 => return Trouble::IsKilled(culprit),
            5 if has_service => Trouble::KillsTheService(culprit),
            _ => Trouble::Crashes(culprit),
        };
        self.culprits.push(culprit);
        trouble
    }

    /// Starts until one comes up with everything built, which must be within `most` more.
    fn recovers(&mut self, trouble: &Trouble, most: usize) {
        let is_well = |_| self.start(trouble).is_some_and(|failed| failed.is_empty());
        let has_recovered = (0..=most).any(is_well);
        assert!(has_recovered, "{:#?}", self.story);
    }

    fn live(&mut self) {
        self.recovers(&Trouble::None, 0);
        for _ in 0..3 {
            let trouble = self.some_trouble();
            let deaths = (0..self.rng.usize(1..5)).filter(|_| self.start(&trouble).is_none());
            let deaths = deaths.count();
            match trouble {
                Trouble::Crashes(n) | Trouble::IsKilled(n) if self.rng.bool() => {
                    // The studio patches it out, but the list still has it.
                    self.pipelines.retain(|&other| other != n);
                    self.recovers(&trouble, 2_usize.saturating_sub(deaths));
                }
                Trouble::Crashes(_) | Trouble::KillsTheService(_) => {
                    assert!(deaths <= 2, "{:#?}", self.story);
                    self.recovers(&Trouble::None, 4);
                }
                _ => self.recovers(&Trouble::None, 0),
            }
        }
    }
}

fn copy_of(folder: &Path) -> TempDir {
    let copy = tempdir().unwrap();
    // Journals first: their evidence is saved elsewhere before they are removed.
    for is_journal in [true, false] {
        for file in fs::read_dir(folder).unwrap().flatten() {
            if file.file_name().to_string_lossy().starts_with("journal") == is_journal {
                // The writer may have removed it since.
                let _ = copy_with_its_date(&file.path(), &copy.path().join(file.file_name()));
            }
        }
    }
    copy
}

fn copy_with_its_date(from: &Path, to: &Path) -> std::io::Result<()> {
    let modified = fs::metadata(from)?.modified()?;
    fs::copy(from, to)?;
    fs::File::options()
        .write(true)
        .open(to)?
        .set_modified(modified)
}

#[test]
fn no_sound_request_fails_and_once_a_fault_has_gone_every_request_is_built() {
    for_each_seed(40, |seed, mut rng| {
        let mut life = Life {
            persona: [Persona::MoltenVk, Persona::Plain][rng.usize(..2)],
            rng,
            folder: tempdir().unwrap(),
            pipelines: Vec::from_iter(0..PROGRAMS.len()),
            culprits: Vec::new(),
            story: vec![format!("seed {seed}")],
        };
        life.live();
    });
}
