//! The control: a trivial pipeline whose compile shows whether compiling works at all.

use std::hash::{BuildHasher, RandomState};

use ash::vk;

use crate::description::{
    Binding, Description, Graphics, Pass, PipelineLayout, Program, RenderPass, SetLayout, Stage,
    Subpass,
};

const COMPUTE: &[u8] = include_bytes!("../../shaders/control.comp.spv");
const VERTEX: &[u8] = include_bytes!("../../shaders/triangle.vert.spv");
const FRAGMENT: &[u8] = include_bytes!("../../shaders/control.frag.spv");
/// The constant in those programs that is replaced, so that no cache has seen them.
const MARKER: u32 = 0xc011_7201;

/// A new pipeline that any device can build, of the same kind as the one in question.
pub(super) fn pipeline(is_compute: bool) -> Description {
    if is_compute {
        let (kind, stage) = (
            vk::DescriptorType::STORAGE_BUFFER,
            vk::ShaderStageFlags::COMPUTE,
        );
        let layout = PipelineLayout::new([SetLayout::new([Binding::new(0, kind, stage)])]);
        return Description::compute(unseen(COMPUTE), layout);
    }
    let layout = vk::ImageLayout::COLOR_ATTACHMENT_OPTIMAL;
    let attachment = vk::AttachmentDescription::default()
        .format(vk::Format::R32_UINT)
        .samples(vk::SampleCountFlags::TYPE_1)
        .load_op(vk::AttachmentLoadOp::DONT_CARE)
        .final_layout(layout);
    let pass = RenderPass {
        attachments: vec![attachment],
        subpasses: vec![Subpass {
            color_attachments: vec![vk::AttachmentReference::default().layout(layout)],
            ..Subpass::default()
        }],
        ..RenderPass::default()
    };
    Description::graphics(
        [
            Stage::vertex(unseen(VERTEX)),
            Stage::fragment(unseen(FRAGMENT)),
        ],
        PipelineLayout::default(),
        Graphics::in_pass(Pass::One(pass), 0, 1),
    )
}

fn unseen(spirv: &[u8]) -> Program {
    let random = RandomState::new().hash_one(()) as u32;
    let words = spirv
        .as_chunks()
        .0
        .iter()
        .map(|&word| u32::from_le_bytes(word));
    Program::new(Vec::from_iter(
        words.map(|word| if word == MARKER { random } else { word }),
    ))
}

#[cfg(test)]
mod tests {
    use parking_lot::Mutex;
    use std::sync::Arc;

    use super::*;
    use crate::vulkan::Headless;
    use crate::{Config, Precompiler};

    #[test]
    fn both_controls_are_valid_vulkan() {
        let errors = Arc::new(Mutex::new(Vec::new()));
        let sink = errors.clone();
        let options = Headless {
            layers: vec![c"VK_LAYER_KHRONOS_validation".into()],
            on_error: Some(Arc::new(move |text| sink.lock().push(text.to_owned()))),
            ..Headless::default()
        };
        let precompiler = Precompiler::new(options.create().unwrap(), Config::default()).unwrap();
        for is_compute in [true, false] {
            precompiler.submit(pipeline(is_compute)).get().unwrap();
        }
        assert_eq!(*errors.lock(), [""; 0]);
    }

    #[test]
    fn no_two_controls_have_the_same_last_program() {
        for is_compute in [true, false] {
            let last = |()| pipeline(is_compute).programs().last().unwrap().key();
            let [first, second] = [(); 2].map(last);
            assert_ne!(first, second);
        }
    }
}
