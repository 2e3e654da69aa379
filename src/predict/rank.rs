//! Ranks combinations of programs and states that no recorded pipeline has yet.
//!
//! A *set* is one pipeline's programs. It is likely to come in a state as far as that state was
//! seen with sets that resemble it: by interface, by a shared program, or by a shared state.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};
use spirv::ExecutionModel::{Fragment, Vertex};

use super::interface::{Demands, Interface, hash};

// These keep the work close to linear in the size of the list.
const STATES_SEARCHED: usize = 4096;
const STATES_TRIED: usize = 256;
const STATES_COMPARED: usize = 64;
const PARTNERS_SEARCHED: usize = 2048;
const PARTNERS_TRIED: usize = 8;

/// How much less likely two programs belong together when one ignores outputs of the other.
const LOOSE_LINK: f32 = 0.2;

/// Indices of programs, in stage order.
pub(super) type Set = SmallVec<[usize; 2]>;

pub(super) struct Recorded {
    pub set: Set,
    pub state: u64,
}

pub(super) struct Guess {
    pub set: Set,
    /// The recorded pipeline whose state it takes.
    pub like: usize,
    score: f32,
}

/// A recorded state, with all that its programs prove about it, stage by stage.
struct State {
    like: usize,
    provides: Vec<Demands>,
    uses: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Trait {
    Interface(u64),
    Program(usize),
    State(usize),
}

pub(super) struct Ranking<'a> {
    programs: &'a [Interface],
    states: Vec<State>,
    /// By what their stages must equal, most used first.
    states_by_shape: FxHashMap<u64, Vec<usize>>,
    /// In first-use order, each with its states.
    sets: Vec<(&'a Set, Vec<usize>)>,
    sets_with: FxHashMap<Trait, u32>,
    uses_with: FxHashMap<(Trait, usize), u32>,
}

impl<'a> Ranking<'a> {
    pub fn new(programs: &'a [Interface], recorded: &'a [Recorded]) -> Self {
        let mut ranking = Self {
            programs,
            states: Vec::new(),
            states_by_shape: FxHashMap::default(),
            sets: Vec::new(),
            sets_with: FxHashMap::default(),
            uses_with: FxHashMap::default(),
        };
        let (mut state_ids, mut set_ids) = (FxHashMap::default(), FxHashMap::default());
        for (like, Recorded { set, state }) in recorded.iter().enumerate() {
            let shape = ranking.shape(set);
            let id = *state_ids.entry((shape, state)).or_insert_with(|| {
                let id = ranking.states.len();
                let provides = vec![Demands::default(); set.len()];
                ranking.states.push(State {
                    like,
                    provides,
                    uses: 0,
                });
                ranking.states_by_shape.entry(shape).or_default().push(id);
                id
            });
            ranking.states[id].uses += 1;
            for (provides, &program) in ranking.states[id].provides.iter_mut().zip(set) {
                provides.merge(&programs[program].proves);
            }
            let set_id = *set_ids.entry(set).or_insert_with(|| {
                ranking.sets.push((set, Vec::new()));
                ranking.sets.len() - 1
            });
            ranking.sets[set_id].1.push(id);
        }
        for states in ranking.states_by_shape.values_mut() {
            states.sort_by_key(|&state| Reverse(ranking.states[state].uses));
        }
        for (set, states) in &ranking.sets {
            for shared in ranking.traits(set, states) {
                *ranking.sets_with.entry(shared).or_default() += 1;
                for &state in states.iter().take(STATES_COMPARED) {
                    *ranking.uses_with.entry((shared, state)).or_default() += 1;
                }
            }
        }
        ranking
    }

    /// The `limit` likeliest, in that order. Ends early once `go_on` says no.
    pub fn guesses(
        &self,
        limit: usize,
        is_allowed: &dyn Fn(&Set, usize) -> bool,
        go_on: &dyn Fn() -> bool,
    ) -> Vec<Guess> {
        let recorded = self
            .sets
            .iter()
            .map(|(set, states)| ((*set).clone(), &states[..], 1.0));
        let new = self
            .new_sets(go_on)
            .into_iter()
            .map(|(set, odds)| (set, &[][..], odds));
        let mut fitting = FxHashMap::default();
        let mut guesses = Vec::new();
        let keep_best = |guesses: &mut Vec<Guess>| {
            guesses.sort_by(|a, b| b.score.total_cmp(&a.score));
            guesses.truncate(limit);
        };
        for (set, known, odds) in recorded.chain(new).take_while(|_| go_on()) {
            let traits = self.traits(&set, known);
            let known = FxHashSet::from_iter(known);
            let fitting = fitting
                .entry(traits[0])
                .or_insert_with(|| self.fitting_states(&set));
            let is_new = |&state: &&usize| {
                !known.contains(state) && is_allowed(&set, self.states[*state].like)
            };
            for &state in fitting.iter().filter(is_new) {
                guesses.push(Guess {
                    set: set.clone(),
                    like: self.states[state].like,
                    score: odds * self.affinity(&traits, state),
                });
            }
            if guesses.len() > 4 * limit {
                keep_best(&mut guesses);
            }
        }
        keep_best(&mut guesses);
        guesses
    }

    fn shape(&self, set: &Set) -> u64 {
        hash(SmallVec::<[u64; 5]>::from_iter(
            set.iter().map(|&p| self.programs[p].fixed),
        ))
    }

    /// The first is the set's interface, which decides the states that it fits.
    fn traits(&self, set: &Set, states: &[usize]) -> Vec<Trait> {
        let needs = Vec::from_iter(set.iter().map(|&p| &self.programs[p].needs));
        let mut traits = vec![Trait::Interface(hash((self.shape(set), needs)))];
        traits.extend(set.iter().copied().map(Trait::Program));
        traits.extend(
            states
                .iter()
                .take(STATES_COMPARED)
                .copied()
                .map(Trait::State),
        );
        traits
    }

    fn fitting_states(&self, set: &Set) -> Vec<usize> {
        let same_shape = self
            .states_by_shape
            .get(&self.shape(set))
            .into_iter()
            .flatten();
        let fits = |&state: &usize| {
            let mut stages = set.iter().zip(&self.states[state].provides);
            stages.all(|(&program, provides)| self.programs[program].needs.is_within(provides))
        };
        same_shape
            .take(STATES_SEARCHED)
            .copied()
            .filter(fits)
            .take(STATES_TRIED)
            .collect()
    }

    /// Over the set's traits, the sum of the shares of sets with that trait that have the state.
    fn affinity(&self, traits: &[Trait], state: usize) -> f32 {
        let share = |&shared: &Trait| {
            let uses = *self.uses_with.get(&(shared, state))?;
            Some(uses as f32 / (self.sets_with.get(&shared)? + 1) as f32)
        };
        let overall = self.states[state].uses as f32 / (self.sets.len() + 1) as f32;
        overall * LOOSE_LINK + traits.iter().filter_map(share).sum::<f32>()
    }

    fn sets_using(&self, program: usize) -> u32 {
        self.sets_with
            .get(&Trait::Program(program))
            .copied()
            .unwrap_or(0)
    }

    /// Sets for the programs that no recorded pipeline has, each with the odds that it is real.
    fn new_sets(&self, go_on: &dyn Fn() -> bool) -> Vec<(Set, f32)> {
        let mut by_use = Vec::from_iter(0..self.programs.len());
        by_use.sort_by_key(|&program| Reverse(self.sets_using(program)));
        let of_stage = |stage| {
            let programs = by_use
                .iter()
                .filter(move |&&p| self.programs[p].stage == stage);
            Vec::from_iter(programs.take(PARTNERS_SEARCHED).copied())
        };
        let (vertex, fragment) = (of_stage(Vertex), of_stage(Fragment));
        let mut partners_by_interface = FxHashMap::default();
        let mut sets = FxHashMap::<Set, f32>::default();
        let unused = by_use
            .iter()
            .filter(|&&program| self.sets_using(program) == 0);
        for &program in unused.take_while(|_| go_on()) {
            let interface = &self.programs[program];
            let partners = partners_by_interface.entry(interface).or_insert_with(|| {
                self.partners(
                    program,
                    if interface.stage == Vertex {
                        &fragment
                    } else {
                        &vertex
                    },
                )
            });
            for (set, place, odds) in partners.iter() {
                let mut set = set.clone();
                set[*place] = program;
                *sets.entry(set).or_default() += odds;
            }
        }
        let mut sets = Vec::from_iter(sets);
        sets.sort_by(|a, b| a.0.cmp(&b.0));
        sets
    }

    /// Sets that link with a program like this one at the given place. Each comes with its odds.
    fn partners(&self, program: usize, others: &[usize]) -> Vec<(Set, usize, f32)> {
        let interface = &self.programs[program];
        let mut found: Vec<(Set, usize, f32)> = vec![(smallvec![program], 0, 1.0)];
        if matches!(interface.stage, Vertex | Fragment) {
            let place = usize::from(interface.stage == Fragment);
            for &other in others {
                let mut set: Set = smallvec![other, other];
                set[place] = program;
                let (gives, takes) = (
                    &self.programs[set[0]].outputs,
                    &self.programs[set[1]].inputs,
                );
                if takes.is_within(gives) {
                    // The vertex program also gives its block of built-ins.
                    let link = if gives.len() <= takes.len() + 1 {
                        1.0
                    } else {
                        LOOSE_LINK
                    };
                    found.push((set, place, link * (self.sets_using(other) + 1) as f32));
                }
            }
        }
        // Other stages pass arrays, so there the program takes the place of one that linked.
        for (set, _) in self.sets.iter().take(PARTNERS_SEARCHED) {
            let is_plain = set.len() == 1
                || set
                    .iter()
                    .all(|&p| matches!(self.programs[p].stage, Vertex | Fragment));
            let place = set
                .iter()
                .position(|&p| !is_plain && interface.can_replace(&self.programs[p]));
            found.extend(place.map(|place| {
                let mut set = (*set).clone();
                set[place] = program;
                (set, place, 1.0)
            }));
        }
        found.retain(|(set, ..)| self.states_by_shape.contains_key(&self.shape(set)));
        found.sort_by(|a, b| b.2.total_cmp(&a.2));
        let total: f32 = found.iter().map(|partner| partner.2).sum();
        found.truncate(PARTNERS_TRIED);
        found.iter_mut().for_each(|partner| partner.2 /= total);
        found
    }
}
