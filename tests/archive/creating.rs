//! Each feature, read back from a list and built by a real driver under the validation layer.

use std::time::Duration;

use ash::vk;
use vk_precompile::description::*;
use vk_precompile::sim::{MockDriver, Model, Persona};
use vk_precompile::{Config, Device, FailureKind, Precompiler};

use crate::raw::{Folder, open};
use crate::support::{self, Driver};
use crate::{extended, samples};

/// Builds every sample that the device has the feature for, and gives their names.
fn build_samples(device: &Device) -> Vec<&'static str> {
    let mut samples = samples::all();
    samples.extend(extended::all());
    let descriptions = Vec::from_iter(samples.iter().map(|it| it.description.clone()));
    let folder = Folder::new();
    let archive = open(&folder.list("samples.foz", &descriptions));
    let precompiler = Precompiler::new(device.clone(), Config::default()).unwrap();
    let mut built = Vec::new();
    for sample in &samples {
        let read = archive.pipeline(sample.description.key()).unwrap();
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
    assert_builds(&[
        "render pass 2",
        "subgroup size",
        "dynamic vertex input",
        "unused constant",
    ]);
}

#[test]
#[ignore = "needs VK_PRECOMPILE_RADV_ICD"]
fn the_samples_build_on_radv() {
    Driver::Radv.run(|| {
        assert_builds(&[
            "bindless",
            "conservative",
            "discard rectangles",
            "conversion",
        ])
    });
}

#[test]
#[ignore = "needs VK_PRECOMPILE_MESH_ICD"]
fn the_samples_build_on_vulkan_1_4() {
    Driver::Mesh.run(|| {
        assert_builds(&[
            "mesh",
            "flags 2",
            "extended dynamic state 3",
            "local read",
            "fast link",
            "optimized link",
            "null set",
            "linked rays",
            "conversion",
            "heap",
        ])
    });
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

#[test]
#[ignore = "needs VK_PRECOMPILE_MESH_ICD"]
fn a_hosts_libraries_are_linked_and_left_to_it() {
    Driver::Mesh.run(|| {
        let device = support::device();
        let precompiler = Precompiler::new(device.share(), Config::default()).unwrap();
        let built = extended::libraries().map(|library| precompiler.submit(library));
        // SAFETY: the libraries' handles are dropped after the link's.
        let bare = built
            .iter()
            .map(|it| unsafe { Library::host(it.get().unwrap()) });
        let link = Description::link(bare, PipelineLayout::default(), Default::default());
        assert!(!link.is_recordable());
        precompiler.submit(link).get().unwrap();
    });
}

#[test]
fn a_link_and_its_libraries_leave_nothing_behind() {
    let mock = MockDriver::new(Model::new(Persona::Plain));
    let precompiler = Precompiler::new(mock.device(), Config::default()).unwrap();
    let link = extended::link(extended::libraries(), Default::default());
    precompiler.submit(link).get().unwrap();
    precompiler.shutdown(Duration::from_secs(60)).unwrap();
    assert_eq!(mock.misuses_and_leaks(), [""; 0]);
}
