//! The images, the buffer and the queue that the renderer draws with.

use ash::vk;

pub const FORMAT: vk::Format = vk::Format::R8G8B8A8_UNORM;
pub const SIDE: u32 = 32;
pub const EXTENT: vk::Extent2D = vk::Extent2D {
    width: SIDE,
    height: SIDE,
};

/// The contents of the one buffer.
#[repr(C)]
pub struct Memory {
    pub pixels: [u32; (SIDE * SIDE) as usize],
    pub corners: [[f32; 2]; 4],
    pub packed_corners: [[u8; 2]; 4],
    texels: [u32; 4],
}

#[derive(Clone, Copy)]
pub struct Gpu<'a> {
    pub raw: &'a ash::Device,
    pub memory_types: &'a [vk::MemoryType],
    pub family: u32,
}

pub struct Target {
    raw: ash::Device,
    queue: vk::Queue,
    pool: vk::CommandPool,
    commands: vk::CommandBuffer,
    memories: [vk::DeviceMemory; 3],
    mapped: *mut Memory,
    pub buffer: vk::Buffer,
    pub screen: (vk::Image, vk::ImageView),
    pub texture: (vk::Image, vk::ImageView),
}

impl Target {
    pub fn new(
        Gpu {
            raw,
            memory_types,
            family,
        }: Gpu,
    ) -> Self {
        let color = vk::ImageSubresourceRange::default()
            .aspect_mask(vk::ImageAspectFlags::COLOR)
            .level_count(1)
            .layer_count(1);
        // SAFETY: each info is complete, and each memory is made to its user's requirements.
        unsafe {
            let allocate = |needs: vk::MemoryRequirements, flags| {
                let mut types = (0..)
                    .zip(memory_types)
                    .filter(|(index, _)| needs.memory_type_bits >> index & 1u32 == 1);
                let (index, _) = types
                    .find(|(_, kind)| kind.property_flags.contains(flags))
                    .unwrap();
                let info = vk::MemoryAllocateInfo::default().allocation_size(needs.size);
                raw.allocate_memory(&info.memory_type_index(index), None)
                    .unwrap()
            };
            let image = |side, usage| {
                let info = vk::ImageCreateInfo::default()
                    .image_type(vk::ImageType::TYPE_2D)
                    .format(FORMAT)
                    .extent(square(side))
                    .usage(usage)
                    .samples(vk::SampleCountFlags::TYPE_1)
                    .array_layers(1)
                    .mip_levels(1);
                let image = raw.create_image(&info, None).unwrap();
                let memory = allocate(raw.get_image_memory_requirements(image), Default::default());
                raw.bind_image_memory(image, memory, 0).unwrap();
                let view = vk::ImageViewCreateInfo::default().view_type(vk::ImageViewType::TYPE_2D);
                let view = view.image(image).format(FORMAT).subresource_range(color);
                ((image, raw.create_image_view(&view, None).unwrap()), memory)
            };
            use vk::{BufferUsageFlags as Buffer, ImageUsageFlags as Image};
            let (screen, screen_memory) =
                image(SIDE, Image::COLOR_ATTACHMENT | Image::TRANSFER_SRC);
            let (texture, texture_memory) = image(2, Image::SAMPLED | Image::TRANSFER_DST);
            let usage = Buffer::VERTEX_BUFFER | Buffer::TRANSFER_SRC | Buffer::TRANSFER_DST;
            let buffer = vk::BufferCreateInfo::default().size(size_of::<Memory>() as u64);
            let buffer = raw.create_buffer(&buffer.usage(usage), None).unwrap();
            let memory = allocate(
                raw.get_buffer_memory_requirements(buffer),
                vk::MemoryPropertyFlags::HOST_COHERENT,
            );
            raw.bind_buffer_memory(buffer, memory, 0).unwrap();
            let mapped = raw
                .map_memory(memory, 0, vk::WHOLE_SIZE, Default::default())
                .unwrap()
                .cast::<Memory>();
            mapped.write(Memory {
                pixels: [0; _],
                corners: [[0.0, 0.0], [1.0, 0.0], [0.0, 1.0], [1.0, 1.0]],
                packed_corners: [[0, 0], [200, 0], [0, 200], [255, 255]],
                texels: [0xff20_80ff, 0x30ff_4060, 0xa060_ff90, 0xffff_ffff],
            });
            let pool = vk::CommandPoolCreateInfo::default().queue_family_index(family);
            let pool = raw.create_command_pool(&pool, None).unwrap();
            let commands = vk::CommandBufferAllocateInfo::default().command_buffer_count(1);
            let target = Self {
                raw: raw.clone(),
                queue: raw.get_device_queue(family, 0),
                commands: raw
                    .allocate_command_buffers(&commands.command_pool(pool))
                    .unwrap()[0],
                memories: [screen_memory, texture_memory, memory],
                pool,
                mapped,
                buffer,
                screen,
                texture,
            };

            let commands = target.begin();
            let general = vk::ImageMemoryBarrier::default()
                .new_layout(vk::ImageLayout::GENERAL)
                .subresource_range(color);
            target.barrier(&[screen, texture].map(|(image, _)| general.image(image)));
            let texels = whole(2).buffer_offset(std::mem::offset_of!(Memory, texels) as u64);
            raw.cmd_copy_buffer_to_image(
                commands,
                buffer,
                texture.0,
                vk::ImageLayout::GENERAL,
                &[texels],
            );
            target.finish();
            target
        }
    }

    pub fn begin(&self) -> vk::CommandBuffer {
        // SAFETY: the queue is idle.
        unsafe {
            self.raw
                .reset_command_pool(self.pool, Default::default())
                .unwrap();
            self.raw
                .begin_command_buffer(self.commands, &Default::default())
                .unwrap();
        }
        self.commands
    }

    /// Everything before, then everything after.
    pub unsafe fn barrier(&self, images: &[vk::ImageMemoryBarrier]) {
        let all = vk::PipelineStageFlags::ALL_COMMANDS;
        let memory = vk::MemoryBarrier::default()
            .src_access_mask(vk::AccessFlags::MEMORY_WRITE)
            .dst_access_mask(vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE);
        // SAFETY: the caller is recording, outside a render pass.
        unsafe {
            self.raw.cmd_pipeline_barrier(
                self.commands,
                all,
                all | vk::PipelineStageFlags::HOST,
                Default::default(),
                &[memory],
                &[],
                images,
            );
        }
    }

    /// Runs what was recorded since `begin`, and returns the screen.
    pub unsafe fn finish(&self) -> Vec<u32> {
        let (raw, commands) = (&self.raw, [self.commands]);
        // SAFETY: the caller is recording, outside a render pass.
        unsafe {
            self.barrier(&[]);
            raw.cmd_copy_image_to_buffer(
                self.commands,
                self.screen.0,
                vk::ImageLayout::GENERAL,
                self.buffer,
                &[whole(SIDE)],
            );
            self.barrier(&[]);
            raw.end_command_buffer(self.commands).unwrap();
            let submit = vk::SubmitInfo::default().command_buffers(&commands);
            raw.queue_submit(self.queue, &[submit], vk::Fence::null())
                .unwrap();
            raw.queue_wait_idle(self.queue).unwrap();
            (*self.mapped).pixels.into()
        }
    }
}

impl Drop for Target {
    fn drop(&mut self) {
        // SAFETY: the queue is idle.
        unsafe {
            self.raw.destroy_command_pool(self.pool, None);
            self.raw.destroy_buffer(self.buffer, None);
            for (image, view) in [self.screen, self.texture] {
                self.raw.destroy_image_view(view, None);
                self.raw.destroy_image(image, None);
            }
            for memory in self.memories {
                self.raw.free_memory(memory, None);
            }
        }
    }
}

fn square(side: u32) -> vk::Extent3D {
    vk::Extent3D {
        width: side,
        height: side,
        depth: 1,
    }
}

fn whole(side: u32) -> vk::BufferImageCopy {
    let color = vk::ImageSubresourceLayers::default().aspect_mask(vk::ImageAspectFlags::COLOR);
    vk::BufferImageCopy::default()
        .image_subresource(color.layer_count(1))
        .image_extent(square(side))
}
