// Times what a start costs through the C interface: scheduling, tracing, preparation and the state
// folder. Compiles take no time here, so all that is measured is the library's own.
//
// usage: bench_start FOLDER PIPELINES...    leaves its traces and state in FOLDER
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <vk_precompile.h>

#include "game.h"
#include "timing.h"

enum { ROUNDS = 3, MOST_FIGURES = 16 };

static Game game;
static const char *titles[MOST_FIGURES];
static double figures[MOST_FIGURES][ROUNDS];
static int figure_count, this_round;

// Records the time since `began`, and returns the time.
static double lap(const char *title, double began) {
    titles[figure_count] = title;
    figures[figure_count++][this_round] = 1e3 * (now() - began);
    return now();
}

static VKAPI_ATTR VkResult VKAPI_CALL create_pipeline(VkDevice device, VkPipelineCache cache,
                                                      uint32_t count,
                                                      const VkComputePipelineCreateInfo *infos,
                                                      const VkAllocationCallbacks *allocator,
                                                      VkPipeline *out) {
    (void)device, (void)cache, (void)count, (void)infos, (void)allocator;
    *out = (VkPipeline)1;
    return VK_SUCCESS;
}

static VKAPI_ATTR VkResult VKAPI_CALL create_module(VkDevice device,
                                                    const VkShaderModuleCreateInfo *info,
                                                    const VkAllocationCallbacks *allocator,
                                                    VkShaderModule *out) {
    (void)device, (void)info, (void)allocator;
    *out = (VkShaderModule)1;
    return VK_SUCCESS;
}

static VKAPI_ATTR void VKAPI_CALL destroy(VkDevice device, uint64_t handle,
                                          const VkAllocationCallbacks *allocator) {
    (void)device, (void)handle, (void)allocator;
}

static VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL device_function(VkDevice device, const char *name) {
    if (!strcmp(name, "vkCreateComputePipelines")) return (PFN_vkVoidFunction)create_pipeline;
    if (!strcmp(name, "vkCreateShaderModule")) return (PFN_vkVoidFunction)create_module;
    if (!strcmp(name, "vkDestroyPipeline") || !strcmp(name, "vkDestroyShaderModule"))
        return (PFN_vkVoidFunction)destroy;
    return vkGetDeviceProcAddr(device, name);
}

static VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL instance_function(VkInstance instance,
                                                                  const char *name) {
    if (!strcmp(name, "vkGetDeviceProcAddr")) return (PFN_vkVoidFunction)device_function;
    return vkGetInstanceProcAddr(instance, name);
}

static VkpPrecompiler *start(const VkpConfig *config) {
    VkpHost host = {instance_function, game.instance, game.gpu, game.device, NULL, NULL};
    VkpPrecompiler *vkp;
    CHECK(vkp_create(&host, config, &vkp) == VKP_OK);
    CHECK(vkp_describe_set_layout(vkp, game.set_layout, &game.set_layout_info) == VKP_OK);
    CHECK(vkp_describe_pipeline_layout(vkp, game.layout, &game.layout_info) == VKP_OK);
    return vkp;
}

static uint64_t built(const VkpPrecompiler *vkp) {
    VkpCounters counters;
    CHECK(vkp_counters(vkp, &counters) == VKP_OK);
    return counters.built;
}

static void translate(void *unused, VkpTranslation *translation) {
    (void)unused;
    vkp_translation_succeed(translation, game.module_info.pCode, game.module_info.codeSize);
}

static VkpProgram *translated(VkpPrecompiler *vkp, size_t source) {
    VkpTranslator translator = {.source_key = source, .translate = translate};
    VkpProgram *program;
    CHECK(vkp_program_create_translated(vkp, &translator, NULL, &program) == VKP_OK);
    return program;
}

static VkpPipeline *submit_translated(VkpPrecompiler *vkp, size_t source) {
    VkpProgram *program = translated(vkp, source);
    VkComputePipelineCreateInfo info = game.pipeline_info;
    info.stage.module = vkp_program_module(program);
    VkpPipeline *pipeline;
    CHECK(vkp_submit_compute(vkp, &info, NULL, VKP_NEED_UNLISTED, &pipeline) == VKP_OK);
    vkp_program_release(program);
    return pipeline;
}

static VkResult make_up(void *unused, VkPipelineCache cache, const VkShaderModuleCreateInfo *code,
                        VkPipeline *out) {
    (void)unused, (void)code;
    return create_pipeline(game.device, cache, 1, NULL, NULL, out);
}

// Ten pipelines share each program. `trace` may be null.
static void time_scheduling(size_t count, const char *trace) {
    VkpSwitch tracing = {"RX_VK_TRACE", trace};
    VkpConfig config = {.switches = &tracing, .switch_count = trace != NULL, .finish_all = true};
    VkpPrecompiler *vkp = start(&config);
    size_t program_count = count / 10 + 1;
    VkpProgram **programs = calloc(program_count, sizeof *programs);
    CHECK(programs);
    for (size_t i = 0; i < program_count; i++)
        CHECK(vkp_prepare(vkp, programs[i] = translated(vkp, i)) == VKP_OK);
    CHECK(vkp_wait_for_all(vkp, UINT64_MAX) == VKP_OK);

    double began = now();
    for (size_t i = 0; i < count; i++) {
        VkpCallback callback = {i, make_up, NULL, NULL, &programs[i / 10], 1};
        CHECK(vkp_prewarm_callback(vkp, &callback, NULL, VKP_NEED_UNLISTED) == VKP_OK);
    }
    CHECK(vkp_wait_for_all(vkp, UINT64_MAX) == VKP_OK && built(vkp) == count);
    began = lap(trace ? "The same with a trace" : "From the first submit to the last result", began);
    CHECK(vkp_shutdown(vkp, UINT64_MAX) == VKP_OK);
    lap(trace ? "Quit and write the trace" : "Quit with all built", began);
    for (size_t i = 0; i < program_count; i++) vkp_program_release(programs[i]);
    free(programs);
    vkp_destroy(vkp);
}

static void time_preparation(size_t count) {
    VkpPrecompiler *vkp = start(NULL);
    double began = now();
    for (size_t i = 0; i < count; i++) {
        VkpProgram *program = translated(vkp, i);
        CHECK(vkp_prepare(vkp, program) == VKP_OK);
        vkp_program_release(program);
    }
    CHECK(vkp_wait_for_handoff(vkp, UINT64_MAX) == VKP_OK);
    lap("Prepare as many programs", began);
    vkp_destroy(vkp);
}

static void time_first_start(size_t count, const VkpConfig *config) {
    VkpPipeline **pipelines = calloc(count, sizeof *pipelines);
    CHECK(pipelines);
    double began = now();
    VkpPrecompiler *vkp = start(config);
    for (size_t i = 0; i < count; i++) pipelines[i] = submit_translated(vkp, i);
    CHECK(vkp_wait_for_all(vkp, UINT64_MAX) == VKP_OK);
    began = lap("First start with a state folder", began);
    for (size_t i = 0; i < count; i++) CHECK(vkp_pipeline_try_get(pipelines[i]));
    began = lap("Play uses each for the first time", began);
    CHECK(vkp_shutdown(vkp, UINT64_MAX) == VKP_OK);
    lap("Quit at once, and save them all", began);
    for (size_t i = 0; i < count; i++) vkp_pipeline_release(pipelines[i]);
    free(pipelines);
    vkp_destroy(vkp);
}

static void time_next_start(size_t count, const VkpConfig *config) {
    double began = now();
    VkpPrecompiler *vkp = start(config);
    lap("Next start: open the state", began);
    while (built(vkp) == 0) nanosleep(&(struct timespec){.tv_nsec = 200000}, NULL);
    lap("Until the list's first is built", began);
    CHECK(vkp_wait_for_handoff(vkp, UINT64_MAX) == VKP_OK && built(vkp) >= count);
    lap("Until the whole list is built", began);
    CHECK(vkp_wait_for_all(vkp, UINT64_MAX) == VKP_OK);
    began = lap("Until prediction is done too", began);
    VkpPipeline *pipeline = submit_translated(vkp, count);
    VkPipeline raw;
    CHECK(vkp_pipeline_get(pipeline, &raw) == VKP_OK && vkp_shutdown(vkp, UINT64_MAX) == VKP_OK);
    lap("Use one more, quit and save it", began);
    vkp_pipeline_release(pipeline);
    vkp_destroy(vkp);
}

static void time_all(const char *folder, size_t count) {
    for (this_round = 0; this_round < ROUNDS; this_round++) {
        char trace[4096], state[4096];
        snprintf(trace, sizeof trace, "%s/trace.json", folder);
        snprintf(state, sizeof state, "%s/state-XXXXXX", folder);
        VkpConfig config = {.state_dir = mkdtemp(state)};
        CHECK(config.state_dir);
        figure_count = 0;
        time_scheduling(count, NULL);
        time_scheduling(count, trace);
        time_preparation(count);
        time_first_start(count, &config);
        time_next_start(count, &config);
    }
    printf("%zu pipelines\n", count);
    for (int i = 0; i < figure_count; i++)
        printf("%10.1f ms  %s\n", percentile(figures[i], ROUNDS, 50), titles[i]);
}

int main(int argc, char **argv) {
    if (argc < 3) {
        fprintf(stderr, "usage: %s FOLDER PIPELINES...\n", argv[0]);
        return 2;
    }
    game_open(&game);
    for (int i = 2; i < argc; i++) {
        long count = atol(argv[i]);
        CHECK(count > 0);
        time_all(argv[1], (size_t)count);
    }
    game_close(&game);
    return 0;
}
