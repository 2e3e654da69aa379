// Times the C interface on the environment's Vulkan driver. Build it with optimization.
//
// usage: bench [DIVISOR]    does that many times less work, to try it out
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <vk_precompile.h>

#include "game.h"
#include "timing.h"

enum { READERS = 8, READY_PIPELINES = 256 };

static Game game;
static size_t divisor = 1;

static VkpPrecompiler *start(void) {
    VkpHost host = {vkGetInstanceProcAddr, game.instance, game.gpu, game.device, NULL, NULL};
    VkpPrecompiler *vkp;
    CHECK(vkp_create(&host, NULL, &vkp) == VKP_OK);
    CHECK(vkp_describe_shader_module(vkp, game.module, &game.module_info) == VKP_OK);
    CHECK(vkp_describe_set_layout(vkp, game.set_layout, &game.set_layout_info) == VKP_OK);
    CHECK(vkp_describe_pipeline_layout(vkp, game.layout, &game.layout_info) == VKP_OK);
    return vkp;
}

static void stop(VkpPrecompiler *vkp, VkpPipeline **pipelines, size_t count) {
    CHECK(vkp_shutdown(vkp, UINT64_MAX) == VKP_OK);
    for (size_t i = 0; i < count; i++) vkp_pipeline_release(pipelines[i]);
    vkp_destroy(vkp);
}

// Each `variant` is another pipeline of the same cost: it sets a constant that the shader ignores.
static VkpPipeline *submit_variant(VkpPrecompiler *vkp, uint32_t variant) {
    VkSpecializationMapEntry entry = {.constantID = 9, .size = sizeof variant};
    VkSpecializationInfo constants = {1, &entry, sizeof variant, &variant};
    VkComputePipelineCreateInfo info = game.pipeline_info;
    info.stage.pSpecializationInfo = &constants;
    VkpPipeline *pipeline;
    CHECK(vkp_submit_compute(vkp, &info, NULL, VKP_NEED_UNLISTED, &pipeline) == VKP_OK);
    return pipeline;
}

typedef struct Reader {
    pthread_t thread;
    VkpPipeline **pipelines;
    bool blocking;
    double nanoseconds;
} Reader;

// On the thread's own CPU clock, so that 8 readers may share fewer cores.
static void *read_pipelines(void *argument) {
    Reader *reader = argument;
    size_t gets = 50000000 / divisor + 1, got = 0;
    double began = seconds_on(CLOCK_THREAD_CPUTIME_ID);
    for (size_t i = 0; i < gets; i++) {
        VkpPipeline *pipeline = reader->pipelines[i % READY_PIPELINES];
        VkPipeline raw;
        got += reader->blocking ? vkp_pipeline_get(pipeline, &raw) == VKP_OK
                                : vkp_pipeline_try_get(pipeline) != VK_NULL_HANDLE;
    }
    reader->nanoseconds = 1e9 * (seconds_on(CLOCK_THREAD_CPUTIME_ID) - began) / (double)gets;
    CHECK(got == gets);
    return NULL;
}

static void time_ready_gets(void) {
    VkpPrecompiler *vkp = start();
    VkpPipeline *pipelines[READY_PIPELINES];
    for (uint32_t i = 0; i < READY_PIPELINES; i++) pipelines[i] = submit_variant(vkp, i);
    CHECK(vkp_wait_for_all(vkp, UINT64_MAX) == VKP_OK);
    for (int blocking = 0; blocking < 2; blocking++) {
        Reader readers[READERS];
        double slowest = 0;
        for (Reader *reader = readers; reader < readers + READERS; reader++) {
            *reader = (Reader){.pipelines = pipelines, .blocking = blocking};
            CHECK(pthread_create(&reader->thread, NULL, read_pipelines, reader) == 0);
        }
        for (Reader *reader = readers; reader < readers + READERS; reader++) {
            CHECK(pthread_join(reader->thread, NULL) == 0);
            if (reader->nanoseconds > slowest) slowest = reader->nanoseconds;
        }
        printf("%s of a ready pipeline: %.2f ns of CPU in the slowest of %d readers\n",
               blocking ? "vkp_pipeline_get" : "vkp_pipeline_try_get", slowest, READERS);
    }
    stop(vkp, pipelines, READY_PIPELINES);
}

// The workers compile meanwhile, as they would in a game.
static void time_submits(size_t count) {
    VkpPrecompiler *vkp = start();
    VkpPipeline **pipelines = calloc(count, sizeof *pipelines);
    CHECK(pipelines);
    double began = now(), cpu = seconds_on(CLOCK_THREAD_CPUTIME_ID);
    for (uint32_t i = 0; i < count; i++) pipelines[i] = submit_variant(vkp, i);
    double wall = now() - began;
    cpu = seconds_on(CLOCK_THREAD_CPUTIME_ID) - cpu;
    VkpProgress progress;
    CHECK(vkp_total_progress(vkp, &progress) == VKP_OK && progress.total == count);
    printf("vkp_submit_compute x %zu: %.1f ms, %.2f us of CPU each, copy included\n", count,
           1e3 * wall, 1e6 * cpu / (double)count);
    stop(vkp, pipelines, count);
    free(pipelines);
}

static VkResult create_timed(void *seconds, VkPipelineCache cache,
                             const VkShaderModuleCreateInfo *code, VkPipeline *out) {
    (void)code;
    double began = now();
    VkResult result = vkCreateComputePipelines(game.device, cache, 1, &game.pipeline_info, NULL, out);
    *(double *)seconds = now() - began;
    return result;
}

// From submit until get returns, less the compile itself, while every worker has other work.
static void time_blocked_dispatches(void) {
    size_t samples = 1000 / divisor + 1, load = 100 * samples;
    VkpPrecompiler *vkp = start();
    VkpPipeline **queued = calloc(load, sizeof *queued);
    double *overheads = calloc(samples, sizeof *overheads);
    CHECK(queued && overheads);
    for (uint32_t i = 0; i < load; i++) queued[i] = submit_variant(vkp, i);
    vkp_present(vkp);
    size_t loaded = 0;
    for (size_t i = 0; i < samples; i++) {
        double compile = 0, began = now();
        VkpCallback callback = {.key = i, .create = create_timed, .user_data = &compile};
        VkpPipeline *pipeline;
        VkPipeline raw;
        CHECK(vkp_submit_callback(vkp, &callback, NULL, VKP_NEED_UNLISTED, &pipeline) == VKP_OK);
        CHECK(vkp_pipeline_get(pipeline, &raw) == VKP_OK);
        overheads[i] = now() - began - compile;
        vkp_pipeline_release(pipeline);
        VkpProgress progress;
        vkp_total_progress(vkp, &progress);
        loaded += progress.done < progress.total;
    }
    printf("blocked dispatch beyond its compile: %.3f ms median, %.3f ms p99; %zu of %zu under load\n",
           1e3 * percentile(overheads, samples, 50), 1e3 * percentile(overheads, samples, 99),
           loaded, samples);
    stop(vkp, queued, load);
    free(queued);
    free(overheads);
}

int main(int argc, char **argv) {
    if (argc > 1) divisor = strtoul(argv[1], NULL, 10);
    if (argc > 2 || divisor < 1 || divisor > 4200) {
        fprintf(stderr, "usage: %s [DIVISOR from 1 to 4200]\n", argv[0]);
        return 2;
    }
    game_open(&game);
    time_ready_gets();
    for (size_t count = 4200; count <= 420000; count *= 10) time_submits(count / divisor);
    time_blocked_dispatches();
    game_close(&game);
    return 0;
}
