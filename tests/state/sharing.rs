//! Games that share a state folder never share a translation.

use std::path::Path;

use tempfile::tempdir;
use vk_precompile::sim::Persona;
use vk_precompile::{Config, Goal, Program};

use crate::hosts::{Game, id, ids, sorted};
use crate::{LONG, compute, config, pipeline, words};

fn start(name: &str, config: Config) -> Game {
    let game_name = Some(name.into());
    Game::with(
        Persona::Plain,
        Config {
            game_name,
            ..config
        },
        |_| None,
    )
}

/// Every game calls it source 1 of translator 1.
fn shader(seed: u64) -> Program {
    Program::translated(1, 1, move || Ok(words(seed)))
}

/// It fails to build unless its words were saved.
fn saved() -> Program {
    Program::translated(1, 1, || Err("lost".into()))
}

/// Plays the program once the list is built, and says what that compiled.
fn compiled_for(game: &Game, program: Program) -> Vec<u64> {
    assert!(game.wait_for_all(LONG));
    let listed = game.compiled().len();
    game.play(compute(program));
    game.finish().split_off(listed)
}

#[test]
fn each_game_keeps_its_own_list_and_programs() {
    let folder = tempdir().unwrap();
    let games = [("first", 1), ("second", 2), ("third", 3)];
    for (name, seed) in games {
        let game = start(name, config(folder.path()));
        assert_eq!(compiled_for(&game, shader(seed)), [id(seed)]);
    }
    for (name, seed) in games {
        let game = start(name, config(folder.path()));
        assert_eq!(compiled_for(&game, saved()), ids([]));
        let mut wanted = ids([1, seed]);
        wanted.dedup();
        assert_eq!(sorted(game.compiled()), wanted);

        let unlisted = Config {
            no_warm: true,
            ..config(folder.path())
        };
        let game = start(name, unlisted);
        game.play(compute(saved()));
        assert_eq!(game.finish(), [id(seed)]);
    }
}

#[test]
fn games_that_start_together_in_a_new_folder_stay_apart() {
    let folder = tempdir().unwrap();
    let games = [("first", 1), ("second", 2)];
    for (game, seed) in games.map(|(name, seed)| (start(name, config(folder.path())), seed)) {
        assert_eq!(compiled_for(&game, shader(seed)), [id(seed)]);
    }
    for (name, seed) in games {
        let game = start(name, config(folder.path()));
        assert_eq!(compiled_for(&game, saved()), ids([]));
        assert!(game.compiled().contains(&id(seed)));
    }
}

#[test]
fn an_installers_translations_and_a_seeds_serve_the_game() {
    let (folder, other) = (tempdir().unwrap(), tempdir().unwrap());
    let installer = |folder: &Path, name| {
        start(
            name,
            Config {
                goal: Goal::FinishAll,
                ..config(folder)
            },
        )
    };
    // One that translates nothing takes nothing from the game, whatever its name.
    let tool = installer(folder.path(), "tool");
    tool.prewarm(pipeline(5));
    tool.finish();
    let setup = installer(folder.path(), "game");
    setup.prepare(shader(1));
    setup.finish();
    assert_eq!(
        compiled_for(&start("game", config(folder.path())), saved()),
        [id(1)]
    );
    assert_eq!(installer(folder.path(), "tool").finish(), [id(1)]);

    let seed_lists = vec![folder.path().join("list.foz")];
    let shipped = start(
        "renamed",
        Config {
            seed_lists,
            ..config(other.path())
        },
    );
    assert_eq!(compiled_for(&shipped, saved()), ids([]));
}

#[cfg(unix)]
#[test]
fn a_game_is_known_by_its_executable_even_after_a_move() {
    if let Some((folder, seed)) = crate::hosts::child::role() {
        let unlisted = Config {
            no_warm: true,
            ..config(&folder)
        };
        let game = Game::with(Persona::Plain, unlisted, |_| None);
        compiled_for(&game, seed.parse().map_or_else(|_| saved(), shader));
        return println!("\nbuilt {:?}", game.compiled().last().unwrap());
    }
    let (state, this) = (tempdir().unwrap(), std::env::current_exe().unwrap());
    let links = tempfile::tempdir_in(this.parent().unwrap()).unwrap();
    let run = |path: &str, role: &str, seed: u64| {
        let path = links.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        if !path.exists() {
            std::fs::hard_link(&this, &path).unwrap();
        }
        let child = crate::hosts::child::spawn_as(&path, state.path(), role);
        let output = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
        assert!(output.contains(&format!("built {}", id(seed))), "{output}");
    };
    run("a/one", "1", 1);
    run("a/two", "2", 2);
    run("b/one", "3", 3);
    std::fs::rename(links.path().join("b"), links.path().join("c")).unwrap();
    run("a/one", "saved", 1);
    run("c/one", "saved", 3);
}
