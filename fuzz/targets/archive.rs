//! Reads an archive, writes its pipelines out again, and builds them on the mock driver.
//!
//! An input that starts as an archive does is one. Any other is a list of bare entries.
#![no_main]

use std::io::{Seek, Write};

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use tempfile::NamedTempFile;
use testkit::samples;
use vk_precompile::archive::{Archive, Writer};
use vk_precompile_fuzz::{build, entries, write_seeds};

fuzz_target!(init: write_seeds(seeds), |input: &[u8]| {
    let archive = match input.first() {
        Some(0x81) => open(input),
        _ => open(&entries::pack(input)),
    };
    let Some(archive) = archive else { return };
    let counts = archive.counts().unwrap();
    let _ = archive.application().map(|application| application.features());
    let pipelines: Vec<_> = archive.pipelines().collect();
    assert_eq!(pipelines.len(), counts.pipelines());

    let (mut writer, mut written) = (Writer::new(Vec::new()).unwrap(), Vec::new());
    for description in pipelines.iter().flat_map(|recorded| &recorded.description) {
        build(description);
        if writer.write(description).is_ok_and(|new| new) {
            written.push(description.key());
        }
    }
    if !written.is_empty() {
        let again = open(&writer.into_inner()).unwrap().pipelines();
        let keys = again.map(|recorded| recorded.description.unwrap().key());
        assert_eq!(keys.collect::<Vec<_>>(), written);
    }
});

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let mut rng = fastrand::Rng::with_seed(seed.into());
    let changed = rng
        .bool()
        .then(|| entries::mutate_json(&data[..size], &mut rng));
    match changed.flatten() {
        Some(changed) if changed.len() <= max_size => {
            data[..changed.len()].copy_from_slice(&changed);
            changed.len()
        }
        _ => fuzzer_mutate(data, size, max_size),
    }
});

/// Overwrites the archive that was opened before.
fn open(bytes: &[u8]) -> Option<Archive> {
    thread_local!(static FILE: NamedTempFile = NamedTempFile::new().unwrap());
    FILE.with(|named| {
        let mut file = named.as_file();
        file.rewind().unwrap();
        file.write_all(bytes).unwrap();
        file.set_len(bytes.len() as u64).unwrap();
        Archive::open([named.path()]).ok()
    })
}

fn seeds() -> Vec<Vec<u8>> {
    let written = |sample: samples::Sample| {
        let mut writer = Writer::new(Vec::new()).unwrap();
        writer.features(&["geometryShader", "meshShader"]).unwrap();
        writer.write(&sample.description).unwrap();
        writer.into_inner()
    };
    let archives: Vec<_> = samples::all().into_iter().map(written).collect();
    let unpacked = archives.iter().map(|archive| entries::unpack(archive));
    unpacked.chain(archives[..2].to_vec()).collect()
}
