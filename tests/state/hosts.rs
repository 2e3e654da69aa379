//! A game on the mock driver, in this process or in a child.

use std::ops::{Deref, Range};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use vk_precompile::archive::Archive;
use vk_precompile::sim::{Fault, MockDriver, Model, Persona};
use vk_precompile::{Config, Description, Precompiler, Program, Request};

use crate::{LONG, compute, config, pipeline, words};

pub struct Game {
    precompiler: Precompiler,
    pub mock: Arc<MockDriver>,
    compiled: Arc<Mutex<Vec<u64>>>,
    translations: Arc<AtomicUsize>,
}

impl Deref for Game {
    type Target = Precompiler;

    fn deref(&self) -> &Precompiler {
        &self.precompiler
    }
}

impl Game {
    pub fn start(folder: &Path) -> Self {
        Self::with(Persona::Plain, config(folder), |_| None)
    }

    /// `compile` runs inside the driver, with the first program's [`id`].
    pub fn with(
        persona: Persona,
        config: Config,
        compile: impl Fn(u64) -> Option<Fault> + Send + Sync + 'static,
    ) -> Self {
        let compiled = Arc::new(Mutex::new(Vec::new()));
        let seen = compiled.clone();
        let mock = Arc::new(MockDriver::new(Model::new(persona).faults(move |call| {
            // A link has no programs of its own.
            let first = *call.programs.first()?;
            seen.lock().unwrap().push(first);
            compile(first)
        })));
        Self {
            precompiler: Precompiler::new(mock.device(), config).unwrap(),
            mock,
            compiled,
            translations: Arc::default(),
        }
    }

    /// Its words are those of the seed `source + 1000 * version`.
    pub fn translated(&self, source: u64, version: u64) -> Program {
        let translations = self.translations.clone();
        Program::translated(source, version, move || {
            translations.fetch_add(1, SeqCst);
            Ok(words(source + 1000 * version))
        })
    }

    pub fn closure(&self, seed: u64) -> Request {
        let mock = self.mock.clone();
        // SAFETY: it gives a new pipeline of the mock's device.
        unsafe { Request::closure(seed, [], move |cache| mock.compile(cache, &words(seed))) }
    }

    pub fn play(&self, request: impl Into<Request>) {
        self.submit(request).get_within(LONG).unwrap();
    }

    pub fn play_translated(&self, sources: Range<u64>, version: u64) {
        sources.for_each(|source| self.play(compute(self.translated(source, version))));
    }

    pub fn translations(&self) -> usize {
        self.translations.load(SeqCst)
    }

    /// The first program of each compile so far.
    pub fn compiled(&self) -> Vec<u64> {
        self.compiled.lock().unwrap().clone()
    }

    /// Waits until this many listed pipelines are built, without letting the hand-off come.
    pub fn wait_for_list(&self, pipelines: usize) {
        crate::support::wait_until("the list is built", || self.progress().done >= pipelines);
    }

    /// Whether the title would wait for the request.
    pub fn is_listed(&self, request: impl Into<Request>) -> bool {
        let before = self.progress().total;
        self.prewarm(request);
        self.progress().total > before
    }

    /// Lets all work end, shuts down, and says what was compiled.
    pub fn finish(&self) -> Vec<u64> {
        self.present();
        assert!(self.wait_for_all(LONG));
        self.shutdown(LONG).unwrap();
        assert_eq!(self.mock.misuses_and_leaks(), [""; 0]);
        self.compiled()
    }
}

/// How the driver knows the program of `seed`.
pub fn id(seed: u64) -> u64 {
    Program::new(words(seed)).key()
}

pub fn ids(seeds: impl IntoIterator<Item = u64>) -> Vec<u64> {
    sorted(seeds.into_iter().map(id).collect())
}

pub fn sorted(mut values: Vec<u64>) -> Vec<u64> {
    values.sort_unstable();
    values
}

pub fn play(folder: &Path, seeds: impl IntoIterator<Item = u64>) {
    let game = Game::start(folder);
    seeds.into_iter().for_each(|seed| game.play(pipeline(seed)));
    game.finish();
}

/// What a start builds when the host submits nothing.
pub fn prewarmed(folder: &Path) -> Vec<u64> {
    sorted(Game::start(folder).finish())
}

pub fn archived(file: &Path) -> Vec<u64> {
    let pipelines = Archive::open([file]).unwrap().pipelines();
    pipelines
        .map(|recorded| recorded.description.unwrap().key())
        .collect()
}

pub fn keys(seeds: impl IntoIterator<Item = u64>) -> Vec<u64> {
    seeds
        .into_iter()
        .map(pipeline)
        .map(|pipeline| Description::key(&pipeline))
        .collect()
}

#[cfg(unix)]
pub mod child {
    use std::path::{Path, PathBuf};
    use std::process::{Child, Command, Stdio};

    const FOLDER: &str = "VK_PRECOMPILE_TEST_FOLDER";
    const ROLE: &str = "VK_PRECOMPILE_TEST_ROLE";

    /// Runs the calling test again in another process, where [`role`] gives these arguments.
    pub fn spawn(folder: &Path, role: &str) -> Child {
        spawn_as(&std::env::current_exe().unwrap(), folder, role)
    }

    /// The same, from a copy of this executable.
    pub fn spawn_as(executable: &Path, folder: &Path, role: &str) -> Child {
        Command::new(executable)
            .args([
                std::thread::current().name().unwrap(),
                "--exact",
                "--include-ignored",
                "--nocapture",
            ])
            .env(FOLDER, folder)
            .env(ROLE, role)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    }

    /// Runs a child to its end, which must be a passed test.
    pub fn run(folder: &Path, role: &str) {
        pass(spawn(folder, role));
    }

    pub fn pass(child: Child) {
        let output = child.wait_with_output().unwrap();
        let [out, err] = [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
        assert!(
            output.status.success() && out.contains(" 1 passed"),
            "{}\n{out}\n{err}",
            output.status
        );
    }

    /// `None` in the parent.
    pub fn role() -> Option<(PathBuf, String)> {
        let role = (std::env::var_os(FOLDER)?.into(), std::env::var(ROLE).ok()?);
        limit(libc::RLIMIT_CORE as _, 0);
        Some(role)
    }

    pub fn limit(resource: i32, value: libc::rlim_t) {
        let mut limit = libc::rlimit {
            rlim_cur: 0,
            rlim_max: 0,
        };
        // SAFETY: the pointers are valid.
        unsafe {
            assert_eq!(libc::getrlimit(resource as _, &mut limit), 0);
            limit.rlim_cur = value.min(limit.rlim_max);
            assert_eq!(libc::setrlimit(resource as _, &limit), 0);
        }
    }
}
