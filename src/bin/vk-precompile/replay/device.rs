//! Opens the device that an archive needs, while another thread reads the archive.

use std::error::Error;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use crossbeam_channel::{Receiver, bounded, unbounded};
use vk_precompile::archive::{Archive, Recorded};
use vk_precompile::ash::vk::{DescriptorType, ShaderStageFlags};
use vk_precompile::cost::Compiler;
use vk_precompile::description::PipelineLayout;
use vk_precompile::vulkan::{Device, Headless, load_entry};
use vk_precompile::{Description, Need};

use super::wire::News;

/// NVIDIA takes some 300 ms and 140 MiB to set ray tracing up, which is worth a short search to avoid.
const SEARCH_TIME: Duration = Duration::from_millis(100);
/// A larger archive is not searched. It runs for long enough not to notice the set-up.
const SEARCH_MODULES: usize = 1000;

/// A pipeline of the archive, and how soon it is needed.
pub struct Entry {
    /// Among the archive's pipelines.
    pub place: usize,
    pub recorded: Recorded,
    pub need: Need,
}

/// The device that stands in for the archive's application, and the `entries` as they are read. Ray
/// tracing may be left off only if the device `builds_nothing_else`.
pub fn open(
    mut options: Headless,
    archive: &Archive,
    entries: impl Iterator<Item = Entry> + Send + 'static,
    builds_nothing_else: bool,
) -> Result<(Device, Receiver<Entry>), Box<dyn Error>> {
    let (send_started, started) = bounded(1);
    let (send_application, application) = bounded(1);
    let (send_none_has_rays, none_has_rays) = bounded(1);
    let (send_entry, read) = unbounded();
    let is_searching = Arc::new(AtomicBool::new(builds_nothing_else));
    let (is_still_searching, own_archive) = (is_searching.clone(), archive.clone());
    std::thread::Builder::new().spawn(move || {
        send_started.send(()).ok()?;
        send_application.send(own_archive.application()).ok()?;
        let is_small = own_archive
            .counts()
            .is_ok_and(|it| it.modules <= SEARCH_MODULES);
        let mut send_none_has_rays = is_small.then_some(send_none_has_rays);
        for entry in entries {
            let description = entry.recorded.description.as_ref();
            send_none_has_rays
                .take_if(|_| !is_still_searching.load(Relaxed) || description.is_ok_and(has_rays));
            send_entry.send(entry).ok()?;
        }
        send_none_has_rays?.send(()).ok()
    })?;
    // A thread cannot start while glibc loads a library, such as the driver.
    started.recv()?;
    let entry = options.entry.insert(load_entry()?);
    // SAFETY: it has no preconditions. It loads the drivers, which need not wait for the names.
    let _ = unsafe { entry.enumerate_instance_extension_properties(None) };
    options.application = application.recv()?;
    News::Counted(archive.counts()?.pipelines()).send();
    let device = options.create_after(|options, profile| {
        let has_slow_ray_setup = profile.compiler != Compiler::Mesa && !profile.kind.is_metal();
        options.without_ray_tracing =
            has_slow_ray_setup && none_has_rays.recv_timeout(SEARCH_TIME).is_ok();
        is_searching.store(false, Relaxed);
    })?;
    Ok((device, read))
}

fn has_rays(description: &Description) -> bool {
    let mut programs = description.stages().iter().filter_map(|it| it.program());
    description.layout().get().is_some_and(layout_has_rays)
        || programs.any(|program| program.words().is_ok_and(|words| code_has_rays(&words)))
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
    let sets = layout.set_layouts.iter().filter_map(|set| set.get());
    let mut ranges = layout.push_constant_ranges.iter();
    (sets.flat_map(|set| &set.bindings))
        .any(|it| ray_types.contains(&it.descriptor_type) || has_ray_stage(it.stage_flags))
        || ranges.any(|range| has_ray_stage(range.stage_flags))
}

/// A module starts with its capabilities and extensions, and tracing takes an extension such as
/// `SPV_KHR_ray_query`.
fn code_has_rays(words: &[u32]) -> bool {
    let mut end = 5;
    while let Some(&first @ 0x1_0000..) = words.get(end)
        && [spirv::Op::Capability as u32, spirv::Op::Extension as u32].contains(&(first & 0xffff))
    {
        end += (first >> 16) as usize;
    }
    let start: &[u8] = bytemuck::cast_slice(&words[..end.min(words.len())]);
    start.windows(5).any(|text| text == b"_ray_")
}

#[test]
fn rays_show_in_the_code_or_in_the_layout() {
    use vk_precompile::description::{Binding, Program, SetLayout};

    let has = |extension: &[u8; 20], descriptor| {
        let mut words = vec![spirv::MAGIC_NUMBER, 0x10400, 0, 1, 0];
        words.extend([2 << 16 | spirv::Op::Capability as u32, 1]);
        words.push(6 << 16 | spirv::Op::Extension as u32);
        words.extend(bytemuck::pod_collect_to_vec::<_, u32>(extension));
        let set = SetLayout::new([Binding::new(0, descriptor, ShaderStageFlags::ALL)]);
        has_rays(&Description::compute(
            Program::new(words),
            PipelineLayout::new([set]),
        ))
    };
    let (plain, buffer) = (b"SPV_KHR_multiview\0\0\0", DescriptorType::STORAGE_BUFFER);
    assert!(!has(plain, buffer));
    assert!(has(b"SPV_KHR_ray_query\0\0\0", buffer));
    assert!(has(plain, DescriptorType::ACCELERATION_STRUCTURE_KHR));
}
