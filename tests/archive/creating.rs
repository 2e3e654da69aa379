//! Each feature, read back from a list and built by a real driver under the validation layer.

use ash::vk;
use vk_precompile::description::*;
use vk_precompile::{Config, Device, FailureKind, Precompiler};

use crate::raw::{Folder, open};
use crate::samples;
use crate::support::{self, Driver};

/// Builds every sample that the device has the feature for, and gives their names.
fn build_samples(device: &Device) -> Vec<&'static str> {
    let (folder, samples) = (Folder::new(), samples::all());
    samples::write_archive(&folder.path("samples.foz"));
    let precompiler = Precompiler::new(device.clone(), Config::default()).unwrap();
    let mut built = Vec::new();
    for (sample, read) in samples
        .iter()
        .zip(open(&folder.path("samples.foz")).pipelines())
    {
        let outcome = precompiler.submit(read.description.unwrap()).get();
        if sample.needs.is_none_or(|feature| device.has(feature)) {
            assert!(outcome.is_ok(), "{}: {outcome:?}", sample.name);
            built.push(sample.name);
        } else {
            assert_eq!(
                outcome.map_err(|failure| failure.kind()),
                Err(FailureKind::Unsupported),
                "{}",
                sample.name
            );
        }
    }
    if device.has("subgroupSizeControl") {
        let mut sizes = vk::PhysicalDeviceSubgroupSizeControlProperties::default();
        let mut properties = vk::PhysicalDeviceProperties2::default().push_next(&mut sizes);
        // SAFETY: the physical device is the instance's.
        unsafe {
            device
                .instance()
                .get_physical_device_properties2(device.physical(), &mut properties)
        };
        precompiler
            .submit(samples::subgroup(sizes.max_subgroup_size))
            .get()
            .unwrap();
        built.push("subgroup size");
    }
    built
}

#[track_caller]
fn assert_builds(names: &[&str]) {
    let built = build_samples(&support::device());
    assert!(
        names.iter().all(|name| built.contains(name)),
        "only {built:?}"
    );
}

#[test]
fn the_samples_build() {
    assert_builds(&["render pass 2", "subgroup size", "dynamic vertex input"]);
}

#[test]
#[ignore = "needs VK_PRECOMPILE_RADV_ICD"]
fn the_samples_build_on_radv() {
    Driver::Radv.run(|| assert_builds(&["bindless", "conservative", "discard rectangles"]));
}

#[test]
#[ignore = "needs VK_PRECOMPILE_MESH_ICD"]
fn the_samples_build_on_vulkan_1_4() {
    Driver::Mesh
        .run(|| assert_builds(&["mesh", "flags 2", "extended dynamic state 3", "local read"]));
}

#[test]
fn a_hosts_objects_are_used_and_left_to_it() {
    let device = support::device();
    let raw = device.raw();
    let words = samples::power().words().unwrap();
    let bindings = [vk::DescriptorSetLayoutBinding::default()
        .descriptor_type(vk::DescriptorType::STORAGE_BUFFER)
        .descriptor_count(1)
        .stage_flags(vk::ShaderStageFlags::COMPUTE)];
    // SAFETY: the objects are destroyed once, after the precompiler.
    unsafe {
        let module = raw
            .create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&words), None)
            .unwrap();
        let set = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
        let sets = [raw.create_descriptor_set_layout(&set, None).unwrap()];
        let layout = raw
            .create_pipeline_layout(
                &vk::PipelineLayoutCreateInfo::default().set_layouts(&sets),
                None,
            )
            .unwrap();
        {
            let precompiler = Precompiler::new(device.share(), Config::default()).unwrap();
            let bare = precompiler.submit(Description::compute(
                Stage::compute(Module::host(module)),
                Object::<PipelineLayout>::host(layout),
            ));
            bare.get().unwrap();
            assert_eq!(bare.layout(), Some(layout));
            let mixed = PipelineLayout::new([Object::<SetLayout>::host(sets[0])]);
            precompiler
                .submit(Description::compute(samples::power(), mixed))
                .get()
                .unwrap();
        }
        raw.destroy_pipeline_layout(layout, None);
        raw.destroy_descriptor_set_layout(sets[0], None);
        raw.destroy_shader_module(module, None);
    }
}
