//! Guesses the pipelines that no list names yet, from those that one does.

mod interface;
mod rank;

use rustc_hash::FxHashMap;

use crate::cost::Analysis;
use crate::description::{Description, Program, State};
pub(crate) use interface::Interface;
use rank::{Ranking, Recorded, Set};

/// More than any driver builds in the time that a player would grant.
const MOST_GUESSES: usize = 30_000;

/// The programs that can be moved between pipelines.
#[derive(Default)]
struct Catalogue {
    indices: FxHashMap<u64, Option<usize>>,
    programs: Vec<Program>,
    interfaces: Vec<Interface>,
    /// A specialization constant sets an array's length, which other values could take past a limit.
    is_sized_by_constants: Vec<bool>,
}

impl Catalogue {
    fn add(&mut self, program: &Program) -> Option<usize> {
        *self.indices.entry(program.key()).or_insert_with(|| {
            let words = program.words().ok()?;
            let analysis = Analysis::of(&words).ok()?;
            self.interfaces.push(Interface::of(&words)?);
            self.is_sized_by_constants
                .push(analysis.has_specialized_array_length());
            self.programs.push(program.clone());
            Some(self.programs.len() - 1)
        })
    }
}

/// Likeliest first. Each is a recorded pipeline with other programs that ask no more of it.
pub(crate) fn guess(
    list: &[Description],
    kept: impl Iterator<Item = Program>,
    go_on: &dyn Fn() -> bool,
) -> Vec<Description> {
    let mut catalogue = Catalogue::default();
    let (mut recorded, mut templates) = (Vec::new(), Vec::new());
    let mut proven_constants = rustc_hash::FxHashSet::default();
    for description in list
        .iter()
        .filter(|it| can_take_other_programs(it))
        .take_while(|_| go_on())
    {
        let set: Option<Set> = description
            .programs()
            .map(|program| catalogue.add(program))
            .collect();
        let Some(mut set) = set.filter(|set| !set.is_empty()) else {
            continue;
        };
        for (&program, stage) in set.iter().zip(description.stages()) {
            if catalogue.is_sized_by_constants[program] {
                proven_constants.insert((program, stage.constants()));
            }
        }
        // A host may name the stages in any order.
        let places = stage_order(description);
        set = places.iter().map(|&place| set[place]).collect();
        recorded.push(Recorded {
            set,
            state: description.state_key(),
        });
        templates.push((description, places));
    }
    kept.take_while(|_| go_on())
        .for_each(|program| _ = catalogue.add(&program));

    let is_allowed = |set: &Set, like: usize| {
        let (template, places) = &templates[like];
        set.iter().zip(places).all(|(&program, &place)| {
            !catalogue.is_sized_by_constants[program]
                || proven_constants.contains(&(program, template.stages()[place].constants()))
        })
    };
    let ranking = Ranking::new(&catalogue.interfaces, &recorded);
    let guesses = ranking
        .guesses(MOST_GUESSES, &is_allowed, go_on)
        .into_iter();
    let describe = |guess: rank::Guess| {
        let (template, places) = &templates[guess.like];
        let mut programs: Vec<_> = template.programs().cloned().collect();
        for (&program, &place) in guess.set.iter().zip(places) {
            programs[place] = catalogue.programs[program].clone();
        }
        template.with_programs(&programs)
    };
    guesses.map(describe).collect()
}

/// A guessed library would be linked by nothing, and interfaces do not cover rays' payloads.
fn can_take_other_programs(description: &Description) -> bool {
    match description.state() {
        State::Graphics(state) => !state.involves_libraries(),
        State::Compute(_) => true,
        State::RayTracing(_) => false,
    }
}

fn stage_order(description: &Description) -> Set {
    let stages = description.stages();
    let mut places: Set = (0..stages.len()).collect();
    places.sort_by_key(|&place| stages[place].stage.as_raw());
    places
}

#[test]
fn a_library_is_no_template_for_guesses() {
    use ash::vk;

    use crate::description::{Graphics, PipelineLayout, Stage};

    let vertex = Program::from_bytes(include_bytes!("../../shaders/triangle.vert.spv")).unwrap();
    let fragment = Program::from_bytes(include_bytes!("../../shaders/solid.frag.spv")).unwrap();
    let mut words = fragment.words().unwrap().to_vec();
    let generator = 2;
    words[generator] += 1;
    let guesses = |state| {
        let stages = [Stage::vertex(&vertex), Stage::fragment(&fragment)];
        let list = [Description::graphics(
            stages,
            PipelineLayout::default(),
            state,
        )];
        guess(&list, [Program::new(words.clone())].into_iter(), &|| true).len()
    };
    let whole = Graphics::rendering(&[vk::Format::R8G8B8A8_UNORM]);
    let shaders = vk::GraphicsPipelineLibraryFlagsEXT::PRE_RASTERIZATION_SHADERS
        | vk::GraphicsPipelineLibraryFlagsEXT::FRAGMENT_SHADER;
    assert_eq!([whole.clone(), whole.library(shaders)].map(guesses), [1, 0]);
}
