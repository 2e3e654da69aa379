//! What a stage and its SPIR-V need.

use std::borrow::Cow;

use ash::vk::{self, ShaderStageFlags as S};
use spirv::{ExecutionModel, Op};

use super::{Checked, Checker, REGISTRY, Unreadable, unknown, within};
use crate::cost::{self, SpirvError};
use crate::description::{Extension, Stage};

/// What each minor version of SPIR-V 1 needs.
const VERSION_NEEDS: [&str; 7] = [
    "VK_VERSION_1_0",
    "VK_VERSION_1_1",
    "VK_VERSION_1_1",
    "VK_VERSION_1_1",
    "VK_VERSION_1_2,VK_KHR_spirv_1_4",
    "VK_VERSION_1_2",
    "VK_VERSION_1_3",
];

const RAYS: &str = "rayTracingPipeline";

/// The execution models of each stage, and what they need.
const MODELS: [(S, ExecutionModel, &str); 16] = [
    (S::VERTEX, ExecutionModel::Vertex, "VK_VERSION_1_0"),
    (S::FRAGMENT, ExecutionModel::Fragment, "VK_VERSION_1_0"),
    (S::COMPUTE, ExecutionModel::GLCompute, "VK_VERSION_1_0"),
    (
        S::TESSELLATION_CONTROL,
        ExecutionModel::TessellationControl,
        "tessellationShader",
    ),
    (
        S::TESSELLATION_EVALUATION,
        ExecutionModel::TessellationEvaluation,
        "tessellationShader",
    ),
    (S::GEOMETRY, ExecutionModel::Geometry, "geometryShader"),
    (S::TASK_EXT, ExecutionModel::TaskEXT, "taskShader"),
    (S::TASK_EXT, ExecutionModel::TaskNV, "taskShader"),
    (S::MESH_EXT, ExecutionModel::MeshEXT, "meshShader"),
    (S::MESH_EXT, ExecutionModel::MeshNV, "meshShader"),
    (S::RAYGEN_KHR, ExecutionModel::RayGenerationKHR, RAYS),
    (S::MISS_KHR, ExecutionModel::MissKHR, RAYS),
    (S::CALLABLE_KHR, ExecutionModel::CallableKHR, RAYS),
    (S::CLOSEST_HIT_KHR, ExecutionModel::ClosestHitKHR, RAYS),
    (S::ANY_HIT_KHR, ExecutionModel::AnyHitKHR, RAYS),
    (S::INTERSECTION_KHR, ExecutionModel::IntersectionKHR, RAYS),
];

/// One kind of stage's limits on a workgroup.
struct WorkgroupLimits {
    extents: [u32; 3],
    invocations: u32,
    shared_bytes: u32,
}

impl Checker<'_> {
    pub(super) fn stage(&self, stage: &Stage, words: Option<&[u32]>) -> Checked {
        if let Some((.., needs)) = MODELS.iter().find(|(kind, ..)| *kind == stage.stage) {
            self.need(format_args!("the stage {:?}", stage.stage), needs)?;
        }
        self.flags("VkPipelineShaderStageCreateFlagBits", stage.flags.as_raw())?;
        let full = stage
            .flags
            .contains(vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS);
        self.need_if(full, "requiring full subgroups", "computeFullSubgroups")?;
        self.chain(&stage.next)?;

        let mut invocations = 1;
        if let Some(words) = words {
            let (model, function) = entry_point(stage, words)?;
            self.module(words)?;
            if let Some(limits) = self.workgroup_limits(model) {
                invocations = self.workgroup(stage, words, function, &limits)?;
            }
        }
        stage.next.iter().try_for_each(|extension| match extension {
            // MoltenVK ignores the size.
            Extension::RequiredSubgroupSize(required) if !self.on_moltenvk => {
                self.subgroup_size(stage.stage, required.required_subgroup_size, invocations)
            }
            _ => Ok(()),
        })
    }

    /// Reads the module's first few instructions, which say what it needs.
    fn module(&self, words: &[u32]) -> Checked {
        let instructions = cost::instructions(words).map_err(damaged)?;
        let [_, major, minor, _] = words[1].to_be_bytes();
        match VERSION_NEEDS.get(usize::from(minor)).filter(|_| major == 1) {
            Some(needs) => self.need(format_args!("SPIR-V 1.{minor}"), needs)?,
            None => unknown(format_args!("SPIR-V {major}.{minor}"))?,
        }

        for instruction in instructions {
            let instruction = instruction.map_err(damaged)?;
            match (instruction.op, instruction.operands) {
                (Some(Op::Capability), &[number]) => self.capability(number)?,
                (Some(Op::Extension), name) => self.extension(&text(name))?,
                (Some(Op::ExecutionModeId), &[_, mode, ..]) => self.need_if(
                    mode == spirv::ExecutionMode::LocalSizeId as u32 && self.strict,
                    "the execution mode LocalSizeId",
                    "maintenance4",
                )?,
                (
                    Some(Op::ExtInstImport | Op::MemoryModel | Op::EntryPoint | Op::ExecutionMode),
                    _,
                ) => {}
                _ => break,
            }
        }
        Ok(())
    }

    fn capability(&self, number: u32) -> Checked {
        // A fragment shader declares `Geometry` in order to read `gl_PrimitiveID`.
        let is_tolerated = self.on_moltenvk && number == spirv::Capability::Geometry as u32;
        if is_tolerated || REGISTRY.everywhere("Capability").has(number.into()) {
            return Ok(());
        }
        match (
            REGISTRY.values.get(&("Capability", number.into())),
            spirv::Capability::from_u32(number),
        ) {
            (Some(row), _) => self.need(
                format_args!("the SPIR-V capability {}", row.name),
                row.needs,
            ),
            (None, Some(name)) => {
                unknown(format_args!("in Vulkan, the SPIR-V capability {name:?}"))
            }
            (None, None) => unknown(format_args!("the SPIR-V capability {number}")),
        }
    }

    fn extension(&self, name: &str) -> Checked {
        match REGISTRY.spirv_extensions.get(name) {
            // DXC adds these for reflection, and they change no code.
            _ if self.on_moltenvk && name.starts_with("SPV_GOOGLE_") => Ok(()),
            Some(needs) => self.need(name, needs),
            None => unknown(format_args!("the SPIR-V extension {name:?}")),
        }
    }

    fn workgroup_limits(&self, model: ExecutionModel) -> Option<WorkgroupLimits> {
        let (core, mesh) = (self.limits, self.support.mesh.as_ref());
        let (extents, invocations, shared_bytes) = match model {
            ExecutionModel::GLCompute => (
                core.max_compute_work_group_size,
                core.max_compute_work_group_invocations,
                core.max_compute_shared_memory_size,
            ),
            ExecutionModel::TaskEXT => mesh.map(|m| {
                (
                    m.max_task_work_group_size,
                    m.max_task_work_group_invocations,
                    m.max_task_shared_memory_size,
                )
            })?,
            ExecutionModel::MeshEXT => mesh.map(|m| {
                (
                    m.max_mesh_work_group_size,
                    m.max_mesh_work_group_invocations,
                    m.max_mesh_shared_memory_size,
                )
            })?,
            _ => return None,
        };
        Some(WorkgroupLimits {
            extents,
            invocations,
            shared_bytes,
        })
    }

    /// Returns the workgroup's invocations.
    fn workgroup(
        &self,
        stage: &Stage,
        words: &[u32],
        function: u32,
        limits: &WorkgroupLimits,
    ) -> Result<u64, Unreadable> {
        let workgroup = cost::workgroup(words, function, &stage.constants()).map_err(damaged)?;
        for (extent, most) in workgroup.extents.into_iter().zip(limits.extents) {
            within(
                "invocations along one axis of a workgroup",
                extent,
                "the limit",
                most,
            )?;
        }
        let invocations = workgroup
            .extents
            .map(u64::from)
            .into_iter()
            .fold(1, u64::saturating_mul);
        within(
            "invocations in a workgroup",
            invocations,
            "the limit",
            limits.invocations,
        )?;

        // Drivers drop the variables that no code uses.
        let shared_bytes = |counts: &dyn Fn(u32) -> bool| {
            let counted = workgroup
                .shared
                .iter()
                .filter(|(variable, _)| counts(*variable));
            let bytes = counted
                .map(|(_, bytes)| *bytes)
                .fold(0, u64::saturating_add);
            within(
                "bytes of shared memory",
                bytes,
                "the limit",
                limits.shared_bytes,
            )
        };
        if shared_bytes(&|_| true).is_err() {
            let accessed = accessed_variables(words);
            shared_bytes(&|variable| accessed.as_ref().is_some_and(|all| all.contains(&variable)))?;
        }
        Ok(invocations)
    }

    fn subgroup_size(&self, stage: S, size: u32, invocations: u64) -> Checked {
        let Some(sizes) = &self.support.subgroup_sizes else {
            return Ok(());
        };
        let (least, most) = (sizes.min_subgroup_size, sizes.max_subgroup_size);
        if !sizes.required_subgroup_size_stages.contains(stage) {
            let reason = format!("the device cannot fix the subgroup size of the stage {stage:?}");
            return Err(Unreadable::Unsupported(reason));
        }
        if !size.is_power_of_two() || !(least..=most).contains(&size) {
            let reason =
                format!("it needs subgroups of {size}, and the device's are {least} to {most}");
            return Err(Unreadable::Unsupported(reason));
        }
        let subgroups = invocations.div_ceil(size.into());
        let most = sizes.max_compute_workgroup_subgroups;
        within(
            "subgroups in a workgroup",
            subgroups,
            "maxComputeWorkgroupSubgroups",
            most,
        )
    }
}

/// The execution model and the function of the stage's entry point.
pub(super) fn entry_point(
    stage: &Stage,
    words: &[u32],
) -> Result<(ExecutionModel, u32), Unreadable> {
    for instruction in cost::instructions(words).map_err(damaged)? {
        let instruction = instruction.map_err(damaged)?;
        if let (Some(Op::EntryPoint), [model, function, name @ ..]) =
            (instruction.op, instruction.operands)
            && text(name) == stage.name.to_string_lossy()
            && let Some(&(_, model, _)) = (MODELS.iter())
                .find(|(kind, known, _)| *kind == stage.stage && *known as u32 == *model)
        {
            return Ok((model, *function));
        }
    }
    let (name, kind) = (&stage.name, stage.stage);
    let reason = format!("the program has no {kind:?} entry point named {name:?}");
    Err(Unreadable::Damaged(reason))
}

/// The pointers that the code reads, writes or indexes. `None` where their sizes cannot simply be
/// added: in a module of several entry points, or one whose shared blocks overlap.
fn accessed_variables(words: &[u32]) -> Option<rustc_hash::FxHashSet<u32>> {
    const OVERLAPPING: u32 = spirv::Capability::WorkgroupMemoryExplicitLayoutKHR as u32;
    let (mut accessed, mut entry_points) = (rustc_hash::FxHashSet::default(), 0);
    for instruction in cost::instructions(words).ok()?.flatten() {
        match (instruction.op, instruction.operands) {
            (Some(Op::Capability), [OVERLAPPING]) => return None,
            (Some(Op::EntryPoint), _) => entry_points += 1,
            (Some(Op::Load | Op::AccessChain | Op::InBoundsAccessChain), &[_, _, pointer, ..])
            | (Some(Op::Store), &[pointer, ..]) => _ = accessed.insert(pointer),
            _ => {}
        }
    }
    (entry_points == 1).then_some(accessed)
}

/// The string that `operands` start with.
fn text(operands: &[u32]) -> Cow<'_, str> {
    let bytes = std::ffi::CStr::from_bytes_until_nul(bytemuck::cast_slice(operands));
    bytes.unwrap_or_default().to_string_lossy()
}

fn damaged(error: SpirvError) -> Unreadable {
    Unreadable::Damaged(error.to_string())
}
