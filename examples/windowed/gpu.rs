//! The device, the swapchain and one frame at a time. Only [`Setup`] is particular to precompiling.

use ash::prelude::VkResult;
use ash::{khr, vk};
use vk_precompile::Device;
use vk_precompile::vulkan::{Setup, load_entry};
use winit::raw_window_handle::{HasDisplayHandle, HasWindowHandle};
use winit::window::Window;

use crate::Result;
use crate::canvas::{self, Canvas, Shape};

const MOST_SHAPES: usize = 8192;
const STORAGE: vk::DescriptorType = vk::DescriptorType::STORAGE_BUFFER;
const COLOR_OUTPUT: vk::PipelineStageFlags = vk::PipelineStageFlags::COLOR_ATTACHMENT_OUTPUT;

/// Null until created.
#[derive(Default)]
struct Handles {
    surface: vk::SurfaceKHR,
    format: vk::SurfaceFormatKHR,
    render_pass: vk::RenderPass,
    set_layout: vk::DescriptorSetLayout,
    layout: vk::PipelineLayout,
    descriptor_pool: vk::DescriptorPool,
    set: vk::DescriptorSet,
    buffer: vk::Buffer,
    memory: vk::DeviceMemory,
    command_pool: vk::CommandPool,
    commands: vk::CommandBuffer,
    queue: vk::Queue,
    acquired: vk::Semaphore,
    swapchain: vk::SwapchainKHR,
    extent: vk::Extent2D,
    /// For each image. The semaphore says that it is drawn.
    targets: Vec<(vk::ImageView, vk::Framebuffer, vk::Semaphore)>,
}

pub struct Gpu {
    pub device: Device,
    surfaces: khr::surface::Instance,
    swapchains: khr::swapchain::Device,
    own: Handles,
    /// The window's size when the swapchain was made, unless that is out of date.
    made_for: Option<vk::Extent2D>,
}

impl Gpu {
    /// # Safety
    /// The window outlives the result.
    pub unsafe fn new(window: &Window) -> Result<Self> {
        let (display, window) = (
            window.display_handle()?.as_raw(),
            window.window_handle()?.as_raw(),
        );
        let entry = load_entry()?;
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_1);
        let info = vk::InstanceCreateInfo::default()
            .application_info(&application)
            .enabled_extension_names(ash_window::enumerate_required_extensions(display)?);
        // SAFETY: each info is complete and names only live handles.
        unsafe {
            let setup = Setup::create_instance(&entry, &info)?;
            let instance = setup.instance();
            let surface = ash_window::create_surface(&entry, instance, display, window, None)?;
            let surfaces = khr::surface::Instance::new(&entry, instance);
            let presenting = |physical| {
                let families = instance.get_physical_device_queue_family_properties(physical);
                let (family, _) = (0..).zip(families).find(|&(family, offered)| {
                    offered
                        .queue_flags
                        .contains(vk::QueueFlags::GRAPHICS | vk::QueueFlags::COMPUTE)
                        && surfaces.get_physical_device_surface_support(physical, family, surface)
                            == Ok(true)
                })?;
                Some((physical, family))
            };
            let found = instance
                .enumerate_physical_devices()?
                .into_iter()
                .find_map(presenting);
            let (physical, family) = found.ok_or("no Vulkan device can draw in the window")?;
            let queues = [vk::DeviceQueueCreateInfo::default()
                .queue_family_index(family)
                .queue_priorities(&[1.0])];
            let extensions = [khr::swapchain::NAME.as_ptr()];
            let info = vk::DeviceCreateInfo::default()
                .queue_create_infos(&queues)
                .enabled_extension_names(&extensions);
            let device = setup.create_device(physical, &info)?;

            let formats = surfaces.get_physical_device_surface_formats(physical, surface)?;
            let plain = formats
                .iter()
                .find(|offered| offered.format == vk::Format::B8G8R8A8_UNORM);
            let mut gpu = Self {
                swapchains: khr::swapchain::Device::new(instance, device.raw()),
                own: Handles {
                    surface,
                    format: *plain.unwrap_or(&formats[0]),
                    ..Handles::default()
                },
                device,
                surfaces,
                made_for: None,
            };
            gpu.create_pass(family)?;
            gpu.create_shape_buffer()?;
            Ok(gpu)
        }
    }

    /// What every pipeline is made for.
    pub fn layout_and_pass(&self) -> (vk::PipelineLayout, vk::RenderPass) {
        (self.own.layout, self.own.render_pass)
    }

    fn create_pass(&mut self, family: u32) -> VkResult<()> {
        let (raw, own) = (self.device.raw(), &mut self.own);
        let attachments = [vk::AttachmentDescription::default()
            .format(own.format.format)
            .samples(vk::SampleCountFlags::TYPE_1)
            .load_op(vk::AttachmentLoadOp::CLEAR)
            .stencil_load_op(vk::AttachmentLoadOp::DONT_CARE)
            .final_layout(vk::ImageLayout::PRESENT_SRC_KHR)];
        let color = [
            vk::AttachmentReference::default().layout(vk::ImageLayout::COLOR_ATTACHMENT_OPTIMAL)
        ];
        let subpasses = [vk::SubpassDescription::default().color_attachments(&color)];
        let after_acquire = [vk::SubpassDependency::default()
            .src_subpass(vk::SUBPASS_EXTERNAL)
            .src_stage_mask(COLOR_OUTPUT)
            .dst_stage_mask(COLOR_OUTPUT)
            .dst_access_mask(vk::AccessFlags::COLOR_ATTACHMENT_WRITE)];
        let pass = vk::RenderPassCreateInfo::default()
            .attachments(&attachments)
            .subpasses(&subpasses)
            .dependencies(&after_acquire);
        let pool = vk::CommandPoolCreateInfo::default().queue_family_index(family);
        // SAFETY: each info is complete, and the device has a queue of this family.
        unsafe {
            own.render_pass = raw.create_render_pass(&pass, None)?;
            own.queue = raw.get_device_queue(family, 0);
            own.acquired = raw.create_semaphore(&Default::default(), None)?;
            own.command_pool = raw.create_command_pool(&pool, None)?;
            let commands = vk::CommandBufferAllocateInfo::default().command_pool(own.command_pool);
            own.commands = raw.allocate_command_buffers(&commands.command_buffer_count(1))?[0];
        }
        Ok(())
    }

    fn create_shape_buffer(&mut self) -> Result<()> {
        let (device, raw, own) = (&self.device, self.device.raw(), &mut self.own);
        let buffer = vk::BufferCreateInfo::default()
            .size(size_of::<[Shape; MOST_SHAPES]>() as u64)
            .usage(vk::BufferUsageFlags::STORAGE_BUFFER);
        let bindings = [vk::DescriptorSetLayoutBinding::default()
            .descriptor_type(STORAGE)
            .descriptor_count(1)
            .stage_flags(vk::ShaderStageFlags::VERTEX | vk::ShaderStageFlags::COMPUTE)];
        let set_layout = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
        let sizes = [vk::DescriptorPoolSize::default()
            .ty(STORAGE)
            .descriptor_count(1)];
        let pool = vk::DescriptorPoolCreateInfo::default()
            .max_sets(1)
            .pool_sizes(&sizes);
        let coherent =
            vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
        // SAFETY: each info is complete, and the memory is made to the buffer's requirements.
        unsafe {
            own.buffer = raw.create_buffer(&buffer, None)?;
            let needs = raw.get_buffer_memory_requirements(own.buffer);
            let offered = device
                .instance()
                .get_physical_device_memory_properties(device.physical());
            let fits = |&index: &u32| {
                needs.memory_type_bits >> index & 1 == 1
                    && offered.memory_types[index as usize]
                        .property_flags
                        .contains(coherent)
            };
            let index = (0..offered.memory_type_count)
                .find(fits)
                .ok_or("no coherent memory")?;
            let memory = vk::MemoryAllocateInfo::default().allocation_size(needs.size);
            own.memory = raw.allocate_memory(&memory.memory_type_index(index), None)?;
            raw.bind_buffer_memory(own.buffer, own.memory, 0)?;

            own.set_layout = raw.create_descriptor_set_layout(&set_layout, None)?;
            let sets = [own.set_layout];
            let layout = vk::PipelineLayoutCreateInfo::default().set_layouts(&sets);
            own.layout = raw.create_pipeline_layout(&layout, None)?;
            own.descriptor_pool = raw.create_descriptor_pool(&pool, None)?;
            let set = vk::DescriptorSetAllocateInfo::default().descriptor_pool(own.descriptor_pool);
            own.set = raw.allocate_descriptor_sets(&set.set_layouts(&sets))?[0];
            let whole = [vk::DescriptorBufferInfo::default()
                .buffer(own.buffer)
                .range(vk::WHOLE_SIZE)];
            let write = vk::WriteDescriptorSet::default()
                .dst_set(own.set)
                .descriptor_type(STORAGE);
            raw.update_descriptor_sets(&[write.buffer_info(&whole)], &[]);
        }
        Ok(())
    }

    fn create_swapchain(&mut self, size: vk::Extent2D) -> VkResult<()> {
        self.destroy_swapchain();
        let (raw, own) = (self.device.raw(), &mut self.own);
        // SAFETY: each info is complete, and within what the surface allows.
        unsafe {
            let allowed = self
                .surfaces
                .get_physical_device_surface_capabilities(self.device.physical(), own.surface)?;
            let (least, most) = (allowed.min_image_extent, allowed.max_image_extent);
            own.extent.width = size.width.max(least.width).min(most.width);
            own.extent.height = size.height.max(least.height).min(most.height);
            if own.extent.width == 0 || own.extent.height == 0 {
                return Err(vk::Result::ERROR_OUT_OF_DATE_KHR);
            }
            let info = vk::SwapchainCreateInfoKHR::default()
                .surface(own.surface)
                .min_image_count(allowed.min_image_count)
                .image_format(own.format.format)
                .image_color_space(own.format.color_space)
                .image_extent(own.extent)
                .image_array_layers(1)
                .image_usage(vk::ImageUsageFlags::COLOR_ATTACHMENT)
                .pre_transform(allowed.current_transform)
                .composite_alpha(vk::CompositeAlphaFlagsKHR::OPAQUE)
                .present_mode(vk::PresentModeKHR::FIFO);
            own.swapchain = self.swapchains.create_swapchain(&info, None)?;
            let color =
                vk::ImageSubresourceRange::default().aspect_mask(vk::ImageAspectFlags::COLOR);
            for image in self.swapchains.get_swapchain_images(own.swapchain)? {
                let view = vk::ImageViewCreateInfo::default()
                    .image(image)
                    .view_type(vk::ImageViewType::TYPE_2D)
                    .format(own.format.format)
                    .subresource_range(color.level_count(1).layer_count(1));
                let views = [raw.create_image_view(&view, None)?];
                let framebuffer = vk::FramebufferCreateInfo::default()
                    .render_pass(own.render_pass)
                    .attachments(&views)
                    .width(own.extent.width)
                    .height(own.extent.height)
                    .layers(1);
                let framebuffer = raw.create_framebuffer(&framebuffer, None)?;
                let drawn = raw.create_semaphore(&Default::default(), None)?;
                own.targets.push((views[0], framebuffer, drawn));
            }
        }
        println!("swapchain: {}x{}", own.extent.width, own.extent.height);
        self.made_for = Some(size);
        Ok(())
    }

    fn destroy_swapchain(&mut self) {
        let (raw, own) = (self.device.raw(), &mut self.own);
        // SAFETY: the queue is idle between frames.
        unsafe {
            for (view, framebuffer, drawn) in own.targets.drain(..) {
                raw.destroy_semaphore(drawn, None);
                raw.destroy_framebuffer(framebuffer, None);
                raw.destroy_image_view(view, None);
            }
            self.swapchains
                .destroy_swapchain(std::mem::take(&mut own.swapchain), None);
        }
    }

    /// Draws and presents a frame, and waits for the queue. So a frame's time includes whatever
    /// the driver left to compile at the first draw. Returns whether the frame was presented.
    pub fn present(&mut self, canvas: &Canvas, size: vk::Extent2D) -> VkResult<bool> {
        let result = self.try_present(canvas, size);
        // SAFETY: the queue is this thread's alone.
        unsafe { self.device.raw().queue_wait_idle(self.own.queue)? };
        if result != Ok(false) {
            self.made_for = None;
        }
        match result {
            Err(vk::Result::ERROR_OUT_OF_DATE_KHR) => Ok(false),
            result => result.map(|_suboptimal| true),
        }
    }

    fn try_present(&mut self, canvas: &Canvas, size: vk::Extent2D) -> VkResult<bool> {
        if self.made_for != Some(size) {
            self.create_swapchain(size)?;
        }
        assert!(canvas.shapes.len() <= MOST_SHAPES);
        let (raw, own) = (self.device.raw(), &self.own);
        // SAFETY: the queue is idle, and the shapes fit in the buffer.
        unsafe {
            let mapped = raw.map_memory(own.memory, 0, vk::WHOLE_SIZE, Default::default())?;
            mapped
                .cast::<Shape>()
                .copy_from(canvas.shapes.as_ptr(), canvas.shapes.len());
            raw.unmap_memory(own.memory);

            let (image, _) = self.swapchains.acquire_next_image(
                own.swapchain,
                u64::MAX,
                own.acquired,
                vk::Fence::null(),
            )?;
            let (_, framebuffer, drawn) = own.targets[image as usize];
            self.record(canvas, framebuffer)?;
            let (acquired, commands, drawn) = ([own.acquired], [own.commands], [drawn]);
            let submit = vk::SubmitInfo::default()
                .wait_semaphores(&acquired)
                .wait_dst_stage_mask(&[COLOR_OUTPUT])
                .command_buffers(&commands)
                .signal_semaphores(&drawn);
            raw.queue_submit(own.queue, &[submit], vk::Fence::null())?;
            let (swapchains, images) = ([own.swapchain], [image]);
            let present = vk::PresentInfoKHR::default()
                .wait_semaphores(&drawn)
                .swapchains(&swapchains)
                .image_indices(&images);
            self.swapchains.queue_present(own.queue, &present)
        }
    }

    fn record(&self, canvas: &Canvas, framebuffer: vk::Framebuffer) -> VkResult<()> {
        let (raw, own, commands) = (self.device.raw(), &self.own, self.own.commands);
        let night = [vk::ClearValue {
            color: vk::ClearColorValue {
                float32: [0.035, 0.045, 0.085, 1.0],
            },
        }];
        let begin = vk::RenderPassBeginInfo::default()
            .render_pass(own.render_pass)
            .framebuffer(framebuffer)
            .render_area(own.extent.into())
            .clear_values(&night);
        let (width, height) = (own.extent.width as f32, own.extent.height as f32);
        let scale = (width / canvas::SIZE[0]).min(height / canvas::SIZE[1]);
        let [fit_width, fit_height] = canvas::SIZE.map(|side| side * scale);
        let viewport = vk::Viewport::default()
            .x((width - fit_width) / 2.0)
            .y((height - fit_height) / 2.0)
            .width(fit_width)
            .height(fit_height);
        let written = vk::MemoryBarrier::default()
            .src_access_mask(vk::AccessFlags::SHADER_WRITE)
            .dst_access_mask(vk::AccessFlags::SHADER_READ);
        // SAFETY: the queue is idle, and the canvas holds live pipelines of our layout and pass.
        unsafe {
            let bind = |point, pipeline| {
                raw.cmd_bind_pipeline(commands, point, pipeline);
                raw.cmd_bind_descriptor_sets(commands, point, own.layout, 0, &[own.set], &[]);
            };
            raw.reset_command_pool(own.command_pool, Default::default())?;
            raw.begin_command_buffer(commands, &Default::default())?;
            if let Some((pipeline, workgroups)) = canvas.dispatch {
                bind(vk::PipelineBindPoint::COMPUTE, pipeline);
                raw.cmd_dispatch(commands, workgroups, 1, 1);
                let (from, to) = (
                    vk::PipelineStageFlags::COMPUTE_SHADER,
                    vk::PipelineStageFlags::VERTEX_SHADER,
                );
                raw.cmd_pipeline_barrier(
                    commands,
                    from,
                    to,
                    Default::default(),
                    &[written],
                    &[],
                    &[],
                );
            }
            raw.cmd_begin_render_pass(commands, &begin, vk::SubpassContents::INLINE);
            raw.cmd_set_viewport(commands, 0, &[viewport]);
            raw.cmd_set_scissor(commands, 0, &[own.extent.into()]);
            for (index, &(pipeline, first)) in canvas.draws.iter().enumerate() {
                let end = canvas
                    .draws
                    .get(index + 1)
                    .map_or(canvas.shapes.len(), |next| next.1);
                bind(vk::PipelineBindPoint::GRAPHICS, pipeline);
                raw.cmd_draw(commands, 6 * (end - first) as u32, 1, 6 * first as u32, 0);
            }
            raw.cmd_end_render_pass(commands);
            raw.end_command_buffer(commands)
        }
    }

    /// This is no `Drop`, because a compile that is still running must keep its device.
    ///
    /// # Safety
    /// Every pipeline is destroyed, and none is being compiled.
    pub unsafe fn destroy(mut self) {
        self.destroy_swapchain();
        let (raw, own) = (self.device.raw(), &self.own);
        // SAFETY: the caller's promise, and the queue is idle.
        unsafe {
            raw.destroy_semaphore(own.acquired, None);
            raw.destroy_command_pool(own.command_pool, None);
            raw.destroy_descriptor_pool(own.descriptor_pool, None);
            raw.destroy_pipeline_layout(own.layout, None);
            raw.destroy_descriptor_set_layout(own.set_layout, None);
            raw.destroy_buffer(own.buffer, None);
            raw.free_memory(own.memory, None);
            raw.destroy_render_pass(own.render_pass, None);
            raw.destroy_device(None);
            self.surfaces.destroy_surface(own.surface, None);
            self.device.instance().destroy_instance(None);
        }
    }
}
