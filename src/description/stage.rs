//! Shader stages.

use std::borrow::Cow;
use std::ffi::CStr;
use std::sync::Arc;

use ash::vk;

use super::copy::Copying;
use super::create::{Lowering, LoweringError};
use super::declare::structures;
use super::key::{Hasher, Identity};
use super::member::Member;
use super::{Extension, Program, Unreadable, rules};

/// A stage's code: a [`Program`] (with `into()`), or a host's shader module.
#[derive(Clone, Debug, Default)]
pub struct Module(Code);

#[derive(Clone, Debug, Default)]
enum Code {
    #[default]
    Null,
    Program(Program),
    Host(Arc<(vk::ShaderModule, Identity)>),
}

structures! {
    /// One shader stage. Its entry point is `main` by default.
    struct Stage = vk::PipelineShaderStageCreateInfo<'static> {
        flags: vk::PipelineShaderStageCreateFlags,
        stage: vk::ShaderStageFlags,
        module: Module,
        name: Cow<'static, CStr> [p_name] = Cow::Borrowed(c"main"),
        specialization: Option<Box<Specialization>> as "specializationInfo" [p_specialization_info],
        next: Vec<Extension>,
    }

    /// A stage's specialization constants.
    struct Specialization = vk::SpecializationInfo<'static> where rules::specialization {
        map_entries: Vec<vk::SpecializationMapEntry> [map_entry_count, p_map_entries],
        data: Vec<u8> [data_size, p_data] counted "dataSize",
    }
}

impl Stage {
    /// A stage that runs `main`.
    pub fn new(stage: vk::ShaderStageFlags, module: impl Into<Module>) -> Self {
        Self {
            stage,
            module: module.into(),
            ..Self::default()
        }
    }

    /// A vertex stage.
    pub fn vertex(module: impl Into<Module>) -> Self {
        Self::new(vk::ShaderStageFlags::VERTEX, module)
    }

    /// A fragment stage.
    pub fn fragment(module: impl Into<Module>) -> Self {
        Self::new(vk::ShaderStageFlags::FRAGMENT, module)
    }

    /// A mesh stage.
    pub fn mesh(module: impl Into<Module>) -> Self {
        Self::new(vk::ShaderStageFlags::MESH_EXT, module)
    }

    /// A compute stage.
    pub fn compute(module: impl Into<Module>) -> Self {
        Self::new(vk::ShaderStageFlags::COMPUTE, module)
    }

    /// Sets a 32-bit specialization constant. For a float, pass its `to_bits()`.
    #[must_use]
    pub fn constant(mut self, constant_id: u32, bits: u32) -> Self {
        let Specialization { map_entries, data } =
            &mut **self.specialization.get_or_insert_default();
        map_entries.retain(|entry| entry.constant_id != constant_id);
        map_entries.push(vk::SpecializationMapEntry {
            constant_id,
            offset: data.len() as u32,
            size: 4,
        });
        data.extend(bits.to_ne_bytes());
        self
    }

    /// The program, unless the stage holds a host's shader module.
    pub fn program(&self) -> Option<&Program> {
        self.module.program()
    }

    /// The id and bits of each specialization constant.
    pub fn constants(&self) -> Vec<(u32, u64)> {
        let Some(specialization) = &self.specialization else {
            return Vec::new();
        };
        let constant = |entry: &vk::SpecializationMapEntry| {
            let bytes = specialization.bytes(entry)?.iter().rev();
            Some((
                entry.constant_id,
                bytes.fold(0, |bits, &byte| bits << 8 | u64::from(byte)),
            ))
        };
        specialization
            .map_entries
            .iter()
            .filter_map(constant)
            .collect()
    }
}

impl Specialization {
    pub(super) fn bytes(&self, entry: &vk::SpecializationMapEntry) -> Option<&[u8]> {
        self.data.get(entry.offset as usize..)?.get(..entry.size)
    }
}

impl Module {
    /// A host's shader module. Its pipelines cannot be recorded, and their cost is not predicted.
    ///
    /// Each call makes a new identity, as drivers reuse handle values: clone the result to use the
    /// module in several descriptions.
    ///
    /// # Safety
    /// The module must be of the precompiler's device, and live as long as a pipeline that uses it
    /// may still be compiled.
    pub unsafe fn host(module: vk::ShaderModule) -> Self {
        Self(Code::Host(Arc::new((module, Identity::unique()))))
    }

    pub(crate) fn program(&self) -> Option<&Program> {
        match &self.0 {
            Code::Program(program) => Some(program),
            _ => None,
        }
    }
}

impl Member for Module {
    type Raw = vk::ShaderModule;

    /// Adds nothing, so that a stage's hash is part of the state's key.
    fn hash(&self, _: &mut Hasher) {}

    /// Null for a program, whose module is made last of all.
    fn lower(&self, _: &mut Lowering) -> Result<Self::Raw, LoweringError> {
        match &self.0 {
            Code::Null => Err(LoweringError::invalid("a stage has no shader")),
            Code::Program(_) => Ok(vk::ShaderModule::null()),
            Code::Host(host) => Ok(host.0),
        }
    }

    unsafe fn copy(raw: &Self::Raw, from: &Copying) -> Result<Self, Unreadable> {
        // SAFETY: the registry's callers promise to keep their handles alive.
        Ok(from.registry.find(*raw, || unsafe { Self::host(*raw) }))
    }
}

impl Module {
    pub(super) fn identity(&self) -> Identity {
        match &self.0 {
            Code::Null => Identity {
                key: 0,
                recordable: false,
            },
            Code::Program(program) => Identity {
                key: program.key(),
                recordable: true,
            },
            Code::Host(host) => host.1,
        }
    }
}

impl From<Program> for Module {
    fn from(program: Program) -> Self {
        Self(Code::Program(program))
    }
}

impl From<&Program> for Module {
    fn from(program: &Program) -> Self {
        program.clone().into()
    }
}

/// A compute stage.
impl From<Program> for Stage {
    fn from(program: Program) -> Self {
        Self::compute(program)
    }
}

/// A compute stage.
impl From<&Program> for Stage {
    fn from(program: &Program) -> Self {
        Self::compute(program)
    }
}
