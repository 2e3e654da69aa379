//! Lists that we write, read back.

use std::fs;
use std::io::{self, Write};

use ash::vk::{self, Handle};
use vk_precompile::archive::{ArchiveError, Writer};
use vk_precompile::description::*;

use crate::raw::*;
use crate::samples::{self, compute, triangle};

fn all() -> Vec<Description> {
    samples::all()
        .into_iter()
        .map(|sample| sample.description)
        .chain([samples::subgroup(32)])
        .collect()
}

#[test]
fn every_structure_keeps_its_key_and_its_programs() {
    let (folder, descriptions) = (Folder::new(), all());
    let archive = open(&folder.list("all.foz", &descriptions));
    assert_eq!(Vec::from_iter(archive.keys()), keys(&descriptions));
    let read: Vec<_> = archive
        .pipelines()
        .map(|found| found.description.unwrap())
        .collect();
    assert_eq!(keys(&read), keys(&descriptions));
    assert_eq!(written(&read), written(&descriptions));
    for (read, original) in read.iter().zip(&descriptions) {
        for (read, original) in read.stages().iter().zip(original.stages()) {
            assert_eq!(
                read.program().unwrap().words(),
                original.program().unwrap().words()
            );
        }
    }
}

/// The file was written by `samples::write_archive`, and Fossilize replays it. If keys must change,
/// change the mark on keyed entries too, or players' lists would name pipelines wrongly.
#[test]
fn the_committed_sample_has_the_keys_of_today() {
    let folder = Folder::new();
    let count = samples::write_archive(&folder.path("today.foz"));
    let committed = open(&folder.file("committed.foz", include_bytes!("sample.foz")));
    let read: Vec<_> = committed
        .pipelines()
        .map(|found| found.description.unwrap().key())
        .collect();
    assert_eq!(read, Vec::from_iter(committed.keys()));
    assert_eq!(read, Vec::from_iter(open(&folder.path("today.foz")).keys()));
    assert_eq!(read.len(), count);
    assert_eq!(sound(&committed), read);
}

#[test]
fn the_committed_extended_sample_has_the_keys_of_today() {
    let folder = Folder::new();
    let today = open(&folder.list("today.foz", &crate::extended::descriptions()));
    let committed = open(&folder.file("committed.foz", include_bytes!("extended.foz")));
    let read = committed
        .pipelines()
        .map(|found| found.description.unwrap().key());
    assert_eq!(Vec::from_iter(read), Vec::from_iter(today.keys()));
}

#[test]
fn the_sample_of_version_0_1_gives_the_keys_of_today() {
    let folder = Folder::new();
    let old = folder.file("old.foz", include_bytes!("sample-0.1.foz"));
    let today = Vec::from_iter(open(&folder.file("new.foz", include_bytes!("sample.foz"))).keys());
    assert_eq!(Vec::from_iter(open(&old).keys()), today);
    vk_precompile::archive::merge(&old, [&old]).unwrap();
    assert_eq!(sound(&open(&old)), today);
}

#[test]
fn odd_floats_names_and_flags_keep_their_key() {
    let odd = triangle(|state| {
        state.flags = vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR
            | vk::PipelineCreateFlags::ALLOW_DERIVATIVES;
        state.color_blend.as_mut().unwrap().blend_constants =
            [f32::NAN, f32::NEG_INFINITY, -0.0, 1e-45];
        state.rasterization.as_mut().unwrap().line_width = f32::MAX;
    });
    let named = Stage {
        name: c"m\"\u{e4}in".into(),
        ..Stage::compute(samples::power())
    };
    let descriptions = [odd, Description::compute(named, PipelineLayout::default())];
    let folder = Folder::new();
    let archive = open(&folder.list("odd.foz", &descriptions));
    for key in keys(&descriptions) {
        assert_eq!(
            archive.pipeline(key).unwrap().description.unwrap().key(),
            key
        );
    }
}

#[test]
fn a_translated_program_keeps_its_key() {
    let translated = Program::translated(7, 1, || Ok(vec![1, u32::MAX]));
    let description = Description::compute(&translated, PipelineLayout::default());
    let folder = Folder::new();
    let archive = open(&folder.list("translated.foz", std::slice::from_ref(&description)));
    assert_eq!(
        archive
            .pipelines()
            .next()
            .unwrap()
            .description
            .unwrap()
            .key(),
        description.key()
    );
    assert_eq!(
        *archive.program(translated.key()).unwrap().words().unwrap(),
        [1, u32::MAX]
    );
}

#[test]
fn appending_after_any_cut_gives_the_bytes_of_one_go() {
    let (folder, descriptions) = (Folder::new(), [compute(1), triangle(|_| {}), compute(2)]);
    let whole = written(&descriptions);
    for cut in (0..whole.len()).step_by(37).chain([15, 16, whole.len()]) {
        let path = folder.file("resumed.foz", &whole[..cut]);
        let mut writer = Writer::append(&path).unwrap();
        let new = descriptions
            .iter()
            .chain(&descriptions)
            .filter(|next| writer.write(next).unwrap());
        assert_eq!(new.count() == 0, cut == whole.len());
        assert!(fs::read(&path).unwrap() == whole, "cut at {cut}");
    }
}

#[test]
fn writing_a_pipeline_again_mends_its_damaged_module() {
    let (folder, description) = (Folder::new(), compute(1));
    let mut bytes = written(std::slice::from_ref(&description));
    let name = hex(samples::power().key());
    let module = bytes
        .windows(16)
        .position(|window| window == name.as_bytes())
        .unwrap();
    bytes[module + 100] ^= 1;
    let path = folder.file("mended.foz", &bytes);
    assert_eq!(sound(&open(&path)), [0; 0]);
    let mut writer = Writer::append(&path).unwrap();
    writer.write(&description).unwrap();
    writer.sync().unwrap();
    assert_eq!(sound(&open(&path)), [description.key()]);
}

#[test]
fn other_files_are_left_untouched() {
    let folder = Folder::new();
    for bytes in [
        &b"\x81FOSSILIZEDB\0\0\0\x07 and more"[..],
        b"someone's notes",
    ] {
        let path = folder.file("other.foz", bytes);
        assert!(Writer::append(&path).is_err());
        assert_eq!(fs::read(&path).unwrap(), bytes);
    }
}

#[test]
fn a_pipeline_that_cannot_be_recorded_costs_no_other() {
    // SAFETY: the description never reaches a driver.
    let bare = unsafe { Object::<PipelineLayout>::host(vk::PipelineLayout::from_raw(5)) };
    let untranslatable = Program::translated(1, 1, || Err("bad opcode".into()));
    let mut writer = Writer::new(Vec::new()).unwrap();
    for (description, reason) in [
        (
            Description::compute(samples::power(), bare),
            "host's handle",
        ),
        (
            Description::compute(untranslatable, PipelineLayout::default()),
            "bad opcode",
        ),
        (triangle(|state| state.multisample = None), "multisample"),
    ] {
        let error = writer.write(&description).unwrap_err();
        assert!(
            matches!(&error, ArchiveError::NotRecordable(text) if text.contains(reason)),
            "{error}"
        );
    }
    writer.write(&compute(1)).unwrap();
    let folder = Folder::new();
    assert_eq!(
        outcomes(&open(&folder.file("rest.foz", &writer.into_inner()))),
        [(compute(1).key(), Ok(()))]
    );
}

#[test]
fn nothing_follows_a_failed_write() {
    struct FullOnce(usize);
    impl Write for FullOnce {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0 += 1;
            if self.0 == 3 {
                Err(io::ErrorKind::StorageFull.into())
            } else {
                Ok(bytes.len())
            }
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let mut writer = Writer::new(FullOnce(0)).unwrap();
    for _ in 0..2 {
        assert!(matches!(
            writer.write(&compute(1)),
            Err(ArchiveError::Write(_))
        ));
    }
    assert_eq!(writer.into_inner().0, 3);
}

#[test]
fn features_are_added_as_later_pipelines_need_them() {
    let folder = Folder::new();
    let path = folder.list("features.foz", &[compute(1)]);
    assert_eq!(open(&path).application().unwrap().features(), [""; 0]);
    Writer::append(&path)
        .unwrap()
        .features(&["robustBufferAccess", "wideLines"])
        .unwrap();
    Writer::append(&path)
        .unwrap()
        .write(&samples::mesh())
        .unwrap();
    let application = open(&path).application().unwrap();
    assert_eq!(application.api_version(), vk::API_VERSION_1_3);
    let mut features = application.features();
    features.sort();
    assert_eq!(
        features,
        [
            "meshShader",
            "multiviewMeshShader",
            "robustBufferAccess",
            "taskShader"
        ]
    );
}
