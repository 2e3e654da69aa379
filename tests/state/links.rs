//! Pipeline libraries and their links, through the scheduler and the list.

use ash::vk::{ObjectType, PipelineCreateFlags as Flags};
use tempfile::tempdir;
use testkit::extended::{libraries, link};
use vk_precompile::sim::{Fault, Persona};
use vk_precompile::{Config, Description, FailureKind, Program};

use crate::hosts::{Game, archived};
use crate::support::wait_until;
use crate::{LONG, config};

fn both_links(libraries: [Description; 4]) -> [Description; 2] {
    [Flags::empty(), Flags::LINK_TIME_OPTIMIZATION_EXT].map(|it| link(libraries.clone(), it))
}

/// The same libraries, with programs from this version of a translator.
fn translated(version: u64) -> [Description; 4] {
    libraries().map(|library| {
        let translate = |program: &Program| {
            let words = program.words().unwrap();
            Program::translated(program.key(), version, move || Ok(words.to_vec()))
        };
        library.with_programs(&Vec::from_iter(programs(&library).map(translate)))
    })
}

fn programs(library: &Description) -> impl Iterator<Item = &Program> {
    library.stages().iter().filter_map(|stage| stage.program())
}

fn created(game: &Game) -> usize {
    game.mock.created(ObjectType::PIPELINE)
}

#[test]
fn links_share_their_libraries_which_go_with_the_last_of_them() {
    let game = Game::with(Persona::Plain, Config::default(), |_| None);
    let [fast, optimized] = both_links(libraries()).map(|link| game.submit(link));
    let own = game.submit(libraries()[1].clone());
    assert!([&fast, &optimized, &own].iter().all(|it| it.get().is_ok()));
    assert_eq!(created(&game), 6);
    for (handle, left) in [(own, 6), (fast, 5), (optimized, 0)] {
        drop(handle);
        wait_until("the rest is destroyed", || {
            game.mock.live(ObjectType::PIPELINE) == left
        });
    }
    game.finish();
}

#[test]
fn a_link_fails_with_its_librarys_reason() {
    let bad = programs(&libraries()[2]).next().unwrap().key();
    let game = Game::with(Persona::Plain, Config::default(), move |program| {
        (program == bad).then_some(Fault::Refused)
    });
    for link in both_links(libraries()) {
        let failure = game.submit(link).get_within(LONG).unwrap_err();
        assert!(
            failure.kind() == FailureKind::Driver && failure.to_string().contains("its library")
        );
    }
    game.finish();
}

#[test]
fn listed_links_are_ready_at_the_next_start_and_follow_a_new_translator() {
    let folder = tempdir().unwrap();
    for (version, ready) in [(1, 0), (1, 2), (2, 0), (2, 2), (2, 2)] {
        let game = Game::start(folder.path());
        assert!(game.wait_for_all(LONG));
        let links = both_links(translated(version)).map(|link| game.submit(link));
        let built = links.iter().filter(|it| it.outcome().is_some()).count();
        assert!(built >= ready, "{built} of version {version}");
        assert!(ready == 0 || created(&game) == 6);
        links.iter().for_each(|link| _ = link.get().unwrap());
        game.finish();
    }
    assert_eq!(archived(&folder.path().join("list.foz")).len(), 6);
}

#[test]
fn past_the_budget_a_link_takes_its_libraries_with_it_and_can_be_built_again() {
    let folder = tempdir().unwrap();
    let game = Game::start(folder.path());
    both_links(libraries())
        .into_iter()
        .for_each(|it| game.play(it));
    game.finish();
    let config = Config {
        keep_unclaimed: 0,
        ..config(folder.path())
    };
    let game = Game::with(Persona::Plain, config, |_| None);
    assert!(game.wait_for_all(LONG) && created(&game) >= 6);
    wait_until("all are destroyed", || {
        game.mock.live(ObjectType::PIPELINE) == 0
    });
    both_links(libraries())
        .into_iter()
        .for_each(|it| game.play(it));
    game.finish();
}

#[test]
fn the_libraries_of_a_link_that_a_patch_has_killed_are_not_built() {
    let folder = tempdir().unwrap();
    let game = Game::start(folder.path());
    game.play(link(libraries(), Flags::empty()));
    game.finish();
    (0..4).for_each(|_| crate::hosts::play(folder.path(), 0..20));
    let game = Game::start(folder.path());
    game.finish();
    assert_eq!(created(&game), 20);
}
