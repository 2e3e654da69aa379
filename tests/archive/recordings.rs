//! Real games' recordings, as they are and merged, on a driver that has pipeline libraries.

use std::collections::BTreeSet;
use std::path::PathBuf;

use vk_precompile::archive::{Archive, merge};
use vk_precompile::vulkan::Headless;
use vk_precompile::{Config, Precompiler};

use crate::raw::{Folder, open};
use crate::support::{Driver, Validated, corpus};

/// How many pipelines and libraries each has. Fossilize builds all of them.
const LINKING: [(&str, usize); 2] = [("nexuiz-libraries", 103), ("glmark2-libraries", 104)];
/// The layer's complaint about Zink's own set layouts, which Fossilize's replay draws too.
const RECORDED_FAULT: &str = "is linking libraries with pre-raster and fragment shader state";

fn path(game: &str) -> PathBuf {
    corpus(&format!("games/{game}.foz"))
}

fn keys(archive: &Archive) -> BTreeSet<u64> {
    archive
        .pipelines()
        .map(|found| found.description.unwrap().key())
        .collect()
}

#[test]
#[ignore = "needs VK_PRECOMPILE_CORPUS"]
fn merging_keeps_every_library_and_link_and_adds_none() {
    let folder = Folder::new();
    let (out, inputs) = (folder.path("out.foz"), LINKING.map(|(game, _)| path(game)));
    let both = Archive::open(&inputs).unwrap();
    let merged = merge(&out, &inputs).unwrap();
    assert_eq!(keys(&open(&out)), keys(&both));
    assert!(merged.pipelines <= both.counts().unwrap().pipelines());
    assert_eq!(
        open(&out).counts().unwrap().modules,
        both.counts().unwrap().modules
    );
}

#[test]
#[ignore = "needs VK_PRECOMPILE_CORPUS and VK_PRECOMPILE_MESH_ICD"]
fn games_that_link_libraries_build_under_validation() {
    Driver::Mesh.run(|| {
        for (game, count) in LINKING {
            let archive = open(&path(game));
            let device = Validated::new(Headless {
                recorded_features: archive.application().map(|it| it.features()),
                ..Headless::default()
            });
            let precompiler = Precompiler::new(device.share(), Config::default()).unwrap();
            let submit = |found: vk_precompile::archive::Recorded| {
                precompiler.submit(found.description.unwrap())
            };
            let pipelines = Vec::from_iter(archive.pipelines().map(submit));
            assert_eq!(pipelines.len(), count);
            for pipeline in pipelines {
                pipeline.get().unwrap();
            }
            let errors = device.take_errors();
            assert!(
                errors.iter().all(|it| it.contains(RECORDED_FAULT)),
                "{errors:?}"
            );
            assert_eq!(errors.is_empty(), game != "nexuiz-libraries");
        }
    });
}
