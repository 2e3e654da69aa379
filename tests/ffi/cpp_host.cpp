// The header comes first, since it must stand alone.
#include <vk_precompile.h>

#include <functional>
#include <memory>

extern "C" {
#include "game.h"
}

using Create = std::function<VkResult(VkPipelineCache, VkPipeline *)>;
using Pipeline = std::unique_ptr<VkpPipeline, decltype(&vkp_pipeline_release)>;

// Any closure as a pipeline.
static Pipeline submit(VkpPrecompiler *vkp, uint64_t key, Create create) {
    VkpCallback callback{};
    callback.key = key;
    callback.user_data = new Create(std::move(create));
    callback.create = [](void *create, VkPipelineCache cache, const VkShaderModuleCreateInfo *,
                         VkPipeline *out) { return (*static_cast<Create *>(create))(cache, out); };
    callback.destroy = [](void *create) { delete static_cast<Create *>(create); };
    VkpPipeline *pipeline;
    vkp_submit_callback(vkp, &callback, nullptr, VKP_NEED_UNLISTED, &pipeline);
    return Pipeline(pipeline, vkp_pipeline_release);
}

int main() {
    Game game{};
    game_open(&game);
    VkpHost host{vkGetInstanceProcAddr, game.instance, game.gpu, game.device, nullptr, nullptr};
    VkpPrecompiler *vkp;
    CHECK(vkp_create(&host, nullptr, &vkp) == VKP_OK);
    Create create = [&game](VkPipelineCache cache, VkPipeline *out) {
        return vkCreateComputePipelines(game.device, cache, 1, &game.pipeline_info, nullptr, out);
    };
    Pipeline square = submit(vkp, 1, create);
    VkPipeline raw;
    CHECK(vkp_pipeline_get(square.get(), &raw) == VKP_OK && raises_to(&game, raw, 2));
    // A refused callback is freed too, or the sanitizer reports it.
    CHECK(!submit(nullptr, 2, create));
    vkp_destroy(vkp);
    game_close(&game);
}
