/* vk-precompile: schedules Vulkan pipeline compiles for a game host. C99 and C++11.
 * SPDX-License-Identifier: MIT OR Apache-2.0
 *
 * - Any thread may call any function, and so may a callback unless it says otherwise.
 * - A pointer that you pass is read during the call and not kept. Null is VKP_ERROR_ARGUMENT unless
 *   the function allows it. A Vulkan structure must be valid for the Vulkan call it belongs to.
 * - A call that fails sets its output to null or zero.
 * - Timeouts are nanoseconds, as in Vulkan. UINT64_MAX is no limit.
 * - Text is UTF-8. A path is UTF-8 on Windows, and any bytes elsewhere.
 * - A callback must return: no exception and no longjmp may leave it.
 */

#ifndef VK_PRECOMPILE_H
#define VK_PRECOMPILE_H

/* Generated from src/ffi by `.ci/c header`. Do not edit. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <vulkan/vulkan_core.h>

// How a call ended. Errors are negative, and `vkp_last_error` has their text.
enum VkpResult
#ifdef __cplusplus
  : int32_t
#endif // __cplusplus
 {
    // It worked.
    VKP_OK = 0,
    // Not an error: what was asked about or waited for has not happened yet.
    VKP_NOT_READY = 1,
    // A pointer or handle is null, or a value is out of range.
    VKP_ERROR_ARGUMENT = -1,
    // The system refused a thread, a folder or the like.
    VKP_ERROR_SYSTEM = -2,
    // It needs something that the device lacks, or that this library cannot copy.
    VKP_ERROR_UNSUPPORTED = -3,
    // The create info is not valid Vulkan, and never reached the driver.
    VKP_ERROR_INVALID = -4,
    // A program could not be translated or read, or is malformed.
    VKP_ERROR_PROGRAM = -5,
    // The driver or your callback refused the pipeline, or it was lost on every try.
    VKP_ERROR_DRIVER = -6,
    // The device is lost.
    VKP_ERROR_DEVICE_LOST = -7,
    // The pipeline was shown to take the process or the compiler service down: see `vkp_verdicts`.
    VKP_ERROR_SET_ASIDE = -8,
    // A callback asked for a pipeline that waits for it in turn.
    VKP_ERROR_CYCLE = -9,
    // The pipeline was built and not kept: see `VkpConfig.discard_pipelines`.
    VKP_ERROR_DISCARDED = -10,
    // The precompiler has shut down.
    VKP_ERROR_SHUT_DOWN = -11,
    // A compile is still running, so the device is not yet safe to destroy.
    VKP_ERROR_STILL_BUSY = -12,
    // A bug in this library, which was stopped at its edge.
    VKP_ERROR_INTERNAL = -13,
};
#ifndef __cplusplus
typedef int32_t VkpResult;
#endif // __cplusplus

// How much a log line matters, most first.
enum VkpLogLevel
#ifdef __cplusplus
  : int32_t
#endif // __cplusplus
 {
    // A lost device, a mistake in a call, or a bug of ours.
    VKP_LOG_ERROR = 0,
    // A pipeline failed, or something is slow or ignored.
    VKP_LOG_WARNING = 1,
    // The course of a start.
    VKP_LOG_INFO = 2,
    // Details.
    VKP_LOG_DEBUG = 3,
};
#ifndef __cplusplus
typedef int32_t VkpLogLevel;
#endif // __cplusplus

// How soon you expect to need a pipeline.
enum VkpNeed
#ifdef __cplusplus
  : int32_t
#endif // __cplusplus
 {
    // Nothing is known: the usual choice. The hand-off waits for it only when nothing is listed.
    VKP_NEED_UNLISTED = 0,
    // The title cannot be shown without it: the hand-off waits, even for a giant.
    VKP_NEED_TITLE = 1,
    // On your own list of what play used. With such a list, the hand-off waits for it alone.
    VKP_NEED_LISTED = 2,
    // Not needed soon. The hand-off never waits for it.
    VKP_NEED_LATER = 3,
    // A guess, built last and only within the time allowed for guesses.
    VKP_NEED_PREDICTED = 4,
};
#ifndef __cplusplus
typedef int32_t VkpNeed;
#endif // __cplusplus

// Why a pipeline is held back.
enum VkpCause
#ifdef __cplusplus
  : int32_t
#endif // __cplusplus
 {
    // Compiling it, or translating its program, crashed the process.
    VKP_CAUSE_CRASHED = 0,
    // It killed Metal's compiler service on every try.
    VKP_CAUSE_KILLED_SERVICE = 1,
    // Its compile did not return.
    VKP_CAUSE_HUNG = 2,
    // It was in flight at repeated deaths of the process, such as kills for memory.
    VKP_CAUSE_INTERRUPTED = 3,
};
#ifndef __cplusplus
typedef int32_t VkpCause;
#endif // __cplusplus

// Pipelines that a loading screen waits for. They are built first, on every worker and at full
// priority. As the title does, it waits for a giant only under `VKP_NEED_TITLE`, and never for
// `VKP_NEED_LATER` or a guess.
typedef struct VkpBatch VkpBatch;

// A submitted pipeline, which owns the `VkPipeline` once it is built. Never destroy that yourself.
typedef struct VkpPipeline VkpPipeline;

// Builds one device's pipelines in the order that serves the player best.
typedef struct VkpPrecompiler VkpPrecompiler;

// One shader that needs no `VkShaderModule` of yours.
typedef struct VkpProgram VkpProgram;

// Remembers what `vkp_setup_instance` and `vkp_setup_device` enabled.
typedef struct VkpSetup VkpSetup;

// Takes the result of one translation.
typedef struct VkpTranslation VkpTranslation;

// Takes one line with no line break, valid during the call. It runs on your threads and on ours,
// never twice at once, and must not wait for a pipeline or a precompiler.
typedef void (*VkpLogFn)(void *user_data, VkpLogLevel level, const char *line);

// A switch and its value, spelled as in the environment.
typedef struct VkpSwitch {
    // Such as `"RX_VK_WORKERS"`.
    const char *name;
    // Such as `"4"`.
    const char *value;
} VkpSwitch;

// How a precompiler behaves. All zeros suits a game's start. Nothing in it is kept after a call.
typedef struct VkpConfig {
    // The folder for lists, programs and history. If null, nothing outlives this start.
    const char *state_dir;
    // Paths of the prewarm lists that ship with the game.
    const char *const *seed_lists;
    // How many `seed_lists` there are.
    size_t seed_list_count;
    // Values for `RX_VK_*` switches. The environment overrides them.
    const struct VkpSwitch *switches;
    // How many `switches` there are.
    size_t switch_count;
    // The folder of read-only Metal binary archives that ship with the app, or null.
    const char *bundled_metal_archives;
    // Stack bytes of each thread that may enter the driver's compiler. Zero is the default.
    size_t stack_bytes;
    // Nobody is playing, as in an installer: finish everything soonest.
    bool finish_all;
    // Destroy each pipeline as soon as it is built, which only warms the caches.
    bool discard_pipelines;
} VkpConfig;

// Your Vulkan handles. They stay yours, and must live until `vkp_shutdown` returns `VKP_OK`.
typedef struct VkpHost {
    // Every Vulkan function is loaded through this. The library links to no Vulkan loader.
    PFN_vkGetInstanceProcAddr get_instance_proc_addr;
    // The instance.
    VkInstance instance;
    // One of its physical devices.
    VkPhysicalDevice physical_device;
    // The device that was created from that.
    VkDevice device;
    // What the instance was created with, or null.
    const VkInstanceCreateInfo *instance_info;
    // What the device was created with, or null. With it, pipelines are checked against what is
    // enabled rather than what is supported, and pipeline cache control is used if it is enabled.
    const VkDeviceCreateInfo *device_info;
} VkpHost;

// Creates a pipeline with `cache` and no allocation callbacks, and gives it up. It runs on a
// worker, and again if the compiler service loses it. `code` has the SPIR-V of each program in
// `VkpCallback.programs`. Neither `cache` nor `code` may be kept.
typedef VkResult (*VkpCreateFn)(void *user_data,
                                VkPipelineCache cache,
                                const VkShaderModuleCreateInfo *code,
                                VkPipeline *out);

// Frees your `user_data`. It is called exactly once, on any thread, when the last use is over. A
// call that fails has already called it.
typedef void (*VkpDestroyFn)(void *user_data);

// A pipeline that your own code creates.
typedef struct VkpCallback {
    // Equal keys are compiled once. Keep it the same from start to start: history goes by it.
    uint64_t key;
    // Makes the pipeline.
    VkpCreateFn create;
    // Passed to `create` and `destroy`.
    void *user_data;
    // May be null.
    VkpDestroyFn destroy;
    // These are prepared first, and predict the cost. You may release them after the call.
    struct VkpProgram *const *programs;
    // How many `programs` there are. With none, it is no giant until history says so.
    size_t program_count;
} VkpCallback;

// How far some set of pipelines has come.
typedef struct VkpProgress {
    // Pipelines that are built or have failed.
    size_t done;
    // Pipelines in the set. It grows as more are submitted.
    size_t total;
    // The share of the estimated compile time that is done, from 0 to 1.
    float fraction;
    // Estimated from the cost of what is left and the pace so far.
    float seconds_left;
} VkpProgress;

// Translates one program, on a worker, and calls `vkp_translation_succeed` or
// `vkp_translation_fail` before it returns. It is not called if an earlier start saved the result.
typedef void (*VkpTranslateFn)(void *user_data, struct VkpTranslation *translation);

// How your translator makes a program.
typedef struct VkpTranslator {
    // Names the input, such as a hash of the game's own shader.
    uint64_t source_key;
    // Names all else that changes the output.
    uint64_t translator_version;
    // Makes the SPIR-V.
    VkpTranslateFn translate;
    // Passed to `translate` and `destroy`.
    void *user_data;
    // May be null.
    VkpDestroyFn destroy;
} VkpTranslator;

// Counts since the start. Each pipeline that play asks for is counted once, as `ready`, `late` or
// `missed`, unless it has failed by then.
typedef struct VkpCounters {
    // Built before play first asked for it.
    uint64_t ready;
    // Submitted in advance, but not built when play first asked for it.
    uint64_t late;
    // Not submitted until the frame that asked for it.
    uint64_t missed;
    // Pipelines built.
    uint64_t built;
    // Pipelines that failed, other than unsupported ones.
    uint64_t failed;
    // Pipelines that need something that the device lacks.
    uint64_t unsupported;
    // Compiles that were tried again.
    uint64_t retried;
    // Calls of `vkp_pipeline_try_get` that gave nothing.
    uint64_t skipped_draws;
    // Pipelines that no list or request had named, and that prediction queued.
    uint64_t predicted;
    // Of those, the ones built before you submitted them.
    uint64_t predicted_built;
    // Of those, the ones that play then used.
    uint64_t predicted_used;
} VkpCounters;

// The driver and the switches in force. Its pointers live as long as the precompiler.
typedef struct VkpSettings {
    // The driver's name and version.
    const char *driver;
    // The device's name.
    const char *device;
    // Every switch, after the environment and the driver's defaults, with values for display.
    const struct VkpSwitch *switches;
    // How many `switches` there are.
    size_t switch_count;
    // Whether pipelines go through Metal's compiler service.
    bool is_metal;
} VkpSettings;

// A pipeline, or the translation of a program, that is held back after trouble. It is never built
// unasked, and the hand-off waits for it only under `VKP_NEED_TITLE`. Building it clears the
// verdict.
typedef struct VkpVerdict {
    // Its name in the log while it is submitted, and otherwise its key in hexadecimal.
    const char *name;
    // What it did.
    VkpCause cause;
    // For how many more starts, this one included, a request for it fails with
    // `VKP_ERROR_SET_ASIDE`. At zero, a request is tried.
    uint32_t set_aside_for;
} VkpVerdict;

// Is given one verdict, which lives until it returns.
typedef void (*VkpVerdictFn)(void *user_data, const struct VkpVerdict *verdict);

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The text of this thread's last error, with the function's name and the driver's own words.
// Never null, and valid until this thread's next error. A call that works does not clear it.
const char *vkp_last_error(void);

// Stands for a submitted library in `pLibraries`, so that a link can be submitted before the
// library is built. It is valid until `pipeline` is released, and only in create infos that you
// pass to us: never give it to Vulkan. `VK_NULL_HANDLE` for any other pipeline.
VkPipeline vkp_pipeline_library(const struct VkpPipeline *pipeline);

// Sends the whole process's log to `log`, or to nowhere (the default) if that is null. Once this
// returns, the earlier callback is not running on another thread and is not called again.
VkpResult vkp_set_log(VkpLogFn log, void *user_data);

// Gives Metal's shader cache the folder in the switch `RX_VK_METAL_CACHE_DIR`. `config` may be
// null. Call it at the top of `main`, before any window or Vulkan instance.
//
// It does nothing when no folder is set, and on systems without Metal. After an error Metal uses
// its usual folder. It needs a library built with `apple-private-api`, and has not run on a Mac.
VkpResult vkp_set_metal_cache_dir(const struct VkpConfig *config);

// Starts a precompiler and its workers. `config` may be null.
VkpResult vkp_create(const struct VkpHost *host,
                     const struct VkpConfig *config,
                     struct VkpPrecompiler **out);

// Says that all the start needs has been submitted, and waits for the hand-off. `VKP_OK` means
// that the title may be shown. Call it in a loop with a loading bar while it is `VKP_NOT_READY`.
VkpResult vkp_wait_for_handoff(const struct VkpPrecompiler *precompiler, uint64_t timeout_ns);

// As `vkp_wait_for_handoff`, but until every pipeline is built or has failed.
VkpResult vkp_wait_for_all(const struct VkpPrecompiler *precompiler, uint64_t timeout_ns);

// Reports a presented frame of the game, which lets giants start. It counts as the hand-off if
// that has not come, so leave out the frames of a loading screen.
VkpResult vkp_present(const struct VkpPrecompiler *precompiler);

// Drops queued work, wakes every waiter, saves what was learned and destroys every `VkPipeline`,
// so the GPU must be done with them. It returns within the timeout.
//
// A compile cannot be cancelled. After `VKP_ERROR_STILL_BUSY` leave the device, your callbacks and
// this library in place: call this again, or end the process.
VkpResult vkp_shutdown(const struct VkpPrecompiler *precompiler, uint64_t timeout_ns);

// Frees a precompiler that no other thread is using. Null is ignored. Its pipelines and programs
// may be released before or after.
//
// Without a `vkp_shutdown` first it makes one, but cannot tell you the result.
void vkp_destroy(struct VkpPrecompiler *precompiler);

// Tells the crash journal that this thread is taking the process down. It is async-signal-safe,
// and does nothing while no compile is in flight.
//
// With a state folder the library sees crashes by itself, and passes them on to the handler that
// was there before. Call this from your crash handler if you have turned `RX_VK_CRASH_HANDLERS`
// off, or if yours keeps ours from running or takes long and then calls `_exit`.
void vkp_note_crash(void);

// Copies what a shader module was created with. Describe each object once, after creating it and
// before anything that names it; you may then destroy it at any time.
//
// A pipeline whose objects are all described is recorded, and prewarmed at the next start. An
// object that is not described, as after an error here, is used as it is: keep it alive for as
// long as its pipelines. A release does not stop a compile, so if one had no outcome yet, keep the
// object until `vkp_shutdown` has returned `VKP_OK`.
VkpResult vkp_describe_shader_module(const struct VkpPrecompiler *precompiler,
                                     VkShaderModule handle,
                                     const VkShaderModuleCreateInfo *info);

// As `vkp_describe_shader_module`, for an immutable sampler.
VkpResult vkp_describe_sampler(const struct VkpPrecompiler *precompiler,
                               VkSampler handle,
                               const VkSamplerCreateInfo *info);

// As `vkp_describe_shader_module`, for a sampler's conversion from YCbCr.
VkpResult vkp_describe_ycbcr_conversion(const struct VkpPrecompiler *precompiler,
                                        VkSamplerYcbcrConversion handle,
                                        const VkSamplerYcbcrConversionCreateInfo *info);

// As `vkp_describe_shader_module`, for a descriptor set layout.
VkpResult vkp_describe_set_layout(const struct VkpPrecompiler *precompiler,
                                  VkDescriptorSetLayout handle,
                                  const VkDescriptorSetLayoutCreateInfo *info);

// As `vkp_describe_shader_module`, for a pipeline layout.
VkpResult vkp_describe_pipeline_layout(const struct VkpPrecompiler *precompiler,
                                       VkPipelineLayout handle,
                                       const VkPipelineLayoutCreateInfo *info);

// As `vkp_describe_shader_module`, for a render pass made by `vkCreateRenderPass`.
VkpResult vkp_describe_render_pass(const struct VkpPrecompiler *precompiler,
                                   VkRenderPass handle,
                                   const VkRenderPassCreateInfo *info);

// As `vkp_describe_shader_module`, for a render pass made by `vkCreateRenderPass2`.
VkpResult vkp_describe_render_pass2(const struct VkpPrecompiler *precompiler,
                                    VkRenderPass handle,
                                    const VkRenderPassCreateInfo2 *info);

// As `vkp_describe_shader_module`, for a graphics pipeline library that you created. Pipelines that
// link it get a copy of ours. For a library that you submitted, see `vkp_pipeline_library`.
VkpResult vkp_describe_graphics_library(const struct VkpPrecompiler *precompiler,
                                        VkPipeline handle,
                                        const VkGraphicsPipelineCreateInfo *info);

// As `vkp_describe_graphics_library`, for a ray tracing library.
VkpResult vkp_describe_ray_tracing_library(const struct VkpPrecompiler *precompiler,
                                           VkPipeline handle,
                                           const VkRayTracingPipelineCreateInfoKHR *info);

// Forgets a handle, described or not. Call it before destroying any object that a create info
// has named, since drivers use handle values again. Submitted pipelines are unchanged.
VkpResult vkp_forget(const struct VkpPrecompiler *precompiler,
                     VkObjectType object_type,
                     uint64_t handle);

// Copies and queues a graphics or mesh pipeline, a library or a link, before the hand-off or during
// play. It waits for no compile. `name` is for the log and the trace, and may be null.
//
// A pipeline that is already known is not compiled again: both handles share it. If the render
// pass is not described, `pDepthStencilState` and `pColorBlendState` must each be null or valid.
VkpResult vkp_submit_graphics(const struct VkpPrecompiler *precompiler,
                              const VkGraphicsPipelineCreateInfo *info,
                              const char *name,
                              VkpNeed need,
                              struct VkpPipeline **out);

// As `vkp_submit_graphics`, for a compute pipeline.
VkpResult vkp_submit_compute(const struct VkpPrecompiler *precompiler,
                             const VkComputePipelineCreateInfo *info,
                             const char *name,
                             VkpNeed need,
                             struct VkpPipeline **out);

// As `vkp_submit_graphics`, for a ray tracing pipeline or library.
VkpResult vkp_submit_ray_tracing(const struct VkpPrecompiler *precompiler,
                                 const VkRayTracingPipelineCreateInfoKHR *info,
                                 const char *name,
                                 VkpNeed need,
                                 struct VkpPipeline **out);

// As `vkp_submit_graphics`, for a pipeline that your own code creates.
VkpResult vkp_submit_callback(const struct VkpPrecompiler *precompiler,
                              const struct VkpCallback *callback,
                              const char *name,
                              VkpNeed need,
                              struct VkpPipeline **out);

// Queues a pipeline that you have no place for yet. It is kept until the same pipeline is
// submitted, and from then on belongs to that handle.
VkpResult vkp_prewarm_graphics(const struct VkpPrecompiler *precompiler,
                               const VkGraphicsPipelineCreateInfo *info,
                               const char *name,
                               VkpNeed need);

// As `vkp_prewarm_graphics`, for a compute pipeline.
VkpResult vkp_prewarm_compute(const struct VkpPrecompiler *precompiler,
                              const VkComputePipelineCreateInfo *info,
                              const char *name,
                              VkpNeed need);

// As `vkp_prewarm_graphics`, for a ray tracing pipeline or library.
VkpResult vkp_prewarm_ray_tracing(const struct VkpPrecompiler *precompiler,
                                  const VkRayTracingPipelineCreateInfoKHR *info,
                                  const char *name,
                                  VkpNeed need);

// As `vkp_prewarm_graphics`, for a pipeline that your own code creates.
VkpResult vkp_prewarm_callback(const struct VkpPrecompiler *precompiler,
                               const struct VkpCallback *callback,
                               const char *name,
                               VkpNeed need);

// For a draw: the pipeline if it is ready. Otherwise `VK_NULL_HANDLE`: it moves up the queue, and
// the draw should be skipped. It never blocks. Once it has given the pipeline, it takes no lock
// and allocates nothing.
VkPipeline vkp_pipeline_try_get(const struct VkpPipeline *pipeline);

// For a dispatch: blocks until the pipeline is built, which now goes ahead of everything. Once it
// has given the pipeline, it takes no lock and allocates nothing.
VkpResult vkp_pipeline_get(const struct VkpPipeline *pipeline, VkPipeline *out);

// As `vkp_pipeline_get`, but `VKP_NOT_READY` once the timeout has passed. The compile goes on.
VkpResult vkp_pipeline_get_within(const struct VkpPipeline *pipeline,
                                  uint64_t timeout_ns,
                                  VkPipeline *out);

// How the build ended, or `VKP_NOT_READY`. This does not count as asking for the pipeline, and
// does not move it up.
VkpResult vkp_pipeline_outcome(const struct VkpPipeline *pipeline);

// The layout that a pipeline was built with: `VK_NULL_HANDLE` until then, and for a callback's
// pipeline. If you described yours, this is a compatible copy that lives as long as the pipeline.
VkPipelineLayout vkp_pipeline_layout(const struct VkpPipeline *pipeline);

// Adds a reference to `pipeline`, and returns it. Null is ignored.
struct VkpPipeline *vkp_pipeline_retain(struct VkpPipeline *pipeline);

// Gives up a reference. Null is ignored. With the last one, queued work is dropped and a built
// pipeline is destroyed, so put this off as you would `vkDestroyPipeline`.
void vkp_pipeline_release(struct VkpPipeline *pipeline);

// Begins a loading screen, with a wait and a bar of its own.
//
// `scene` may be null. With a name, such as a level's, the batch also brings what play used in
// that scene before, and what play uses from now on is remembered for it. Name the first scene
// before the hand-off, if you know it, and the title prepares for that.
VkpResult vkp_batch_open(const struct VkpPrecompiler *precompiler,
                         const char *scene,
                         struct VkpBatch **out);

// Has the batch wait for a submitted pipeline. One that is released leaves the batch.
VkpResult vkp_batch_add(const struct VkpBatch *batch, const struct VkpPipeline *pipeline);

// `VKP_OK` means that play may go on. Call it in a loop with a bar while it is `VKP_NOT_READY`.
VkpResult vkp_batch_wait(const struct VkpBatch *batch, uint64_t timeout_ns);

// Progress of what `vkp_batch_wait` waits for.
VkpResult vkp_batch_progress(const struct VkpBatch *batch, struct VkpProgress *out);

// Frees a batch that no other thread is using, and leaves what is pending to be built behind the
// game. Null is ignored. It may outlive its precompiler.
void vkp_batch_close(struct VkpBatch *batch);

// Copies `size` bytes of SPIR-V, at any alignment. `name` is for the log, and may be null.
VkpResult vkp_program_create(const struct VkpPrecompiler *precompiler,
                             const void *code,
                             size_t size,
                             const char *name,
                             struct VkpProgram **out);

// A program that your translator makes when it is first needed. `name` may be null.
VkpResult vkp_program_create_translated(const struct VkpPrecompiler *precompiler,
                                        const struct VkpTranslator *translator,
                                        const char *name,
                                        struct VkpProgram **out);

// Copies the translator's `size` bytes of SPIR-V. An error here fails the translation.
VkpResult vkp_translation_succeed(struct VkpTranslation *translation,
                                  const void *code,
                                  size_t size);

// Fails the translation, and each pipeline that uses the program, with your `reason`.
VkpResult vkp_translation_fail(struct VkpTranslation *translation, const char *reason);

// A stand-in for `VkPipelineShaderStageCreateInfo.module` in create infos that you give to this
// program's precompiler, until the program is released. Never give it to Vulkan.
VkShaderModule vkp_program_module(const struct VkpProgram *program);

// Fills in `out` with the SPIR-V, which lives as long as `program`. If that is not made yet, the
// translator runs on this thread.
VkpResult vkp_program_code(const struct VkpProgram *program, VkShaderModuleCreateInfo *out);

// Has a worker translate and keep a program that no submitted pipeline uses yet. A pipeline's own
// programs are prepared without this.
VkpResult vkp_prepare(const struct VkpPrecompiler *precompiler, const struct VkpProgram *program);

// Frees your handle. Pipelines that were submitted with the program keep it. Null is ignored.
void vkp_program_release(struct VkpProgram *program);

// Progress of what the hand-off waits for: the loading bar.
VkpResult vkp_progress(const struct VkpPrecompiler *precompiler, struct VkpProgress *out);

// Progress of everything submitted, giants included.
VkpResult vkp_total_progress(const struct VkpPrecompiler *precompiler, struct VkpProgress *out);

// How long after its creation the hand-off came, or `VKP_NOT_READY`.
VkpResult vkp_handoff_seconds(const struct VkpPrecompiler *precompiler, double *out);

// How well the precompile has served play so far.
VkpResult vkp_counters(const struct VkpPrecompiler *precompiler, struct VkpCounters *out);

// The driver and the switches in force, for a bug report or a debug screen.
VkpResult vkp_settings(const struct VkpPrecompiler *precompiler, struct VkpSettings *out);

// Calls `each` on this thread for every pipeline that is held back after crashes, hangs or deaths
// of the compiler service.
VkpResult vkp_verdicts(const struct VkpPrecompiler *precompiler,
                       VkpVerdictFn each,
                       void *user_data);

// Drops every verdict, for this start and later ones. Submit a pipeline that was set aside again
// to have it tried.
VkpResult vkp_clear_verdicts(const struct VkpPrecompiler *precompiler);

// `vkCreateInstance` with no allocation callbacks, adding each of these that is offered:
// portability enumeration, `VK_EXT_debug_utils`, and MoltenVK's concurrent compilation on Apple
// silicon. The instance is yours to destroy. A mistake in the call is
// `VK_ERROR_INITIALIZATION_FAILED`, and `vkp_last_error` has the text of any error.
VkResult vkp_setup_instance(PFN_vkGetInstanceProcAddr get_instance_proc_addr,
                            const VkInstanceCreateInfo *info,
                            VkInstance *out_instance,
                            struct VkpSetup **out_setup);

// `vkCreateDevice` in the same way, adding the portability subset and pipeline cache control. If
// `info` chains a structure with `pipelineCreationCacheControl`, that flag is turned on in place,
// so the structure must not be `const`.
VkResult vkp_setup_device(const struct VkpSetup *setup,
                          VkPhysicalDevice physical_device,
                          const VkDeviceCreateInfo *info,
                          VkDevice *out);

// As `vkp_create`, for a device that `vkp_setup_device` made.
VkpResult vkp_create_from_setup(const struct VkpSetup *setup,
                                VkDevice device,
                                const struct VkpConfig *config,
                                struct VkpPrecompiler **out);

// Frees a setup at any time. No instance, device or precompiler is touched. Null is ignored.
void vkp_setup_destroy(struct VkpSetup *setup);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* VK_PRECOMPILE_H */
