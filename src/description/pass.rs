//! Render passes, in both of Vulkan's forms.

use ash::vk;

use super::declare::structures;
use super::{Extension, rules};

/// A render pass in either form.
#[derive(Clone, Debug)]
pub enum Pass {
    /// For `vkCreateRenderPass`.
    One(RenderPass),
    /// For `vkCreateRenderPass2`.
    Two(RenderPass2),
}

structures! {
    /// A render pass for `vkCreateRenderPass`.
    struct RenderPass = vk::RenderPassCreateInfo<'static> where rules::render_pass {
        flags: vk::RenderPassCreateFlags,
        attachments: Vec<vk::AttachmentDescription> [attachment_count, p_attachments],
        subpasses: Vec<Subpass> [subpass_count, p_subpasses],
        dependencies: Vec<vk::SubpassDependency> [dependency_count, p_dependencies],
        next: Vec<Extension>,
    }

    /// A subpass of a [`RenderPass`].
    struct Subpass = vk::SubpassDescription<'static> {
        flags: vk::SubpassDescriptionFlags,
        pipeline_bind_point: vk::PipelineBindPoint,
        input_attachments: Vec<vk::AttachmentReference> [input_attachment_count, p_input_attachments],
        color_attachments: Vec<vk::AttachmentReference> [color_attachment_count, p_color_attachments],
        /// None, or one for each colour attachment.
        resolve_attachments: Vec<vk::AttachmentReference>
            [p_resolve_attachments; |raw| raw.color_attachment_count],
        depth_stencil_attachment: Option<vk::AttachmentReference> [p_depth_stencil_attachment],
        preserve_attachments: Vec<u32> [preserve_attachment_count, p_preserve_attachments],
    }

    /// A render pass for `vkCreateRenderPass2`.
    struct RenderPass2 = vk::RenderPassCreateInfo2<'static> where rules::render_pass2 {
        flags: vk::RenderPassCreateFlags,
        attachments: Vec<Attachment2> [attachment_count, p_attachments],
        subpasses: Vec<Subpass2> [subpass_count, p_subpasses],
        dependencies: Vec<Dependency2> [dependency_count, p_dependencies],
        correlated_view_masks: Vec<u32> [correlated_view_mask_count, p_correlated_view_masks],
        next: Vec<Extension>,
    }

    /// An attachment of a [`RenderPass2`].
    struct Attachment2 = vk::AttachmentDescription2<'static> {
        flags: vk::AttachmentDescriptionFlags,
        format: vk::Format,
        samples: vk::SampleCountFlags = vk::SampleCountFlags::TYPE_1,
        load_op: vk::AttachmentLoadOp,
        store_op: vk::AttachmentStoreOp,
        stencil_load_op: vk::AttachmentLoadOp,
        stencil_store_op: vk::AttachmentStoreOp,
        initial_layout: vk::ImageLayout,
        final_layout: vk::ImageLayout,
        next: Vec<Extension>,
    }

    /// A [`Subpass2`]'s use of an attachment.
    struct Reference2 = vk::AttachmentReference2<'static> {
        attachment: u32,
        layout: vk::ImageLayout,
        aspect_mask: vk::ImageAspectFlags,
        next: Vec<Extension>,
    }

    /// A subpass of a [`RenderPass2`].
    struct Subpass2 = vk::SubpassDescription2<'static> {
        flags: vk::SubpassDescriptionFlags,
        pipeline_bind_point: vk::PipelineBindPoint,
        view_mask: u32,
        input_attachments: Vec<Reference2> [input_attachment_count, p_input_attachments],
        color_attachments: Vec<Reference2> [color_attachment_count, p_color_attachments],
        /// None, or one for each colour attachment.
        resolve_attachments: Vec<Reference2>
            [p_resolve_attachments; |raw| raw.color_attachment_count],
        depth_stencil_attachment: Option<Reference2> [p_depth_stencil_attachment],
        preserve_attachments: Vec<u32> [preserve_attachment_count, p_preserve_attachments],
        next: Vec<Extension>,
    }

    /// A dependency of a [`RenderPass2`].
    struct Dependency2 = vk::SubpassDependency2<'static> {
        src_subpass: u32,
        dst_subpass: u32,
        src_stage_mask: vk::PipelineStageFlags,
        dst_stage_mask: vk::PipelineStageFlags,
        src_access_mask: vk::AccessFlags,
        dst_access_mask: vk::AccessFlags,
        dependency_flags: vk::DependencyFlags,
        view_offset: i32,
        next: Vec<Extension>,
    }
}
