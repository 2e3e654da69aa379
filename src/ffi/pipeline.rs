//! The handle that a C host holds for each pipeline.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use super::arguments::{output, required};
use super::boundary::{call, call_for, contain};
use super::error::{Error, VkpResult};
use super::library::NamedLibrary;
use super::names::*;
use crate::Pipeline;

/// A submitted pipeline, which owns the `VkPipeline` once it is built. Never destroy that yourself.
pub struct VkpPipeline {
    /// First, so that its handles are forgotten before the driver can use one again.
    pub(super) library: Option<Box<NamedLibrary>>,
    pub(super) inner: Pipeline,
    /// It has been got before, so getting it again only reads, and may go around [`call`].
    in_use: AtomicBool,
}

impl VkpPipeline {
    pub(super) fn share(inner: Pipeline, library: Option<Box<NamedLibrary>>) -> *mut Self {
        let in_use = AtomicBool::new(false);
        Arc::into_raw(Arc::new(Self {
            library,
            inner,
            in_use,
        }))
        .cast_mut()
    }
}

/// The path of every frame. `None` sends the caller to [`get_first`].
#[inline]
fn get_again(
    pipeline: Option<&VkpPipeline>,
    get: impl FnOnce(&Pipeline) -> Option<VkPipeline>,
) -> Option<Option<VkPipeline>> {
    let pipeline = pipeline.filter(|pipeline| pipeline.in_use.load(Relaxed))?;
    contain(|| Ok(get(&pipeline.inner))).ok()
}

fn get_first(
    pipeline: Option<&VkpPipeline>,
    get: impl FnOnce(&Pipeline) -> Result<VkPipeline, Error>,
) -> Result<VkPipeline, Error> {
    let pipeline = required(pipeline, "pipeline")?;
    get(&pipeline.inner).inspect(|&built| {
        pipeline
            .library
            .iter()
            .for_each(|it| it.was_built_as(built));
        pipeline.in_use.store(true, Relaxed);
    })
}

/// # Safety
/// The C contract.
#[inline]
unsafe fn get(
    function: &str,
    pipeline: Option<&VkpPipeline>,
    timeout: Duration,
    out: *mut VkPipeline,
) -> VkpResult {
    if !out.is_null()
        && let Some(Some(raw)) = get_again(pipeline, |pipeline| pipeline.get().ok())
    {
        // SAFETY: the caller's promise.
        unsafe { out.write(raw) };
        return VkpResult::VkpOk;
    }
    call(function, || {
        // SAFETY: the caller's promise.
        let out = unsafe { output(out, "out", VkPipeline::null()) }?;
        *out = get_first(pipeline, |pipeline| Ok(pipeline.get_within(timeout)?))?;
        Ok(())
    })
}

/// For a draw: the pipeline if it is ready. Otherwise `VK_NULL_HANDLE`: it moves up the queue, and
/// the draw should be skipped. It never blocks. Once it has given the pipeline, it takes no lock
/// and allocates nothing.
#[unsafe(no_mangle)]
pub extern "C" fn vkp_pipeline_try_get(pipeline: Option<&VkpPipeline>) -> VkPipeline {
    let first = || get_first(pipeline, |it| it.try_get().ok_or(Error::NOT_READY));
    get_again(pipeline, Pipeline::try_get)
        .unwrap_or_else(|| call_for("vkp_pipeline_try_get", first).ok())
        .unwrap_or_default()
}

/// For a dispatch: blocks until the pipeline is built, which now goes ahead of everything. Once it
/// has given the pipeline, it takes no lock and allocates nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkp_pipeline_get(
    pipeline: Option<&VkpPipeline>,
    out: *mut VkPipeline,
) -> VkpResult {
    // SAFETY: the C contract.
    unsafe { get("vkp_pipeline_get", pipeline, Duration::MAX, out) }
}

/// As `vkp_pipeline_get`, but `VKP_NOT_READY` once the timeout has passed. The compile goes on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkp_pipeline_get_within(
    pipeline: Option<&VkpPipeline>,
    timeout_ns: u64,
    out: *mut VkPipeline,
) -> VkpResult {
    let timeout = Duration::from_nanos(timeout_ns);
    // SAFETY: the C contract.
    unsafe { get("vkp_pipeline_get_within", pipeline, timeout, out) }
}

/// How the build ended, or `VKP_NOT_READY`. This does not count as asking for the pipeline, and
/// does not move it up.
#[unsafe(no_mangle)]
pub extern "C" fn vkp_pipeline_outcome(pipeline: Option<&VkpPipeline>) -> VkpResult {
    call("vkp_pipeline_outcome", || {
        let outcome = required(pipeline, "pipeline")?.inner.outcome();
        Ok(outcome.ok_or(Error::NOT_READY)??)
    })
}

/// The layout that a pipeline was built with: `VK_NULL_HANDLE` until then, and for a callback's
/// pipeline. If you described yours, this is a compatible copy that lives as long as the pipeline.
#[unsafe(no_mangle)]
pub extern "C" fn vkp_pipeline_layout(pipeline: Option<&VkpPipeline>) -> VkPipelineLayout {
    let layout = || Ok(required(pipeline, "pipeline")?.inner.layout());
    let layout = call_for("vkp_pipeline_layout", layout);
    layout.ok().flatten().unwrap_or_default()
}

/// Adds a reference to `pipeline`, and returns it. Null is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkp_pipeline_retain(pipeline: *mut VkpPipeline) -> *mut VkpPipeline {
    if !pipeline.is_null() {
        // SAFETY: it came from `share`, and the host holds a reference.
        unsafe { Arc::increment_strong_count(pipeline) };
    }
    pipeline
}

/// Gives up a reference. Null is ignored. With the last one, queued work is dropped and a built
/// pipeline is destroyed, so put this off as you would `vkDestroyPipeline`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkp_pipeline_release(pipeline: *mut VkpPipeline) {
    call("vkp_pipeline_release", || {
        if !pipeline.is_null() {
            // SAFETY: it came from `share`, and the host gives up a reference.
            unsafe { Arc::decrement_strong_count(pipeline) };
        }
        Ok(())
    });
}
