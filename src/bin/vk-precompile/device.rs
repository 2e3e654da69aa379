//! Opens the device that an archive needs.

use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;
use spirv::{Capability, Op};
use vk_precompile::archive::Archive;
use vk_precompile::ash::vk::{DescriptorType, ShaderStageFlags};
use vk_precompile::cost::Compiler;
use vk_precompile::description::PipelineLayout;
use vk_precompile::vulkan::{Device, Headless, SetupError};

/// NVIDIA takes some 300 ms and 140 MiB to set ray tracing up, which is worth a short search to
/// avoid. A larger archive runs for long enough not to notice.
const SEARCH_TIME: Duration = Duration::from_millis(100);
const SEARCH_MODULES: usize = 1000;

/// `is_all` says that nothing but the archive will be built on it.
pub fn open(archive: &Archive, is_all: bool) -> Result<Device, SetupError> {
    // The recorded features may be anywhere in the archive, so it is indexed while the driver loads.
    let recorded = || {
        archive
            .application()
            .map(|application| application.features())
    };
    std::thread::scope(|scope| {
        let ahead = std::thread::Builder::new().spawn_scoped(scope, recorded);
        Headless::default().create_after(|options, profile| {
            let found = ahead.ok().and_then(|thread| thread.join().ok());
            options.recorded_features = found.unwrap_or_else(recorded);
            let is_dear = profile.compiler != Compiler::Mesa && !profile.kind.is_metal();
            options.without_ray_tracing =
                is_all && is_dear && surely_traces_no_rays(archive, SEARCH_TIME);
        })
    })
}

fn surely_traces_no_rays(archive: &Archive, limit: Duration) -> bool {
    let (start, mut seen) = (Instant::now(), FxHashSet::default());
    let mut descriptions = archive
        .pipelines()
        .filter_map(|recorded| recorded.description.ok());
    archive
        .counts()
        .is_ok_and(|counts| counts.modules <= SEARCH_MODULES)
        && descriptions.all(|description| {
            let programs = description
                .stages()
                .iter()
                .filter_map(|stage| stage.program());
            let mut unseen = programs.filter(|program| seen.insert(program.key()));
            start.elapsed() < limit
                && !description.layout().get().is_some_and(layout_has_rays)
                && !unseen.any(|program| program.words().is_ok_and(|words| code_has_rays(&words)))
        })
}

fn layout_has_rays(layout: &PipelineLayout) -> bool {
    use ShaderStageFlags as Stage;
    let plain = Stage::ALL_GRAPHICS | Stage::COMPUTE | Stage::TASK_EXT | Stage::MESH_EXT;
    let has_ray_stage = |stages| stages != Stage::ALL && !plain.contains(stages);
    let ray_types = [
        DescriptorType::ACCELERATION_STRUCTURE_KHR,
        DescriptorType::ACCELERATION_STRUCTURE_NV,
        DescriptorType::MUTABLE_EXT,
    ];
    let mut bindings = layout
        .set_layouts
        .iter()
        .filter_map(|set| set.get())
        .flat_map(|set| &set.bindings);
    bindings.any(|binding| {
        ray_types.contains(&binding.descriptor_type) || has_ray_stage(binding.stage_flags)
    }) || layout
        .push_constant_ranges
        .iter()
        .any(|range| has_ray_stage(range.stage_flags))
}

/// A module's capabilities come straight after its header.
fn code_has_rays(words: &[u32]) -> bool {
    let instructions = words.get(5..).unwrap_or_default().chunks_exact(2);
    let mut capabilities =
        instructions.take_while(|words| words[0] == 2 << 16 | Op::Capability as u32);
    capabilities.any(|words| {
        Capability::from_u32(words[1]).is_none_or(|known| format!("{known:?}").starts_with("Ray"))
    })
}

#[cfg(test)]
mod tests {
    use vk_precompile::archive::Writer;
    use vk_precompile::description::{Binding, SetLayout};
    use vk_precompile::{Description, Program};

    use super::*;

    fn is_plain(capability: Capability, descriptor: DescriptorType, limit: Duration) -> bool {
        let declare = 2 << 16 | Op::Capability as u32;
        let words = [
            spirv::MAGIC_NUMBER,
            0x10400,
            0,
            1,
            0,
            declare,
            1,
            declare,
            capability as u32,
        ];
        let layout = PipelineLayout::new([SetLayout::new([Binding::new(
            0,
            descriptor,
            ShaderStageFlags::ALL,
        )])]);
        let file = tempfile::Builder::new().suffix(".foz").tempfile().unwrap();
        let mut writer = Writer::new(file.as_file()).unwrap();
        writer
            .write(&Description::compute(Program::new(words), layout))
            .unwrap();
        surely_traces_no_rays(&Archive::open([file.path()]).unwrap(), limit)
    }

    #[test]
    fn ray_tracing_stays_on_unless_the_whole_archive_is_seen_not_to_need_it() {
        let (buffer, long) = (DescriptorType::STORAGE_BUFFER, Duration::MAX);
        assert!(is_plain(Capability::Int64, buffer, long));
        assert!(!is_plain(Capability::Int64, buffer, Duration::ZERO));
        assert!(!is_plain(Capability::RayQueryKHR, buffer, long));
        assert!(!is_plain(
            Capability::Int64,
            DescriptorType::ACCELERATION_STRUCTURE_KHR,
            long
        ));
    }
}
