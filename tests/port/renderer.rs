//! A sprite renderer in the manner of an emulator's. It learns of a pipeline at its first draw,
//! makes every object lazily, evicts the least recently used pipeline, and never leaves a draw out.

use std::collections::HashMap;
use std::mem::offset_of;

use ash::vk;

use crate::factory::Factory;
use crate::state::Key;
use crate::target::{EXTENT, FORMAT, Gpu, Memory, SIDE, Target};

#[derive(Clone, Copy)]
pub struct Sprite {
    pub key: Key,
    /// The rectangle, then the tint.
    pub constants: [f32; 8],
}

/// A way to sample the texture.
#[derive(Clone, Copy)]
struct Bindings {
    sampler: vk::Sampler,
    set_layout: vk::DescriptorSetLayout,
    layout: vk::PipelineLayout,
    pool: vk::DescriptorPool,
    set: vk::DescriptorSet,
}

pub struct Renderer<F: Factory> {
    factory: F,
    target: Target,
    shaders: HashMap<usize, vk::ShaderModule>,
    /// By whether they filter.
    bindings: HashMap<bool, Bindings>,
    /// By whether they clear.
    passes: HashMap<bool, (vk::RenderPass, vk::Framebuffer)>,
    /// Each with the number of the draw that last used it.
    pipelines: HashMap<Key, (F::Pipeline, u64)>,
    capacity: usize,
    /// Evicted, but the frame being recorded may use them.
    retired: Vec<F::Pipeline>,
    draws: u64,
    pub immutable_samplers: bool,
    pub pipelines_made: u64,
}

impl<F: Factory> Renderer<F> {
    pub fn new(gpu: Gpu, factory: F, capacity: usize) -> Self {
        Self {
            factory,
            target: Target::new(gpu),
            shaders: HashMap::new(),
            bindings: HashMap::new(),
            passes: HashMap::new(),
            pipelines: HashMap::new(),
            capacity,
            retired: Vec::new(),
            draws: 0,
            immutable_samplers: false,
            pipelines_made: 0,
        }
    }

    /// Puts a shader in a slot. The old one goes first, so the driver may reuse its handle.
    pub fn upload_shader(&mut self, slot: usize, code: &[u32]) {
        let stale = self
            .pipelines
            .extract_if(|key, _| key.vertex == slot || key.fragment == slot);
        self.retired
            .extend(stale.map(|(_, (pipeline, _))| pipeline));
        // SAFETY: pipelines do not need their modules, and the code is valid.
        unsafe {
            if let Some(old) = self.shaders.remove(&slot) {
                self.factory.destroy_shader_module(old);
            }
            let info = vk::ShaderModuleCreateInfo::default().code(code);
            self.shaders.insert(slot, self.factory.shader_module(&info));
        }
    }

    /// Draws each layer in a render pass of its own, and returns the pixels.
    pub fn frame(&mut self, layers: &[Vec<Sprite>]) -> Vec<u32> {
        let (raw, commands) = (self.factory.device().clone(), self.target.begin());
        let graphics = vk::PipelineBindPoint::GRAPHICS;
        let viewport = vk::Viewport::default()
            .width(SIDE as f32)
            .height(SIDE as f32);
        // SAFETY: all that is recorded lives until the queue is idle again.
        unsafe {
            raw.cmd_set_viewport(commands, 0, &[viewport]);
            raw.cmd_set_scissor(commands, 0, &[EXTENT.into()]);
            for (index, layer) in layers.iter().enumerate() {
                let (pass, framebuffer) = self.pass(index == 0);
                let dusk = [vk::ClearValue {
                    color: vk::ClearColorValue {
                        float32: [0.3, 0.2, 0.4, 1.0],
                    },
                }];
                let begin = vk::RenderPassBeginInfo::default().render_area(EXTENT.into());
                let begin = begin
                    .render_pass(pass)
                    .framebuffer(framebuffer)
                    .clear_values(&dusk);
                self.target.barrier(&[]);
                raw.cmd_begin_render_pass(commands, &begin, vk::SubpassContents::INLINE);
                for Sprite { key, constants } in layer {
                    let Bindings { layout, set, .. } = self.bindings(key.smooth);
                    let corners = match key.packed_vertices {
                        true => offset_of!(Memory, packed_corners),
                        false => offset_of!(Memory, corners),
                    };
                    raw.cmd_bind_pipeline(commands, graphics, self.pipeline(*key, layout, pass));
                    raw.cmd_bind_descriptor_sets(commands, graphics, layout, 0, &[set], &[]);
                    raw.cmd_bind_vertex_buffers(
                        commands,
                        0,
                        &[self.target.buffer],
                        &[corners as u64],
                    );
                    raw.cmd_push_constants(
                        commands,
                        layout,
                        vk::ShaderStageFlags::VERTEX,
                        0,
                        bytemuck::bytes_of(constants),
                    );
                    raw.cmd_draw(commands, 4, 1, 0, 0);
                }
                raw.cmd_end_render_pass(commands);
            }
            let pixels = self.target.finish();
            for pipeline in self.retired.drain(..) {
                self.factory.destroy_pipeline(pipeline);
            }
            pixels
        }
    }

    fn pipeline(
        &mut self,
        key: Key,
        layout: vk::PipelineLayout,
        pass: vk::RenderPass,
    ) -> vk::Pipeline {
        self.draws += 1;
        if !self.pipelines.contains_key(&key) && self.pipelines.len() == self.capacity {
            let (&oldest, _) = self
                .pipelines
                .iter()
                .min_by_key(|(_, (_, used))| used)
                .unwrap();
            self.retired.push(self.pipelines.remove(&oldest).unwrap().0);
        }
        let (pipeline, used) = self.pipelines.entry(key).or_insert_with(|| {
            self.pipelines_made += 1;
            let modules = [key.vertex, key.fragment].map(|slot| self.shaders[&slot]);
            // SAFETY: the info is complete.
            let create =
                |info: &vk::GraphicsPipelineCreateInfo| unsafe { self.factory.pipeline(info) };
            (key.with_create_info(modules, layout, pass, create), 0)
        });
        *used = self.draws;
        self.factory.handle(pipeline)
    }

    fn bindings(&mut self, smooth: bool) -> Bindings {
        let (factory, raw) = (&self.factory, self.factory.device());
        let kind = vk::DescriptorType::COMBINED_IMAGE_SAMPLER;
        // SAFETY: each info is complete.
        *self.bindings.entry(smooth).or_insert_with(|| unsafe {
            let filter = if smooth {
                vk::Filter::LINEAR
            } else {
                vk::Filter::NEAREST
            };
            let samplers = [factory.sampler(&vk::SamplerCreateInfo::default().mag_filter(filter))];
            let mut binding = [vk::DescriptorSetLayoutBinding::default()
                .descriptor_type(kind)
                .stage_flags(vk::ShaderStageFlags::FRAGMENT)
                .descriptor_count(1)];
            if self.immutable_samplers {
                binding[0] = binding[0].immutable_samplers(&samplers);
            }
            let sets = [factory
                .set_layout(&vk::DescriptorSetLayoutCreateInfo::default().bindings(&binding))];
            let range = [vk::PushConstantRange::default()
                .stage_flags(vk::ShaderStageFlags::VERTEX)
                .size(32)];
            let layout = vk::PipelineLayoutCreateInfo::default().set_layouts(&sets);
            let layout = factory.layout(&layout.push_constant_ranges(&range));
            let size = [vk::DescriptorPoolSize::default()
                .ty(kind)
                .descriptor_count(1)];
            let pool = vk::DescriptorPoolCreateInfo::default()
                .max_sets(1)
                .pool_sizes(&size);
            let pool = raw.create_descriptor_pool(&pool, None).unwrap();
            let set = vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool);
            let set = raw
                .allocate_descriptor_sets(&set.set_layouts(&sets))
                .unwrap()[0];
            let image = [vk::DescriptorImageInfo::default()
                .sampler(samplers[0])
                .image_view(self.target.texture.1)
                .image_layout(vk::ImageLayout::GENERAL)];
            let write = vk::WriteDescriptorSet::default()
                .dst_set(set)
                .descriptor_type(kind);
            raw.update_descriptor_sets(&[write.image_info(&image)], &[]);
            Bindings {
                sampler: samplers[0],
                set_layout: sets[0],
                layout,
                pool,
                set,
            }
        })
    }

    fn pass(&mut self, clears: bool) -> (vk::RenderPass, vk::Framebuffer) {
        let general = vk::ImageLayout::GENERAL;
        let (load, from) = match clears {
            true => (vk::AttachmentLoadOp::CLEAR, vk::ImageLayout::UNDEFINED),
            false => (vk::AttachmentLoadOp::LOAD, general),
        };
        // SAFETY: each info is complete.
        *self.passes.entry(clears).or_insert_with(|| unsafe {
            let attachment = [vk::AttachmentDescription::default()
                .load_op(load)
                .stencil_load_op(vk::AttachmentLoadOp::DONT_CARE)
                .initial_layout(from)
                .final_layout(general)
                .format(FORMAT)
                .samples(vk::SampleCountFlags::TYPE_1)];
            let color = [vk::AttachmentReference::default().layout(general)];
            let subpass = [vk::SubpassDescription::default().color_attachments(&color)];
            let pass = vk::RenderPassCreateInfo::default().attachments(&attachment);
            let pass = self.factory.render_pass(&pass.subpasses(&subpass));
            let view = [self.target.screen.1];
            let info = vk::FramebufferCreateInfo::default()
                .width(SIDE)
                .height(SIDE)
                .layers(1);
            let info = info.render_pass(pass).attachments(&view);
            (
                pass,
                self.factory
                    .device()
                    .create_framebuffer(&info, None)
                    .unwrap(),
            )
        })
    }
}

impl<F: Factory> Drop for Renderer<F> {
    fn drop(&mut self) {
        let (factory, raw) = (&self.factory, self.factory.device());
        let cached = self.pipelines.drain().map(|(_, (pipeline, _))| pipeline);
        // SAFETY: the queue is idle between frames.
        unsafe {
            for pipeline in cached.chain(self.retired.drain(..)) {
                factory.destroy_pipeline(pipeline);
            }
            for &module in self.shaders.values() {
                factory.destroy_shader_module(module);
            }
            for &(pass, framebuffer) in self.passes.values() {
                raw.destroy_framebuffer(framebuffer, None);
                raw.destroy_render_pass(pass, None);
            }
            for bindings in self.bindings.values() {
                raw.destroy_descriptor_pool(bindings.pool, None);
                raw.destroy_pipeline_layout(bindings.layout, None);
                raw.destroy_descriptor_set_layout(bindings.set_layout, None);
                raw.destroy_sampler(bindings.sampler, None);
            }
        }
    }
}
