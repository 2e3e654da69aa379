// Uses the installed library as a C host would. Each case is a process of its own.
//
// usage: host CASE
#include "host.h"

#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

Game game;

static VkpPrecompiler *described(VkpPrecompiler *vkp) {
    OK(vkp_describe_shader_module(vkp, game.module, &game.module_info));
    OK(vkp_describe_set_layout(vkp, game.set_layout, &game.set_layout_info));
    OK(vkp_describe_pipeline_layout(vkp, game.layout, &game.layout_info));
    return vkp;
}

static VkpPrecompiler *start(VkpConfig config) {
    if (!game.device) game_open(&game);
    VkpHost host = {vkGetInstanceProcAddr, game.instance,       game.gpu,
                    game.device,           &GAME_INSTANCE_INFO, &GAME_DEVICE_INFO};
    VkpPrecompiler *vkp;
    OK(vkp_create(&host, &config, &vkp));
    return described(vkp);
}

static void stop(VkpPrecompiler *vkp) {
    OK(vkp_shutdown(vkp, UINT64_MAX));
    vkp_destroy(vkp);
}

static VkpPipeline *submit_square(VkpPrecompiler *vkp, VkShaderModule module) {
    VkComputePipelineCreateInfo info = game.pipeline_info;
    info.stage.module = module;
    VkpPipeline *pipeline;
    OK(vkp_submit_compute(vkp, &info, "square", VKP_NEED_UNLISTED, &pipeline));
    return pipeline;
}

static void check_squares_and_release(VkpPipeline *pipeline) {
    VkPipeline raw;
    OK(vkp_pipeline_get(pipeline, &raw));
    CHECK(raises_to(&game, raw, 2));
    vkp_pipeline_release(pipeline);
}

// A callback's user data.
typedef struct Calls {
    int made, destroyed;
} Calls;

static void count_destroy(void *calls) {
    ((Calls *)calls)->destroyed++;
}

static void translate(void *calls, VkpTranslation *translation) {
    ((Calls *)calls)->made++;
    VkShaderModuleCreateInfo code = load_shader("power.comp.spv");
    OK(vkp_translation_succeed(translation, code.pCode, code.codeSize));
    free((void *)code.pCode);
}

static VkResult create_from_code(void *calls, VkPipelineCache cache,
                                 const VkShaderModuleCreateInfo *code, VkPipeline *out) {
    ((Calls *)calls)->made++;
    VkComputePipelineCreateInfo info = game.pipeline_info;
    VK(vkCreateShaderModule(game.device, &code[0], NULL, &info.stage.module));
    VkResult result = vkCreateComputePipelines(game.device, cache, 1, &info, NULL, out);
    vkDestroyShaderModule(game.device, info.stage.module, NULL);
    return result;
}

static VkpProgram *translated_program(VkpPrecompiler *vkp, Calls *calls) {
    VkpTranslator translator = {7, 1, translate, calls, count_destroy};
    VkpProgram *program;
    OK(vkp_program_create_translated(vkp, &translator, "power", &program));
    return program;
}

// The library makes the instance and the device.
static void setup(void) {
    // Every case relies on this layer, which the loader leaves out in silence if it is missing.
    const char *layer = "VK_LAYER_KHRONOS_validation";
    VkInstanceCreateInfo info = GAME_INSTANCE_INFO;
    info.enabledLayerCount = 1;
    info.ppEnabledLayerNames = &layer;
    VkpSetup *setup;
    OK(vkp_set_metal_cache_dir(NULL));
    VK(vkp_setup_instance(vkGetInstanceProcAddr, &info, &game.instance, &setup));
    VK(vkp_setup_device(setup, first_gpu(game.instance), &GAME_DEVICE_INFO, &game.device));
    game_open(&game);
    VkpSwitch workers = {"RX_VK_WORKERS", "3"};
    VkpConfig config = {.switches = &workers, .switch_count = 1};
    VkpPrecompiler *vkp;
    OK(vkp_create_from_setup(setup, game.device, &config, &vkp));
    vkp_setup_destroy(setup);

    VkpSettings settings;
    OK(vkp_settings(vkp, &settings));
    CHECK(strstr(settings.device, "llvmpipe") && !settings.is_metal);
    int found = 0;
    for (size_t i = 0; i < settings.switch_count; i++) {
        VkpSwitch it = settings.switches[i];
        found += !strcmp(it.name, workers.name) && !strcmp(it.value, workers.value);
    }
    CHECK(found == 1);
    check_squares_and_release(submit_square(described(vkp), game.module));
    stop(vkp);
}

static void translated(void) {
    Calls calls = {0, 0};
    VkpPrecompiler *vkp = start((VkpConfig){0});
    VkpProgram *program = translated_program(vkp, &calls);
    OK(vkp_prepare(vkp, program));
    VkpPipeline *pipeline = submit_square(vkp, vkp_program_module(program));
    OK(vkp_wait_for_all(vkp, UINT64_MAX));
    CHECK(vkp_pipeline_layout(pipeline) && vkp_pipeline_layout(pipeline) != game.layout);
    vkp_pipeline_release(vkp_pipeline_retain(pipeline));
    check_squares_and_release(pipeline);
    stop(vkp);

    // A program outlives its precompiler.
    VkShaderModuleCreateInfo code;
    OK(vkp_program_code(program, &code));
    CHECK(code.codeSize == game.module_info.codeSize);
    CHECK(!memcmp(code.pCode, game.module_info.pCode, code.codeSize));
    CHECK(calls.made == 1 && calls.destroyed == 0);
    vkp_program_release(program);
    CHECK(calls.destroyed == 1);
}

static void callback(void) {
    Calls translations = {0, 0}, first = {0, 0}, equal = {0, 0};
    VkpPrecompiler *vkp = start((VkpConfig){.finish_all = true});
    VkpProgram *program = translated_program(vkp, &translations);
    VkpCallback callback = {1, create_from_code, &first, count_destroy, &program, 1};
    OK(vkp_prewarm_callback(vkp, &callback, NULL, VKP_NEED_LISTED));
    callback.user_data = &equal;
    VkpPipeline *pipeline;
    OK(vkp_submit_callback(vkp, &callback, NULL, VKP_NEED_LISTED, &pipeline));
    vkp_program_release(program);
    OK(vkp_wait_for_all(vkp, UINT64_MAX));
    check_squares_and_release(pipeline);

    VkpCounters counters;
    double seconds;
    OK(vkp_counters(vkp, &counters));
    OK(vkp_handoff_seconds(vkp, &seconds));
    CHECK(counters.built == 1 && counters.ready == 1 && counters.late == 0 && seconds > 0);
    stop(vkp);
    CHECK(translations.made == 1 && first.made == 1 && equal.made == 0);
    CHECK(translations.destroyed == 1 && first.destroyed == 1 && equal.destroyed == 1);
}

// One start of a game that uses one translated program. Returns its counters.
static VkpCounters play_once(VkpConfig config, Calls *calls) {
    VkpPrecompiler *vkp = start(config);
    OK(vkp_wait_for_all(vkp, UINT64_MAX));
    VkpProgram *program = translated_program(vkp, calls);
    check_squares_and_release(submit_square(vkp, vkp_program_module(program)));
    vkp_program_release(program);
    VkpCounters counters;
    OK(vkp_counters(vkp, &counters));
    stop(vkp);
    return counters;
}

// What one start used is ready before the next asks for it, with no translation.
static void second_start(void) {
    char folder[] = "state-XXXXXX", list[64];
    CHECK(mkdtemp(folder));
    Calls calls = {0, 0};
    CHECK(play_once((VkpConfig){.state_dir = folder}, &calls).ready == 0 && calls.made == 1);
    CHECK(play_once((VkpConfig){.state_dir = folder}, &calls).ready == 1 && calls.made == 1);

    snprintf(list, sizeof list, "%s/list.foz", folder);
    const char *lists[] = {list};
    CHECK(play_once((VkpConfig){.seed_lists = lists, .seed_list_count = 1}, &calls).ready == 1);
}

// A level's loading screen. The second start has the level ready before the host submits it.
static void batch(void) {
    char folder[] = "state-XXXXXX";
    CHECK(mkdtemp(folder));
    for (int starts = 0; starts < 2; starts++) {
        VkpPrecompiler *vkp = start((VkpConfig){.state_dir = folder});
        OK(vkp_present(vkp));
        VkpBatch *level;
        OK(vkp_batch_open(vkp, "cave", &level));
        OK(vkp_batch_wait(level, UINT64_MAX));
        VkpPipeline *pipeline = submit_square(vkp, game.module);
        CHECK(starts == 0 || vkp_pipeline_outcome(pipeline) == VKP_OK);
        OK(vkp_batch_add(level, pipeline));
        OK(vkp_batch_wait(level, UINT64_MAX));
        VkpProgress bar;
        OK(vkp_batch_progress(level, &bar));
        CHECK(bar.done == 1 && bar.total == 1 && bar.fraction == 1);
        CHECK(vkp_pipeline_try_get(pipeline));
        CHECK(vkp_batch_add(level, NULL) == VKP_ERROR_ARGUMENT);
        check_squares_and_release(pipeline);
        stop(vkp);
        vkp_batch_close(level);
    }
}

enum { CRASHED = 42 };

static void last_handler(int signal) {
    (void)signal;
    vkp_note_crash();
    _exit(CRASHED);
}

static VkResult create_and_crash(void *unused, VkPipelineCache cache,
                                 const VkShaderModuleCreateInfo *code, VkPipeline *out) {
    (void)unused, (void)cache, (void)code, (void)out;
    // Installed after the library's handler, which therefore never runs.
    signal(SIGABRT, last_handler);
    abort();
}

static void count_verdict(void *count, const VkpVerdict *verdict) {
    CHECK(!strcmp(verdict->name, "fatal") && verdict->cause == VKP_CAUSE_CRASHED);
    CHECK(verdict->set_aside_for > 0);
    ++*(int *)count;
}

static int verdicts(VkpPrecompiler *vkp) {
    int count = 0;
    OK(vkp_verdicts(vkp, count_verdict, &count));
    return count;
}

// A patch has mended the pipeline, and says so.
static void clear_and_build(VkpPrecompiler *vkp) {
    OK(vkp_clear_verdicts(vkp));
    CHECK(verdicts(vkp) == 0);
    Calls translations = {0, 0}, calls = {0, 0};
    VkpProgram *program = translated_program(vkp, &translations);
    VkpCallback mended = {0, create_from_code, &calls, NULL, &program, 1};
    VkpPipeline *pipeline;
    OK(vkp_submit_callback(vkp, &mended, "fatal", VKP_NEED_TITLE, &pipeline));
    check_squares_and_release(pipeline);
    vkp_program_release(program);
    stop(vkp);
}

static void crash(void) {
    char folder[] = "state-XXXXXX";
    CHECK(mkdtemp(folder));
    for (int crashes = 0;; crashes++) {
        pid_t child = fork();
        if (child == 0) {
            VkpPrecompiler *vkp = start((VkpConfig){.state_dir = folder});
            VkpCallback fatal = {.create = create_and_crash};
            VkpPipeline *pipeline;
            VkPipeline raw;
            OK(vkp_submit_callback(vkp, &fatal, "fatal", VKP_NEED_TITLE, &pipeline));
            CHECK(vkp_pipeline_get(pipeline, &raw) == VKP_ERROR_SET_ASIDE);
            CHECK(crashes > 0);
            CHECK(verdicts(vkp) == 1);
            vkp_pipeline_release(pipeline);
            clear_and_build(vkp);
            return;
        }
        int status;
        CHECK(child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status));
        if (WEXITSTATUS(status) != CRASHED) exit(WEXITSTATUS(status));
        CHECK(crashes < 3);
    }
}

static void drawing(void) {
    VkpPrecompiler *vkp = start((VkpConfig){0});
    check_drawing(vkp);
    stop(vkp);
}

// AddressSanitizer calls this for every allocation, Rust's too.
static __thread int allocations;
void __sanitizer_malloc_hook(const volatile void *pointer, size_t size) {
    (void)pointer, (void)size;
    allocations++;
}

static void ready_get(void) {
    VkpPrecompiler *vkp = start((VkpConfig){0});
    allocations = 0;
    VkpPipeline *pipeline = submit_square(vkp, game.module);
    CHECK(allocations > 0);
    VkPipeline first, again;
    OK(vkp_pipeline_get(pipeline, &first));
    allocations = 0;
    CHECK(vkp_pipeline_try_get(pipeline) == first);
    CHECK(vkp_pipeline_get(pipeline, &again) == VKP_OK && again == first);
    CHECK(vkp_pipeline_get_within(pipeline, 0, &again) == VKP_OK && again == first);
    CHECK(allocations == 0);

    // A handle outlives its precompiler, but the VkPipeline does not.
    stop(vkp);
    CHECK(!vkp_pipeline_try_get(pipeline));
    CHECK(vkp_pipeline_get(pipeline, &again) == VKP_ERROR_SHUT_DOWN && !again);
    vkp_pipeline_release(pipeline);
}

static sem_t entered, may_leave;

static VkResult create_slowly(void *calls, VkPipelineCache cache,
                              const VkShaderModuleCreateInfo *code, VkPipeline *out) {
    (void)code;
    CHECK(!sem_post(&entered) && !sem_wait(&may_leave));
    return create_from_code(calls, cache, &game.module_info, out);
}

// A compile outlasts every timeout.
static void busy(void) {
    CHECK(!sem_init(&entered, 0, 0) && !sem_init(&may_leave, 0, 0));
    Calls calls = {0, 0};
    VkpPrecompiler *vkp = start((VkpConfig){0});
    VkpCallback slow = {.create = create_slowly, .user_data = &calls, .destroy = count_destroy};
    VkpPipeline *pipeline;
    OK(vkp_submit_callback(vkp, &slow, "slow", VKP_NEED_TITLE, &pipeline));
    CHECK(vkp_wait_for_handoff(vkp, 1000) == VKP_NOT_READY);
    CHECK(!sem_wait(&entered));

    VkPipeline raw;
    VkpProgress progress;
    double seconds;
    CHECK(vkp_wait_for_all(vkp, 1000) == VKP_NOT_READY);
    CHECK(vkp_handoff_seconds(vkp, &seconds) == VKP_NOT_READY);
    CHECK(vkp_progress(vkp, &progress) == VKP_OK && progress.done == 0 && progress.total == 1);
    CHECK(vkp_pipeline_outcome(pipeline) == VKP_NOT_READY && !vkp_pipeline_try_get(pipeline));
    CHECK(vkp_pipeline_get_within(pipeline, 1000, &raw) == VKP_NOT_READY && !raw);
    CHECK(!*vkp_last_error());

    CHECK(vkp_shutdown(vkp, 1000) == VKP_ERROR_STILL_BUSY && calls.destroyed == 0);
    CHECK(strstr(vkp_last_error(), "not yet safe to destroy"));
    CHECK(!sem_post(&may_leave));
    stop(vkp);
    CHECK(calls.destroyed == 1);
    vkp_pipeline_release(pipeline);
}

static void keep_line(void *kept, VkpLogLevel level, const char *line) {
    CHECK(!strchr(line, '\n'));
    fprintf(kept, "%d %s\n", level, line);
    // A callback may call the library, even so that it logs.
    if (strstr(line, "vkp_present")) vkp_counters(NULL, NULL);
}

static void refuse(void *unused, VkpTranslation *translation) {
    (void)unused;
    OK(vkp_translation_fail(translation, "no such\nopcode"));
}

static void log_lines(void) {
    char *lines;
    size_t size;
    FILE *kept = open_memstream(&lines, &size);
    OK(vkp_set_log(keep_line, kept));
    VkpPrecompiler *vkp = start((VkpConfig){0});
    VkpProgram *program;
    OK(vkp_program_create_translated(vkp, &(VkpTranslator){.translate = refuse}, NULL, &program));
    VkpPipeline *pipeline = submit_square(vkp, vkp_program_module(program));
    VkPipeline raw;
    CHECK(vkp_pipeline_get(pipeline, &raw) == VKP_ERROR_PROGRAM);
    CHECK(vkp_present(NULL) == VKP_ERROR_ARGUMENT);
    CHECK(strstr(vkp_last_error(), "vkp_present"));
    vkp_pipeline_release(pipeline);
    vkp_program_release(program);
    stop(vkp);
    OK(vkp_set_log(NULL, NULL));
    vkp_shutdown(NULL, 0);

    fclose(kept);
    puts(lines);
    CHECK(strstr(lines, "opcode") && strstr(lines, "workers"));
    CHECK(strstr(lines, "0 vkp_present: `precompiler` is null\n0 vkp_counters"));
    CHECK(!strstr(lines, "vkp_shutdown"));
    free(lines);
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*run)(void);
    } CASES[] = {{"setup", setup},     {"translated", translated}, {"callback", callback},
                 {"drawing", drawing}, {"ready_get", ready_get},   {"busy", busy},
                 {"log", log_lines},   {"crash", crash},           {"second_start", second_start},
                 {"batch", batch}};
    for (size_t i = 0; argc == 2 && i < sizeof CASES / sizeof *CASES; i++) {
        if (!strcmp(argv[1], CASES[i].name)) {
            CASES[i].run();
            game_close(&game);
            return 0;
        }
    }
    fprintf(stderr, "usage: %s CASE\n", argv[0]);
    return 2;
}
