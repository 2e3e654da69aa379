use fastrand::Rng;
use smallvec::smallvec;

use super::*;
use crate::policy::ProgramFacts;
use crate::sim::ProgramCost;
use crate::sim::scenario::{GameProgram, ordinary_programs};

/// 80 programs in 20 states each, and 12 giants of 4 s.
fn twenty_states(seed: u64) -> Game {
    let rng = &mut Rng::with_seed(seed);
    let mut programs = ordinary_programs(80, rng);
    let facts = ProgramFacts {
        words: ProgramCost::GIANT_WORDS,
        seconds: 1.0,
        ..ProgramFacts::default()
    };
    programs.extend([GameProgram::new(ProgramCost::of(Duration::from_secs(4)), facts); 12]);
    let pipelines = (0..1600).map(|state| state % 80).chain(80..92);
    Game::new(
        programs,
        pipelines.map(|program| smallvec![program]).collect(),
        rng,
    )
}

#[test]
fn twenty_states_a_program_compile_few_libraries_and_end_near_the_bound() {
    let simulation = Simulation {
        goal: Goal::FinishAll,
        ..Simulation::new(Scenario::Variants, Preset::Default)
    };
    // The second does not know the service's width, and takes it for the worker count.
    for connections in [8, 16] {
        let over_bound = (1..=10).map(|seed| {
            let game = twenty_states(seed);
            let rules = Rules {
                connections,
                ..Preset::Default.rules(&game, Goal::FinishAll)
            };
            let figures = simulation.figures(&game, &Start::run(&game, rules, simulation.host()));
            assert!(
                figures.library_compiles as f64 <= 1.3 * figures.programs as f64,
                "{figures:?}"
            );
            figures.total_s / figures.bound_s
        });
        let mean = over_bound.sum::<f64>() / 10.0;
        println!("{connections} connections: {mean:.3} of the bound");
        assert!((1.0..1.1).contains(&mean));
    }
}
