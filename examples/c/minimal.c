#include "game.h"
// The manual shows the rest of this file.
#include <vk_precompile.h>

bool play(Game *game) {
    VkpHost host = {vkGetInstanceProcAddr, game->instance, game->gpu, game->device, NULL, NULL};
    VkpConfig config = {.state_dir = game->cache_folder};
    VkpPrecompiler *vkp;
    if (vkp_create(&host, &config, &vkp) != VKP_OK) return false;
    vkp_describe_shader_module(vkp, game->module, &game->module_info);
    vkp_describe_set_layout(vkp, game->set_layout, &game->set_layout_info);
    vkp_describe_pipeline_layout(vkp, game->layout, &game->layout_info);
    VkpPipeline *square;
    vkp_submit_compute(vkp, &game->pipeline_info, "square", VKP_NEED_UNLISTED, &square);

    for (VkpProgress bar; vkp_wait_for_handoff(vkp, 16000000 /* ns */) == VKP_NOT_READY;) {
        if (vkp_progress(vkp, &bar) == VKP_OK) draw_loading_bar(bar.fraction);
    }
    for (VkPipeline pipeline; next_frame(game); vkp_present(vkp)) {
        // A dispatch waits for its pipeline. A draw calls vkp_pipeline_try_get, and may be skipped.
        if (vkp_pipeline_get(square, &pipeline) == VKP_OK) dispatch(game, pipeline);
    }

    vkp_pipeline_release(square);
    bool device_is_free = vkp_shutdown(vkp, 5000000000) == VKP_OK;
    vkp_destroy(vkp);
    return device_is_free;
}
