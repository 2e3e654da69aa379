//! What needs the crate's insides: the round trip through Vulkan's structures, and shared objects.

use std::collections::BTreeMap;

use ash::vk::{self, Handle};

use super::copy::Copying;
use super::create::Lowering;
use super::key::Identity;
use super::member::Member;
use super::usage::Usage;
use super::*;
use crate::vulkan::Device;

/// The test kit's samples, which another test keeps equal to this archive. The kit itself links a
/// second build of this crate, so unit tests cannot use it.
fn samples() -> Vec<Description> {
    let archive =
        crate::archive::Archive::open(["tests/archive/sample.foz", "tests/archive/extended.foz"])
            .unwrap();
    // The archive lacks it, since each device has its own sizes.
    let mut subgroup = Stage::compute(power());
    subgroup.next.push(
        RequiredSubgroupSize {
            required_subgroup_size: 32,
        }
        .into(),
    );
    let archived = archive.pipelines().map(|found| found.description.unwrap());
    archived
        .chain([Description::compute(subgroup, PipelineLayout::default())])
        .collect()
}

fn power() -> Program {
    Program::from_bytes(include_bytes!("../../shaders/power.comp.spv")).unwrap()
}

/// Each is a different pipeline, with an equal layout.
fn compute(exponent: u32) -> Description {
    let (kind, stages) = (
        vk::DescriptorType::STORAGE_BUFFER,
        vk::ShaderStageFlags::COMPUTE,
    );
    let layout = PipelineLayout::new([SetLayout::new([Binding::new(0, kind, stages)])]);
    Description::compute(Stage::compute(power()).constant(0, exponent), layout)
}

#[track_caller]
fn assert_round_trip<T: Member>(value: &T, usage: Usage) {
    let (mut to, registry) = (Lowering::default(), &Registry::new());
    let raw = value.lower(&mut to).ok().unwrap();
    // SAFETY: `value` and `to` keep what `raw` points to.
    let copy = unsafe { T::copy(&raw, &Copying { registry, usage }) }.unwrap();
    assert_eq!(Identity::of(&copy).key, Identity::of(value).key);
}

/// Without a device objects lower to null, so each is taken out and tried by itself.
#[test]
fn every_structure_survives_the_trip_through_vulkan() {
    for description in samples() {
        let any = Usage::default();
        description
            .stages()
            .iter()
            .for_each(|stage| assert_round_trip(stage, any));
        let mut layout = description.layout().get().cloned().unwrap_or_default();
        for set in std::mem::take(&mut layout.set_layouts) {
            let mut set = set.get().cloned().unwrap_or_default();
            for sampler in set
                .bindings
                .iter_mut()
                .flat_map(|binding| binding.immutable_samplers.drain(..))
            {
                let mut sampler = sampler.get().unwrap().clone();
                sampler.next.retain(|extension| {
                    let Extension::SamplerConversion(used) = extension else {
                        return true;
                    };
                    assert_round_trip(used.conversion.get().unwrap(), any);
                    false
                });
                assert_round_trip(&sampler, any);
            }
            assert_round_trip(&set, any);
        }
        assert_round_trip(&layout, any);
        match description.state().clone() {
            State::Compute(state) => assert_round_trip(&state, any),
            State::RayTracing(mut state) => {
                state.library_info = None;
                assert_round_trip(&state, any);
            }
            State::Graphics(mut state) => {
                let mut usage = Usage::of(&state, description.stages());
                // Descriptions keep a blank entry for each attachment whose blending is dynamic.
                usage.blend_attachments = true;
                match std::mem::take(&mut state.render_pass).get() {
                    Some(Pass::One(pass)) => assert_round_trip(pass, any),
                    Some(Pass::Two(pass)) => assert_round_trip(pass, any),
                    None => {}
                }
                state
                    .next
                    .retain(|it| !matches!(it, Extension::Libraries(_)));
                assert_round_trip(&state, usage);
            }
        }
    }
}

/// Version 0.1 named each entry by its key. Both files hold the same pipelines.
#[test]
fn the_keys_of_version_0_1_can_still_be_made() {
    let old = crate::archive::Archive::open(["tests/archive/sample-0.1.foz"]).unwrap();
    for (old, new) in old.pipelines().zip(samples()) {
        let keys = [old.description.unwrap().key_v1(), new.key_v1()];
        assert_eq!(keys, [old.hash; 2]);
    }
}

#[test]
fn the_samples_hold_every_extension() {
    let text = format!("{:?}", samples());
    for (name, _) in Extension::ALL {
        assert!(
            text.contains(&format!("{name}({name} {{")),
            "no sample has {name}"
        );
    }
}

/// The table has a row for each structure that Vulkan's registry lets extend one that is copied.
#[test]
fn every_chained_structure_is_held_or_left_out_on_purpose() {
    let rows = include_str!("../vulkan/registry.tsv").lines();
    let in_vulkan: BTreeMap<i32, &str> = rows
        .filter_map(|row| {
            row.strip_prefix("value\tVkStructureType\t")?
                .split_once('\t')
        })
        .map(|(number, name)| (number.parse().unwrap(), name))
        .collect();
    let held = Extension::ALL.iter().map(|&(_, kind)| kind);
    let refused = left_out::REFUSED.map(|(kind, _)| kind);
    let mut ours = Vec::from_iter(
        held.chain(refused)
            .chain(left_out::NOT_STATE)
            .map(|it| it.as_raw()),
    );
    for (number, name) in &in_vulkan {
        assert!(ours.contains(number), "nothing is said of {name}");
    }
    ours.sort_unstable();
    assert_eq!(ours, Vec::from_iter(in_vulkan.into_keys()));
}

#[test]
fn objects_are_shared_and_go_with_their_last_pipeline() {
    let (device, objects) = (Device::headless().unwrap(), Objects::default());
    let create = |description: &Description, code: Option<Program>| {
        let code = [code.map(|program| program.words().unwrap())];
        // SAFETY: every device supports these, and the table is this device's.
        unsafe {
            description.create(
                device.raw(),
                &objects,
                vk::PipelineCache::null(),
                &code,
                &[],
            )
        }
    };
    let built = std::thread::scope(|scope| {
        let threads = [1, 2, 3, 4].map(|n| scope.spawn(move || create(&compute(n), Some(power()))));
        threads.map(|thread| thread.join().unwrap().unwrap())
    });
    assert!(
        built
            .iter()
            .all(|each| each.layout == built[0].layout && !each.layout.is_null())
    );
    assert_eq!(objects.len(), 2);

    // Each fails after some of its objects were made.
    let sampler = Binding {
        immutable_samplers: vec![Sampler::default().into()],
        ..Binding::default()
    };
    let (good, bad) = (
        SetLayout::new([sampler.clone()]),
        Binding {
            descriptor_count: 2,
            ..sampler.clone()
        },
    );
    for (sets, code) in [
        (vec![good.clone()], None),
        (vec![good, SetLayout::new([sampler, bad])], Some(power())),
    ] {
        let failed = create(
            &Description::compute(power(), PipelineLayout::new(sets)),
            code,
        );
        assert_eq!(failed.unwrap_err(), vk::Result::ERROR_VALIDATION_FAILED_EXT);
        assert_eq!(objects.len(), 2);
    }

    for each in built {
        assert_eq!(objects.len(), 2);
        // SAFETY: it was made above and never used.
        unsafe { each.destroy(device.raw(), &objects) };
    }
    assert_eq!(objects.len(), 0);
}
