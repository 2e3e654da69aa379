//! What a render pass needs.

use ash::vk;

use super::crashes::SAMPLES;
use super::{Checked, Checker, Unreadable, within};
use crate::description::Pass;

/// The checks that both forms of render pass share.
macro_rules! either_form {
    ($checker:ident, $pass:ident) => {
        $checker.flags("VkRenderPassCreateFlagBits", $pass.flags.as_raw())?;
        $checker.chain(&$pass.next)?;
        for attachment in &$pass.attachments {
            $checker.value("VkFormat", attachment.format.as_raw())?;
            $checker.samples(attachment.samples, $checker.any_attachments_samples())?;
            $checker.value("VkAttachmentLoadOp", attachment.load_op.as_raw())?;
            $checker.value("VkAttachmentLoadOp", attachment.stencil_load_op.as_raw())?;
            $checker.value("VkAttachmentStoreOp", attachment.store_op.as_raw())?;
            $checker.value("VkAttachmentStoreOp", attachment.stencil_store_op.as_raw())?;
            $checker.value("VkImageLayout", attachment.initial_layout.as_raw())?;
            $checker.value("VkImageLayout", attachment.final_layout.as_raw())?;
        }
        for subpass in &$pass.subpasses {
            $checker.flags("VkSubpassDescriptionFlagBits", subpass.flags.as_raw())?;
            $checker.color_count(subpass.color_attachments.len())?;
            // The format of an attachment that is used, once its layout is checked.
            let format =
                |index: u32, layout: vk::ImageLayout| match $pass.attachments.get(index as usize) {
                    Some(used) => $checker
                        .value("VkImageLayout", layout.as_raw())
                        .map(|()| used.format),
                    None => Ok(vk::Format::UNDEFINED),
                };
            for input in &subpass.input_attachments {
                format(input.attachment, input.layout)?;
            }
            for color in subpass
                .color_attachments
                .iter()
                .chain(&subpass.resolve_attachments)
            {
                $checker.color_format(format(color.attachment, color.layout)?)?;
            }
            if let Some(depth) = &subpass.depth_stencil_attachment {
                $checker.depth_format(format(depth.attachment, depth.layout)?)?;
            }
        }
        for dependency in &$pass.dependencies {
            let stages = dependency.src_stage_mask | dependency.dst_stage_mask;
            let access = dependency.src_access_mask | dependency.dst_access_mask;
            $checker.flags("VkPipelineStageFlagBits", stages.as_raw())?;
            $checker.flags("VkAccessFlagBits", access.as_raw())?;
            $checker.flags("VkDependencyFlagBits", dependency.dependency_flags.as_raw())?;
        }
    };
}

impl Checker<'_> {
    pub(super) fn pass(&self, pass: &Pass) -> Checked {
        match pass {
            Pass::One(pass) => {
                either_form!(self, pass);
            }
            Pass::Two(pass) => {
                self.second_form_of_pass()?;
                either_form!(self, pass);
                for subpass in &pass.subpasses {
                    self.view_mask(subpass.view_mask)?;
                    self.chain(&subpass.next)?;
                    (subpass.input_attachments.iter())
                        .chain(&subpass.color_attachments)
                        .chain(&subpass.resolve_attachments)
                        .chain(&subpass.depth_stencil_attachment)
                        .try_for_each(|used| self.chain(&used.next))?;
                }
                pass.attachments
                    .iter()
                    .try_for_each(|attachment| self.chain(&attachment.next))?;
                pass.dependencies
                    .iter()
                    .try_for_each(|dependency| self.chain(&dependency.next))?;
            }
        }
        Ok(())
    }

    pub(super) fn second_form_of_pass(&self) -> Checked {
        if self.device.creates_render_pass2() {
            return Ok(());
        }
        let reason = "the render pass needs Vulkan 1.2 or VK_KHR_create_renderpass2";
        Err(Unreadable::Unsupported(reason.into()))
    }

    pub(super) fn color_count(&self, count: usize) -> Checked {
        within(
            "colour attachments",
            count,
            "maxColorAttachments",
            self.limits.max_color_attachments,
        )
    }

    pub(super) fn view_mask(&self, mask: u32) -> Checked {
        self.need_if(mask != 0, "drawing several views", "multiview")?;
        let most = self
            .support
            .multiview
            .map_or(0, |limits| limits.max_multiview_view_count);
        within(
            "views",
            u32::BITS - mask.leading_zeros(),
            "maxMultiviewViewCount",
            most,
        )
    }

    pub(super) fn any_attachments_samples(&self) -> vk::SampleCountFlags {
        self.limits.framebuffer_color_sample_counts
            | self.limits.framebuffer_depth_sample_counts
            | self.limits.framebuffer_stencil_sample_counts
    }

    pub(super) fn samples(
        &self,
        samples: vk::SampleCountFlags,
        offered: vk::SampleCountFlags,
    ) -> Checked {
        let count = samples.as_raw();
        self.value("VkSampleCountFlagBits", count as i32)?;
        // Mesa builds as many as it has room for, and a replay builds what the driver can.
        let is_borne = self.strict && !self.device.profile().kind.is_metal() && count <= SAMPLES;
        if is_borne || offered.contains(samples) {
            return Ok(());
        }
        Err(Unreadable::Unsupported(format!(
            "it has {count} samples to a pixel, and the device offers {offered:?}"
        )))
    }
}
