//! Names that mean different things in different files never give the wrong code.

use std::fs;
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use vk_precompile::archive::{Archive, merge};
use vk_precompile::description::{Description, PipelineLayout, Program};

use crate::raw::*;

fn fossilize_hash(words: &[u32]) -> u64 {
    let step = |hash: u64, &word| hash.wrapping_mul(0x100_0000_01b3) ^ u64::from(word);
    words.iter().chain(&[0]).fold(0xcbf2_9ce4_8422_2325, step)
}

/// Two modules with one hash of Fossilize's. After two words the high halves of their hashes are
/// equal, and the third word evens out the low halves.
fn twins() -> [[u32; 3]; 2] {
    let mut random = fastrand::Rng::with_seed(1);
    let mut seen = std::collections::HashMap::new();
    loop {
        let start = [random.u32(..), random.u32(..)];
        let hash = fossilize_hash(&start);
        if let Some(([a, b], other)) = seen.insert(hash >> 32, (start, hash)) {
            let twins = [[a, b, other as u32], [start[0], start[1], hash as u32]];
            assert_eq!(fossilize_hash(&twins[0]), fossilize_hash(&twins[1]));
            return twins;
        }
    }
}

fn hosts(words: [u32; 3]) -> Description {
    Description::compute(Program::new(words), PipelineLayout::default())
}

fn module_of(words: [u32; 3]) -> Vec<u8> {
    let code = BASE64_STANDARD.encode(words.map(u32::to_le_bytes).as_flattened());
    let body = json!({ "flags": 0, "codeSize": 12, "code": code });
    document(4, "shaderModules", fossilize_hash(&words), body)
}

/// As Fossilize records it: the pipeline's hash follows from the module's.
fn recording(folder: &Folder, name: &str, words: [u32; 3]) -> PathBuf {
    let pipeline = compute(7, fossilize_hash(&words), 1);
    folder.archive(name, &[pipeline, layout(1), module_of(words)])
}

#[track_caller]
fn assert_holds(archive: &Archive, all: &[[u32; 3]]) {
    let read = archive.pipelines().map(|recorded| {
        let description = recorded.description.unwrap();
        let words = description.stages()[0].program().unwrap().words().unwrap();
        (description.key(), words.to_vec())
    });
    let wanted = all
        .iter()
        .map(|&words| (hosts(words).key(), words.to_vec()));
    assert_eq!(Vec::from_iter(read), Vec::from_iter(wanted));
    assert_eq!(archive.counts().unwrap().compute, all.len());
}

#[test]
fn twins_stay_apart_in_a_list_across_recordings_and_through_merges() {
    let (folder, twins) = (Folder::new(), twins());
    assert_ne!(hosts(twins[0]).key(), hosts(twins[1]).key());
    assert_holds(&open(&folder.list("list.foz", &twins.map(hosts))), &twins);

    let recordings =
        [("a.foz", 0), ("b.foz", 1)].map(|(name, it)| recording(&folder, name, twins[it]));
    assert_holds(&Archive::open(&recordings).unwrap(), &twins);
    let both = folder.path("both.foz");
    merge(&both, &recordings).unwrap();
    assert_holds(&open(&both), &twins);

    // Each then has a renamed pipeline that still names its module as Fossilize did.
    for each in &recordings {
        merge(each, [each]).unwrap();
        assert_eq!(open(each).counts().unwrap().modules, 1);
    }
    assert_holds(&Archive::open(&recordings).unwrap(), &twins);
    merge(&recordings[1], &recordings[..1]).unwrap();
    assert_holds(&open(&recordings[1]), &twins);
}

#[test]
fn what_cannot_tell_the_twins_apart_is_refused() {
    let (folder, twins) = (Folder::new(), twins());
    let [a, b] = [("a.foz", 0), ("b.foz", 1)]
        .map(|(name, it)| folder.archive(name, &[module_of(twins[it])]));
    let user = folder.archive(
        "user.foz",
        &[layout(1), compute(7, fossilize_hash(&twins[0]), 1)],
    );
    assert_holds(&Archive::open([&user, &b, &b]).unwrap(), &twins[1..]);

    let outcomes = outcomes(&Archive::open([&a, &user, &b]).unwrap());
    let error = merge(folder.path("out.foz"), [&a, &user, &b]).unwrap_err();
    for message in [format!("{outcomes:?}"), error.to_string()] {
        assert!(message.contains("different shaders"), "{message}");
    }
}

#[test]
fn each_file_means_its_own_layout() {
    let folder = Folder::new();
    let range = json!({ "stageFlags": 32, "offset": 0, "size": 4 });
    let other = document(
        3,
        "pipelineLayouts",
        1,
        json!({ "flags": 0, "pushConstantRanges": [range] }),
    );
    let a = folder.archive("a.foz", &[module(1), layout(1), compute(1, 1, 1)]);
    let b = folder.archive("b.foz", &[compute(2, 1, 1), module(1), other]);
    let apart = Vec::from_iter([&a, &b].map(|path| open(path).keys().next().unwrap()));
    assert_ne!(apart[0], apart[1]);
    assert_eq!(
        Vec::from_iter(Archive::open([&a, &b]).unwrap().keys()),
        apart
    );
}

#[test]
fn a_program_whose_file_was_overwritten_gives_an_error() {
    let folder = Folder::new();
    let [first, second] = [[1, 2, 3], [1, 2, 4]].map(|words| written(&[hosts(words)]));
    let path = folder.file("seed.foz", &first);
    let program = open(&path).programs().next().unwrap();
    fs::write(&path, &second).unwrap();
    assert!(program.words().unwrap_err().contains("damaged"));

    // Even an entry that has the right name and checksum must hold the right words.
    let key = Program::new([1, 2, 3]).key();
    let mut forged = module(key);
    forged[..8].copy_from_slice(b"766b7032");
    let program = open(&folder.archive("forged.foz", &[forged]))
        .program(key)
        .unwrap();
    assert!(program.words().unwrap_err().contains("not what it was"));
}
