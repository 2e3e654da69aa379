//! Programs that have no shader module: plain SPIR-V, or what the host's translator makes.

use std::ffi::{c_char, c_void};
use std::ptr;
use std::sync::{Arc, OnceLock};

use ash::vk::Handle;

use super::arguments::{UserData, VkpDestroyFn, array, output, required, text};
use super::boundary::{call, call_for, free};
use super::error::{Error, VkpResult};
use super::names::*;
use super::precompiler::{VkpPrecompiler, call_on};
use crate::Program;
use crate::description::Registry;

/// One shader that needs no `VkShaderModule` of yours.
pub struct VkpProgram {
    pub(super) inner: Program,
    registry: Arc<Registry>,
    /// What `vkp_program_code` has pointed the host to.
    lent: OnceLock<Arc<[u32]>>,
}

/// Takes the result of one translation.
pub struct VkpTranslation {
    result: Result<Vec<u32>, String>,
}

/// Translates one program, on a worker, and calls `vkp_translation_succeed` or
/// `vkp_translation_fail` before it returns. It is not called if an earlier start saved the result.
pub type VkpTranslateFn =
    Option<unsafe extern "C" fn(user_data: *mut c_void, translation: *mut VkpTranslation)>;

/// How your translator makes a program.
#[repr(C)]
pub struct VkpTranslator {
    /// Names the input, such as a hash of the game's own shader.
    pub source_key: u64,
    /// Names all else that changes the output.
    pub translator_version: u64,
    /// Makes the SPIR-V.
    pub translate: VkpTranslateFn,
    /// Passed to `translate` and `destroy`.
    pub user_data: *mut c_void,
    /// May be null.
    pub destroy: VkpDestroyFn,
}

impl VkpProgram {
    /// Its own address, which no object of the driver's has while it lives.
    fn module(&self) -> VkShaderModule {
        VkShaderModule::from_raw(ptr::from_ref(self).addr() as u64)
    }

    /// # Safety
    /// The C contract.
    unsafe fn create(
        precompiler: Option<&VkpPrecompiler>,
        name: *const c_char,
        out: *mut *mut Self,
        make: impl FnOnce() -> Result<Program, Error>,
    ) -> Result<(), Error> {
        // SAFETY: the caller's promise.
        let (out, name) = unsafe { (output(out, "out", ptr::null_mut())?, text(name)) };
        let registry = required(precompiler, "precompiler")?.registry.clone();
        let unnamed = make()?;
        let program = Box::new(Self {
            inner: name.map(|name| unnamed.named(&name)).unwrap_or(unnamed),
            registry,
            lent: OnceLock::new(),
        });
        let (module, inner) = (program.module(), program.inner.clone());
        program.registry.program(module, inner);
        *out = Box::into_raw(program);
        Ok(())
    }
}

impl Drop for VkpProgram {
    fn drop(&mut self) {
        self.registry.forget(self.module());
    }
}

/// # Safety
/// `code` is null or has `size` bytes.
unsafe fn read_spirv(code: *const c_void, size: usize) -> Result<Vec<u32>, Error> {
    // SAFETY: the caller's promise.
    let bytes = unsafe { array(code.cast::<u8>(), size, "code") }?;
    ash::util::read_spv(&mut std::io::Cursor::new(bytes)).map_err(|error| {
        let text = format_args!("the code is not SPIR-V: {error}");
        Error::new(VkpResult::VkpErrorProgram, text)
    })
}

/// Copies `size` bytes of SPIR-V, at any alignment. `name` is for the log, and may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkp_program_create(
    precompiler: Option<&VkpPrecompiler>,
    code: *const c_void,
    size: usize,
    name: *const c_char,
    out: *mut *mut VkpProgram,
) -> VkpResult {
    // SAFETY: the C contract.
    call("vkp_program_create", || unsafe {
        let make = || read_spirv(code, size).map(Program::new);
        VkpProgram::create(precompiler, name, out, make)
    })
}

/// A program that your translator makes when it is first needed. `name` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkp_program_create_translated(
    precompiler: Option<&VkpPrecompiler>,
    translator: Option<&VkpTranslator>,
    name: *const c_char,
    out: *mut *mut VkpProgram,
) -> VkpResult {
    // SAFETY: the C contract. The user data is owned first, so that every error destroys it.
    call("vkp_program_create_translated", || unsafe {
        let owned = translator.map(|it| (it, UserData::new(it.user_data, it.destroy)));
        VkpProgram::create(precompiler, name, out, || {
            let (translator, user_data) = required(owned, "translator")?;
            let translate = required(translator.translate, "translate")?;
            let (key, version) = (translator.source_key, translator.translator_version);
            Ok(Program::translated(key, version, move || {
                let result = Err("the translator returned without a result".into());
                let mut translation = VkpTranslation { result };
                translate(user_data.get(), &raw mut translation);
                translation.result
            }))
        })
    })
}

/// Copies the translator's `size` bytes of SPIR-V. An error here fails the translation.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkp_translation_succeed(
    translation: Option<&mut VkpTranslation>,
    code: *const c_void,
    size: usize,
) -> VkpResult {
    call("vkp_translation_succeed", || {
        let result = &mut required(translation, "translation")?.result;
        // SAFETY: the C contract.
        let words = unsafe { read_spirv(code, size) };
        *result = Ok(words.inspect_err(|error| *result = Err(error.text.clone()))?);
        Ok(())
    })
}

/// Fails the translation, and each pipeline that uses the program, with your `reason`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkp_translation_fail(
    translation: Option<&mut VkpTranslation>,
    reason: *const c_char,
) -> VkpResult {
    call("vkp_translation_fail", || {
        let result = &mut required(translation, "translation")?.result;
        // SAFETY: the C contract.
        let reason = unsafe { text(reason) };
        *result = Err(reason.as_deref().unwrap_or("no reason was given").into());
        required(reason, "reason").map(drop)
    })
}

/// A stand-in for `VkPipelineShaderStageCreateInfo.module` in create infos that you give to this
/// program's precompiler, until the program is released. Never give it to Vulkan.
#[unsafe(no_mangle)]
pub extern "C" fn vkp_program_module(program: Option<&VkpProgram>) -> VkShaderModule {
    let module = || required(program, "program").map(VkpProgram::module);
    call_for("vkp_program_module", module).unwrap_or_default()
}

/// Fills in `out` with the SPIR-V, which lives as long as `program`. If that is not made yet, the
/// translator runs on this thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkp_program_code(
    program: Option<&VkpProgram>,
    out: *mut VkShaderModuleCreateInfo<'_>,
) -> VkpResult {
    call("vkp_program_code", || {
        // SAFETY: the C contract.
        let out = unsafe { output(out, "out", VkShaderModuleCreateInfo::default()) }?;
        let program = required(program, "program")?;
        let words = program.inner.words();
        let words = words.map_err(|reason| Error::new(VkpResult::VkpErrorProgram, reason))?;
        let words = program.lent.get_or_init(|| words);
        (out.p_code, out.code_size) = (words.as_ptr(), size_of_val(&**words));
        Ok(())
    })
}

/// Has a worker translate and keep a program that no submitted pipeline uses yet. A pipeline's own
/// programs are prepared without this.
#[unsafe(no_mangle)]
pub extern "C" fn vkp_prepare(
    precompiler: Option<&VkpPrecompiler>,
    program: Option<&VkpProgram>,
) -> VkpResult {
    call_on("vkp_prepare", precompiler, |on| {
        on.inner
            .prepare(required(program, "program")?.inner.clone());
        Ok(())
    })
}

/// Frees your handle. Pipelines that were submitted with the program keep it. Null is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkp_program_release(program: *mut VkpProgram) {
    // SAFETY: it came from `create`, and the host gives it up.
    unsafe { free("vkp_program_release", program) }
}
