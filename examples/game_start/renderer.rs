//! The least Vulkan that can draw one pixel or run one workgroup, and read the result back.
//! None of it is particular to precompiling.

use ash::prelude::VkResult;
use ash::vk;
use vk_precompile::Device;
use vk_precompile::description::{
    Binding, Object, Pass, PipelineLayout, RenderPass, SetLayout, Subpass,
};

use vk_precompile::generate::WORKGROUP_SIZE;

/// The storage buffer's contents: one number for each invocation.
pub type Numbers = [u32; WORKGROUP_SIZE as usize];

const FORMAT: vk::Format = vk::Format::R8G8B8A8_UNORM;
const STORAGE: vk::DescriptorType = vk::DescriptorType::STORAGE_BUFFER;
const COLOR: vk::AttachmentReference = vk::AttachmentReference {
    attachment: 0,
    layout: vk::ImageLayout::COLOR_ATTACHMENT_OPTIMAL,
};
const AREA: vk::Rect2D = vk::Rect2D {
    offset: vk::Offset2D { x: 0, y: 0 },
    extent: vk::Extent2D {
        width: 1,
        height: 1,
    },
};

/// Null until created, so that a half-made renderer can be dropped.
#[derive(Default)]
struct Handles {
    set_layout: vk::DescriptorSetLayout,
    layout: vk::PipelineLayout,
    render_pass: vk::RenderPass,
    memories: Vec<vk::DeviceMemory>,
    buffer: vk::Buffer,
    image: vk::Image,
    view: vk::ImageView,
    framebuffer: vk::Framebuffer,
    descriptor_pool: vk::DescriptorPool,
    set: vk::DescriptorSet,
    command_pool: vk::CommandPool,
    commands: vk::CommandBuffer,
    queue: vk::Queue,
}

pub struct Renderer {
    device: Device,
    handles: Handles,
    mapped: *mut Numbers,
}

impl Renderer {
    pub fn new(device: &Device) -> VkResult<Self> {
        let family = device
            .queue_family()
            .ok_or(vk::Result::ERROR_INITIALIZATION_FAILED)?;
        let mut renderer = Self {
            device: device.clone(),
            handles: Handles::default(),
            mapped: std::ptr::null_mut(),
        };
        renderer.create_buffer()?;
        renderer.create_descriptors()?;
        renderer.create_target()?;
        let (raw, handles) = (device.raw(), &mut renderer.handles);
        // SAFETY: the device has a queue of this family.
        unsafe {
            handles.queue = raw.get_device_queue(family, 0);
            let pool = vk::CommandPoolCreateInfo::default().queue_family_index(family);
            handles.command_pool = raw.create_command_pool(&pool, None)?;
            let commands =
                vk::CommandBufferAllocateInfo::default().command_pool(handles.command_pool);
            handles.commands = raw.allocate_command_buffers(&commands.command_buffer_count(1))?[0];
        }
        Ok(renderer)
    }

    fn allocate(
        &mut self,
        needs: vk::MemoryRequirements,
        flags: vk::MemoryPropertyFlags,
    ) -> VkResult<vk::DeviceMemory> {
        let device = &self.device;
        // SAFETY: the physical device belongs to the instance.
        let offered = unsafe {
            device
                .instance()
                .get_physical_device_memory_properties(device.physical())
        };
        let mut types = (0..).zip(offered.memory_types_as_slice());
        let (index, _) = types
            .find(|(index, kind)| {
                needs.memory_type_bits >> index & 1 != 0u32 && kind.property_flags.contains(flags)
            })
            .ok_or(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY)?;
        let info = vk::MemoryAllocateInfo::default()
            .allocation_size(needs.size)
            .memory_type_index(index);
        // SAFETY: the device offers this type.
        let memory = unsafe { device.raw().allocate_memory(&info, None)? };
        self.handles.memories.push(memory);
        Ok(memory)
    }

    fn create_buffer(&mut self) -> VkResult<()> {
        let raw = self.device.raw().clone();
        let usage = vk::BufferUsageFlags::STORAGE_BUFFER | vk::BufferUsageFlags::TRANSFER_DST;
        let info = vk::BufferCreateInfo::default()
            .size(size_of::<Numbers>() as u64)
            .usage(usage);
        let coherent =
            vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
        // SAFETY: the memory is made to the buffer's requirements, and is host-visible.
        unsafe {
            self.handles.buffer = raw.create_buffer(&info, None)?;
            let memory = self.allocate(
                raw.get_buffer_memory_requirements(self.handles.buffer),
                coherent,
            )?;
            raw.bind_buffer_memory(self.handles.buffer, memory, 0)?;
            self.mapped = raw
                .map_memory(memory, 0, vk::WHOLE_SIZE, Default::default())?
                .cast();
        }
        Ok(())
    }

    fn create_descriptors(&mut self) -> VkResult<()> {
        let (raw, handles) = (self.device.raw(), &mut self.handles);
        let bindings = [vk::DescriptorSetLayoutBinding::default()
            .descriptor_type(STORAGE)
            .descriptor_count(1)
            .stage_flags(vk::ShaderStageFlags::COMPUTE)];
        let set_layout = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
        let sizes = [vk::DescriptorPoolSize {
            ty: STORAGE,
            descriptor_count: 1,
        }];
        let pool = vk::DescriptorPoolCreateInfo::default()
            .max_sets(1)
            .pool_sizes(&sizes);
        let buffer = [vk::DescriptorBufferInfo::default()
            .buffer(handles.buffer)
            .range(vk::WHOLE_SIZE)];
        // SAFETY: each info is complete, and names only live handles.
        unsafe {
            handles.set_layout = raw.create_descriptor_set_layout(&set_layout, None)?;
            let sets = [handles.set_layout];
            handles.layout = raw.create_pipeline_layout(
                &vk::PipelineLayoutCreateInfo::default().set_layouts(&sets),
                None,
            )?;
            handles.descriptor_pool = raw.create_descriptor_pool(&pool, None)?;
            let set =
                vk::DescriptorSetAllocateInfo::default().descriptor_pool(handles.descriptor_pool);
            handles.set = raw.allocate_descriptor_sets(&set.set_layouts(&sets))?[0];
            let write = vk::WriteDescriptorSet::default()
                .dst_set(handles.set)
                .descriptor_type(STORAGE);
            raw.update_descriptor_sets(&[write.buffer_info(&buffer)], &[]);
        }
        Ok(())
    }

    fn create_target(&mut self) -> VkResult<()> {
        let raw = self.device.raw().clone();
        let image = vk::ImageCreateInfo::default()
            .image_type(vk::ImageType::TYPE_2D)
            .format(FORMAT)
            .extent(AREA.extent.into())
            .mip_levels(1)
            .array_layers(1)
            .samples(vk::SampleCountFlags::TYPE_1)
            .usage(vk::ImageUsageFlags::COLOR_ATTACHMENT | vk::ImageUsageFlags::TRANSFER_SRC);
        let range = vk::ImageSubresourceRange::default().aspect_mask(vk::ImageAspectFlags::COLOR);
        let view = vk::ImageViewCreateInfo::default()
            .view_type(vk::ImageViewType::TYPE_2D)
            .format(FORMAT)
            .subresource_range(range.level_count(1).layer_count(1));
        let (attachments, dependencies) = ([attachment()], [before_copy()]);
        let subpasses = [vk::SubpassDescription::default().color_attachments(&[COLOR])];
        let pass = vk::RenderPassCreateInfo::default()
            .attachments(&attachments)
            .subpasses(&subpasses)
            .dependencies(&dependencies);
        let framebuffer = vk::FramebufferCreateInfo::default()
            .width(1)
            .height(1)
            .layers(1);
        // SAFETY: each info is complete, and the memory is made to the image's requirements.
        unsafe {
            self.handles.image = raw.create_image(&image, None)?;
            let memory = self.allocate(
                raw.get_image_memory_requirements(self.handles.image),
                Default::default(),
            )?;
            let handles = &mut self.handles;
            raw.bind_image_memory(handles.image, memory, 0)?;
            handles.view = raw.create_image_view(&view.image(handles.image), None)?;
            handles.render_pass = raw.create_render_pass(&pass, None)?;
            let views = [handles.view];
            handles.framebuffer = raw.create_framebuffer(
                &framebuffer
                    .render_pass(handles.render_pass)
                    .attachments(&views),
                None,
            )?;
        }
        Ok(())
    }

    /// Draws three vertices as this instance, and returns the pixel.
    ///
    /// # Safety
    /// `pipeline` is alive, uses no descriptors, and was made for [`render_pass`].
    pub unsafe fn draw(&mut self, pipeline: vk::Pipeline, instance: u32) -> VkResult<u32> {
        let begin = vk::RenderPassBeginInfo::default()
            .render_pass(self.handles.render_pass)
            .framebuffer(self.handles.framebuffer)
            .render_area(AREA);
        let layers = vk::ImageSubresourceLayers::default().aspect_mask(vk::ImageAspectFlags::COLOR);
        let copy = vk::BufferImageCopy::default()
            .image_subresource(layers.layer_count(1))
            .image_extent(AREA.extent.into());
        let cleared = [vk::ClearValue::default()];
        // SAFETY: the caller's promise. The pass leaves the image ready to be copied.
        let numbers = self.run(|raw, commands, handles| unsafe {
            raw.cmd_begin_render_pass(
                commands,
                &begin.clear_values(&cleared),
                vk::SubpassContents::INLINE,
            );
            raw.cmd_bind_pipeline(commands, vk::PipelineBindPoint::GRAPHICS, pipeline);
            raw.cmd_set_viewport(
                commands,
                0,
                &[vk::Viewport::default().width(1.0).height(1.0)],
            );
            raw.cmd_set_scissor(commands, 0, &[AREA]);
            raw.cmd_draw(commands, 3, 1, 0, instance);
            raw.cmd_end_render_pass(commands);
            raw.cmd_copy_image_to_buffer(
                commands,
                handles.image,
                vk::ImageLayout::TRANSFER_SRC_OPTIMAL,
                handles.buffer,
                &[copy],
            );
        })?;
        Ok(numbers[0])
    }

    /// Runs one workgroup over `input`, and returns what the buffer then holds.
    ///
    /// # Safety
    /// `pipeline` is alive, and has the [`compute_layout`].
    pub unsafe fn dispatch(&mut self, pipeline: vk::Pipeline, input: Numbers) -> VkResult<Numbers> {
        const COMPUTE: vk::PipelineBindPoint = vk::PipelineBindPoint::COMPUTE;
        // SAFETY: the buffer is mapped, and the queue is idle.
        unsafe { self.mapped.write(input) };
        // SAFETY: the caller's promise.
        self.run(|raw, commands, handles| unsafe {
            raw.cmd_bind_pipeline(commands, COMPUTE, pipeline);
            raw.cmd_bind_descriptor_sets(commands, COMPUTE, handles.layout, 0, &[handles.set], &[]);
            raw.cmd_dispatch(commands, 1, 1, 1);
        })
    }

    fn run(
        &mut self,
        record: impl FnOnce(&ash::Device, vk::CommandBuffer, &Handles),
    ) -> VkResult<Numbers> {
        let (raw, handles) = (self.device.raw(), &self.handles);
        let to_host = vk::MemoryBarrier::default()
            .src_access_mask(vk::AccessFlags::MEMORY_WRITE)
            .dst_access_mask(vk::AccessFlags::HOST_READ);
        let (all, host) = (
            vk::PipelineStageFlags::ALL_COMMANDS,
            vk::PipelineStageFlags::HOST,
        );
        let commands = handles.commands;
        // SAFETY: the queue is ours alone, and idle between calls.
        unsafe {
            raw.reset_command_pool(handles.command_pool, Default::default())?;
            raw.begin_command_buffer(commands, &Default::default())?;
            record(raw, commands, handles);
            raw.cmd_pipeline_barrier(
                commands,
                all,
                host,
                Default::default(),
                &[to_host],
                &[],
                &[],
            );
            raw.end_command_buffer(commands)?;
            raw.queue_submit(
                handles.queue,
                &[vk::SubmitInfo::default().command_buffers(&[commands])],
                vk::Fence::null(),
            )?;
            raw.queue_wait_idle(handles.queue)?;
            Ok(self.mapped.read())
        }
    }
}

impl Drop for Renderer {
    fn drop(&mut self) {
        let (raw, handles) = (self.device.raw(), &self.handles);
        // SAFETY: the queue is idle, and destroying a null handle does nothing.
        unsafe {
            raw.destroy_command_pool(handles.command_pool, None);
            raw.destroy_descriptor_pool(handles.descriptor_pool, None);
            raw.destroy_framebuffer(handles.framebuffer, None);
            raw.destroy_render_pass(handles.render_pass, None);
            raw.destroy_pipeline_layout(handles.layout, None);
            raw.destroy_descriptor_set_layout(handles.set_layout, None);
            raw.destroy_image_view(handles.view, None);
            raw.destroy_image(handles.image, None);
            raw.destroy_buffer(handles.buffer, None);
            for &memory in &handles.memories {
                raw.free_memory(memory, None);
            }
        }
    }
}

/// The pipeline layout of all that is dispatched.
pub fn compute_layout() -> Object<PipelineLayout> {
    let buffer = Binding::new(0, STORAGE, vk::ShaderStageFlags::COMPUTE);
    PipelineLayout::new([SetLayout::new([buffer])]).into()
}

/// The render pass of all that is drawn.
pub fn render_pass() -> Object<Pass> {
    RenderPass {
        attachments: vec![attachment()],
        subpasses: vec![Subpass {
            color_attachments: vec![COLOR],
            ..Subpass::default()
        }],
        dependencies: vec![before_copy()],
        ..RenderPass::default()
    }
    .into()
}

fn attachment() -> vk::AttachmentDescription {
    vk::AttachmentDescription::default()
        .format(FORMAT)
        .samples(vk::SampleCountFlags::TYPE_1)
        .load_op(vk::AttachmentLoadOp::CLEAR)
        .final_layout(vk::ImageLayout::TRANSFER_SRC_OPTIMAL)
}

fn before_copy() -> vk::SubpassDependency {
    vk::SubpassDependency::default()
        .dst_subpass(vk::SUBPASS_EXTERNAL)
        .src_stage_mask(vk::PipelineStageFlags::COLOR_ATTACHMENT_OUTPUT)
        .src_access_mask(vk::AccessFlags::COLOR_ATTACHMENT_WRITE)
        .dst_stage_mask(vk::PipelineStageFlags::TRANSFER)
        .dst_access_mask(vk::AccessFlags::TRANSFER_READ)
}
