//! The evidence against pipelines that outlives a start, and what follows from it.
//!
//! Any evidence is enough to withhold our own work, since the game never asked for it. A host's
//! request fails only while it is set aside. That needs proof, and lasts for a term of starts.
//!
//! These types are stored as they are, so a change to one needs a new version of the format.

use serde::{Deserialize, Serialize};

use super::evidence::{Activity, Death, Incident, Involved, Launch, Signal, Subject, Witness};

/// One crash may be another compile's doing, through a corrupted heap.
const CRASHES_TO_SET_ASIDE: u32 = 2;
/// One death may be a forced quit.
const DEATHS_TO_WITHHOLD: u8 = 2;
/// Fewer pipelines might each be at fault through their own state or their other programs.
const CULPRITS_TO_BLAME_A_PROGRAM: usize = 3;
/// After this many starts in a row that died in our own work, all of it is withheld for a while.
const DEATHS_TO_WITHHOLD_ALL: u8 = 3;
/// A first term lasts this many starts. Each further one is this many times as long.
const FIRST_TERM: u32 = 4;
const LONGEST_TERM: u32 = 1024;
/// Past this, the oldest case is forgotten.
const MOST_CASES: usize = 1024;
/// Several processes may find the same journal, and each death must count once.
const REMEMBERED_RUNS: usize = 32;

/// Why a pipeline is held back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Cause {
    /// Compiling it, or translating its program, crashed the process.
    Crashed,
    /// It killed Metal's compiler service on every try.
    KilledService,
    /// Its compile did not return.
    Hung,
    /// It was in flight at repeated deaths of the process, such as kills for memory.
    Interrupted,
}

/// What the evidence means for one pipeline.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Standing {
    /// It runs by itself, so that another death says more.
    pub is_suspect: bool,
    /// It is not built unasked, and the title waits for it only if the host marked it as needed.
    pub is_withheld: bool,
    /// Another crash would set it aside, so a control has to pass first.
    pub needs_control: bool,
    /// Even the host's request fails.
    pub set_aside: Option<Cause>,
}

/// All that is held against one pipeline or translation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Case {
    pub subject: Subject,
    pub deaths: u8,
    pub crashes: u8,
    pub withheld: Option<Cause>,
    pub set_aside: Option<Term>,
}

/// For how long a pipeline is set aside.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Term {
    cause: Cause,
    /// It holds only for the build of the game that it was passed on.
    passed_in: Launch,
    length: u32,
    starts_left: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Docket {
    /// Oldest first.
    cases: Vec<Case>,
    giant_bound: Option<u32>,
    /// Starts in a row that died in our own work, and starts for which all of it is withheld.
    deaths_in_unasked: u8,
    starts_without_unasked: u32,
    /// Starts in a row that died while the saved driver cache was in use.
    saved_cache_deaths: u8,
    runs: Vec<u64>,
    /// The rest describes the latest start.
    launch: Launch,
    died_in_a_control: bool,
}

impl Docket {
    /// Whether there is nothing worth saving.
    pub fn is_blank(&self) -> bool {
        let launch = self.launch;
        *self
            == Self {
                launch,
                ..Self::default()
            }
    }

    pub fn cases(&self) -> &[Case] {
        &self.cases
    }

    pub fn has_case(&self, key: u64) -> bool {
        self.cases.iter().any(|case| case.subject.key == key)
    }

    pub(super) fn launch(&self) -> Launch {
        self.launch
    }

    pub fn giant_bound(&self) -> Option<u32> {
        self.giant_bound
    }

    pub fn withholds_all_unasked(&self) -> bool {
        self.starts_without_unasked > 0
    }

    pub fn distrusts_saved_cache(&self) -> bool {
        self.saved_cache_deaths >= DEATHS_TO_WITHHOLD
    }

    /// How many more starts the case's term lasts. Zero if none is in force.
    pub fn starts_left(&self, case: &Case) -> u32 {
        let in_force = case.set_aside.filter(|term| {
            // Weeks count too, for a folder in which starts cannot be counted.
            let weeks = self.launch.week.abs_diff(term.passed_in.week);
            term.passed_in.game == self.launch.game && weeks <= term.length
        });
        in_force.map_or(0, |term| term.starts_left)
    }

    /// A pipeline shares the standing of those that have one of its programs, until that program
    /// is shown to be sound. A guess shares it even then.
    pub fn standing(&self, subject: &Subject, is_guess: bool) -> Standing {
        let mut standing = Standing::default();
        for case in &self.cases {
            if case.is_related_to(subject) {
                standing.is_suspect |= case.deaths > 0 || case.set_aside.is_some();
                standing.is_withheld |= case.withheld.is_some();
                standing.needs_control |= case.crashes > 0 && !self.died_in_a_control;
            }
            let has = |program: &Involved| subject.has(program.key);
            standing.is_withheld |= is_guess && case.subject.programs.iter().any(has);
            if case.subject.key == subject.key {
                standing.set_aside = self.cause_in_force(case);
            }
        }
        let of_a_program = || (subject.doubtful()).find_map(|key| self.blame_on(key, subject));
        standing.set_aside = standing.set_aside.or_else(of_a_program);
        standing
    }

    /// Whether a successful compile of this would change anything.
    pub fn concerns(&self, subject: &Subject) -> bool {
        let doubts = |case: &Case| case.subject.doubtful().any(|key| subject.has(key));
        (self.cases.iter()).any(|case| case.subject.key == subject.key || doubts(case))
    }

    fn cause_in_force(&self, case: &Case) -> Option<Cause> {
        let term = case.set_aside.filter(|_| self.starts_left(case) > 0)?;
        Some(term.cause)
    }

    /// Any program that all the culprits have in common may be the one at fault, so a pipeline
    /// takes their blame only if it has all of those.
    fn blame_on(&self, program: u64, subject: &Subject) -> Option<Cause> {
        let culprits = || {
            let set_aside = self.cases.iter().filter(|case| case.set_aside.is_some());
            set_aside.filter(move |case| case.subject.doubts(program))
        };
        let is_common = |&key: &u64| culprits().all(|case| case.subject.doubts(key));
        let mut common = culprits().next()?.subject.doubtful().filter(is_common);
        let is_blamed = culprits().count() >= CULPRITS_TO_BLAME_A_PROGRAM
            && common.all(|key| subject.doubts(key));
        culprits().find_map(|case| self.cause_in_force(case).filter(|_| is_blamed))
    }

    pub fn apply(&mut self, incident: &Incident) {
        match incident {
            Incident::Started { launch, deaths } => self.start(*launch, deaths),
            Incident::Withheld(subject, cause) => self.case_of(subject).withheld = Some(*cause),
            Incident::KilledService(subject, launch) => {
                self.case_of(subject).withheld = Some(Cause::KilledService);
                self.set_aside(subject, Cause::KilledService, *launch);
            }
            Incident::Returned(subject) => {
                self.cases.retain(|case| case.subject.key != subject.key);
                self.vouch_for_programs(subject);
            }
            Incident::GiantBound(bound) => self.giant_bound = Some(*bound),
            Incident::CarriedOver(case) => *self.case_of(&case.subject) = case.clone(),
            Incident::Cleared => {
                self.cases.clear();
                (self.deaths_in_unasked, self.starts_without_unasked) = (0, 0);
            }
        }
        let can_recur = |subject: &Subject| !subject.is_fleeting || subject.doubtful().count() > 0;
        self.cases.retain(|case| can_recur(&case.subject));
    }

    fn start(&mut self, launch: Launch, deaths: &[Death]) {
        self.launch = launch;
        let is_new = |death: &&Death| !self.runs.contains(&death.run);
        let deaths: Vec<_> = deaths.iter().filter(is_new).collect();
        let witnesses = || deaths.iter().flat_map(|death| &death.in_flight);

        // A start that crashed gave the player nothing, so it shortens no term.
        if witnesses().all(|witness| witness.signal == Signal::None) {
            for term in self.cases.iter_mut().flat_map(|case| &mut case.set_aside) {
                term.starts_left = term.starts_left.saturating_sub(1);
            }
        }
        self.died_in_a_control = witnesses().any(|witness| witness.activity == Activity::Control);
        if !witnesses().any(|witness| witness.is_unasked && witness.is_alarming()) {
            match self.starts_without_unasked.checked_sub(1) {
                Some(rests) => self.starts_without_unasked = rests,
                None => self.deaths_in_unasked = 0,
            }
        }
        if self.distrusts_saved_cache() || !witnesses().any(|witness| witness.uses_saved_cache) {
            self.saved_cache_deaths = 0;
        }
        deaths.iter().for_each(|death| self.hear(death));
    }

    fn hear(&mut self, death: &Death) {
        if self.runs.len() >= REMEMBERED_RUNS {
            self.runs.remove(0);
        }
        self.runs.push(death.run);
        let alarming = || death.in_flight.iter().filter(|each| each.is_alarming());
        if alarming().any(|witness| witness.is_unasked) {
            self.deaths_in_unasked = self.deaths_in_unasked.saturating_add(1);
            if let Some(further) = self.deaths_in_unasked.checked_sub(DEATHS_TO_WITHHOLD_ALL) {
                self.starts_without_unasked =
                    2_u32.saturating_pow(further.into()).min(LONGEST_TERM);
            }
        }
        let against_the_cache =
            alarming()
                .filter(|witness| witness.uses_saved_cache)
                .map(|witness| match (witness.signal, witness.activity) {
                    (Signal::OwnThread, _) | (_, Activity::CacheLoad) => DEATHS_TO_WITHHOLD,
                    _ => 1,
                });
        let against_the_cache = against_the_cache.max().unwrap_or(0);
        self.saved_cache_deaths = self.saved_cache_deaths.saturating_add(against_the_cache);

        for witness in &death.in_flight {
            self.vouch_for_programs(&witness.subject);
            let is_crash = death.is_crash_of(witness);
            match witness.activity {
                Activity::Compile | Activity::Translation => {
                    self.charge(witness, is_crash, death.launch)
                }
                // The game would have met neither the pipeline nor its control.
                Activity::Control if witness.is_unasked => {
                    self.charge(witness, false, death.launch)
                }
                // Even a trivial compile crashed, so the earlier crashes prove nothing.
                Activity::Control if is_crash => {
                    let unproven = self
                        .cases
                        .iter_mut()
                        .filter(|case| case.set_aside.is_none());
                    unproven.for_each(|case| case.crashes = 0);
                }
                Activity::Control | Activity::CacheLoad => {}
            }
        }
    }

    fn charge(&mut self, witness: &Witness, is_crash: bool, launch: Launch) {
        let subject = &witness.subject;
        let case = self.case_of(subject);
        case.deaths = case.deaths.saturating_add(1);
        if !is_crash {
            let is_repeated = case.deaths >= DEATHS_TO_WITHHOLD;
            case.withheld = case.withheld.or(is_repeated.then_some(Cause::Interrupted));
            return;
        }
        case.crashes = case.crashes.saturating_add(1);
        case.withheld = Some(Cause::Crashed);
        let related = self.cases.iter().filter(|case| case.is_related_to(subject));
        let crashes: u32 = related.map(|case| u32::from(case.crashes)).sum();
        // A translator is the host's own code, in which the driver has no part.
        let is_controlled = witness.is_controlled || witness.activity == Activity::Translation;
        if is_controlled && crashes >= CRASHES_TO_SET_ASIDE {
            self.set_aside(subject, Cause::Crashed, launch);
        }
    }

    fn set_aside(&mut self, subject: &Subject, cause: Cause, passed_in: Launch) {
        let related = self.cases.iter().filter(|case| case.is_related_to(subject));
        let terms =
            related
                .filter_map(|case| case.set_aside)
                .map(|earlier| match earlier.starts_left {
                    0 => earlier.length.saturating_mul(FIRST_TERM),
                    _ => earlier.length,
                });
        let term = terms.max().unwrap_or(FIRST_TERM).min(LONGEST_TERM);
        self.case_of(subject).set_aside = Some(Term {
            cause,
            passed_in,
            length: term,
            starts_left: term,
        });
    }

    fn vouch_for_programs(&mut self, subject: &Subject) {
        let named = (self.cases.iter_mut()).flat_map(|case| &mut case.subject.programs);
        for program in named {
            program.is_sound |= subject.has(program.key) && !subject.doubts(program.key);
        }
    }

    fn case_of(&mut self, subject: &Subject) -> &mut Case {
        let is_its = |case: &Case| case.subject.key == subject.key;
        let at = self.cases.iter().position(is_its).unwrap_or_else(|| {
            if self.cases.len() >= MOST_CASES {
                self.cases.remove(0);
            }
            self.cases.push(Case::default());
            self.cases.len() - 1
        });
        let case = &mut self.cases[at];
        // A case that is known already may know more of its programs to be sound.
        if case.subject.programs.is_empty() {
            case.subject = subject.clone();
        }
        case
    }
}

impl Case {
    fn is_related_to(&self, subject: &Subject) -> bool {
        self.subject.key == subject.key || self.subject.doubtful().any(|key| subject.doubts(key))
    }
}
