//! What a start reports of trouble, for [the docket](super::Docket) to judge.
//!
//! The journal stores witnesses as they are, so a change to one needs a new version of its format.

use serde::{Deserialize, Serialize};

use super::docket::{Case, Cause};

/// A pipeline or a translation, by the keys that are the same at every start.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Subject {
    pub key: u64,
    /// The key lasts for one start only, so only the programs will be known again.
    pub is_fleeting: bool,
    pub programs: Vec<Involved>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Involved {
    pub key: u64,
    /// Some pipeline with this program was built, so the program alone is not at fault.
    pub is_sound: bool,
}

impl Subject {
    /// Translating a program has a key apart from the program's own, which names its compiles.
    pub fn translation(program: u64) -> Self {
        Self {
            key: !program,
            ..Self::default()
        }
    }

    pub(super) fn has(&self, program: u64) -> bool {
        self.programs.iter().any(|own| own.key == program)
    }

    /// The programs that may be at fault.
    pub(super) fn doubtful(&self) -> impl Iterator<Item = u64> {
        let doubtful = self.programs.iter().filter(|program| !program.is_sound);
        doubtful.map(|program| program.key)
    }

    pub(super) fn doubts(&self, program: u64) -> bool {
        self.doubtful().any(|key| key == program)
    }
}

/// Which build of the game started, and when.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    pub game: u64,
    pub week: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Activity {
    #[default]
    Compile,
    Translation,
    /// A trivial compile, which shows whether compiling works at all.
    Control,
    /// Giving the saved cache to the driver.
    CacheLoad,
}

/// Where a fatal signal arose, as one task saw it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Signal {
    /// There was none, as after a forced quit or a kill for memory.
    #[default]
    None,
    OtherThread,
    OwnThread,
}

/// A task that was in flight when its process died.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Witness {
    pub subject: Subject,
    pub activity: Activity,
    /// A signal handler writes this apart from the rest.
    #[serde(skip)]
    pub signal: Signal,
    /// It came from a list or a guess, and the host had not submitted it.
    pub is_unasked: bool,
    /// Many players end every game by force, so a kill during this task says little.
    pub is_in_play: bool,
    /// A control had just passed, and nothing saved was in play.
    pub is_controlled: bool,
    /// It was a suspect, on a driver whose own threads do the compiling.
    pub answers_for_other_threads: bool,
    pub uses_saved_cache: bool,
}

impl Witness {
    pub(super) fn is_alarming(&self) -> bool {
        self.signal != Signal::None || !self.is_in_play
    }
}

/// A process that ended with tasks in flight and no shutdown.
#[derive(Clone, Debug, PartialEq)]
pub struct Death {
    /// Tells one process from another.
    pub run: u64,
    pub launch: Launch,
    pub in_flight: Vec<Witness>,
}

impl Death {
    pub(super) fn is_crash_of(&self, witness: &Witness) -> bool {
        let is_by_itself = self.in_flight.len() == 1;
        match witness.signal {
            Signal::None => false,
            Signal::OtherThread => witness.answers_for_other_threads && is_by_itself,
            Signal::OwnThread => true,
        }
    }
}

/// A change to the docket. It is applied to the one in memory, and later to the stored one, which
/// another process may have changed meanwhile.
#[derive(Clone, Debug, PartialEq)]
pub enum Incident {
    /// A start, and the deaths that it found, oldest first.
    Started {
        launch: Launch,
        deaths: Vec<Death>,
    },
    /// There is reason not to build this unasked, but no proof against it.
    Withheld(Subject, Cause),
    /// It was lost by itself on its last try, while a control passed.
    KilledService(Subject, Launch),
    /// It ended and did no harm.
    Returned(Subject),
    GiantBound(u32),
    /// What an earlier version of this library knew.
    CarriedOver(Case),
    /// The host has cleared all verdicts.
    Cleared,
}
