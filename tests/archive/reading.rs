//! Archives as users have them, and damaged ones.

use std::fs::{self, File};
use std::io::Write;

use ash::vk;
use serde_json::json;
use vk_precompile::archive::{Archive, Counts, Kind, Unreadable, merge};

use crate::raw::*;
use crate::{samples, support};

/// Why pipeline 2 cannot be read, in an archive where pipelines 1 and 3 around it can.
fn fault(entries: &[Vec<u8>]) -> Unreadable {
    let folder = Folder::new();
    let all = [
        &[module(1), layout(1), compute(1, 1, 1)],
        entries,
        &[compute(3, 1, 1)],
    ]
    .concat();
    match &outcomes(&open(&folder.archive("faulty.foz", &all)))[..] {
        [(1, Ok(())), (2, Err(fault)), (3, Ok(()))] => fault.clone(),
        other => panic!("{other:?}"),
    }
}

#[track_caller]
fn assert_damaged(entries: &[Vec<u8>], parts: &[&str]) {
    let Unreadable::Damaged(reason) = fault(entries) else {
        panic!("not damaged")
    };
    assert!(parts.iter().all(|part| reason.contains(part)), "{reason}");
}

#[test]
fn files_share_objects_in_any_order_and_duplicates_count_once() {
    let folder = Folder::new();
    let pipelines = folder.archive(
        "día de juego.1.foz",
        &[compute(9, 1, 1), compute(2, 1, 1), compute(9, 7, 7)],
    );
    let base = folder.archive(
        "Spiel öä/base.FOZ",
        &[compute(2, 1, 1), layout(1), module(1)],
    );
    folder.file("notes.txt", b"not an archive");

    for archive in [
        Archive::open([&pipelines, &base, &base]),
        Archive::open([&pipelines, &folder.path("")]),
    ] {
        let archive = archive.unwrap();
        assert_eq!(sound(&archive), [9, 2]);
        assert_eq!(
            archive.counts().unwrap(),
            Counts {
                compute: 2,
                modules: 1,
                ..Counts::default()
            }
        );
        assert_eq!(
            *archive.program(1).unwrap().words().unwrap(),
            [0x0723_0203, 1]
        );
    }
    assert_eq!(sound(&open(&pipelines)), [0; 0]);
}

#[test]
fn clones_of_the_iterator_can_share_the_pipelines() {
    let folder = Folder::new();
    let [first, second, third] = [5, 6, 7].map(|hash| compute(hash, 1, 1));
    let path = folder.archive("game.foz", &[first, layout(1), second, module(1), third]);
    let mut rest = open(&path).pipelines();
    let all = rest.clone();
    assert_eq!(rest.nth(1).unwrap().hash, 6);
    assert!(rest.clone().nth(1).is_none());
    assert_eq!(Vec::from_iter(rest.map(|recorded| recorded.hash)), [7]);
    assert_eq!(all.count(), 3);
}

#[test]
fn a_folder_may_hold_many_files_and_some_that_are_unusable() {
    let (folder, log) = (Folder::new(), support::log());
    for hash in 1..=100 {
        folder.archive(
            &format!("{hash:03}.foz"),
            &[module(hash), layout(1), compute(hash, hash, 1)],
        );
    }
    folder.file("just created.foz", b"");
    folder.file("a text file.foz", b"this is something else");
    folder.file("from the future.foz", b"\x81FOSSILIZEDB\0\0\0\x07");
    #[cfg(unix)]
    std::os::unix::fs::symlink("gone", folder.path("dangling.foz")).unwrap();
    assert_eq!(sound(&open(&folder.path(""))), Vec::from_iter(1..=100));
    assert_eq!(log.containing("from the future.foz").len(), 1);
    assert_eq!(log.containing("just created.foz").len(), 1);
    assert_eq!(log.containing("a text file.foz").len(), 1);
}

#[test]
fn unusable_paths_get_one_clear_line() {
    let folder = Folder::new();
    fs::create_dir(folder.path("nothing")).unwrap();
    for (path, reason) in [
        (folder.path("missing\n.foz"), "os error 2"),
        (
            folder.file("text.foz", b"this is something else"),
            "is not a Fossilize archive",
        ),
        (folder.file("empty.foz", b""), "it is empty"),
        (
            folder.file("newer.foz", b"\x81FOSSILIZEDB\0\0\0\x07"),
            "version 7",
        ),
        (folder.path("nothing"), "holds no .foz file"),
    ] {
        let line = Archive::open([&path]).unwrap_err().to_string();
        assert!(
            line.contains(reason) && line.contains(&format!("{path:?}")) && !line.contains('\n'),
            "{line}"
        );
    }
}

#[test]
fn a_header_alone_is_an_empty_archive() {
    let folder = Folder::new();
    let archive = open(&folder.file("version 5.foz", b"\x81FOSSILIZEDB\0\0\0\x05"));
    assert_eq!(archive.counts().unwrap(), Counts::default());
    assert!(archive.pipelines().next().is_none() && archive.application().is_none());
}

#[test]
fn a_cut_anywhere_keeps_what_precedes_it_with_one_warning() {
    let (folder, log) = (Folder::new(), support::log());
    let last = compute(2, 1, 1);
    for kept in 1..last.len() {
        let name = format!("cut after {kept}.foz");
        let archive = open(&folder.archive(
            &name,
            &[module(1), layout(1), compute(1, 1, 1), last[..kept].into()],
        ));
        assert_eq!(outcomes(&archive), [(1, Ok(()))]);
        assert_eq!(archive.counts().unwrap().compute, 1);
        assert_eq!(log.containing(&name).len(), 1);
    }
}

#[test]
fn a_file_may_grow_or_shrink_while_it_is_open() {
    let folder = Folder::new();
    let path = folder.list("live.foz", &[samples::compute(1)]);
    let (grown, shrunk, unread) = (open(&path), open(&path), open(&path));
    let mut file = File::options().append(true).open(&path).unwrap();
    file.write_all(&compute(2, 1, 1)).unwrap();
    assert_eq!(sound(&grown), [samples::compute(1).key()]);

    let program = shrunk.programs().next().unwrap();
    File::options()
        .write(true)
        .open(&path)
        .unwrap()
        .set_len(20)
        .unwrap();
    assert!(program.words().unwrap_err().contains("shrunk"));
    assert_eq!(outcomes(&unread), []);
}

#[test]
fn the_first_pipeline_comes_before_the_rest_is_indexed() {
    let (folder, log) = (Folder::new(), support::log());
    let entries = [
        module(1),
        layout(1),
        compute(1, 1, 1),
        compute(2, 1, 1),
        b"cut".into(),
    ];
    let mut pipelines = open(&folder.archive("lazy.foz", &entries)).pipelines();
    assert!(pipelines.next().unwrap().description.is_ok());
    assert_eq!(log.containing("lazy.foz").len(), 0);
    assert_eq!(pipelines.count(), 1);
    assert_eq!(log.containing("lazy.foz").len(), 1);
}

#[test]
fn unknown_tags_members_and_recording_flags_change_nothing() {
    let folder = Folder::new();
    let noisy = compute_with(2, |body| {
        body["flags"] = json!(0x2 | 0x4 | 0x40 | 0x100);
        body["basePipelineHandle"] = json!(hex(2));
        body["pNext"] = json!([]);
        body["stage"]["future"] = json!({ "of": [1.5, null] });
    });
    let entries = [
        entry(77, 1, b"\xff?"),
        entry(10, 1, b"text"),
        module(1),
        layout(1),
        compute(1, 1, 1),
        noisy,
    ];
    let keys: Vec<_> = open(&folder.archive("noisy.foz", &entries))
        .keys()
        .collect();
    assert_eq!(keys, [keys[0]; 2]);
}

#[test]
fn members_of_dynamic_states_may_be_absent() {
    let pipeline = |hash, dynamic: &[vk::DynamicState]| {
        let dynamic: Vec<_> = dynamic
            .iter()
            .chain(&[vk::DynamicState::VIEWPORT, vk::DynamicState::SCISSOR])
            .collect();
        let body = json!({
            "flags": 0, "layout": hex(1), "renderPass": hex(0), "subpass": 0,
            "stages": [{ "flags": 0, "stage": 0x80, "module": hex(1), "name": "main" }],
            "dynamicState": { "flags": 0, "dynamicState": Vec::from_iter(dynamic.iter().map(|state| state.as_raw())) },
            "viewportState": { "flags": 0, "viewportCount": 1, "scissorCount": 1 },
            "rasterizationState": {
                "flags": 0, "depthClampEnable": 0, "rasterizerDiscardEnable": 0, "polygonMode": 0,
                "cullMode": 0, "frontFace": 0, "depthBiasEnable": 0, "depthBiasConstantFactor": -1,
                "depthBiasClamp": 0.0, "depthBiasSlopeFactor": 0.0, "lineWidth": 1,
            },
            "multisampleState": {
                "flags": 0, "rasterizationSamples": 1, "sampleShadingEnable": 0, "minSampleShading": 0,
                "alphaToCoverageEnable": 0, "alphaToOneEnable": 0,
                "pNext": [{ "sType": 1_000_143_002, "sampleLocationsEnable": 1 }],
            },
            "pNext": [{ "sType": 1_000_226_001 }],
        });
        document(6, "graphicsPipelines", hash, body)
    };
    let both = [
        vk::DynamicState::SAMPLE_LOCATIONS_EXT,
        vk::DynamicState::FRAGMENT_SHADING_RATE_KHR,
    ];
    let folder = Folder::new();
    let entries = [
        module(1),
        layout(1),
        pipeline(1, &both),
        pipeline(2, &both[..1]),
        pipeline(3, &both[1..]),
    ];
    assert_eq!(sound(&open(&folder.archive("dynamic.foz", &entries))), [1]);
}

#[test]
fn what_cannot_be_held_is_unsupported_with_its_reason() {
    let chained = |kind: u32| {
        compute_with(2, |body| {
            body["stage"]["pNext"] = json!([{ "sType": kind }])
        })
    };
    let graphics = |flags: u32, next| {
        let body = json!({ "flags": flags, "layout": hex(0), "renderPass": hex(0), "subpass": 0, "pNext": next });
        document(6, "graphicsPipelines", 2, body)
    };
    for (entry, reason) in [
        (chained(1_000_999_000), "sType 1000999000"),
        (chained(1_000_462_002), "a module identifier"),
        (
            graphics(
                0,
                json!([{ "sType": 1_000_290_000, "libraries": [hex(2)] }]),
            ),
            "link each other",
        ),
    ] {
        assert!(
            matches!(fault(&[entry]), Unreadable::Unsupported(text) if text.contains(reason)),
            "{reason}"
        );
    }
}

#[test]
fn a_damaged_entry_costs_only_the_pipelines_that_need_it() {
    let mut flipped = module(2);
    *flipped.last_mut().unwrap() ^= 1;
    let varints = |code_size: u32, bytes: &[u8]| {
        let body = json!({ "flags": 0, "codeSize": code_size, "varintOffset": 0, "varintSize": bytes.len() });
        let text = json!({ "version": 6, "shaderModules": { hex(2): body } }).to_string();
        entry(4, 2, &[text.as_bytes(), b"\0", bytes].concat())
    };
    for (bad_module, reason) in [
        (flipped, "checksum"),
        (entry_with(4, 2, [2, 9, 0, 2], b"{}"), "encoding 9"),
        (entry_with(4, 2, [2, 1, 0, 3], b"{}"), "not the 3"),
        (entry_with(4, 2, [2, 2, 0, 3], b"{}"), "inflate"),
        (deflated(4, 2, &[b' '; 100_000], 100), "inflate"),
        (entry(4, 2, b"{\"version\""), "EOF"),
        (varints(8, &[1]), "8 bytes of code"),
        (varints(4, &[1, 1]), "4 bytes of code"),
        (varints(5, &[1]), "5 bytes of code"),
        (varints(4, &[0xff; 6]), "4 bytes of code"),
        (Vec::new(), "none of the archives"),
    ] {
        assert_damaged(
            &[bad_module, compute(2, 2, 1)],
            &["shader module 0000000000000002", reason],
        );
    }
    let dangling = document(
        3,
        "pipelineLayouts",
        2,
        json!({ "flags": 0, "setLayouts": [hex(2)] }),
    );
    assert_damaged(
        &[dangling, compute(2, 1, 2)],
        &["set layout 0000000000000002 is in none"],
    );
    assert_damaged(
        &[entry(3, 2, &layout(1)[56..]), compute(2, 1, 2)],
        &["pipeline layout", "its own hash"],
    );
    assert_damaged(
        &[entry(7, 2, b"{\"version\":7}")],
        &["compute pipeline 0000000000000002", "version is 7"],
    );
    assert_damaged(&[entry(7, 2, &[b'['; 100_000])], &["recursion"]);
    assert_damaged(&[compute(2, 1, 0)], &["no layout"]);
    assert_damaged(
        &[compute_with(2, |body| body["stage"]["name"] = json!(null))],
        &["stage: name: missing"],
    );
    assert_damaged(
        &[compute_with(2, |body| body["flags"] = json!(-1))],
        &["flags: not an integer"],
    );
    let constants = json!({ "dataSize": 8, "data": "AAAAAA==" });
    assert_damaged(
        &[compute_with(2, |body| {
            body["stage"]["specializationInfo"] = constants
        })],
        &["dataSize"],
    );
}

#[test]
fn a_sound_duplicate_stands_in_for_a_damaged_entry() {
    let folder = Folder::new();
    let entries = [
        entry_with(4, 1, [1, 1, 5, 1], b"?"),
        layout(1),
        compute(1, 1, 1),
        module(1),
    ];
    assert_eq!(sound(&open(&folder.archive("spare.foz", &entries))), [1]);
}

#[test]
fn a_ledgers_markers_neither_hide_entries_nor_count_as_any() {
    let folder = Folder::new();
    let (nothing, time, identifier) = (&[][..], &[b'{'; 8][..], &[7; 32][..]);
    for (name, marker) in [("a.foz", nothing), ("b.foz", time), ("z.foz", identifier)] {
        let names = [(4, 1), (3, 1), (7, 1), (7, 99), (0, 1)];
        folder.archive(name, &names.map(|(tag, hash)| entry(tag, hash, marker)));
    }
    folder.archive("real.foz", &[module(1), layout(1), compute(1, 1, 1)]);
    let archive = open(&folder.path(""));
    assert_eq!(outcomes(&archive), [(1, Ok(()))]);
    assert_eq!(archive.counts().unwrap().pipelines(), 1);

    let (real, ledger) = (folder.path("real.foz"), folder.path("a.foz"));
    assert_eq!(merge(&real, [folder.path("")]).unwrap().pipelines, 1);
    assert_eq!(sound(&open(&real)), Vec::from_iter(archive.keys()));
    let before = fs::read(&ledger).unwrap();
    assert!(
        merge(&ledger, [&real])
            .unwrap_err()
            .to_string()
            .contains("ledger")
    );
    assert_eq!(fs::read(&ledger).unwrap(), before);
}

#[test]
fn a_damaged_entry_header_costs_only_that_entry() {
    let (folder, log) = (Folder::new(), support::log());
    let sized = |size| entry_with(7, 2, [size, 1, 0, size], &compute(2, 1, 1)[56..]);
    for (index, bad) in [
        vec![0; 300_000],
        sized(u32::MAX),
        sized(300),
        compute(2, 1, 1)[..90].into(),
    ]
    .into_iter()
    .enumerate()
    {
        let name = format!("bad header {index}.foz");
        let entries = [
            compute(1, 1, 1),
            bad,
            compute(3, 1, 1),
            module(1),
            layout(1),
        ];
        assert_eq!(
            outcomes(&open(&folder.archive(&name, &entries))),
            [(1, Ok(())), (3, Ok(()))]
        );
        assert_eq!(log.containing(&name).len(), 1);
    }
}

#[test]
fn sizes_past_the_limits_are_refused_unread() {
    assert_damaged(&[deflated(7, 2, b"{}", (4 << 20) + 1)], &["limit of 4 MiB"]);
    assert_damaged(
        &[deflated(4, 2, b"{}", u32::MAX), compute(2, 2, 1)],
        &["limit of 64 MiB"],
    );
    let huge = json!({ "flags": 0, "codeSize": 1_u64 << 40, "varintOffset": 0, "varintSize": 0 });
    assert_damaged(
        &[document(4, "shaderModules", 2, huge), compute(2, 2, 1)],
        &["limit of 64 MiB"],
    );
}

#[test]
#[ignore = "needs 224 MB of disk and half a minute in a debug build"]
fn entries_past_the_limit_are_refused() {
    let folder = Folder::new();
    let most = folder.archive("most.foz", &[entry(8, 1, b"").repeat(4_000_000)]);
    assert!(open(&most).counts().is_ok());
    let one_more = Archive::open([most, folder.archive("one.foz", &[layout(1)])]).unwrap();
    assert!(
        one_more
            .counts()
            .unwrap_err()
            .to_string()
            .contains("limit of 4000000 entries")
    );
}

#[test]
fn random_damage_never_gives_a_wrong_pipeline() {
    let folder = Folder::new();
    let descriptions: Vec<_> = samples::all()
        .into_iter()
        .take(8)
        .map(|sample| sample.description)
        .collect();
    let (bytes, keys) = (written(&descriptions), keys(&descriptions));
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..200 {
        let mut bytes = bytes.clone();
        let at = random.usize(HEADER.len()..bytes.len());
        bytes[at] ^= 1 << random.u8(..8);
        let archive = open(&folder.file("flipped.foz", &bytes));
        for found in archive.pipelines() {
            assert!(
                found.description.is_err()
                    || found
                        .description
                        .is_ok_and(|read| keys.contains(&read.key()))
            );
        }
        // No entry is needed by both the compute and the graphics pipelines.
        assert!(
            !sound(&archive).is_empty(),
            "a flip at {at} cost everything"
        );
    }
}

#[test]
#[ignore = "needs VK_PRECOMPILE_CORPUS"]
fn the_corpus_is_read_whole() {
    let table = fs::read_to_string(support::corpus("fossils/expected.tsv")).unwrap();
    for row in table.lines().skip(1) {
        let (name, numbers) = row.split_once('\t').unwrap();
        let expected: Vec<usize> = numbers
            .split('\t')
            .take(3)
            .map(|cell| cell.parse().unwrap())
            .collect();
        let archive = open(&support::corpus("fossils").join(name));
        let counts = archive.counts().unwrap();
        assert_eq!(
            [counts.graphics, counts.compute, counts.modules],
            *expected,
            "{name}"
        );
        assert_eq!(
            outcomes(&archive)
                .into_iter()
                .find(|(_, outcome)| outcome.is_err()),
            None,
            "{name}"
        );
        assert_eq!(
            archive.application().unwrap().api_version() >> 12,
            1 << 10,
            "{name}"
        );
        for stored in archive.programs() {
            let same = vk_precompile::description::Program::new(stored.words().unwrap());
            assert_eq!(same.key(), stored.key());
        }
    }
    let all = Archive::open(["fossils", "ggml"].map(support::corpus)).unwrap();
    assert_eq!(sound(&all).len(), 153 + 797);
    assert!(all.pipelines().any(|found| found.kind == Kind::Graphics));
}
