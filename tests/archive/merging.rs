//! `archive::merge`.

use std::fs;

use serde_json::json;
use vk_precompile::archive::{Merged, merge};

use crate::raw::{self, *};
use crate::samples::{self, compute};

#[test]
fn first_use_order_is_kept_and_the_output_may_be_an_input() {
    let folder = Folder::new();
    let player = folder.list("player.foz", &[compute(3), compute(1)]);
    let seed = folder.list(
        "seed.foz",
        &[compute(1), samples::mesh(), compute(2), compute(3)],
    );
    assert_eq!(
        merge(&player, [&player, &seed]).unwrap(),
        Merged {
            pipelines: 4,
            damaged: 0
        }
    );
    assert_eq!(
        sound(&open(&player)),
        keys(&[compute(3), compute(1), samples::mesh(), compute(2)])
    );

    let once = fs::read(&player).unwrap();
    merge(&player, [&player, &seed]).unwrap();
    assert!(fs::read(&player).unwrap() == once);
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 2);
}

#[test]
fn an_output_that_is_no_input_loses_nothing() {
    let folder = Folder::new();
    let library = compute_with(2, |body| body["flags"] = json!(0x800));
    let held = [
        module(1),
        module(5),
        layout(1),
        library,
        entry(42, 1, b"future"),
    ];
    let out = folder.archive("a.foz", &[held.concat(), raw::compute(1, 1, 1)]);
    let before = open(&out).keys().next().unwrap();
    let input = folder.list("b.foz", &[compute(1)]);
    assert_eq!(merge(&out, [&input]).unwrap().pipelines, 3);
    assert_eq!(sound(&open(&out)), [compute(1).key(), before]);
    let bytes = fs::read(&out).unwrap();
    for entry in held {
        assert!(bytes.windows(entry.len()).any(|window| window == entry));
    }

    // Mesa's cache has an archive's header, but other entries.
    let cache = folder.archive("cache.foz", &[vec![b'f'; 200]]);
    assert!(merge(&cache, [&input]).is_err());
    assert_eq!(fs::read(&cache).unwrap().len(), 216);
}

#[test]
fn equal_pipelines_under_other_hashes_become_one() {
    let folder = Folder::new();
    let first = folder.archive("a.foz", &[raw::compute(1, 1, 1), module(1), layout(1)]);
    let second = folder.archive("b.foz", &[layout(2), raw::compute(2, 1, 2)]);
    let out = folder.path("out.foz");
    assert_eq!(merge(&out, [&first, &second]).unwrap().pipelines, 1);
    assert_eq!(sound(&open(&out)), Vec::from_iter(open(&first).keys()));
}

#[test]
fn entries_that_descriptions_cannot_hold_are_kept_as_they_are() {
    let folder = Folder::new();
    let kept = [
        module(1),
        layout(1),
        compute_with(1, |body| {
            body["pNext"] = json!([{ "sType": 12345, "novel": 1 }])
        }),
        raw::compute(2, 404, 1),
        document(9, "raytracingPipelines", 3, json!({ "groups": [] })),
        entry(42, 1, b"from the future"),
    ];
    let damaged = entry_with(7, 4, [2, 1, 99, 2], b"{}");
    let input = folder.archive("in.foz", &[kept.concat(), damaged]);
    let out = folder.path("out.foz");
    assert_eq!(
        merge(&out, [&input]).unwrap(),
        Merged {
            pipelines: 3,
            damaged: 1
        }
    );
    assert!(fs::read(&out).unwrap() == [HEADER, &kept.concat()].concat());
}

#[test]
fn a_sound_duplicate_wins_over_an_entry_whose_header_is_damaged() {
    let (folder, sound) = (Folder::new(), module(1));
    let mut damaged = sound.clone();
    let decoded_size = 52;
    damaged[decoded_size] ^= 1;
    let (input, out) = (
        folder.archive("in.foz", &[damaged, sound.clone()]),
        folder.path("out.foz"),
    );
    assert_eq!(merge(&out, [input]).unwrap().damaged, 0);
    assert!(fs::read(&out).unwrap() == [HEADER, &sound].concat());
}

#[test]
fn the_application_entry_with_the_lowest_hash_allows_every_input() {
    let folder = Folder::new();
    let old = json!({
        "version": 6,
        "applicationInfo": { "apiVersion": 1 << 22, "applicationVersion": 0, "engineVersion": 0 },
        "physicalDeviceFeatures": { "robustBufferAccess": 0 },
    });
    let old = folder.archive("old.foz", &[entry(0, 1000, old.to_string().as_bytes())]);
    let out = folder.path("out.foz");
    merge(&out, [old, folder.list("mesh.foz", &[samples::mesh()])]).unwrap();

    // The covering entry comes first; read by itself, it has all that the mesh list needs.
    let bytes = fs::read(&out).unwrap();
    assert!(bytes[16..56] < entry(0, 1000, b"")[..40]);
    let size = u32::from_le_bytes(bytes[56..60].try_into().unwrap()) as usize;
    let first = open(&folder.file("first.foz", &bytes[..72 + size]))
        .application()
        .unwrap();
    assert_eq!(first.api_version(), ash::vk::API_VERSION_1_3);
    assert!(first.features().contains(&"meshShader".into()));
}

#[test]
fn a_failure_leaves_the_output_untouched() {
    let folder = Folder::new();
    let list = folder.list("list.foz", &[compute(1)]);
    let notes = folder.file("notes.txt", b"someone's notes");
    let huge = folder.archive("huge.foz", &[deflated(7, 1, b"{}", u32::MAX)]);
    for (out, input) in [
        (&list, &folder.path("missing.foz")),
        (&list, &huge),
        (&notes, &list),
    ] {
        let before = fs::read(out).unwrap();
        assert!(merge(out, [input]).is_err());
        assert_eq!(fs::read(out).unwrap(), before);
    }
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 3);
}

#[test]
#[ignore = "needs VK_PRECOMPILE_CORPUS"]
fn the_corpus_keeps_its_keys() {
    let (folder, corpus) = (Folder::new(), crate::support::corpus("fossils"));
    let out = folder.path("corpus.foz");
    let merged = merge(&out, [&corpus]).unwrap();
    let mut seen = std::collections::HashSet::new();
    let distinct: Vec<_> = open(&corpus)
        .keys()
        .filter(|key| seen.insert(*key))
        .collect();
    assert_eq!(
        (merged.pipelines, sound(&open(&out))),
        (distinct.len(), distinct.clone())
    );
    assert_eq!(
        Vec::from_iter(
            open(&out)
                .pipelines()
                .map(|found| found.description.unwrap().key())
        ),
        distinct
    );
}
