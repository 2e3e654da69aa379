//! A loading screen after the title.

use std::ffi::c_char;
use std::ptr;
use std::time::Duration;

use super::arguments::{os_text, output, required};
use super::boundary::{call, free};
use super::error::{Error, VkpResult};
use super::pipeline::VkpPipeline;
use super::precompiler::{VkpPrecompiler, call_on};
use super::reports::VkpProgress;
use crate::Batch;

/// Pipelines that a loading screen waits for. They are built first, on every worker and at full
/// priority. As the title does, it waits for a giant only under `VKP_NEED_TITLE`, and never for
/// `VKP_NEED_LATER` or a guess.
pub struct VkpBatch(Batch);

/// Begins a loading screen, with a wait and a bar of its own.
///
/// `scene` may be null. With a name, such as a level's, the batch also brings what play used in
/// that scene before, and what play uses from now on is remembered for it. Name the first scene
/// before the hand-off, if you know it, and the title prepares for that.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkp_batch_open(
    precompiler: Option<&VkpPrecompiler>,
    scene: *const c_char,
    out: *mut *mut VkpBatch,
) -> VkpResult {
    call_on("vkp_batch_open", precompiler, |on| {
        // SAFETY: the C contract.
        let (out, scene) = unsafe { (output(out, "out", ptr::null_mut())?, os_text(scene)?) };
        // Bytes that are not UTF-8 still tell two scenes apart.
        let scene = scene.map(|name| {
            name.to_str()
                .map_or_else(|| format!("{name:?}"), Into::into)
        });
        *out = Box::into_raw(Box::new(VkpBatch(on.inner.open_batch(scene.as_deref()))));
        Ok(())
    })
}

/// Has the batch wait for a submitted pipeline. One that is released leaves the batch.
#[unsafe(no_mangle)]
pub extern "C" fn vkp_batch_add(
    batch: Option<&VkpBatch>,
    pipeline: Option<&VkpPipeline>,
) -> VkpResult {
    call("vkp_batch_add", || {
        (required(batch, "batch")?.0).add(&required(pipeline, "pipeline")?.inner);
        Ok(())
    })
}

/// `VKP_OK` means that play may go on. Call it in a loop with a bar while it is `VKP_NOT_READY`.
#[unsafe(no_mangle)]
pub extern "C" fn vkp_batch_wait(batch: Option<&VkpBatch>, timeout_ns: u64) -> VkpResult {
    call("vkp_batch_wait", || {
        let is_ready = (required(batch, "batch")?.0).wait(Duration::from_nanos(timeout_ns));
        is_ready.then_some(()).ok_or(Error::NOT_READY)
    })
}

/// Progress of what `vkp_batch_wait` waits for.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkp_batch_progress(
    batch: Option<&VkpBatch>,
    out: *mut VkpProgress,
) -> VkpResult {
    call("vkp_batch_progress", || {
        // SAFETY: the C contract.
        let out = unsafe { output(out, "out", VkpProgress::default()) }?;
        *out = required(batch, "batch")?.0.progress().into();
        Ok(())
    })
}

/// Frees a batch that no other thread is using, and leaves what is pending to be built behind the
/// game. Null is ignored. It may outlive its precompiler.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkp_batch_close(batch: *mut VkpBatch) {
    // SAFETY: it came from `vkp_batch_open`, and the host gives it up.
    unsafe { free("vkp_batch_close", batch) }
}
