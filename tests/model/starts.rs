//! Whole starts in virtual time.

use vk_precompile::Goal;
use vk_precompile::sim::{Figures, Preset, Repeats, Scenario, Simulation};

fn run(scenario: Scenario, policy: Preset) -> Figures {
    let figures = Simulation::new(scenario, policy).run();
    assert!(
        figures.lost > 0 || figures.total_s >= figures.bound_s,
        "{figures:?}"
    );
    figures
}

fn assert_nothing_lost_and_no_dispatch_kept_waiting(figures: &Figures) {
    assert!(
        figures.lost == 0 && figures.service_deaths <= 1,
        "{figures:?}"
    );
    assert!(
        figures.demand_wait_p99_s <= 1.2 * figures.demand_own_s,
        "{figures:?}"
    );
    assert!(figures.total_s >= figures.ruled_bound_s, "{figures:?}");
}

#[test]
fn the_open_worlds_title_comes_in_seconds() {
    let default = run(Scenario::OpenWorld, Preset::Default);
    assert!(default.title_s <= 25.0, "{default:?}");
    assert!(default.late * 1000 <= default.needed * 16, "{default:?}");
    assert_nothing_lost_and_no_dispatch_kept_waiting(&default);
}

#[test]
fn so_does_a_veterans_and_named_scenes_leave_less_late() {
    let simulation = Simulation::new(Scenario::Veteran, Preset::Default);
    for (scenes, most_late) in [(false, 0.02), (true, 0.005)] {
        let figures = Simulation {
            scenes,
            ..simulation
        }
        .run();
        assert!(figures.title_s <= 35.0 && figures.lost == 0, "{figures:?}");
        assert!(figures.late as f64 <= most_late * figures.needed as f64);
    }
}

#[test]
fn a_list_that_a_patch_has_killed_is_no_worse_than_none() {
    let simulation = Simulation::new(Scenario::Patched, Preset::Default);
    let [with, without] = [true, false].map(|list| Simulation { list, ..simulation }.run());
    assert!(with.title_s <= 1.001 * without.title_s && with.late <= without.late);
    assert!(with.library_compiles as f64 <= 1.01 * with.programs as f64);
}

#[test]
fn the_small_laptop_loses_nothing() {
    assert_nothing_lost_and_no_dispatch_kept_waiting(&run(Scenario::SmallLaptop, Preset::Default));
}

#[test]
fn variants_compile_each_library_about_once() {
    let field = run(Scenario::Variants, Preset::Field);
    let no_list = Simulation {
        list: false,
        ..Simulation::new(Scenario::Variants, Preset::Default)
    }
    .run();
    assert!(field.library_compiles > 10_000 && no_list.library_compiles < 1400);
    assert!(no_list.title_s <= field.title_s && no_list.total_s <= 1.1 * no_list.bound_s);
}

#[test]
fn the_plain_policies_differ_as_their_locks_and_tiers_do() {
    let [fifo, no_cache, tiers] = [Preset::Fifo, Preset::NoCache, Preset::Tiers]
        .map(|policy| run(Scenario::Variants, policy));
    assert_eq!(
        (fifo.title_s, fifo.late, fifo.library_compiles),
        (fifo.total_s, 0, 1000)
    );
    assert!(no_cache.total_s < fifo.total_s && no_cache.library_compiles == 1000);
    assert!(tiers.title_s < fifo.title_s && tiers.late > 0);
}

#[test]
fn a_trace_holds_every_compile_and_changes_no_figure() {
    let simulation = Simulation {
        seed: 7,
        repeats: Repeats::Cheap,
        goal: Goal::GameStart,
        ..Simulation::new(Scenario::Variants, Preset::Default)
    };
    let file = tempfile::NamedTempFile::new().unwrap();
    assert_eq!(
        simulation.run_traced(file.path()).unwrap(),
        simulation.run()
    );
    let trace = std::fs::read_to_string(file.path()).unwrap();
    let count = |text| trace.matches(text).count();
    assert_eq!(
        [r#""name":"pipeline "#, r#""hand-off""#, r#""first frame""#].map(count),
        [13_492, 1, 1]
    );
}
