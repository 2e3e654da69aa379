//! Whatever happens to the folder, the next start works and no saved list entry is lost.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::{TempDir, tempdir};
use vk_precompile::sim::{Fault, Persona};

use crate::hosts::{Game, archived, id, ids, play, prewarmed, sorted};
use crate::{compute, config, pipeline};

/// Sources 0 to 2 of translator version 1.
const LISTED: std::ops::Range<u64> = 1000..1003;

/// A folder with every kind of file.
fn furnished() -> TempDir {
    let folder = tempdir().unwrap();
    let config = vk_precompile::Config {
        saved_cache: Some(true),
        ..config(folder.path())
    };
    let killer = id(66);
    let game = Game::with(Persona::MoltenVk, config.clone(), move |program| {
        std::thread::sleep(Duration::from_millis(2));
        (program == killer).then_some(Fault::ServiceDies)
    });
    game.play_translated(0..3, 1);
    game.play(game.closure(50));
    game.prewarm(pipeline(66));
    game.finish();
    // A cache that saw the failure is not saved.
    Game::with(Persona::MoltenVk, config, |_| None).finish();
    assert_eq!(files(folder.path()).len(), 9, "{:?}", files(folder.path()));
    folder
}

/// All that hold records or entries.
fn files(folder: &Path) -> Vec<PathBuf> {
    let files = fs::read_dir(folder)
        .unwrap()
        .map(|file| file.unwrap().path());
    let is_mark = |name: &str| {
        ["lock", "owner-", "executable-"]
            .iter()
            .any(|it| name.starts_with(it))
    };
    files
        .filter(|file| !is_mark(&file.file_name().unwrap().to_string_lossy()))
        .collect()
}

fn copy_of(folder: &Path) -> TempDir {
    let copy = tempdir().unwrap();
    for file in files(folder) {
        fs::copy(&file, copy.path().join(file.file_name().unwrap())).unwrap();
    }
    copy
}

/// A start that finds the whole list, needs a saved program and adds one entry.
fn start_and_add(folder: &Path, what: &str) {
    let config = vk_precompile::Config {
        saved_cache: Some(true),
        ..config(folder)
    };
    let game = Game::with(Persona::MoltenVk, config, |_| None);
    game.wait_for_list(LISTED.count());
    assert_eq!(sorted(game.compiled()), ids(LISTED), "{what}");
    assert!(game.is_listed(game.closure(50)), "{what}");
    game.play(compute(game.translated(3, 1)));
    game.finish();
}

#[test]
fn any_file_may_be_cut_short_zeroed_or_deleted() {
    type Damage = fn(&mut Vec<u8>);
    let damages: [(&str, Damage); 7] = [
        ("emptied", Vec::clear),
        ("cut in its header", |bytes| bytes.truncate(10)),
        ("cut in half", |bytes| bytes.truncate(bytes.len() / 2)),
        ("cut by a byte", |bytes| _ = bytes.pop()),
        ("zeroed", |bytes| bytes.fill(0)),
        ("zeroed in the middle", |bytes| {
            let third = bytes.len() / 3;
            bytes[third..third + third / 4].fill(0);
        }),
        ("deleted", |_| {}),
    ];
    let original = furnished();
    for file in files(original.path()) {
        for (how, damage) in damages {
            let (folder, name) = (copy_of(original.path()), file.file_name().unwrap());
            let (path, what) = (folder.path().join(name), format!("{name:?} {how}"));
            let mut bytes = fs::read(&path).unwrap();
            damage(&mut bytes);
            fs::write(&path, bytes).unwrap();
            if how == "deleted" {
                fs::remove_file(&path).unwrap();
            }
            start_and_add(folder.path(), &what);

            let read = |name| fs::read(folder.path().join(name)).unwrap();
            assert!(read("list.keys") == read("list-copy.keys"), "{what}");
            assert!(read("list.foz") == read("list-copy.foz"), "{what}");
            assert_eq!(archived(&folder.path().join("list.foz")).len(), 4, "{what}");
        }
    }
}

#[test]
fn a_program_damaged_in_both_copies_is_recorded_again() {
    let folder = tempdir().unwrap();
    play(folder.path(), 0..2);
    for copy in ["list.foz", "list-copy.foz"].map(|name| folder.path().join(name)) {
        let (mut bytes, name) = (fs::read(&copy).unwrap(), format!("{:016x}", id(1)));
        let module = bytes.windows(16).position(|it| it == name.as_bytes());
        bytes[module.unwrap() + 100] ^= 1;
        fs::write(copy, bytes).unwrap();
    }
    assert_eq!(prewarmed(folder.path()), ids([0]));
    play(folder.path(), [1]);
    assert_eq!(prewarmed(folder.path()), ids(0..2));
}

#[test]
fn a_newer_versions_file_is_never_overwritten() {
    let original = furnished();
    let make_newer = |path: &Path| {
        let mut bytes = fs::read(path).unwrap();
        let is_archive = path.extension().unwrap() == "foz";
        bytes[if is_archive { 15 } else { 12 }] += 1;
        fs::write(path, &bytes).unwrap();
        bytes
    };
    for file in files(original.path()) {
        let (folder, name) = (copy_of(original.path()), file.file_name().unwrap());
        let path = folder.path().join(name);
        let newer = make_newer(&path);
        start_and_add(folder.path(), &format!("{name:?}"));
        assert_eq!(prewarmed(folder.path()), ids(1000..1004), "{name:?}");
        assert!(fs::read(&path).unwrap() == newer, "{name:?}");
    }

    let all = files(original.path());
    let newer = Vec::from_iter(all.iter().map(|file| make_newer(file)));
    let game = Game::start(original.path());
    game.play_translated(0..2, 1);
    assert_eq!(game.finish().len(), 2);
    assert!(Vec::from_iter(all.iter().map(|file| fs::read(file).unwrap())) == newer);
}

#[test]
fn a_folder_that_cannot_exist_costs_only_the_saving() {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("file"), "text").unwrap();
    play(&folder.path().join("file/state"), 0..2);
    assert_eq!(files(folder.path()).len(), 1);
}

#[cfg(unix)]
mod in_a_child {
    use std::os::unix::fs::PermissionsExt;

    use super::*;
    use crate::hosts::child;
    use crate::support;

    #[test]
    fn a_read_only_folder_is_still_read() {
        if let Some((folder, _)) = child::role() {
            // SAFETY: neither call has preconditions. Root would write there regardless.
            unsafe { assert!(libc::geteuid() != 0 || libc::setuid(65534) == 0) };
            assert!(fs::write(folder.join("probe"), "").is_err());
            let log = support::log();
            start_and_add(&folder, "read-only");
            return assert_eq!(log.containing("cannot save").len(), 1);
        }
        let folder = furnished();
        let allow = |path: &Path, mode| {
            fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap()
        };
        fs::read_dir(folder.path())
            .unwrap()
            .for_each(|file| allow(&file.unwrap().path(), 0o444));
        allow(folder.path(), 0o555);
        child::run(folder.path(), "");
        allow(folder.path(), 0o755);
        assert_eq!(prewarmed(folder.path()), ids(LISTED));
    }

    /// A limit on file size fails writes part of the way through, as a full disk does.
    fn leave_room(bytes: libc::rlim_t) {
        // SAFETY: ignoring a signal has no preconditions.
        unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
        child::limit(libc::RLIMIT_FSIZE as _, bytes);
    }

    #[test]
    fn a_full_disk_loses_nothing_that_was_saved() {
        if let Some((folder, room)) = child::role() {
            leave_room(room.parse().unwrap());
            let log = support::log();
            start_and_add(&folder, "full disk");
            return assert!(!log.containing("cannot save the list").is_empty());
        }
        let original = furnished();
        let size = |name| fs::metadata(original.path().join(name)).unwrap().len();
        for room in [0, 30, size("list.keys") + 5, size("list.foz") + 70] {
            let folder = copy_of(original.path());
            child::run(folder.path(), &room.to_string());
            start_and_add(folder.path(), &format!("after {room} bytes of room"));
            assert_eq!(prewarmed(folder.path()), ids(1000..1004));
        }
    }

    #[test]
    fn uses_are_saved_once_the_disk_has_room_again() {
        let Some((folder, _)) = child::role() else {
            let folder = tempdir().unwrap();
            child::run(folder.path(), "");
            return assert_eq!(prewarmed(folder.path()), ids([1]));
        };
        leave_room(0);
        let (log, game) = (support::log(), Game::start(&folder));
        game.play(pipeline(1));
        support::wait_until("a write fails", || {
            !log.containing("cannot save the list").is_empty()
        });
        leave_room(libc::RLIM_INFINITY);
        game.finish();
    }

    #[test]
    fn two_games_share_a_folder() {
        if let Some((folder, first)) = child::role() {
            let first: u64 = first.parse().unwrap();
            for start in 0..6 {
                let game = Game::start(&folder);
                game.play_translated(first + start * 2..first + start * 2 + 2, 1);
                game.play(pipeline(start));
                game.finish();
            }
            return;
        }
        let folder = tempdir().unwrap();
        ["0", "12"]
            .map(|first| child::spawn(folder.path(), first))
            .into_iter()
            .for_each(child::pass);
        assert_eq!(prewarmed(folder.path()), ids((0..6).chain(1000..1024)));
        assert_eq!(archived(&folder.path().join("list.foz")).len(), 30);
    }

    #[test]
    fn a_kill_at_any_moment_loses_no_saved_entry() {
        use std::io::{BufRead, BufReader};

        if let Some((folder, first)) = child::role() {
            // Short starts, so that most of the time goes into opening, saving and mending.
            for seed in first.parse::<u64>().unwrap().. {
                let game = Game::start(&folder);
                game.play_translated(seed..seed + 1, 0);
                game.shutdown(crate::LONG).unwrap();
                println!("\nsaved {seed}");
            }
        }
        let (folder, mut rng) = (tempdir().unwrap(), fastrand::Rng::with_seed(4));
        let mut saved = Vec::new();
        for round in 0..12 {
            let mut game = child::spawn(folder.path(), &(round * 1000).to_string());
            let lines = BufReader::new(game.stdout.take().unwrap())
                .lines()
                .map_while(Result::ok);
            let mut seeds =
                lines.filter_map(|line| line.strip_prefix("saved ")?.parse::<u64>().ok());
            saved.push(seeds.next().unwrap());
            std::thread::sleep(Duration::from_micros(rng.u64(..30_000)));
            game.kill().unwrap();
            game.wait().unwrap();
            saved.extend(seeds);
        }
        let built = prewarmed(folder.path());
        assert!(saved.iter().all(|&seed| built.contains(&id(seed))));
        let is_litter = |file: &PathBuf| file.extension().is_none();
        assert!(!files(folder.path()).iter().any(is_litter));
    }
}
