//! Turns create infos and callbacks into requests.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::Arc;

use super::arguments::{UserData, VkpDestroyFn, array, choice, output, required, tagged, text};
use super::boundary::call;
use super::error::{Error, VkpResult};
use super::library::NamedLibrary;
use super::names::*;
use super::pipeline::VkpPipeline;
use super::precompiler::VkpPrecompiler;
use super::program::VkpProgram;
use crate::description::Registry;
use crate::{Description, Need, Program, Request};

/// How soon you expect to need a pipeline.
#[repr(i32)]
#[derive(Clone, Copy)]
pub enum VkpNeed {
    /// Nothing is known: the usual choice. The hand-off waits for it only when nothing is listed.
    VkpNeedUnlisted = 0,
    /// The title cannot be shown without it: the hand-off waits, even for a giant.
    VkpNeedTitle = 1,
    /// On your own list of what play used. With such a list, the hand-off waits for it alone.
    VkpNeedListed = 2,
    /// Not needed soon. The hand-off never waits for it.
    VkpNeedLater = 3,
    /// A guess, built last and only within the time allowed for guesses.
    VkpNeedPredicted = 4,
}

const NEEDS: [(VkpNeed, Need); 5] = [
    (VkpNeed::VkpNeedUnlisted, Need::Unlisted),
    (VkpNeed::VkpNeedTitle, Need::Title),
    (VkpNeed::VkpNeedListed, Need::Listed),
    (VkpNeed::VkpNeedLater, Need::Later),
    (VkpNeed::VkpNeedPredicted, Need::Predicted),
];

/// Creates a pipeline with `cache` and no allocation callbacks, and gives it up. It runs on a
/// worker, and again if the compiler service loses it. `code` has the SPIR-V of each program in
/// `VkpCallback.programs`. Neither `cache` nor `code` may be kept.
pub type VkpCreateFn = Option<
    unsafe extern "C" fn(
        user_data: *mut c_void,
        cache: VkPipelineCache,
        code: *const VkShaderModuleCreateInfo<'_>,
        out: *mut VkPipeline,
    ) -> VkResult,
>;

/// A pipeline that your own code creates.
#[repr(C)]
pub struct VkpCallback {
    /// Equal keys are compiled once. Keep it the same from start to start: history goes by it.
    pub key: u64,
    /// Makes the pipeline.
    pub create: VkpCreateFn,
    /// Passed to `create` and `destroy`.
    pub user_data: *mut c_void,
    /// May be null.
    pub destroy: VkpDestroyFn,
    /// These are prepared first, and predict the cost. You may release them after the call.
    pub programs: *const *mut VkpProgram,
    /// How many `programs` there are. With none, it is no giant until history says so.
    pub program_count: usize,
}

/// What a request is made from.
enum Source<'a> {
    Graphics(Option<&'a VkGraphicsPipelineCreateInfo<'a>>),
    Compute(Option<&'a VkComputePipelineCreateInfo<'a>>),
    RayTracing(Option<&'a VkRayTracingPipelineCreateInfoKHR<'a>>),
    /// The user data is owned before anything is checked, so that every error destroys it.
    Callback(Option<(&'a VkpCallback, UserData)>),
}

impl<'a> Source<'a> {
    /// # Safety
    /// The C contract.
    unsafe fn callback(callback: Option<&'a VkpCallback>) -> Self {
        // SAFETY: the caller's promise.
        Self::Callback(callback.map(|it| (it, unsafe { UserData::new(it.user_data, it.destroy) })))
    }

    /// The request, and its description if it is a library.
    ///
    /// # Safety
    /// The C contract.
    unsafe fn request(self, registry: &Registry) -> Result<(Request, Option<Description>), Error> {
        // SAFETY: the caller's promise.
        let description = unsafe {
            match self {
                Self::Graphics(info) => registry.graphics(tagged(info, "info")?)?,
                Self::Compute(info) => registry.compute(tagged(info, "info")?)?,
                Self::RayTracing(info) => registry.ray_tracing(tagged(info, "info")?)?,
                Self::Callback(owned) => {
                    let (callback, user_data) = required(owned, "callback")?;
                    return Ok((closure(callback, user_data)?, None));
                }
            }
        };
        let library = description.is_library().then(|| description.clone());
        Ok((description.into(), library))
    }

    /// Without `out` it prewarms.
    ///
    /// # Safety
    /// The C contract.
    unsafe fn queue(
        self,
        function: &str,
        precompiler: Option<&VkpPrecompiler>,
        name: *const c_char,
        need: MaybeUninit<VkpNeed>,
        out: Option<*mut *mut VkpPipeline>,
    ) -> VkpResult {
        // SAFETY: the caller's promise.
        call(function, || unsafe {
            let out = out
                .map(|out| output(out, "out", ptr::null_mut()))
                .transpose()?;
            let on = required(precompiler, "precompiler")?;
            let need = choice(need, "need", &NEEDS)?;
            let (mut request, library) = self.request(&on.registry)?;
            request = request.need(need);
            if let Some(name) = text(name) {
                request = request.named(name);
            }
            match out {
                Some(out) => {
                    let library = library.map(|it| NamedLibrary::new(&on.registry, it));
                    *out = VkpPipeline::share(on.inner.submit(request), library);
                }
                None => on.inner.prewarm(request),
            }
            Ok(())
        })
    }
}

/// # Safety
/// The C contract.
unsafe fn closure(callback: &VkpCallback, user_data: UserData) -> Result<Request, Error> {
    let create = required(callback.create, "create")?;
    // SAFETY: the caller's promise.
    let programs: Arc<[Program]> = unsafe {
        array(callback.programs, callback.program_count, "programs")?
            .iter()
            .map(|program| Ok(required(program.as_ref(), "programs[i]")?.inner.clone()))
            .collect::<Result<_, Error>>()?
    };
    let prepared = programs.clone();
    let run = move |cache| {
        let words: Result<Vec<_>, _> = prepared.iter().map(Program::words).collect();
        // A program that failed has failed the pipeline before it comes to this.
        let words = words.map_err(|_| VkResult::ERROR_INITIALIZATION_FAILED)?;
        let code: Vec<_> = words
            .iter()
            .map(|words| VkShaderModuleCreateInfo::default().code(words))
            .collect();
        let mut pipeline = VkPipeline::null();
        // SAFETY: the host's callback, called as `VkpCreateFn` says.
        unsafe { create(user_data.get(), cache, code.as_ptr(), &raw mut pipeline) }
            .result_with_success(pipeline)
    };
    // SAFETY: `VkpCreateFn` passes the closure's contract on to the host.
    Ok(unsafe { Request::closure(callback.key, programs.iter().cloned(), run) })
}

/// Copies and queues a graphics or mesh pipeline, a library or a link, before the hand-off or during
/// play. It waits for no compile. `name` is for the log and the trace, and may be null.
///
/// A pipeline that is already known is not compiled again: both handles share it. If the render
/// pass is not described, `pDepthStencilState` and `pColorBlendState` must each be null or valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkp_submit_graphics(
    precompiler: Option<&VkpPrecompiler>,
    info: Option<&VkGraphicsPipelineCreateInfo<'_>>,
    name: *const c_char,
    need: MaybeUninit<VkpNeed>,
    out: *mut *mut VkpPipeline,
) -> VkpResult {
    // SAFETY: the C contract.
    unsafe {
        Source::Graphics(info).queue("vkp_submit_graphics", precompiler, name, need, Some(out))
    }
}

/// As `vkp_submit_graphics`, for a compute pipeline.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkp_submit_compute(
    precompiler: Option<&VkpPrecompiler>,
    info: Option<&VkComputePipelineCreateInfo<'_>>,
    name: *const c_char,
    need: MaybeUninit<VkpNeed>,
    out: *mut *mut VkpPipeline,
) -> VkpResult {
    // SAFETY: the C contract.
    unsafe { Source::Compute(info).queue("vkp_submit_compute", precompiler, name, need, Some(out)) }
}

/// As `vkp_submit_graphics`, for a ray tracing pipeline or library.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkp_submit_ray_tracing(
    precompiler: Option<&VkpPrecompiler>,
    info: Option<&VkRayTracingPipelineCreateInfoKHR<'_>>,
    name: *const c_char,
    need: MaybeUninit<VkpNeed>,
    out: *mut *mut VkpPipeline,
) -> VkpResult {
    // SAFETY: the C contract.
    unsafe {
        Source::RayTracing(info).queue("vkp_submit_ray_tracing", precompiler, name, need, Some(out))
    }
}

/// As `vkp_submit_graphics`, for a pipeline that your own code creates.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkp_submit_callback(
    precompiler: Option<&VkpPrecompiler>,
    callback: Option<&VkpCallback>,
    name: *const c_char,
    need: MaybeUninit<VkpNeed>,
    out: *mut *mut VkpPipeline,
) -> VkpResult {
    // SAFETY: the C contract.
    unsafe {
        Source::callback(callback).queue("vkp_submit_callback", precompiler, name, need, Some(out))
    }
}

/// Queues a pipeline that you have no place for yet. It is kept until the same pipeline is
/// submitted, and from then on belongs to that handle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkp_prewarm_graphics(
    precompiler: Option<&VkpPrecompiler>,
    info: Option<&VkGraphicsPipelineCreateInfo<'_>>,
    name: *const c_char,
    need: MaybeUninit<VkpNeed>,
) -> VkpResult {
    // SAFETY: the C contract.
    unsafe { Source::Graphics(info).queue("vkp_prewarm_graphics", precompiler, name, need, None) }
}

/// As `vkp_prewarm_graphics`, for a compute pipeline.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkp_prewarm_compute(
    precompiler: Option<&VkpPrecompiler>,
    info: Option<&VkComputePipelineCreateInfo<'_>>,
    name: *const c_char,
    need: MaybeUninit<VkpNeed>,
) -> VkpResult {
    // SAFETY: the C contract.
    unsafe { Source::Compute(info).queue("vkp_prewarm_compute", precompiler, name, need, None) }
}

/// As `vkp_prewarm_graphics`, for a ray tracing pipeline or library.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkp_prewarm_ray_tracing(
    precompiler: Option<&VkpPrecompiler>,
    info: Option<&VkRayTracingPipelineCreateInfoKHR<'_>>,
    name: *const c_char,
    need: MaybeUninit<VkpNeed>,
) -> VkpResult {
    // SAFETY: the C contract.
    unsafe {
        Source::RayTracing(info).queue("vkp_prewarm_ray_tracing", precompiler, name, need, None)
    }
}

/// As `vkp_prewarm_graphics`, for a pipeline that your own code creates.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkp_prewarm_callback(
    precompiler: Option<&VkpPrecompiler>,
    callback: Option<&VkpCallback>,
    name: *const c_char,
    need: MaybeUninit<VkpNeed>,
) -> VkpResult {
    // SAFETY: the C contract.
    unsafe {
        Source::callback(callback).queue("vkp_prewarm_callback", precompiler, name, need, None)
    }
}
