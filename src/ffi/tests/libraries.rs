//! The ways in which a link names its libraries.

use vk::GraphicsPipelineLibraryFlagsEXT as Parts;

use super::requests::with_precompiler;
use super::*;
use crate::ffi::library::vkp_pipeline_library;

const LIBRARY: vk::PipelineCreateFlags = vk::PipelineCreateFlags::LIBRARY_KHR;

#[test]
fn a_link_names_a_library_that_was_submitted_or_described() {
    with_precompiler(|vkp| {
        let submit = |info: &vk::GraphicsPipelineCreateInfo| {
            let mut pipeline = null_mut();
            assert_eq!(
                c!(vkp_submit_graphics(
                    vkp,
                    Some(info),
                    null(),
                    UNLISTED,
                    &mut pipeline
                )),
                VkpOk
            );
            pipeline
        };
        let get = |pipeline: *mut VkpPipeline| {
            let mut raw = vk::Pipeline::null();
            assert_eq!(
                c!(vkp_pipeline_get(pipeline.as_ref(), &mut raw)),
                VkpOk,
                "{}",
                last_error()
            );
            raw
        };
        let with_link = |library, then: &mut dyn FnMut(&vk::GraphicsPipelineCreateInfo)| {
            let libraries = [library];
            let mut linked = vk::PipelineLibraryCreateInfoKHR::default().libraries(&libraries);
            then(
                &vk::GraphicsPipelineCreateInfo::default()
                    .flags(LIBRARY)
                    .push_next(&mut linked),
            );
        };
        let is_known = |library| {
            let mut is_known = false;
            with_link(library, &mut |info| {
                is_known = c!(vkp.unwrap().registry.graphics(info))
                    .unwrap()
                    .is_recordable();
            });
            is_known
        };

        let (input, assembly) = (Default::default(), Default::default());
        let mut parts = vk::GraphicsPipelineLibraryCreateInfoEXT::default()
            .flags(Parts::VERTEX_INPUT_INTERFACE);
        let info = vk::GraphicsPipelineCreateInfo::default()
            .flags(LIBRARY)
            .vertex_input_state(&input)
            .input_assembly_state(&assembly)
            .push_next(&mut parts);
        let library = submit(&info);
        let own = vk::Pipeline::from_raw(7);
        assert_eq!(
            c!(vkp_describe_graphics_library(vkp, own, Some(&info))),
            VkpOk
        );
        let names = [
            vkp_pipeline_library(c!(library.as_ref())),
            get(library),
            own,
        ];
        assert_eq!(names.map(is_known), [true; 3]);

        let mut links = Vec::new();
        for name in names {
            with_link(name, &mut |info| links.push(submit(info)));
        }
        c!(vkp_pipeline_release(library));
        assert_eq!(names.map(is_known), [false, false, true]);
        assert!(links.iter().all(|&link| get(link) == get(links[0])));
        links
            .into_iter()
            .for_each(|link| c!(vkp_pipeline_release(link)));
    });
}

#[test]
fn what_is_no_library_cannot_be_named_as_one() {
    assert!(vkp_pipeline_library(None).is_null());
    with_precompiler(|vkp| {
        let (layout, module) = (
            vk::PipelineLayout::from_raw(1),
            vk::ShaderModule::from_raw(1),
        );
        let stage =
            vk::PipelineShaderStageCreateInfo::default().stage(vk::ShaderStageFlags::RAYGEN_KHR);
        let stages = [stage.module(module).name(c"main")];
        let info = vk::RayTracingPipelineCreateInfoKHR::default().layout(layout);
        let result = c!(vkp_prewarm_ray_tracing(vkp, Some(&info), null(), UNLISTED));
        assert_fails(result, VkpErrorInvalid, "neither stages nor libraries");
        let (handle, info) = (vk::Pipeline::from_raw(1), info.stages(&stages));
        let result = c!(vkp_describe_ray_tracing_library(vkp, handle, Some(&info)));
        assert_fails(result, VkpErrorInvalid, "lacks the library flag");
    });
}
